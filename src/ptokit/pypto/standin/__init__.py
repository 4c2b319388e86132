"""What a launched command gets when it imports `simpler`, PyPTO's runtime: the same calls, answered by the board."""
