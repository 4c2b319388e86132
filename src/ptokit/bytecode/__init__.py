"""PTO-BC v0, the binary form of a module."""
