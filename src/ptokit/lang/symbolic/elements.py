"""Element types, which an author gives as NumPy's types or by their PTO names."""

from __future__ import annotations

from typing import Any

import numpy as np

from ptokit.ir.types import SCALARS, ScalarType
from ptokit.lang.tracing.source import Refusal
from ptokit.numbers.dtypes import dtype_of

_BY_PTO_NAME = {type_.name: type_ for type_ in SCALARS.values() if type_.kind != "index" and type_.bits > 1}
_NAMES = {
    **{f"{sign}int{bits}": f"{sign}i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "float16": "f16",
    "float32": "f32",
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8E4M3FN",
    "float8_e5m2": "f8E5M2",
    "float8_e8m0fnu": "f8E8M0",
}


def element_of(dtype: Any) -> ScalarType:
    if isinstance(dtype, ScalarType):
        return dtype
    if isinstance(dtype, str) and dtype in _BY_PTO_NAME:
        return _BY_PTO_NAME[dtype]
    try:
        name = {float: "float32", int: "int32"}.get(dtype) or np.dtype(dtype).name
    except TypeError:
        raise Refusal(f"{dtype!r} is not an element type") from None
    if name not in _NAMES:
        raise Refusal(f"the chips have no {name}; there are {', '.join(_NAMES)}")
    return _BY_PTO_NAME[_NAMES[name]]


def dtype_for(element: ScalarType) -> Any:
    """NumPy's type, or the PTO name of one that NumPy lacks."""
    return dtype_of(element) if element.name in _NAMES.values() else element.name
