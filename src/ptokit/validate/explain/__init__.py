"""Explains one run.

Watches, the ops behind an element, where an output is wrong, and whether sync or arithmetic is why.
"""
