"""From an op's name to its declaration, loading only the family that holds it."""

from __future__ import annotations

from ptokit.caching import cache
from ptokit.ir.diagnostics import suggestion
from ptokit.ops.declaration import DECLARED, FAMILY_OF, Decl

_OTHER_NAMES = {
    "module": "builtin.module",
    "return": "func.return",
    "call": "func.call",
    "pto.load": "pto.load_scalar",
    "pto.store": "pto.store_scalar",
}
_OUT_OF_SCOPE = {
    "cf.": "cf branches are not supported; use scf",
    "pto.vmi.": "the VPTO/VMI back end is not supported",
    "pto.fusion_region": "tile fusion is not supported",
    "pto.yield": "tile fusion is not supported",
    "pto.section.simt": "the VPTO/VMI back end is not supported",
    "emitc.": "of the emitc ops, only emitc.verbatim with a comment is supported",
}
_REFUSED_NAMES = {
    "the scalar ops of the VPTO back end are not supported; use those of arith": """
        constant addi addf subi subf muli mulf addui_extended mul_extended negi negf divi divf floordiv ceildiv remi
        remf and or xor shl shr cmpi cmpf maxi mini maxf minf maximum minimum absi absf exti trunci ftof ftoi itof
        select""",
    "the VPTO/VMI back end is not supported": """
        ld_dev st_dev ldg stg dcci dsb mem_bar vecscope strict_vecscope simt_launch tensor_view_addr tdump sqrt exp log
        sin cos pow fma""",
    "convolution is not supported": "timg2col set_fmatrix set_img2col_rpt set_img2col_padding",
    "direct copies from mat to vec are not supported; use a FIFO": "tdma_l1_to_ub tdma_ub_copy",
}


@cache
def lookup(name: str) -> Decl:
    """Raises LookupError, with the reason, for a name that is not an op."""
    if name in _OTHER_NAMES:
        return lookup(_OTHER_NAMES[name])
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
    for reason, names in _REFUSED_NAMES.items():
        if name in [f"pto.{short}" for short in names.split()]:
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
