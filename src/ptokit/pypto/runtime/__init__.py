"""A model of PyPTO's runtime: what the generated C++ calls, as tasks on the board."""
