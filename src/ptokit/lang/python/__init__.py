"""The interpreter of a kernel's Python: statements, expressions, calls, and the variables of loops and branches."""
