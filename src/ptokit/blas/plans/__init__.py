"""What the routines share: each plan chooses tiles and blocks, and launches kernels on checked operands."""
