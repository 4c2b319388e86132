"""Drivers of the gemm family."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np

from ptokit.blas.constants import FP8, Algo, Compute, DataType, Op
from ptokit.blas.routines import gemms
from ptokit.blas.suite.bench import Bench, driver, numbers
from ptokit.blas.suite.fills import DEFAULT_SEED, FillPattern
from ptokit.blas.suite.operands import applied, as_matrix
from ptokit.blas.suite.rows import Row
from ptokit.blas.suite.tolerances import Tolerance, mere_mare, mixed, of_row
from ptokit.numbers.dtypes import Array

# Makes operand 0, 1 or 2 (A, B or C) of the nth problem, given the rows and columns that it is stored with.
Maker = Callable[[int, int, int, int, int], Array | None]

_FP32 = (DataType.FP32,) * 3
_STORABLE = (DataType.FP32, DataType.BF16, *FP8)
_IMAGINARY_SEED = 7919
_FP16_MERE = 0.0012  # the vendor's drivers allow more than fp16's usual 2**-10
_SHORT_K = 160
_FP8_CODES = range(0x38, 0x50)
_GROUP_COLUMNS = ("transa", "transb", "m", "n", "k", "alpha", "lda", "ldb", "beta", "ldc")


@dataclass
class Group:
    """Products of one shape: a whole row, or one group of a row."""

    transa: int
    transb: int
    m: int
    n: int
    k: int
    alpha: Any
    beta: Any
    lda: int
    ldb: int
    ldc: int
    problems: list[list[Any]] = field(default_factory=list)  # A, B, C, and a copy of C

    @staticmethod
    def read(row: Row) -> Group:
        transa, transb = (row.enum(Op, name, f"{name}_array") for name in ("transa", "transb"))
        m, n, k = (row.integer(name, f"{name}_array") for name in "mnk")
        alpha, beta = (
            None if row.flag(f"{name}_null") else row.scalar(name, f"{name}_array") for name in ("alpha", "beta")
        )
        least = {"lda": m if transa == Op.N else k, "ldb": k if transb == Op.N else n, "ldc": m}
        lda, ldb, ldc = (row.integer(name, f"{name}_array", default=max(rows, 1)) for name, rows in least.items())
        return Group(transa, transb, m, n, k, alpha, beta, lda, ldb, ldc)

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.transa, self.transb, self.m, self.n, self.k

    @property
    def layouts(self) -> list[tuple[int, int, int]]:
        """The rows, columns and leading dimensions of A, B and C as they are stored."""
        a = (self.m, self.k) if self.transa == Op.N else (self.k, self.m)
        b = (self.k, self.n) if self.transb == Op.N else (self.n, self.k)
        return [(*a, self.lda), (*b, self.ldb), (self.m, self.n, self.ldc)]

    def make(self, bench: Bench, count: int, make: Maker, first: int = 0) -> None:
        bench.reserve(first + count)
        for nth in range(first, first + count):
            a, b, c = (make(nth, operand, *layout) for operand, layout in enumerate(self.layouts))
            self.problems.append([a, b, c, None if c is None else c.copy()])

    def results(self, types: tuple[DataType, ...]) -> list[tuple[Array, Array]]:
        """Each C, padding included, with what it should hold."""
        if not self.m or not self.n:
            return []
        return [(c, self._reference(a, b, old, types)) for a, b, c, old in self.problems if c is not None]

    def _reference(self, a: Array, b: Array, c: Array, types: tuple[DataType, ...]) -> Array:
        whole = numbers(c, types[2])
        result = as_matrix(whole, *self.layouts[2])
        alpha, beta = (
            np.asarray(x, np.complex64 if np.iscomplexobj(x) else np.float32) for x in (self.alpha, self.beta)
        )
        result[...] = beta * result if beta else 0
        if alpha and self.k:
            left, right = (as_matrix(numbers(x, t), *at) for x, t, at in zip((a, b), types, self.layouts))
            result += alpha * (applied(self.transa, left) @ applied(self.transb, right))
        return whole


def _types(row: Row) -> tuple[list[int], tuple[DataType, ...]]:
    """The types that the call names, and those that its arrays hold: fp16 in place of one that no gemm takes."""
    named = [row.enum(DataType, f"{name}type") for name in "abc"]
    return named, tuple(DataType(number) if number in _STORABLE else DataType.FP16 for number in named)


def _fills(bench: Bench) -> list[FillPattern]:
    return [bench.fill(f"{name}_fill") for name in "abc"]


def _filled(bench: Bench, types: tuple[DataType, ...]) -> Maker:
    fills = _fills(bench)

    def make(nth: int, operand: int, rows: int, cols: int, leading: int) -> Array | None:
        fill, type_, seed = fills[operand], types[operand], 3 * nth + operand
        if type_ is not DataType.COMPLEX64:
            return bench.matrix(fill, rows, cols, leading, seed, type_)
        real, imaginary = (bench.matrix(fill, rows, cols, leading, seed + more) for more in (0, _IMAGINARY_SEED))
        return (
            None if real is None or imaginary is None else np.column_stack([real, imaginary]).view(np.complex64)[:, 0]
        )

    return make


def _pointers(bench: Bench, groups: list[Group]) -> list[Any]:
    """The arrays of pointers to A, B and C."""
    problems = [problem for group in groups for problem in group.problems]
    return [
        None if fill.method == "NULLPTR" or bench.row.flag(f"{name}_null", f"{name}array_null") else list(arrays)
        for name, fill, *arrays in zip("abc", _fills(bench), *problems)
    ]


def _batch(bench: Bench, count: int, types: tuple[DataType, ...]) -> tuple[Group, list[Any]]:
    if (said := re.search(r"batch(?:Count_)?(\d{1,9})$", bench.row.description)) and int(said[1]) != count:
        bench.notes.append(f"the description says a batch of {said[1]}, but the batch count is {count}")
    group = Group.read(bench.row)
    group.make(bench, count, _filled(bench, types))
    return group, _pointers(bench, [group])


def _compare(bench: Bench, groups: list[Group], types: tuple[DataType, ...], tolerance: Tolerance) -> None:
    results = [result for group in groups for result in group.results(types)]
    is_random = all(fill.method == "RANDOM" for fill in _fills(bench)[:2])
    if is_random and results and all(np.isnan(want).all() for _, want in results):
        bench.notes.append("the data overflow their type to NaN, so nothing but NaN is compared")
    for nth, (got, want) in enumerate(results):
        name = "C" if len(results) == 1 else f"C[{nth}]"
        if types[2] is DataType.COMPLEX64:
            bench.compare(f"the real part of {name}", got.real, want.real, tolerance=tolerance)
            bench.compare(f"the imaginary part of {name}", got.imag, want.imag, tolerance=tolerance)
        else:
            bench.compare(name, got, want, types[2], tolerance)


def _ex_tolerance(type_: DataType, compute: int, k: int) -> Tolerance:
    if type_ is not DataType.FP16:
        return mere_mare()
    return mere_mare(_FP16_MERE, k / 3 if compute == Compute.F16 and k > _SHORT_K else 10)


def _algo(row: Row) -> int:
    return row.enum(Algo, "algo", default=Algo.DEFAULT)


@driver("gemm_ex", "gemm_batched_ex")
def gemm_ex(bench: Bench) -> None:
    row, (named, types) = bench.row, _types(bench.row)
    compute, count = row.enum(Compute, "computeType"), row.integer("batchCount", default=1)
    g, pointers = _batch(bench, count, types)
    if row.target == "gemm_ex":
        pointers = [arrays and arrays[0] for arrays in pointers]
    a, b, c = zip(pointers, named, (g.lda, g.ldb, g.ldc))
    arguments = (*g.sizes, g.alpha, *a, *b, g.beta, *c)
    if row.target == "gemm_ex":
        bench.call(gemms.gemm_ex, *arguments, compute, _algo(row))
    else:
        bench.call(gemms.gemm_batched_ex, *arguments, count, compute, _algo(row))
    if pointers[2] is not None:
        _compare(bench, [g], types, _ex_tolerance(types[2], compute, g.k))


@driver("sgemm_ex")
def sgemm_ex(bench: Bench) -> None:
    g, pointers = _batch(bench, 1, _FP32)
    a, b, c = (arrays and arrays[0] for arrays in pointers)
    bench.call(gemms.sgemm_ex, *g.sizes, g.alpha, a, g.lda, b, g.ldb, g.beta, c, g.ldc, _algo(bench.row))
    if c is not None:
        _compare(bench, [g], _FP32, mere_mare())


@driver("sgemm_batched", "cgemm_batched")
def gemm_batched(bench: Bench) -> None:
    is_real, count = bench.row.target == "sgemm_batched", bench.row.integer("batchCount")
    types = _FP32 if is_real else (DataType.COMPLEX64,) * 3
    g, (a, b, c) = _batch(bench, count, types)
    routine = gemms.sgemm_batched if is_real else gemms.cgemm_batched
    bench.call(routine, *g.sizes, g.alpha, a, g.lda, b, g.ldb, g.beta, c, g.ldc, count)
    _compare(bench, [g], types, mixed)


def _groups(bench: Bench, make: Maker) -> tuple[list[Group], dict[str, Any]]:
    """The groups, and the arguments that list a value for each. A cell of NULLPTR makes its list a null pointer."""
    row = bench.row
    nulls = [name for name in (*_GROUP_COLUMNS, "group_size") if row.word(f"{name}_array", default="") == "NULLPTR"]
    row = row.with_cells({f"{name}_array": "N" if name.startswith("trans") else "1" for name in nulls})
    bench.reserve(count := row.integer("group_count"))
    parts = [row.split(index) for index in range(count)]
    groups, sizes = [*map(Group.read, parts)], [part.integer("group_size", "group_size_array") for part in parts]
    for group, size, first in zip(groups, sizes, accumulate(sizes, initial=0)):
        group.make(bench, size, make, first)
    lists = {name: [getattr(group, name) for group in groups] for name in _GROUP_COLUMNS}
    lists["group_size"] = sizes
    return groups, lists | dict.fromkeys(nulls) | dict(zip("abc", _pointers(bench, groups)))


@driver("gemm_grouped_batched")
def gemm_grouped_batched(bench: Bench) -> None:
    bench.row.read({"0": DataType.FP32}.__getitem__, "0, for fp32", "dtype", default=DataType.FP32)
    groups, lists = _groups(bench, _filled(bench, _FP32))
    arguments = map(lists.get, "transa transb m n k alpha a lda b ldb beta c ldc group_size".split())
    bench.call(gemms.sgemm_grouped_batched, bench.row.integer("group_count"), *arguments)
    if results := [result for group in groups for result in group.results(_FP32)]:
        got, want = map(np.concatenate, zip(*results))
        bench.compare("all of C", got, want, tolerance=of_row(bench.row))


@driver("gemm_grouped_batched_ex")
def gemm_grouped_batched_ex(bench: Bench) -> None:
    row, fills, (named, types) = bench.row, _fills(bench), _types(bench.row)
    generator = np.random.RandomState(bench.seed % 2**32 or DEFAULT_SEED)

    def make(nth: int, operand: int, rows: int, cols: int, leading: int) -> Array | None:
        type_ = types[operand]
        if type_ not in FP8 or operand == 2:
            return bench.matrix(fills[operand], rows, cols, leading, nth + 1000 * operand, type_)
        bench.reserve(size := max(leading, 1) * max(cols, 1))
        words = generator.randint(0, 2**32, size, np.uint32).astype(np.uint64)
        return (_FP8_CODES.start + (words * len(_FP8_CODES) >> 32)).astype(np.uint8).view(type_.dtype)

    if types[0] in FP8:
        bench.notes.append("the vendor's driver ignores the fills of fp8 operands, and draws only positive numbers")
    groups, lists = _groups(bench, make)
    lists |= dict(zip(("atype", "btype", "ctype"), named), group_count=row.integer("group_count"))
    names = "transa transb m n k alpha a atype lda b btype ldb beta c ctype ldc group_count group_size"
    bench.call(gemms.gemm_grouped_batched_ex, *map(lists.get, names.split()), row.enum(Compute, "computeType"))
    _compare(bench, groups, types, of_row(row))
