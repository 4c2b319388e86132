"""Makes a case for a kernel that has none.

From what its user says, from its IR, and from guesses that are tried out.
"""
