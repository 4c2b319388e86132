"""Runs a suite: which cases, each through its stages to a verdict, in worker processes here or on a cluster."""
