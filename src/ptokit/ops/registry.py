"""From an op's name to its declaration, loading only the family that holds it."""

from __future__ import annotations

from ptokit.caching import cache
from ptokit.ir.diagnostics import suggestion
from ptokit.ops.declaration import DECLARED, FAMILY_OF, Decl

_SHORT_NAMES = {"module": "builtin.module", "return": "func.return", "call": "func.call"}
_OUT_OF_SCOPE = {
    "cf.": "cf branches are not supported; use scf",
    "pto.vmi.": "the VPTO/VMI back end is not supported",
    "pto.fusion_region": "tile fusion is not supported",
    "pto.yield": "tile fusion is not supported",
    "pto.section.simt": "the VPTO/VMI back end is not supported",
}


@cache
def lookup(name: str) -> Decl:
    """Raises LookupError, with the reason, for a name that is not an op."""
    if name in _SHORT_NAMES:
        return lookup(_SHORT_NAMES[name])
    if name not in DECLARED and name in FAMILY_OF:
        _load(FAMILY_OF[name])
    if name not in DECLARED:
        _load_all()
    if found := DECLARED.get(name):
        found.prepare()
        return found
    for prefix, reason in _OUT_OF_SCOPE.items():
        if name.startswith(prefix):
            raise LookupError(f"'{name}': {reason}")
    raise LookupError(f"unknown op '{name[:80]}'{suggestion(name, list(DECLARED))}")


def every_op() -> dict[str, Decl]:
    _load_all()
    return {name: lookup(name) for name in DECLARED}


def _load_all() -> None:
    from pkgutil import iter_modules

    from ptokit.ops import families

    for module in iter_modules(families.__path__):
        _load(module.name)


def _load(family: str) -> None:
    __import__(f"ptokit.ops.families.{family}")
