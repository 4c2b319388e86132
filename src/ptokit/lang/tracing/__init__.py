"""The record of a kernel that is being compiled: its ops so far, their Python lines, and what it has read outside."""
