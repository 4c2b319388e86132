"""The gemm family: C = alpha op(A) op(B) + beta C, singly, in batches, and in groups of batches.

Sums are kept in fp32 whatever the compute type, and a result is rounded to its storage type once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from ptokit.blas.checks import at_least, complex_scalar, has_entries, integer, listed, member, require, scalar
from ptokit.blas.constants import FP8, Algo, Compute, DataType, Op, Status
from ptokit.blas.handle import Handle, routine
from ptokit.blas.plans.matrices import Matrices
from ptokit.blas.plans.products import multiply, multiply_complex

Types = tuple[DataType, DataType, DataType]

_HALF: Types = (DataType.FP16,) * 3
_SINGLE: Types = (DataType.FP32,) * 3
_COMPLEX: Types = (DataType.COMPLEX64,) * 3
# The types of A, B and C, and the compute type.
_NARROW = {
    (*_HALF, Compute.F16),
    (*_HALF, Compute.F32),
    (DataType.BF16, DataType.BF16, DataType.BF16, Compute.F32),
    *product(FP8, FP8, [DataType.FP16], [Compute.F32]),
}


@dataclass
class _BatchArguments:
    """The arguments that the products of one batch share, checked."""

    transa: int
    transb: int
    m: int
    n: int
    k: int
    alpha: Any
    lda: int
    ldb: int
    beta: Any
    ldc: int
    is_complex: bool = False

    def __post_init__(self) -> None:
        has_entries(m=self.m, n=self.n, k=self.k)
        member(Op, self.transa, "transa")
        member(Op, self.transb, "transb")
        for name, (rows, _, leading) in zip(("lda", "ldb", "ldc"), self._layouts()):
            at_least(name, leading, rows)
        number = complex_scalar if self.is_complex else scalar
        self.alpha, self.beta = number(self.alpha, "alpha"), number(self.beta, "beta")

    def _layouts(self) -> list[tuple[int, int, int]]:
        a = (self.m, self.k) if self.transa == Op.N else (self.k, self.m)
        b = (self.k, self.n) if self.transb == Op.N else (self.n, self.k)
        return [(*a, self.lda), (*b, self.ldb), (self.m, self.n, self.ldc)]

    def operands(self, lists: Sequence[Sequence[Any]], types: Types) -> list[Matrices]:
        """op(A), op(B) and C, as yet unconjugated. Of an empty result there are none."""
        if not (self.m and self.n and lists[2]):
            return []
        a, b, c = map(Matrices.checked, lists, "ABC", *zip(*self._layouts()), types)
        return [a if self.transa == Op.N else a.T, b if self.transb == Op.N else b.T, c]

    def run(self, handle: Handle, operands: list[Matrices]) -> None:
        if not operands:
            return
        a, b, c = operands
        if self.is_complex:
            multiply_complex(handle, self.alpha, a, b, self.beta, c, (self.transa == Op.C, self.transb == Op.C))
        else:
            multiply(handle, self.alpha, a, b, self.beta, c)


def _types(atype: int, btype: int, ctype: int, compute: int, single_too: bool = False) -> Types:
    given = (atype, btype, ctype, compute)
    names = [getattr(kind._value2member_map_.get(x), "name", x) for kind, x in zip([DataType] * 3 + [Compute], given)]
    supported = given in _NARROW or (single_too and given == (*_SINGLE, Compute.F32))
    require(supported, "{} times {} cannot give {} with the compute type {}".format(*names), Status.NOT_SUPPORTED)
    return DataType(atype), DataType(btype), DataType(ctype)


def _require_default(algo: int) -> None:
    require(algo == Algo.DEFAULT, f"algo is {algo}, and there is only the default", Status.NOT_SUPPORTED)


def _run(handle: Handle, batches: Sequence[tuple[_BatchArguments, int]], lists: Sequence[Any], types: Types) -> None:
    """Each batch takes so many of the pointers in the three lists."""
    total = sum(count for _, count in batches)
    if not total:
        return
    lists = [listed(items, name, total) for items, name in zip(lists, "ABC")]
    work, start = [], 0
    for shape, count in batches:
        work.append((shape, shape.operands([items[start : start + count] for items in lists], types)))
        start += count
    handle._require_types(*types)
    for shape, operands in work:
        shape.run(handle, operands)


def _run_one(handle: Handle, shape: _BatchArguments, a: Any, b: Any, c: Any, types: Types) -> None:
    """With a beta of zero C may be null, and then there is nothing to do."""
    if c is not None or shape.beta:
        _run(handle, [(shape, 1)], [[a], [b], [c]], types)
    elif shape.m and shape.n and shape.k:
        require(a is not None and b is not None, "A or B is null")


def _groups(
    count: int, sizes: Any, ops: tuple[Op, ...], status: Status, *lists: Any
) -> list[tuple[_BatchArguments, int]]:
    """`lists` has a list for each field of a shape. A transposition that is not in `ops` gives `status`."""
    if not has_entries(group_count=count):
        return []
    names = [*list(_BatchArguments.__annotations__)[: len(lists)], "group_size"]
    groups = []
    for values in zip(*[listed(items, name, count) for items, name in zip((*lists, sizes), names)]):
        fields: dict[str, Any] = dict(zip(names, values))
        fields |= {name: integer(x, name) for name, x in fields.items() if name not in ("alpha", "beta")}
        for name in "transa", "transb":
            require(fields[name] in ops, f"{name} is {fields[name]}, not {' or '.join(op.name for op in ops)}", status)
        has_entries(group_size=(size := fields.pop("group_size")))
        groups.append((_BatchArguments(**fields), size))
    return groups


@routine()
def gemm_ex(
    handle: Handle, transa: int, transb: int, m: int, n: int, k: int,
    alpha: Any, a: Any, atype: int, lda: int, b: Any, btype: int, ldb: int,
    beta: Any, c: Any, ctype: int, ldc: int, compute_type: int, algo: int = Algo.DEFAULT,
) -> None:  # fmt: skip
    shape = _BatchArguments(transa, transb, m, n, k, alpha, lda, ldb, beta, ldc)
    _require_default(algo)
    _run_one(handle, shape, a, b, c, _types(atype, btype, ctype, compute_type, single_too=True))


@routine()
def sgemm_ex(
    handle: Handle, transa: int, transb: int, m: int, n: int, k: int,
    alpha: Any, a: Any, lda: int, b: Any, ldb: int, beta: Any, c: Any, ldc: int, algo: int = Algo.DEFAULT,
) -> None:  # fmt: skip
    if m and n:
        shape = _BatchArguments(transa, transb, m, n, k, alpha, lda, ldb, beta, ldc)
        _require_default(algo)
        _run_one(handle, shape, a, b, c, _SINGLE)


@routine()
def gemm_batched_ex(
    handle: Handle, transa: int, transb: int, m: int, n: int, k: int,
    alpha: Any, a: Any, atype: int, lda: int, b: Any, btype: int, ldb: int,
    beta: Any, c: Any, ctype: int, ldc: int, batch_count: int, compute_type: int, algo: int = Algo.DEFAULT,
) -> None:  # fmt: skip
    shape = _BatchArguments(transa, transb, m, n, k, alpha, lda, ldb, beta, ldc)
    has_entries(batch_count=batch_count)
    _require_default(algo)
    _run(handle, [(shape, batch_count)], (a, b, c), _types(atype, btype, ctype, compute_type))


@routine()
def sgemm_batched(
    handle: Handle, transa: int, transb: int, m: int, n: int, k: int,
    alpha: Any, a: Any, lda: int, b: Any, ldb: int, beta: Any, c: Any, ldc: int, batch_count: int,
) -> None:  # fmt: skip
    shape = _BatchArguments(transa, transb, m, n, k, alpha, lda, ldb, beta, ldc)
    if has_entries(batch_count=batch_count):
        _run(handle, [(shape, batch_count)], (a, b, c), _SINGLE)


@routine()
def cgemm_batched(
    handle: Handle, transa: int, transb: int, m: int, n: int, k: int,
    alpha: Any, a: Any, lda: int, b: Any, ldb: int, beta: Any, c: Any, ldc: int, batch_count: int,
) -> None:  # fmt: skip
    shape = _BatchArguments(transa, transb, m, n, k, alpha, lda, ldb, beta, ldc, is_complex=True)
    if has_entries(batch_count=batch_count):
        _run(handle, [(shape, batch_count)], (a, b, c), _COMPLEX)


@routine()
def sgemm_grouped_batched(
    handle: Handle, group_count: int, transa: Any, transb: Any, m: Any, n: Any, k: Any,
    alpha: Any, a: Any, lda: Any, b: Any, ldb: Any, beta: Any, c: Any, ldc: Any, group_size: Any,
) -> None:  # fmt: skip
    """`a`, `b` and `c` list the matrices of all groups in turn. The other lists have an item for each group."""
    fields = transa, transb, m, n, k, alpha, lda, ldb, beta, ldc
    _run(handle, _groups(group_count, group_size, (Op.N, Op.T), Status.INVALID_ENUM, *fields), (a, b, c), _SINGLE)


@routine()
def gemm_grouped_batched_ex(
    handle: Handle, transa: Any, transb: Any, m: Any, n: Any, k: Any,
    alpha: Any, a: Any, atype: int, lda: Any, b: Any, btype: int, ldb: Any,
    beta: Any, c: Any, ctype: int, ldc: Any, group_count: int, group_size: Any, compute_type: int,
) -> None:  # fmt: skip
    types = _types(atype, btype, ctype, compute_type)
    fields = transa, transb, m, n, k, alpha, lda, ldb, beta, ldc
    _run(handle, _groups(group_count, group_size, tuple(Op), Status.INVALID_VALUE, *fields), (a, b, c), types)
