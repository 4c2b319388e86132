from math import inf, nan

import numpy as np
import pytest
from kit import DTYPES, compile, error_of, kernel, tile


def program(expression, source, result):
    """Stores `expression`, of the parameters %a and %b."""
    body = f"%r = {expression}\n"
    if result == "i1":
        body, result = f"%bit = {expression}\n%r = arith.extui %bit : i1 to i32\n", "i32"
    store = f"""%t = pto.alloc_tile : {tile(1, 32, result)}
        %v = view %out[%c0, %c0] 1x32 of 1x32
        pto.texpands ins(%r : {result}) outs(%t)
        pto.tstore ins(%t) outs(%v)"""
    return kernel(body + store, f"%out: !pto.ptr<{result}>, %a: {source}, %b: {source}"), DTYPES[result]


def evaluate(expression, source, result, a, b=0):
    text, dtype = program(expression, source, result)
    out = np.zeros(32, dtype)
    compile(text, "a5").run(out, a, b)
    return out[0].item()


@pytest.mark.parametrize(
    ("name", "type_", "a", "b", "expected", "cpp"),
    [
        ("addf", "f32", 2.0**24, 1.0, 2.0**24, " + "),
        ("subf", "f16", 4096.0, 1.0, 4096.0, " - "),
        ("mulf", "f16", 300.0, 300.0, inf, " * "),
        ("divf", "f32", -1.0, 0.0, -inf, " / "),
        ("divf", "f32", 0.0, 0.0, nan, " / "),
        ("remf", "f32", -7.0, 2.0, -1.0, "__builtin_fmodf("),
        ("remf", "f32", inf, 0.0, nan, "__builtin_fmodf("),
        ("maximumf", "f32", 1.0, nan, nan, "signbit"),
        ("maximumf", "f32", -0.0, 0.0, 0.0, "signbit"),
        ("minimumf", "f32", 0.0, -0.0, -0.0, "signbit"),
        ("maxnumf", "f32", nan, 2.0, 2.0, " != "),
        ("minnumf", "f32", 3.0, 2.0, 2.0, " != "),
    ],
)
def test_arithmetic_rounds_and_never_traps(name, type_, a, b, expected, cpp):
    expression = f"arith.{name} %a, %b fastmath<none> : {type_}"
    assert repr(evaluate(expression, type_, type_, a, b)) == repr(expected)
    assert cpp in compile(program(expression, type_, type_)[0]).cpp


@pytest.mark.parametrize(
    ("name", "source", "result", "a", "expected"),
    [
        ("arith.negf", "f32", "f32", 0.0, -0.0),
        ("math.absf", "f32", "f32", -2.5, 2.5),
        ("math.absi", "i32", "i32", -7, 7),
        ("math.absi", "i32", "i32", -(2**31), -(2**31)),
        ("arith.extf", "f16", "f32", 0.5, 0.5),
        ("arith.truncf", "f32", "f16", 2049.0, 2048.0),
        ("arith.sitofp", "i32", "f32", -3, -3.0),
        ("arith.uitofp", "i8", "f32", -1, 255.0),
        ("arith.fptosi", "f32", "i32", -2.75, -2),
        ("arith.fptosi", "f32", "i32", inf, 2**31 - 1),
        ("arith.fptosi", "f32", "i32", nan, 0),
        ("arith.fptoui", "f32", "i8", 255.0, -1),
        ("arith.bitcast", "f32", "i32", -2.0, -(2**30)),
        ("arith.bitcast", "i32", "f32", 0x3F800000, 1.0),
    ],
)
def test_one_operand(name, source, result, a, expected):
    types = source if source == result else f"{source} to {result}"
    assert repr(evaluate(f"{name} %a : {types}", source, result, a)) == repr(expected)


@pytest.mark.parametrize(
    ("number", "predicate"),
    list(enumerate("false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true".split())),
)
def test_comparisons(number, predicate):
    # A predicate's number has a bit each for equal, greater and less, and from 8 on it holds for a NaN.
    ordered = {14: 0, 15: 7}.get(number, number if number < 8 else number - 7)
    results = [evaluate(f"arith.cmpf {predicate}, %a, %b : f32", "f32", "i1", a, 1.0) for a in (1.0, 2.0, 0.0, nan)]
    assert results == [ordered & 1, ordered >> 1 & 1, ordered >> 2, number >= 8]


@pytest.mark.parametrize(
    ("expression", "source", "result", "message"),
    [
        ("arith.extf %a : f32 to f16", "f32", "f16", "wider"),
        ("arith.truncf %a : f16 to f32", "f16", "f32", "narrower"),
        ("arith.bitcast %a : f16 to i32", "f16", "i32", "same width"),
        ("arith.addf %a, %b : i32", "i32", "i32", "f32"),
    ],
)
def test_wrong_types(expression, source, result, message):
    assert message in error_of(program(expression, source, result)[0])


def test_the_bitcast_helper_is_defined_once():
    cpp = compile(program("arith.bitcast %a : f32 to i32", "f32", "i32")[0]).cpp
    assert "= ptoas_bitcast<int32_t>(v2);" in cpp
    assert cpp.count("To ptoas_bitcast(") == 1


@pytest.mark.parametrize(
    ("op", "cpp"),
    [("addi", "v2 != v3"), ("minsi", "v2 || v3"), ("maxsi", "v2 && v3"), ("cmpi slt,", "-v2 < -v3")],
)
def test_an_i1_wraps_and_is_negative_when_true(op, cpp):
    assert f" = {cpp};" in compile(program(f"arith.{op} %a, %b : i1", "i1", "i1")[0]).cpp
