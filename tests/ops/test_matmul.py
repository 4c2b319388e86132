import numpy as np
import pytest
from kit import DTYPES, both_targets, compile, error_of, kernel, op_kernel, tile

NZ = {"blayout": "col_major", "slayout": "row_major"}


def operands(element="f16", product="f32", m=16, k=64, rows=16):
    return {
        "a": tile(rows, k, element, "left", valid=f"{m}x{k}", **NZ),
        "b": tile(k, 32, element, "right", slayout="col_major"),
        "c": tile(16, 32, product, "acc", valid=f"{m}x32", fractal=1024, **NZ),
        "bias": tile(1, 32, product, "bias"),
    }


def scaled(element="f8E5M2"):
    return operands(element) | {
        "sa": tile(16, 2, "!pto.f8E8M0", "scaling", slayout="row_major", fractal=32),
        "sb": tile(2, 32, "!pto.f8E8M0", "scaling", blayout="col_major", slayout="col_major", fractal=32),
    }


@both_targets
@pytest.mark.parametrize(
    ("stem", "element", "product", "m", "k"),
    [
        ("tmatmul", "f16", "f32", 5, 64),
        ("tmatmul", "bf16", "f32", 1, 64),
        ("tmatmul", "i8", "i32", 16, 2048),  # its sums are past what f32 holds exactly
        ("tgemv", "f32", "f32", 1, 128),
    ],
)
def test_a_product_accumulates(arch, stem, element, product, m, k):
    height = 1 if stem == "tgemv" else 16
    lines = [f"%{name} = pto.alloc_tile : {type_}" for name, type_ in operands(element, product, m, k, height).items()]
    for name, rows, valid, cols in ("a", height, m, k), ("b", k, k, 32):
        layout = NZ if rows > 1 else {}
        lines += [
            f"%{name}v = view %{name}p[%c0, %c0] {valid}x{cols} of {valid}x{cols}",
            f"%{name}m = pto.alloc_tile : {tile(rows, cols, element, 'mat', valid=f'{valid}x{cols}', **layout)}",
            f"pto.tload ins(%{name}v) outs(%{name}m)",
            f"pto.tmov ins(%{name}m) outs(%{name})",
        ]
    lines += [f"pto.{stem} ins(%a, %b) outs(%c)", f"pto.{stem}.acc ins(%c, %a, %b) outs(%c)"]
    lines += [f"%out = view %cp[%c0, %c0] {m}x32 of {m}x32", "pto.tstore ins(%c) outs(%out)"]
    text = kernel("\n".join(lines), f"%ap: !pto.ptr<{element}>, %bp: !pto.ptr<{element}>, %cp: !pto.ptr<{product}>")
    a, b = (np.random.default_rng(0).integers(90, 128, shape) for shape in ((m, k), (k, 32)))
    c = np.zeros((m, 32), DTYPES[product])
    assert not compile(text, arch).run(a.astype(DTYPES[element]), b.astype(DTYPES[element]), c).findings
    np.testing.assert_array_equal(c, 2 * a @ b)


BIASED = "pto.tmatmul.bias ins(%a, %b, %bias) outs(%c) {accPhase = #pto<acc_phase final>}"
ADDED, SUMMAND = "pto.tmatmul.acc ins(%d, %a, %b) outs(%c)", {"d": operands()["c"]}
MX = "pto.tmatmul.mx ins(%a, %sa, %b, %sb) outs(%c)"


@pytest.mark.parametrize(
    ("body", "good", "cpp", "change", "message"),
    [
        (BIASED, operands(), "TMATMUL_BIAS<pto::AccPhase::Final>(", {"a": operands("f32")["a"]}, "cannot multiply"),
        (BIASED, operands("!pto.hif8"), "hifloat8_t", {"b": operands(k=32)["b"]}, "MxK, KxN and MxN"),
        (BIASED, operands(), "TileType::Bias", {"bias": tile(1, 32)}, "bias in bias memory"),
        (BIASED, operands(), "TileType::Bias", {"bias": tile(1, 32, "i32", "bias")}, "same element type"),
        ("pto.tgemv ins(%a, %b) outs(%c)", operands(m=1, rows=1), "TGEMV(", operands(m=2), "one valid row"),
        (ADDED, operands() | SUMMAND, "TMATMUL_ACC(", {"d": SUMMAND["d"].replace(">", ", compact=1>")}, "same type"),
        (MX, scaled(), "TMATMUL_MX(", {"sa": scaled()["sb"]}, "shape 16x2"),
        (MX, scaled("!pto.f4E2M1x2"), "TMATMUL_MX(", {"a": scaled()["a"]}, "cannot multiply"),
    ],
)
def test_rules(body, good, cpp, change, message):
    assert cpp in compile(op_kernel(body, **good), "a5").cpp
    assert message in error_of(op_kernel(body, **good | change), "a5")


def test_a_scale_tile_gets_its_address_before_it_is_filled():
    body = f"pto.tmov ins(%m) outs(%sa)\npto.tget_scale_addr ins(%a) outs(%sa)\n{MX}"
    text = op_kernel(body, m=scaled()["sa"].replace("scaling", "mat"), **scaled())
    cpp = compile(text, "a5").cpp
    assert cpp.index("GetScaleAddr(") < cpp.index("TMOV(")
    assert "only on A5" in error_of(text, "a3")
