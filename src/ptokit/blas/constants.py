"""The vendor's enumerations, with its numbers."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

import numpy as np

from ptokit.ir.types import SCALARS
from ptokit.numbers.dtypes import dtype_of


class Status(IntEnum):
    """What a routine returns: success, or why it did nothing."""

    SUCCESS = 0
    NOT_INITIALIZED = 1
    ALLOC_FAILED = 2
    INVALID_VALUE = 3
    MAPPING_ERROR = 4
    EXECUTION_FAILED = 5
    INTERNAL_ERROR = 6
    NOT_SUPPORTED = 7
    ARCH_MISMATCH = 8
    HANDLE_IS_NULLPTR = 9
    INVALID_ENUM = 10
    UNKNOWN = 11


class Op(IntEnum):
    """Whether a routine takes a matrix as it is, transposed, or transposed and conjugated."""

    N = 111
    T = 112
    C = 113


class Uplo(IntEnum):
    """Which triangle of a matrix is stored."""

    UPPER = 121
    LOWER = 122


class Diag(IntEnum):
    """Whether a triangular matrix's diagonal is stored, or taken to be all ones."""

    NON_UNIT = 131
    UNIT = 132


class Side(IntEnum):
    """On which side of a product the symmetric or triangular matrix stands."""

    LEFT = 141
    RIGHT = 142


class Compute(IntEnum):
    """The type in which a product is summed."""

    F16 = 0
    F16_PEDANTIC = 1
    F32 = 2
    F32_PEDANTIC = 3
    F32_FAST_F16 = 4
    F32_FAST_BF16 = 5
    F32_FAST_TF32 = 6
    F64 = 7
    F64_PEDANTIC = 8
    I32 = 9
    I32_PEDANTIC = 10


Algo = IntEnum("Algo", "DEFAULT ALGO0 ALGO1 ALGO2 ALGO3 ALGO4 ALGO5 ALGO6 ALGO7", start=0)


class DataType(IntEnum):
    """ACL's `aclDataType`. An fp4 array holds two numbers in each of its bytes, the first in the low half."""

    FP32 = 0
    FP16 = 1
    INT8 = 2
    INT32 = 3
    FP64 = 11
    COMPLEX64 = 16
    BF16 = 27
    HIFLOAT8 = 34
    FP8_E5M2 = 35
    FP8_E4M3 = 36
    FP8_E8M0 = 37
    FP4_E2M1 = 40
    FP4_E1M2 = 41

    @property
    def dtype(self) -> np.dtype[Any]:
        """What an array of this type holds."""
        return np.dtype(np.complex64) if self is DataType.COMPLEX64 else dtype_of(SCALARS[ELEMENTS[self]])


STORAGE_TYPES = DataType.FP32, DataType.FP16, DataType.BF16
INTEGERS = DataType.INT8, DataType.INT32
FP8 = DataType.FP8_E4M3, DataType.FP8_E5M2
FP4 = DataType.FP4_E2M1

ELEMENTS = {
    DataType.FP32: "f32",
    DataType.FP16: "f16",
    DataType.INT8: "i8",
    DataType.INT32: "i32",
    DataType.FP64: "f64",
    DataType.BF16: "bf16",
    DataType.HIFLOAT8: "!pto.hif8",
    DataType.FP8_E5M2: "f8E5M2",
    DataType.FP8_E4M3: "f8E4M3FN",
    DataType.FP8_E8M0: "!pto.f8E8M0",
    DataType.FP4_E2M1: "!pto.f4E2M1x2",
    DataType.FP4_E1M2: "!pto.f4E1M2x2",
}
