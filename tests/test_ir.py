import numpy as np
import pytest
from kit import compile, error_of, kernel, line_of, tile
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func, scf
from xdsl.parser import Parser

import ptokit
from ptokit.ir.printer import print_module

TEXT = """
#origin = loc("model.py":12:7)
!row = !pto.tile_buf<loc=vec, dtype=f32, rows=1, cols=64, v_row=1, v_col=64, blayout=row_major, slayout=none_box, fractal=512, pad=0>
module attributes {pto.target_arch = "a2a3", "vendor.note" = [1, {deep = "x"}]} {
  func.func private @twice(%n: index) -> index {
    %two = arith.constant 2 : index
    %r = arith.muli %n, %two overflow<nsw> : index
    return %r : index
  }
  func.func @k(%y: !pto.ptr<f32>, %n: index) attributes {pto.entry} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %half = arith.constant 0x3F000000 : f32
    %t = pto.alloc_tile {mine = #vendor.tag<kept>} : !row loc(#origin)
    pto.texpands ins(%half : f32) outs(%t : !row) loc("model.py":13:1)
    %m = func.call @twice(%n) : (index) -> index
    %fib:2 = scf.for %i = %c0 to %m step %c1 iter_args(%a = %c0, %b = %c1) -> (index, index) {
      %sum = "arith.addi"(%a, %b) : (index, index) -> index
      scf.yield %b, %sum : index, index
    }
    %left = scf.while (%k = %fib#0) : (index) -> index {
      %more = arith.cmpi sgt, %k, %c0 : index
      scf.condition(%more) %k : index
    } do {
    ^bb0(%j: index):
      pto.tadds ins(%t, %half : !row, f32) outs(%t : !row)
      %less = arith.subi %j, %c1 : index
      scf.yield %less : index
    }
    %done = arith.cmpi eq, %left, %c0 : index
    scf.if %done {
      %v = pto.make_tensor_view %y, shape = [%c1, %c64], strides = [%c64, %c1] : !pto.tensor_view<1x64xf32>
      %p = pto.partition_view %v, offsets = [%c0, %c0], sizes = [%c1, %c64] : !pto.tensor_view<1x64xf32>
      pto.tstore ins(%t : !row) outs(%p : !pto.partition_tensor_view<1x64xf32>)
    }
    return
  }
}
"""  # noqa: E501


def result(program):
    y = np.zeros(64, np.float32)
    assert program.run(y, 3).ok
    return y[0]


def generic(program):
    return print_module(program._compiled.module, generic=True)


def test_control_flow_runs():
    assert result(compile(TEXT)) == 0.5 + 8 * 0.5  # the sixth Fibonacci number


@pytest.mark.parametrize("form", [lambda program: program.ir, generic])
def test_printed_ir_reads_back_as_the_same_program(form):
    once = compile(form(compile(TEXT)), level="level3", sync=False)
    assert result(once) == 4.5
    assert form(compile(form(once), level="level3", sync=False)) == form(once)


def test_unknown_attributes_and_locations_are_kept():
    ir = compile(TEXT).ir
    assert "{mine = #vendor.tag<kept>}" in ir and 'vendor.note = [1, {deep = "x"}]' in ir
    assert 'loc("model.py":12:7)' in ir


def test_xdsl_reads_the_generic_form():
    context = Context(allow_unregistered=True)
    for dialect in builtin.Builtin, func.Func, arith.Arith, scf.Scf:
        context.load_dialect(dialect)
    program = compile(TEXT)
    module = Parser(context, generic(program)).parse_module()
    module.verify()
    names = [op.op_name.data if op.name == "builtin.unregistered" else op.name for op in module.walk()]
    assert names[1:] == [op.name for op in program._compiled.module.walk()]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: ("// a comment" + text).replace("\n", "\r"),
        lambda text: text.replace("  ", "\t"),
        lambda text: text.replace("{\n", "{ // 注释 <\n"),
    ],
)
def test_a_file_compiles_the_same_however_it_was_saved(save, tmp_path):
    path = tmp_path / "my kernel.pto"
    path.write_bytes(save(TEXT).encode())
    assert ptokit.load(path).cpp == ptokit.compile(TEXT).cpp


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pto.tadds ins", "pto.taddz ins", "unknown op 'pto.taddz'; did you mean 'pto.tadd"),
        ("%j, %c1 : index", "%j, %c2 : index", "%c2 is not defined"),
        ("%less = arith", "%j = arith", "%j is already defined"),
        ("ins(%half : f32)", "ins(%half : f16)", "%half has the type f32, but is used as f16"),
        ("cmpi sgt,", "cmpi big,", "expects 'predicate' to be one of eq, ne"),
        ("%c64 = arith.constant 64 : index", "%c64 = arith.constant 300 : i8", "300 does not fit in i8"),
        ("0x3F000000", "1", "needs a decimal point"),
        ("0x3F000000", "5.0e", "'e'"),
        ('loc("model.py":13:1)', 'loc("model.py:13:1)', "this string is not closed"),
        ("func.call @twice", 'func.call @"twice', "this string is not closed"),
        ("v_row=1, ", "", "expected 'v_row' in this tile_buf"),
        ("cols=64, v_row=1", "cols=32, v_row=1", "cannot have 64 valid cols"),
        ("func.call @twice", "func.call @thrice", "calls @thrice, which is not defined"),
        ("%m step %c1", "%m step %c0", "expects a positive step"),
        ("pto.tadds ins", "cf.br ins", "cf branches are not supported"),
        ("scf.if %done {", "scf.if %left {", "expects condition to be i1, not index"),
        ("func.func @k(", 'func.func @"k(){} void x"(', "expects a name that C++ can spell"),
    ],
)
def test_an_error_names_its_line(old, new, message):
    first = error_of(TEXT.replace(old, new)).splitlines()[0]
    assert first.startswith(f"kernel.pto:{line_of(TEXT, old)}:") and ": error: " in first
    assert message in first


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *[("0x3F000000", number) for number in ("0.5", "5.e-1", "0.05E+1", "0.005e2", "0x3f000000")],
        ('loc("model.py":13:1)', r'loc("a//b \" \\ <模型>.py":13:1)'),
        ('loc("model.py":13:1)', 'loc( "model.py" : 13 : 1 ) // an open " and loc("'),
        ("%half", "%h-a.l$f_"),
        ("%a, %b) : (index, index) -> index", "%a,%b):(index,index)->index"),
    ],
)
def test_tokens_may_be_spelt_as_mlir_allows(old, new):
    assert ptokit.compile(TEXT.replace(old, new)).cpp == ptokit.compile(TEXT).cpp


def test_an_error_shows_the_source_and_the_python_line():
    text = TEXT.replace("dtype=f32, rows=1, cols=64, v_row=1, v_col=64", "dtype=f32, rows=1, cols=3, v_row=1, v_col=3")
    head, source, caret, note = error_of(text).splitlines()[:4]
    assert head.startswith(f"kernel.pto:{line_of(text, 'alloc_tile')}:10: error: 'pto.alloc_tile' expects each row")
    assert source[len(caret) - 1 :].startswith("pto.alloc_tile") and caret.strip() == "^"
    assert note == "model.py:12:7: note: generated from here"


def test_several_errors_are_reported_in_one_run():
    assert (
        error_of(kernel(f"%a = pto.alloc_tile : {tile(8, 3)}\n%b = pto.alloc_tile : {tile(8, 5)}")).count("error:") == 2
    )


def test_text_cut_anywhere_gives_an_error_and_no_traceback():
    for end in range(TEXT.index("module") + 6, len(TEXT) - 2, 7):
        assert "error: " in error_of(TEXT[:end])


def test_recursion_is_refused():
    assert "is recursive" in error_of(kernel("func.call @kernel() : () -> ()"))


def nested(depth):
    loops = "".join(f"scf.for %i{i} = %c0 to %n step %c1 {{\n" for i in range(depth))
    return kernel(
        loops + "pto.store_scalar %c7_i32, %y[%c0] : !pto.ptr<i32>, i32" + "}" * depth, "%y: !pto.ptr<i32>, %n: index"
    )


def test_deep_nesting_works_up_to_the_limit_and_is_refused_past_it():
    y = np.zeros(1, np.int32)
    program = ptokit.compile(nested(126), insert_sync=True)
    assert program.run(y, 1).ok and y[0] == 7
    assert program.cpp.count("for (") == program.ir.count("scf.for") == 126
    assert "deeper than the limit of 128" in error_of(nested(5000))


def test_a_constant_branch_is_folded_and_dead_values_are_dropped():
    body = f"""%a = pto.alloc_tile : {tile(8, 8)}
    %unused = pto.alloc_tile : {tile(8, 16)}
    %sum = arith.addi %c2, %c3 : index
    %yes = arith.cmpi eq, %sum, %c5 : index
    scf.if %yes {{
        pto.texpands ins(%c1_f32) outs(%a)
    }} else {{
        pto.tabs ins(%a) outs(%a)
    }}"""
    body = compile(kernel(body)).cpp.partition("kernel(")[2]
    assert "TEXPANDS(" in body and body.count("TASSIGN") == 1
    assert "TABS" not in body and "if (" not in body


@pytest.mark.parametrize(
    ("op", "a", "b", "want"),
    [
        ("addi", 2**31 - 1, 1, -(2**31)),
        ("divsi", -7, 2, -3),
        ("remsi", -7, 2, -1),
        ("floordivsi", -7, 2, -4),
        ("ceildivsi", 7, 2, 4),
        ("divui", -2, 2, 2**31 - 1),
        ("remui", -1, 10, 5),
        ("minui", -1, 3, 3),
        ("maxsi", -1, 3, 3),
        ("shli", 3, 31, -(2**31)),
        ("shrsi", -8, 1, -4),
        ("shrui", -8, 28, 15),
        ("xori", 6, 3, 5),
    ],
)
def test_integers_fold_and_run_as_in_cpp(op, a, b, want):
    constants = f"%p = arith.constant {a} : i32\n%q = arith.constant {b} : i32\n"
    stores = "".join(
        f"%r{i} = arith.{op} {operands} : i32\npto.store_scalar %r{i}, %y[%c{i}] : !pto.ptr<i32>, i32\n"
        for i, operands in enumerate(["%p, %q", "%a, %b"])
    )
    program, y = compile(kernel(constants + stores, "%y: !pto.ptr<i32>, %a: i32, %b: i32")), np.zeros(2, np.int32)
    assert program.run(y, a, b).ok
    assert y.tolist() == [want, want] and program.ir.count(f"arith.{op}") == 1


def test_dividing_by_zero_is_a_finding():
    text = kernel(
        "%q = arith.divsi %c1_i32, %n : i32\npto.store_scalar %q, %y[%c0] : !pto.ptr<i32>, i32",
        "%y: !pto.ptr<i32>, %n: i32",
    )
    reports = [compile(text).run(np.zeros(1, np.int32), n) for n in (0, 1)]
    assert [[finding.kind for finding in report.findings] for report in reports] == [["trap"], []]


@pytest.mark.parametrize(
    ("first", "next_", "limit"),
    [
        ("#a0 = 1", "#a{1} = [#a{0}, #a{0}]", "limit of 65536 characters"),
        ("#a0 = 1", "#a{1} = {{x = #a{0}, y = #a{0}}}", "limit of 65536 characters"),
        ("!a0 = i32", "!a{1} = !pto.struct<!a{0}, !a{0}>", "limit of 64 others"),
        ("!a0 = i32", "!a{1} = (!a{0}, !a{0}) -> i32", "cannot hold another"),
    ],
)
def test_aliases_cannot_grow_without_end(first, next_, limit):
    assert limit in error_of("\n".join([first, *(next_.format(i, i + 1) for i in range(60))]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#a = [" + "1," * 100_000, "limit of 65536 characters"),
        ("#a = {" + "k," * 100_000, "limit of 65536 characters"),
        ("#a = array<i32: " + "1," * 100_000, "limit of 65536 characters"),
        ("!a = !pto.struct<" + "i32," * 100_000, "limit of 65536 characters"),
        ("#a = " + "1" * 100_000, "expected a number"),
        ("(" * 3_000_001, "limit of 3,000,000 tokens"),
    ],
    ids=["list", "dictionary", "array", "type", "number", "tokens"],
)
def test_what_is_too_long_is_refused_before_its_end(text, message):
    assert message in error_of(text)


@pytest.mark.parametrize("comment", ["// 向量内存", '// a 5" disk', "// a > b < c"])
def test_a_comment_may_stand_inside_a_type_or_attribute(comment):
    commented = TEXT.replace("dtype=f32,", f"dtype=f32, {comment}\n").replace("<kept>", f"<{comment}\nkept>")
    assert ptokit.compile(commented).cpp == ptokit.compile(TEXT).cpp


def test_a_huge_tile_is_refused():
    assert "limit of 64 MiB" in error_of(kernel(f"%a = pto.alloc_tile : {tile(1 << 40, 8)}"))


def test_a_file_past_the_limit_is_refused_even_if_it_has_few_characters(tmp_path):
    (path := tmp_path / "k.pto").write_text("// " + "注" * (11 << 20) + "\n" + kernel(""), encoding="utf-8")
    with pytest.raises(ptokit.CompileError, match="larger than the limit of 32 MiB"):
        ptokit.load(path)
