"""Checked IR to C++ for pto-isa: `module` writes a file, and `writer` is what ops spell themselves with."""
