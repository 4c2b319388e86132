import random
import re
import struct

import kit
import numpy as np
import pytest
from shell import SAMPLE, TEXT, failure, output

import ptokit
from ptokit.bytecode import format as bc
from ptokit.bytecode.writer import write_module
from ptokit.cli import ptobc
from ptokit.ir.attributes import Attr
from ptokit.ir.printer import print_module
from ptokit.passes.options import Options
from ptokit.program import parse_source

STORED = SAMPLE.with_suffix(".ptobc")


def parsed(source):
    return parse_source(source, "k", Options())[0]


def encoded(text):
    return write_module(parsed(text), debug_info=True)


def error_of(data):
    with pytest.raises(ptokit.CompileError) as caught:
        parsed(data)
    assert re.match(r"k: byte \d+: error: ", str(caught.value))
    return str(caught.value)


def test_the_stored_sample_still_opens_and_runs():
    x, y = np.random.default_rng(0).random((2, 16, 64), np.float32)
    out = np.zeros_like(x)
    assert ptokit.load(STORED, insert_sync=True).run(x, y, out, 16, 1).ok
    np.testing.assert_array_equal(out, (x + y) * -0.5)


def test_through_the_commands(tmp_path):
    code, text = tmp_path / "k.ptobc", tmp_path / "k.pto"
    output("ptobc", "encode", SAMPLE, "-o", code)
    output("ptobc", "decode", code, "-o", text)
    assert output("ptoas", code) == output("ptoas", text) == ptokit.compile(TEXT).cpp


@pytest.mark.parametrize(
    ("variable", "fragment"),
    [
        ("PTOBC_PRINT_GENERIC", '"pto.tadd"(%a, %b, %a)'),
        ("PTOBC_PRINT_PRETTY", "arith.constant -0.5 : f32"),
        ("PTOBC_PRINT_LOC", 'loc("rows.py":12:8)'),
    ],
)
def test_printing_variables(variable, fragment):
    assert fragment in output("ptobc", "decode", STORED, "-o", "-", env={variable: "1"})
    assert fragment not in output("ptobc", "decode", STORED, "-o", "-")


def test_debug_info_only_on_request(tmp_path):
    output("ptobc", "encode", SAMPLE, "-o", tmp_path / "bare")
    output("ptobc", "encode", SAMPLE, "-o", tmp_path / "full", env={"PTOBC_EMIT_DEBUGINFO": "1"})
    assert b"rows.py" in (tmp_path / "full").read_bytes() and b"rows.py" not in (tmp_path / "bare").read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "expected `ptobc encode IN -o OUT`"),
        (["encod", "a", "-o", "b"], "did you mean 'encode'?"),
        (["decode", SAMPLE, "-o", "b"], "byte 0: error: this is not PTO bytecode"),
    ],
)
def test_refusals(words, message, tmp_path):
    assert message in failure("ptobc", *words, cwd=tmp_path) and not list(tmp_path.iterdir())


def assembled(body, strings=("f", "() -> ()", "index"), constants=b"\0"):
    """A file put together by hand: one function, whose region is `body`. Type 2 is the third string."""
    sections = {
        1: bytes([len(strings)]) + b"".join(bytes([len(text)]) + text.encode() for text in strings),
        2: bytes.fromhex("02 000101 000102"),
        3: b"\0",
        4: constants,
        6: bytes.fromhex("0040 00 00 01 00010000" + body),
    }
    payload = b"".join(struct.pack("<BI", id_, len(data)) + data for id_, data in sections.items())
    return b"PTOBC\0" + struct.pack("<HHI", 0, 0, len(payload)) + payload


def test_the_layout_of_records():
    body = "01 00 05  0320 00 00 02  0220 00 02 00 00 02  0510 00 00 09 03  0600 00 01 010000  0160 00 00"
    text = print_module(parsed(assembled(body, constants=bytes.fromhex("01 01 02 7d"))))
    assert "%v0 = arith.constant -3 : index" in text and "arith.cmpi slt, %v0, %v0" in text
    assert re.search(r"record_event.*TLOAD.*TVEC.*EVENT_ID3", text) and "pto.section.vector {" in text
    assert bytes.fromhex("0510 00 00 09 03  0600 00 01 010000  0160 00 00") in encoded(text)


ACC, MAT, SCALING = (kit.tile(16, 16, space=space) for space in ("acc", "mat", "scaling"))
ROUND_TRIPS = {
    "sample": TEXT.replace("-0.5", "0xBF000000").replace("3.0", "0x40400000"),
    "integers": kit.kernel(
        "%a = arith.constant -9223372036854775808 : i64 %b = arith.constant 255 : ui8 %c = arith.constant true "
        "%e = arith.cmpi ult, %c64, %c64 : index %v = arith.constant dense<1> : vector<4xi16>"
    ),
    "carried values": kit.kernel(
        "%sum = scf.for %i = %c0 to %c8 step %c1 iter_args(%s = %c0) -> (index) { scf.yield %i : index }"
    ),
    "optional operands": kit.kernel(
        f"%t = pto.alloc_tile addr = %c0_i64 valid_col = %c8 : {kit.tile(8, 8, valid='8x?')} "
        f'"pto.tmov"(%a, %m, %s) <{{operandSegmentSizes = array<i32: 1, 1, 1, 0>}}> : ({ACC}, {MAT}, {SCALING}) -> ()',
        f"%a: {ACC}, %m: {MAT}, %s: {SCALING}",
    ),
    "declarations": "func.func private @d(i32) func.func @f(%x: i32) { call @d(%x) {n = [1]} : (i32) -> () return }",
    "nested": 'module { module @a attributes {pto.target_arch = "a5"} { func.func @f() { return } } module {} }',
    "not valid": "%c = arith.constant 1 : index func.func @f() { scf.yield %c : index }",
    "empty": "",
}


@pytest.mark.parametrize("text", ROUND_TRIPS.values(), ids=ROUND_TRIPS)
def test_round_trip(text):
    def outline(source):
        lines = print_module(parsed(source), generic=True)
        return re.sub(r" loc\(.*\)", "", lines)

    assert outline(encoded(text)) == outline(text)


@pytest.mark.parametrize("type_", ["f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("number", [0.1, -0.0, 1.00390625, 1.01171875, 6.0e-08, 65504.0])
def test_floats_round_to_their_type(type_, number):
    constant = parsed(encoded(kit.kernel(f"%x = arith.constant {number:.17e} : {type_}"))).walk()[1].result.const
    assert repr(constant) == repr(float(kit.DTYPES.get(type_, float)(number)))


def test_left_tiles_keep_their_layout(tmp_path):
    left = kit.tile(16, 16, "f16", "left", blayout="col_major", slayout="row_major")
    output("ptobc", "encode", "-", "-o", tmp_path / "k", stdin=kit.op_kernel("", a=left))
    assert left in output("ptobc", "decode", tmp_path / "k", "-o", "-")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("01 00 01 7777 00", "unknown opcode 0x7777"),
        ("01 00 01 0160 00 01 05", "value number 5 is not defined"),
        ("01 00 01 0160 07 00", "there is no attribute dictionary number 7"),
        ("01 01 00 00", "there is no type number 0"),
        ("01 00 01 0600 00 09", "has no variant 9"),
        ("01 00 01 0510 00 63 00 00", "has no src_op number 99"),
        ("01 00 02 0600 00 00 01 0102 00  0160 00 01 00", "value number 0 is not defined"),
        ("01 00 ffffffffffffffff7f", "cannot fit"),
        ("01 00" + "ff" * 11, "longer than 64 bits"),
        ("02 0000 0000", "several blocks"),
        ("01 00 00 00", "1 bytes too many"),
        ("01 00 01 0600 00 00" * 5000 + "00", "nesting is deeper than the limit of 128"),
    ],
    ids=lambda text: text[:30],
)
def test_corrupt_records(body, message):
    assert message in error_of(assembled(body))


def test_a_small_file_cannot_stand_for_a_huge_module():
    module = parsed(kit.kernel(f'pto.barrier <PIPE_ALL> {{note = "{"x" * 100_000}"}}'))
    body = module.walk()[0].blocks[0]
    body.ops = body.ops[:1] * 400
    assert "larger than the limit of 32 MiB" in error_of(write_module(module))


def test_a_stored_attribute_has_the_limit_of_tokens():
    module = parsed(kit.kernel(""))
    module.attrs["pto.target_arch"] = Attr("(" * 3_000_001, None)
    assert "limit of 3,000,000 tokens" in error_of(write_module(module))


def test_every_cut_is_an_error():
    data = STORED.read_bytes()
    for size in range(len(bc.MAGIC), len(data), 7):
        assert re.search("cut short|header promises", error_of(data[:size]))


def test_mutations_never_crash():
    data, generator, messages = write_module(parsed(TEXT)), random.Random(0), set()
    for _ in range(400):
        mutant = bytearray(data)
        for _ in range(generator.choice([1, 1, 3])):
            at = generator.randrange(len(bc.MAGIC), len(data))
            mutant[at] = generator.choice([0, 1, 0xFF, mutant[at] ^ 1, generator.randrange(256)])
        try:
            ptobc._decode(bytes(mutant), "k")
            _ = ptokit.Program(bytes(mutant), "k", Options(sync="flags")).cpp
        except ptokit.CompileError as problem:
            assert re.match(r"k: byte \d+: error: ", str(problem))
            messages.add(re.sub(r"\d+", "", problem.diagnostics[0].message)[:20])
    assert len(messages) > 15
