"""Compiles the kernels that a case or a command line names, and brings a case into memory and back to the disk."""
