"""Numbers, sizes and indices that are known only at run time, with Python's rules for them and the checks of those."""
