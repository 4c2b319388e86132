"""A BLAS written as tile kernels, with the vendor's interface and a NumPy one."""
