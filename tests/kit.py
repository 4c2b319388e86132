"""Writes small kernels for the tests, so that each test shows only the op or the fault that it is about."""

import re
import sys

import ml_dtypes
import numpy as np
import pytest

import ptokit
from ptokit.passes.options import Options

ARCHS = ("a3", "a5")
both_targets = pytest.mark.parametrize("arch", ARCHS)

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    **{f"i{bits}": np.dtype(f"i{bits // 8}").type for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": np.dtype(f"u{bits // 8}").type for bits in (8, 16, 32, 64)},
}


def compile(text, arch="a3", level="level2", sync=True, strict=False):
    """As `ptokit.compile`, verifying the IR after every pass."""
    mode = sync if isinstance(sync, str) else "flags" if sync else "none"
    return ptokit.Program(text, "kernel.pto", Options(arch, level, mode, strict, verify_each=True))


def error_of(text, arch="a3", **options):
    with pytest.raises(ptokit.CompileError) as caught:
        _ = compile(text, arch, **options).cpp
    return str(caught.value)


def tile(rows, cols, element="f32", space="vec", **options):
    """A tile type, such as tile(16, 1, blayout="col_major", valid="8x1")."""
    return f"!pto.tile_buf<{space}, {rows}x{cols}x{element}{''.join(f', {k}={v}' for k, v in options.items())}>"


def kernel(body, parameters="", attributes="pto.entry", name="kernel"):
    """A function around `body`, which may leave out what is tedious.

    `%c8`, `%c8_i32` and `%c0p5_f32` are defined for it, `ins(...)` and `outs(...)` get their operands' types,
    and `%v = view %pointer[%row, %col] 8x64 of 32x64` becomes a partition of a row-major matrix.
    """
    types = dict(re.findall(r"(%\w+): (![\w.]+<.*?>(?=, %|$)|[!\w.]+)", parameters))

    def view(match):
        result, pointer, offsets, rows, cols, height, width = match.groups()
        element = types[pointer].removeprefix("!pto.ptr<")[:-1]
        whole = f"!pto.tensor_view<?x?x{element}>"
        return (
            f"{result}_all = pto.make_tensor_view {pointer}, shape = [%c{height}, %c{width}], "
            f"strides = [%c{width}, %c1] : {whole} "
            f"{result} = pto.partition_view {result}_all, offsets = [{offsets}], sizes = [%c{rows}, %c{cols}] "
            f": {whole} -> !pto.partition_tensor_view<{rows}x{cols}x{element}>"
        )

    body = re.sub(r"(%\w+) = view (%\w+)\[(.*?)\] (\d+)x(\d+) of (\d+)x(\d+)", view, body)
    constants = []
    for constant, number, type_ in sorted(set(re.findall(r"(%c(m?\d+(?:p\d+)?)(?:_([a-z]+\d+))?)\b", body))):
        number = number.replace("m", "-").replace("p", ".")
        number += ".0" * ("f" in type_ and "." not in number)
        types[constant] = type_ or "index"
        constants.append(f"{constant} = arith.constant {number} : {types[constant]}")

    def typed(match):
        listed = ", ".join(types[name] for name in re.findall(r"%\w+", match[2]))
        return f"{match[1]}({match[2]} : {listed})"

    lines = []
    for line in body.strip().splitlines():
        if match := re.search(r"(%\w+) = (?!.*%\w+ = ).*(?:->|:| to) (![\w.]+<.*>|\w+)( \{)?\s*$", line):
            types[match[1]] = match[2]
        lines.append(re.sub(r"\b(ins|outs)\((%[^():]*)\)", typed, line))
    head = f"func.func @{name}({parameters}) attributes {{{attributes}}} {{ {' '.join(constants)}"
    return "\n".join([head, *lines, "return }", ""])


def line_of(text, fragment, nth=0):
    return [i for i, line in enumerate(text.splitlines(), 1) if fragment in line][nth]


def op_kernel(body, **tiles):
    """A kernel that only allocates the named tiles and runs `body`."""
    return kernel("\n".join([*(f"%{name} = pto.alloc_tile : {type_}" for name, type_ in tiles.items()), body]))


def run_op(body, arch="a3", **tiles):
    """Runs `body` on vec tiles, each given as a type or as (type, initial values), and returns their values.

    Initial values fill a tile's valid region. A tile given only as a type is an output.
    """
    parameters, before, after, arrays = [], [], [], {}
    for name, given in tiles.items():
        type_, values = given if isinstance(given, tuple) else (given, None)
        rows, cols, element = re.search(r"(\d+)x(\d+)x([!\w.]+)", type_).groups()
        if valid := re.search(r"valid=(\d+)x(\d+)", type_):
            rows, cols = valid.groups()
        shape, by_column = (int(rows), int(cols)), "blayout=col_major" in type_
        array = np.zeros(shape, DTYPES.get(element, np.uint8), order="F" if by_column else "C")
        strides, layout = (f"%c1, %c{rows}", "dn") if by_column else (f"%c{cols}, %c1", "nd")
        whole, sizes = f"!pto.tensor_view<?x?x{element}>", f"[%c{rows}, %c{cols}]"
        parameters.append(f"%{name}_gm: !pto.ptr<{element}>")
        before += [
            f"%{name}_all = pto.make_tensor_view %{name}_gm, shape = {sizes}, strides = [{strides}] "
            f"{{layout = #pto.layout<{layout}>}} : {whole}",
            f"%{name}_view = pto.partition_view %{name}_all, offsets = [%c0, %c0], sizes = {sizes} "
            f": {whole} -> !pto.partition_tensor_view<{rows}x{cols}x{element}>",
            f"%{name} = pto.alloc_tile : {type_}",
        ]
        if values is not None:
            array[...] = values
            before.append(f"pto.tload ins(%{name}_view) outs(%{name})")
        if not name.startswith("tmp"):
            after.append(f"pto.tstore ins(%{name}) outs(%{name}_view)")
        arrays[name] = array
    program = compile(kernel("\n".join([*before, body, *after]), ", ".join(parameters)), arch)
    report = program.run(*(array if array.flags.c_contiguous else array.T for array in arrays.values()))
    assert not report.findings, "\n".join(map(str, report.findings))
    return arrays


def kinds(report):
    return sorted({finding.kind for finding in report.findings})


def with_run_time_sizes(body, arch="a3", **tiles):
    """The `library-limit` findings of `body`, on tiles whose valid shapes reach the kernel as arguments."""
    lines, sizes = [], {}
    for name, type_ in tiles.items():
        rows, cols = (re.search(r"valid=(\d+)x(\d+)", type_) or re.search(r"(\d+)x(\d+)x", type_)).groups()
        sizes |= {f"%{name}_rows": int(rows), f"%{name}_cols": int(cols)}
        dynamic = re.sub(r"(x[!\w.]+)(, valid=\w+)?(?=[,>])", r"\1, valid=?x?", type_, count=1)
        lines.append(f"%{name} = pto.alloc_tile valid_row = %{name}_rows valid_col = %{name}_cols : {dynamic}")
    program = compile(kernel("\n".join([*lines, body]), ", ".join(f"{name}: index" for name in sizes)), arch)
    return [finding for finding in program.run(*sizes.values()).findings if finding.kind == "library-limit"]


def assert_outside_contract(body, said, arch="a3", **tiles):
    """With constant sizes `body` is refused, and with run-time sizes the board reports it, both in the words `said`."""
    assert said in error_of(op_kernel(body, **tiles), arch)
    [finding] = with_run_time_sizes(body, arch, **tiles)
    assert said in finding.message


def assert_inside_contract(body, arch="a3", **tiles):
    assert compile(op_kernel(body, **tiles), arch).cpp
    assert not with_run_time_sizes(body, arch, **tiles)


def calls_made(function, *arguments):
    """A measure of time that a busy machine cannot disturb."""
    calls = []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return len(calls)
