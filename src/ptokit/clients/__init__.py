"""What ptokit assumes of kernels from the names that a particular generator gives them."""
