"""Whole PyPTO programs on the board. Their generated C++ is data: it is interpreted, and never compiled."""
