import ml_dtypes
import numpy as np
import pytest

from ptokit.ir.types import SCALARS
from ptokit.numbers.formats import decode, encode


@pytest.mark.parametrize("name", ["!pto.hif8", "!pto.f4E2M1x2", "!pto.f4E1M2x2", "i4"])
def test_every_code_survives_a_round_trip(name):
    codes = np.arange(256, dtype=np.uint8)
    np.testing.assert_array_equal(encode(decode(codes, SCALARS[name]), SCALARS[name]), codes)


def test_hif8_landmarks():
    codes = np.uint8([0x01, 0x08, 0x10, 0x18, 0x6E, 0x6F, 0x80, 0x89])
    np.testing.assert_array_equal(
        decode(codes, SCALARS["!pto.hif8"]), [2**-22, 1, 2, 0.5, 2**15, np.inf, np.nan, -1.125]
    )


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("f16", np.float16), ("f8E5M2", ml_dtypes.float8_e5m2), ("!pto.f4E2M1x2", ml_dtypes.float4_e2m1fn)],
)
def test_nearest_even_agrees_with_the_library_casts(name, dtype):
    rng = np.random.default_rng(0)
    numbers = np.ldexp(rng.integers(-5000, 5000, 4000), rng.integers(-30, 3, 4000)).astype(np.float32)
    got = decode(encode(numbers, SCALARS[name], saturate=True), SCALARS[name])
    np.testing.assert_array_equal(got, numbers.astype(dtype).astype(np.float32))


def test_a_long_integer_is_rounded_once():
    assert encode(np.int64([2**60 + 2**36 + 1]), SCALARS["f32"])[0] == 2.0**60 + 2.0**37
