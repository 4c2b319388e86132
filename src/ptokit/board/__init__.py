"""The virtual board. `host.py` has `Board`; each folder says what is in it, and imports only those listed after it.

from_ir, meanings, hangs, cross_core, issue, detectors, machine, memory, order
"""
