"""SSA nodes, types, attributes, locations and diagnostics; MLIR text in and out."""
