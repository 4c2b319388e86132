"""Runs cases, one or a whole suite, and says what came of each. Lowest first:

result, load, settings   what became of a case; a case with its kernels compiled; how a suite is to be run
on_board                 one run on the virtual board, held against what its case asks
infer                    a case for a kernel that has none
backends, explain        where a case runs; why a run went wrong
run, report              many cases in worker processes; their results in each format
inputs, plugin           the doors for a path on a command line, and for pytest
"""
