"""How the cores of one chip meet: cross-core counters, `syncall`, and the cube-vector FIFO."""
