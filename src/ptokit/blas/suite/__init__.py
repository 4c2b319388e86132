"""Runs the vendor's CSV cases against the routines."""
