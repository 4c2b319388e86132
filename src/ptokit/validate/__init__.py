"""Cases: kernels with their inputs and expected outputs."""
