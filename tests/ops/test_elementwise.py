import numpy as np
from kit import both_targets, compile, error_of, op_kernel, run_op, tile


@both_targets
def test_add_covers_the_valid_region(arch):
    a, b = np.random.default_rng(0).random((2, 5, 20), np.float32)
    t = tile(8, 32, valid="5x20")
    out = run_op("pto.tadd ins(%a, %b) outs(%d)\npto.tmuls ins(%d, %c0p5_f32) outs(%d)", arch, a=(t, a), b=(t, b), d=t)
    np.testing.assert_array_equal(out["d"], (a + b) / 2)


def test_add_takes_bf16_only_on_a5():
    text = op_kernel("pto.tadd ins(%a, %a) outs(%a)", a=tile(16, 16, "bf16"))
    assert "TADD(" in compile(text, "a5").cpp
    assert "not bf16" in error_of(text, "a3")
