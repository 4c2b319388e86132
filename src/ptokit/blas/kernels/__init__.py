"""The kernels that the routines share. Sizes are run-time arguments, so each is compiled once for a type."""
