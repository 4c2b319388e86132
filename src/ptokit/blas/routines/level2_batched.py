"""`gemv` over a batch. A name's prefix gives the types of A and x, of the arithmetic, and of y: S is fp32, H fp16
and T bf16."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ptokit.blas.checks import at_least, buffer, buffers, has_entries, is_transposed, require, scalar, span_of
from ptokit.blas.constants import DataType, Op, Status
from ptokit.blas.handle import Handle, routine
from ptokit.blas.kernels import columns
from ptokit.blas.plans import matvec
from ptokit.blas.plans.matvec import Batch, Vector, spaced
from ptokit.blas.pointers import pointers


def _both_forms(prefix: str, given: DataType, result: DataType) -> list[Callable[..., Status]]:
    def batched(
        handle: Handle, trans: int, m: int, n: int, alpha: Any, a: Any, lda: int,
        x: Any, incx: int, beta: Any, y: Any, incy: int, batch_count: int,
    ) -> None:  # fmt: skip
        """y[i] = alpha op(A[i]) x[i] + beta y[i], for lists of arrays. As the vendor's, it refuses a size of 0."""
        require(has_entries(m=m, n=n, batch_count=batch_count), "m, n or batch_count is 0")
        matrix, alpha, beta = columns.full(m, n, at_least("lda", lda, m)), scalar(alpha, "alpha"), scalar(beta, "beta")
        require(trans in (Op.N, Op.T), f"trans is {trans}, and must be N or T", Status.INVALID_ENUM)
        x_size, y_size = (n, m) if trans == Op.N else (m, n)

        def vector(arrays: Any, name: str, size: int, inc: int, type_: DataType) -> Vector:
            return Vector.of(pointers(buffers(arrays, name, batch_count, span_of(name, size, inc), type_)), size, inc)

        a = pointers(buffers(a, "A", batch_count, matrix.span, given))
        x, y = vector(x, "x", x_size, incx, given), vector(y, "y", y_size, incy, result)
        matvec.multiply(handle, trans != Op.N, alpha, a, matrix, x, beta, y, batch_count)

    def strided_batched(
        handle: Handle, trans: int, m: int, n: int, alpha: Any, a: Any, lda: int, stride_a: int,
        x: Any, incx: int, stride_x: int, beta: Any, y: Any, incy: int, stride_y: int, batch_count: int,
    ) -> None:  # fmt: skip
        """y[i] = alpha op(A[i]) x[i] + beta y[i], for operands that lie a stride apart."""
        if not has_entries(m=m, n=n, batch_count=batch_count):
            return
        transposed = is_transposed(trans, Status.INVALID_ENUM)
        matrix, alpha, beta = columns.full(m, n, at_least("lda", lda, m)), scalar(alpha, "alpha"), scalar(beta, "beta")
        x_size, y_size = (m, n) if transposed else (n, m)

        def batch(array: Any, name: str, span: int, stride: int, type_: DataType) -> Batch:
            require(stride > 0, f"the stride of {name} is {stride}")
            return spaced(buffer(array, name, (batch_count - 1) * stride + span, type_), batch_count, stride)

        a = batch(a, "A", matrix.span, stride_a, given)
        x = Vector.of(batch(x, "x", span_of("x", x_size, incx), stride_x, given), x_size, incx)
        y = Vector.of(batch(y, "y", span_of("y", y_size, incy), stride_y, result), y_size, incy)
        matvec.multiply(handle, transposed, alpha, a, matrix, x, beta, y, batch_count)

    forms: list[Callable[..., None]] = [batched, strided_batched]
    for form in forms:
        form.__name__ = form.__qualname__ = f"{prefix}gemv_{form.__name__}"
    return [routine()(form) for form in forms]


sgemv_batched, sgemv_strided_batched = _both_forms("s", DataType.FP32, DataType.FP32)
hshgemv_batched, hshgemv_strided_batched = _both_forms("hsh", DataType.FP16, DataType.FP16)
hssgemv_batched, hssgemv_strided_batched = _both_forms("hss", DataType.FP16, DataType.FP32)
tstgemv_batched, tstgemv_strided_batched = _both_forms("tst", DataType.BF16, DataType.BF16)
tssgemv_batched, tssgemv_strided_batched = _both_forms("tss", DataType.BF16, DataType.FP32)
