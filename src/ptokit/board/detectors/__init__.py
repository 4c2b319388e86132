"""What an op is checked for as it runs: races, unwritten bytes, overflow, and the library's limits."""
