"""Checked IR to C++ for pto-isa."""
