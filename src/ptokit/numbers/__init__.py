"""PTO's element types in NumPy: their dtypes, their formats and the rounding modes."""
