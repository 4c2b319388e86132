"""Takes one row to its verdict."""

from __future__ import annotations

import pkgutil
from functools import cache
from importlib import import_module

import numpy as np

from ptokit.blas.suite import drivers
from ptokit.blas.suite.bench import DRIVERS, Bench, Driver, Verdict
from ptokit.blas.suite.rows import BadInput
from ptokit.ir.diagnostics import suggestion


@cache
def all_drivers() -> dict[str, Driver]:
    for module in pkgutil.iter_modules(drivers.__path__):
        import_module(f"{drivers.__name__}.{module.name}")
    return DRIVERS


def judge(bench: Bench) -> Verdict:
    row = bench.row
    try:
        if row.target not in all_drivers():
            raise BadInput(f"{row.path}: no routine has this file name{suggestion(row.target, list(DRIVERS))}")
        with np.errstate(all="ignore"):  # references meet Inf and NaN on purpose
            DRIVERS[row.target](bench)
        verdict = Verdict("OK", "compare", f"{bench.compared} elements compared")
    except Verdict as early:
        verdict = early
    unwanted = [finding for finding in bench.findings if finding.kind != "overflow" or not bench.unbounded]
    if unwanted and (verdict.status == "OK" or unwanted[0].severity == "error"):
        return Verdict("FAIL", "run", str(unwanted[0]))
    return verdict
