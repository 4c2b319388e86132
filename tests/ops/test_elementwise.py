import re

import numpy as np
import pytest
from kit import (
    ARCHS,
    DTYPES,
    assert_inside_contract,
    assert_outside_contract,
    both_targets,
    compile,
    error_of,
    op_kernel,
    run_op,
    tile,
)

FLOATS, NUMBERS, INTEGERS = "f16 f32", "i16 i32 f16 f32", "i8 i16 i32"
BYTES_TOO, EVERY = f"i8 {NUMBERS}", f"i8 bf16 {NUMBERS}"


def quotient(a, b):
    return np.trunc(a / b) if a.dtype.kind == "i" else a / b


# The op, its inputs (%s is the scalar 3), its element types on A3 and on A5, and its value in wide arithmetic.
OPS = [
    ("tabs", "%a", FLOATS, FLOATS, lambda a, b: abs(a)),
    ("tneg", "%a", NUMBERS, f"bf16 {NUMBERS}", lambda a, b: -a),
    ("tnot", "%a", "i16", INTEGERS, lambda a, b: -a - 1),
    ("trelu", "%a", "i32 f16 f32", "i32 f16 f32", lambda a, b: a * (a > 0)),
    ("texp", "%b", FLOATS, FLOATS, lambda a, b: np.e**b),
    ("tlog", "%b", FLOATS, FLOATS, lambda a, b: np.log(b)),
    ("tsqrt", "%b", FLOATS, FLOATS, lambda a, b: b**0.5),
    ("trsqrt", "%b", FLOATS, FLOATS, lambda a, b: b**-0.5),
    ("trecip", "%a", FLOATS, FLOATS, lambda a, b: 1 / a),
    ("tadd", "%a, %b", NUMBERS, EVERY, lambda a, b: a + b),
    ("tsub", "%a, %b", NUMBERS, BYTES_TOO, lambda a, b: a - b),
    ("tmul", "%a, %b", NUMBERS, NUMBERS, lambda a, b: a * b),
    ("tdiv", "%a, %b", FLOATS, NUMBERS, quotient),
    ("tmax", "%a, %b", NUMBERS, BYTES_TOO, lambda a, b: np.where(a > b, a, b)),
    ("tmin", "%a, %b", NUMBERS, EVERY, lambda a, b: np.where(a < b, a, b)),
    ("tand", "%a, %b", INTEGERS, INTEGERS, lambda a, b: a & b),
    ("tor", "%a, %b", INTEGERS, INTEGERS, lambda a, b: a | b),
    ("txor", "%a, %b", INTEGERS, INTEGERS, lambda a, b: a ^ b),
    ("tshl", "%a, %b", INTEGERS, INTEGERS, lambda a, b: a * 2**b),
    ("tshr", "%a, %b", INTEGERS, INTEGERS, lambda a, b: a // 2**b),
    ("trem", "%a, %b", "i32 f32", NUMBERS, lambda a, b: a - np.floor(a / b) * b),
    ("tfmod", "%a, %b", "f32", NUMBERS, lambda a, b: a - np.trunc(a / b) * b),
    ("tpow", "%a, %b", "i8 i16 i32 f32", BYTES_TOO, lambda a, b: a**b),
    ("tprelu", "%a, %b", FLOATS, FLOATS, lambda a, b: np.where(a > 0, a, a * b)),
    ("taddrelu", "%a, %b", "i16 f16 f32", "", lambda a, b: (a + b).clip(0)),
    ("tadds", "%a, %s", NUMBERS, EVERY, lambda a, b: a + 3),
    ("tsubs", "%a, %s", NUMBERS, EVERY, lambda a, b: a - 3),
    ("tmuls", "%a, %s", NUMBERS, f"bf16 {NUMBERS}", lambda a, b: a * 3),
    ("tdivs", "%a, %s", NUMBERS, NUMBERS, lambda a, b: quotient(a, 3)),
    ("tdivs", "%s, %a", NUMBERS, BYTES_TOO, lambda a, b: quotient(np.full_like(a, 3), a)),
    ("tmaxs", "%a, %s", NUMBERS, EVERY, lambda a, b: a.clip(3)),
    ("tmins", "%a, %s", NUMBERS, EVERY, lambda a, b: a.clip(None, 3)),
    ("tands", "%a, %s", "i8 i16", INTEGERS, lambda a, b: a & 3),
    ("tors", "%a, %s", "i8 i16", INTEGERS, lambda a, b: a | 3),
    ("txors", "%a, %s", "i8 i16", INTEGERS, lambda a, b: a ^ 3),
    ("tshls", "%a, %s", "i16 i32", INTEGERS, lambda a, b: a * 8),
    ("tshrs", "%a, %s", "i16 i32", INTEGERS, lambda a, b: a // 8),
    ("trems", "%a, %s", "i32 f32", NUMBERS, lambda a, b: a - np.floor(a / 3) * 3),
    ("tfmods", "%a, %s", "f32", NUMBERS, lambda a, b: a - np.trunc(a / 3) * 3),
    ("tpows", "%a, %s", "i8 i16 i32 f32", BYTES_TOO, lambda a, b: a * a * a),
    ("tlrelu", "%a, %c0p5_f32", FLOATS, FLOATS, lambda a, b: np.where(a > 0, a, a / 2)),
    ("taxpy", "%a, %s", FLOATS, FLOATS, lambda a, b: 3 * a + 1),
    ("texpands", "%s", f"bf16 {NUMBERS}", EVERY, lambda a, b: np.full_like(a, 3)),
    ("taddc", "%a, %b, %a", NUMBERS, EVERY, lambda a, b: 2 * a + b),
    ("tsubc", "%a, %b, %a", NUMBERS, BYTES_TOO, lambda a, b: 2 * a - b),
    ("taddsc", "%a, %s, %b", NUMBERS, EVERY, lambda a, b: a + 3 + b),
    ("tsubsc", "%a, %s, %b", NUMBERS, EVERY, lambda a, b: a - 3 + b),
    ("tpartadd", "%a, %b", NUMBERS, EVERY, lambda a, b: a + b),
    ("tpartmul", "%a, %b", NUMBERS, EVERY, lambda a, b: a * b),
    ("tpartmax", "%a, %b", NUMBERS, EVERY, lambda a, b: np.where(a > b, a, b)),
    ("tpartmin", "%a, %b", NUMBERS, EVERY, lambda a, b: np.where(a < b, a, b)),
]
RANDOM = np.random.default_rng(0)
A, B = RANDOM.choice([-5, -4, -3, -2, -1, 1, 2, 3, 4, 5], (5, 20)), RANDOM.integers(1, 4, (5, 20))


@both_targets
@pytest.mark.parametrize(("name", "inputs", "a3", "a5", "expected"), OPS, ids=[row[0] for row in OPS])
def test_each_element_type_is_computed_or_refused(arch, name, inputs, a3, a5, expected):
    for element in EVERY.split():
        body, t = (
            f"pto.{name} ins({inputs.replace('%s', f'%c3_{element}')}) outs(%d)",
            tile(8, 32, element, valid="5x20"),
        )
        if element not in (a3 if arch == "a3" else a5).split():
            assert f"'pto.{name}'" in error_of(op_kernel(body, a=t, b=t, d=t), arch)
            continue
        wide = np.int64 if element[0] == "i" else np.float64
        result = run_op(body, arch, a=(t, A), b=(t, B), d=(t, 1))["d"]
        wanted = expected(A.astype(wide), B.astype(wide)).astype(DTYPES[element])
        np.testing.assert_allclose(result.astype(wide), wanted.astype(wide), rtol=1e-6 if "32" in element else 1e-3)


F, I16, I32, MASK = tile(8, 32), tile(8, 32, "i16"), tile(8, 32, "i32"), tile(8, 32, "ui8")
SHORT, COLUMNS = tile(8, 32, valid="4x32"), tile(8, 32, blayout="col_major")


def precise(stem):
    return f"{{precisionType = #pto<{stem}_precision high_precision>}}"


def calls(body, arch, **tiles):
    """The C++ calls of `body`, with each variable under its name in the source."""
    cpp = compile(op_kernel(body, **tiles), arch, sync=False).cpp
    names = dict(zip(re.findall(r"Tile<.*> (v\d+)", cpp), [*tiles, "tmp"]))
    found = re.findall(r"^ *((?!TASSIGN|.*PIPE_ALL)(?:T[A-Z]+(?:<.*>)?|pipe_barrier)\(.*\));", cpp, re.MULTILINE)
    return re.sub(r"v\d+", lambda match: names.get(match[0], "s"), " ".join(found))


@pytest.mark.parametrize(
    ("arch", "body", "tiles", "expected"),
    [
        ("a3", "tsub ins(%a, %b) outs(%d)", {"a": F, "b": F, "d": F}, "TSUB(d, a, b)"),
        ("a3", "tdivs ins(%c1_f32, %a) outs(%d)", {"a": F, "d": F}, "TDIVS(d, s, a)"),
        ("a3", "trsqrt ins(%a) outs(%d)", {"a": F, "d": F}, "TRSQRT(d, a)"),
        ("a3", "trsqrt ins(%a, %t) outs(%d)", {"a": F, "t": F, "d": F}, "TRSQRT(d, a, t)"),
        ("a3", "trem ins(%a, %b) outs(%d)", {"a": F, "b": F, "d": F}, "TREM(d, a, b, tmp)"),
        ("a5", "trem ins(%a, %b) outs(%d)", {"a": F, "b": F, "d": F}, "TREM(d, a, b, d)"),
        ("a3", "tpow ins(%a, %b) outs(%d)", {"a": I32, "b": I32, "d": I32}, "TPOW(d, a, b, d)"),
        ("a3", "tsels ins(%m, %a, %c1_f32) outs(%d)", {"m": MASK, "a": F, "d": F}, "TSELS(d, m, a, tmp, s)"),
        ("a3", "tcmp ins(%a, %b) outs(%m)", {"a": F, "b": F, "m": MASK}, "TCMP(m, a, b, CmpMode::EQ)"),
        (
            "a3",
            "tsubc ins(%a, %b, %a) outs(%d)",
            {"a": F, "b": F, "d": F},
            "TSUB(d, a, b) pipe_barrier(PIPE_V) TADD(d, d, a)",
        ),
        ("a5", "tsubc ins(%a, %b, %a) outs(%d)", {"a": F, "b": F, "d": F}, "TSUB(d, a, b) TADD(d, d, a)"),
        ("a5", f"texp ins(%a) outs(%a) {precise('exp')}", {"a": F}, "TEXP<pto::ExpAlgorithm::HIGH_PRECISION>(a, a)"),
    ],
)
def test_cpp(arch, body, tiles, expected):
    assert calls(f"pto.{body}", arch, **tiles) == expected


# The targets, the op, tiles that it accepts, the change that breaks a rule, and part of the message.
RULES = [
    (ARCHS, "tadd ins(%a, %a) outs(%d)", {"a": F, "d": F}, {"a": SHORT}, "4 valid rows"),
    (ARCHS, "tadd ins(%a, %a) outs(%d)", {"a": F, "d": F}, {"a": COLUMNS}, "row-major"),
    (ARCHS, "tadd ins(%a, %a) outs(%d)", {"a": F, "d": F}, {"a": I32}, "same element type"),
    (ARCHS, "tneg ins(%a) outs(%a)", {"a": COLUMNS}, {"a": tile(8, 32, space="mat")}, "vec memory"),
    (ARCHS, "tdivs ins(%c1_f32, %a) outs(%d)", {"a": F, "d": F}, {"a": SHORT}, "4 valid rows"),
    (ARCHS, "texpands ins(%c1_f32) outs(%d)", {"d": tile(16, 32, space="mat")}, {"d": I32}, "same element type"),
    (ARCHS, "taxpy ins(%a, %c1_f32) outs(%d)", {"a": F, "d": F}, {"d": tile(8, 32, "f16")}, "element type of src"),
    (
        ARCHS,
        "tpow ins(%a, %a, %t) outs(%d)",
        {"a": F, "t": F, "d": F},
        {"a": I32, "t": I32, "d": I32},
        "no tmp for integers",
    ),
    (ARCHS, "tpartadd ins(%a, %b) outs(%d)", {"a": F, "b": SHORT, "d": F}, {"d": SHORT}, "to fit in"),
    (ARCHS, "tcmps ins(%a, %c1_f32) outs(%m)", {"a": F, "m": MASK}, {"a": SHORT}, "4 valid rows"),
    (ARCHS, "tcmp ins(%a, %a) outs(%m)", {"a": F, "m": MASK}, {"m": I16}, "not i16"),
    (["a3"], "tpartadd ins(%a, %b) outs(%d)", {"a": F, "b": SHORT, "d": F}, {"a": SHORT}, "src0 or src1"),
    (["a3"], "trem ins(%a, %a, %t) outs(%d)", {"a": F, "t": tile(3, 32), "d": F}, {"t": tile(1, 32)}, "384 bytes"),
    (
        ["a3"],
        "txors ins(%a, %c1_i16, %t) outs(%d)",
        {"a": I16, "t": I16, "d": I16},
        {"t": tile(4, 32, "i16")},
        "4x32 in tmp",
    ),
    (
        ["a3"],
        "tprelu ins(%a, %b, %t) outs(%d)",
        {"a": F, "b": F, "t": tile(9, 32, "ui8"), "d": F},
        {"t": MASK},
        "272 bytes",
    ),
]


@pytest.mark.parametrize(("archs", "body", "tiles", "change", "message"), RULES)
def test_rules_on_both_sides(archs, body, tiles, change, message):
    for arch in archs:
        assert calls(f"pto.{body}", arch, **tiles).startswith(body.split()[0].upper())
        assert message in error_of(op_kernel(f"pto.{body}", **tiles | change), arch)


@pytest.mark.parametrize(
    ("body", "type_", "message"),
    [
        ("trecip ins(%a) outs(%a)", F, "different tiles"),
        ("tands ins(%a, %c1_i16) outs(%a)", I16, "different tiles"),
        ("taddc ins(%a, %a, %d) outs(%d)", F, "different tiles"),
        ("tshls ins(%a, %cm1_i16) outs(%d)", I16, "not negative"),
        ("tdivs ins(%a, %a) outs(%d)", F, "one tile and one scalar"),
        (f"trsqrt ins(%a) outs(%d) {precise('rsqrt')}", F, "expects a tmp"),
        (f"tpow ins(%a, %a) outs(%d) {precise('pow')}", F, "only on A5"),
    ],
)
def test_misused_operands(body, type_, message):
    assert message in error_of(op_kernel(f"pto.{body}", a=type_, d=type_))


def test_integers_at_their_edges():
    t = tile(1, 8, "i32")
    a, b = [7, -1, 1, 2, 0, -7, 65536, -(2**31)], [0, -3, -2, -1, 0, 2, 2, 1]
    tiles = {"a": (t, a), "b": (t, b), "c": (t, [n or 9 for n in b]), "q": t, "p": t}
    out = run_op("pto.tdiv ins(%a, %c) outs(%q)\npto.tpow ins(%a, %b) outs(%p)", "a5", **tiles)
    assert out["q"].tolist() == [[0, 0, 0, -2, 0, -3, 32768, -(2**31)]]
    assert out["p"].tolist() == [[1, -1, 1, 0, 1, 49, 0, -(2**31)]]


@both_targets
@pytest.mark.parametrize(
    ("mode", "holds"), {"eq": A == B, "ne": A != B, "lt": A < B, "le": A <= B, "gt": A > B, "ge": A >= B}.items()
)
def test_a_mask_carries_a_comparison_to_a_select(arch, mode, holds):
    t, mask = tile(8, 32, valid="5x20"), tile(8, 32, "ui8", valid="5x3")
    body = f"""pto.tcmp ins(%a, %b) outs(%m) {{cmpMode = #pto<cmp {mode}>}}
        pto.tsel ins(%m, %a, %b) outs(%d)
        pto.tcmps ins(%a, %c2_f32) outs(%n) {{cmpMode = #pto<cmp gt>}}
        pto.tsels ins(%n, %a, %c9_f32) outs(%e)"""
    out = run_op(body, arch, a=(t, A), b=(t, B), m=mask, n=mask, d=t, e=t)
    bits = [sum(int(bit) << i for i, bit in enumerate(row)) for row in holds]
    assert [int.from_bytes(row.tobytes(), "little") % 2**20 for row in out["m"]] == bits
    np.testing.assert_array_equal(out["d"], np.where(holds, A, B))
    np.testing.assert_array_equal(out["e"], np.where(A > 2, A, 9))


def test_a_mask_needs_a_row_for_each_row():
    body = "pto.tsel ins(%m, %a, %a) outs(%a)"
    assert_inside_contract(body, m=tile(8, 16, "i16"), a=F)
    assert_outside_contract(body, "a mask of 4 rows", m=tile(4, 16, "i16"), a=F)


@both_targets
@pytest.mark.parametrize(("name", "second_wins"), [("max", B > A), ("min", B < A)])
def test_partial_ops_copy_where_one_source_is_valid(arch, name, second_wins):
    full, part = ({e: tile(8, 32, e, valid=valid) for e in ("f32", "i32")} for valid in ("5x20", "3x7"))
    body = f"pto.tpart{name} ins(%a, %b) outs(%e)\npto.tpartarg{name} ins(%a, %b, %i, %j) outs(%d, %k)"
    sources = {"a": (full["f32"], A), "b": (part["f32"], B[:3, :7]), "i": (full["i32"], 0), "j": (part["i32"], 1)}
    out = run_op(body, arch, **sources, d=full["f32"], e=full["f32"], k=full["i32"])
    chosen = np.pad(second_wins[:3, :7], ((0, 2), (0, 13)))
    np.testing.assert_array_equal(out["k"], chosen)
    np.testing.assert_array_equal([out["d"], out["e"]], [np.where(chosen, B, A)] * 2)
