"""From operations on arrays to PTO's ops: buffers, transfers, the vector core's and the cube's work, and the module."""
