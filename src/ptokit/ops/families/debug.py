"""Printing, asserting and trapping, comments for the C++, and `tsync`."""

from __future__ import annotations

from ptokit.ir.attributes import Enum, Str
from ptokit.ir.types import TileType
from ptokit.ops.contract import Breach, Contract
from ptokit.ops.declaration import Decl, Sync, isa
from ptokit.ops.shared.rules import elements, in_space, on_a3, on_a5, require, same_element, when
from ptokit.ops.steps import TMP, Step
from ptokit.target import PIPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ops.contract import Call
    from ptokit.target import Target

PRINT_FORMAT = Enum(
    "#pto<print_format {}>",
    "width8_precision4=Width8_Precision4 width8_precision2=Width8_Precision2 width10_precision6=Width10_Precision6",
    "width8_precision4",
)


def format_of(op: Op) -> str:
    return str(op.attr("format") or "%f")


def _converts_one_number(op: Op, target: Target) -> str | None:
    """Anything else makes `printf` follow a pointer, or read an argument that is not there."""
    pieces = format_of(op).replace("%%", "").split("%")[1:]
    letters = [piece.lstrip("-+ #0123456789.").lstrip("hlzjt")[:1] for piece in pieces]
    if len(letters) > 1 or any(not letter or letter not in "diuoxXcfFeEgG" for letter in letters):
        return "expects a format with at most one conversion, which takes a number"
    return None


def _tmp_holds_the_tile(call: Call) -> Breach | None:
    if "tmp" not in call:
        return None
    tile, view = call.tile("src").type, call.view("tmp")
    room = 1
    for size, stride in zip(view.shape[::-1], view.strides[::-1]):
        if stride != room and size > 1:
            break
        room *= size
    if room < tile.rows * tile.cols:
        return Breach(
            f"has a tmp of {room} contiguous elements for a tile of {tile.rows}x{tile.cols}",
            "passes the whole tile through tmp, whatever the view's sizes and strides",
            f"give it a contiguous view of {tile.rows}x{tile.cols}",
        )
    return None


def _print(op: Op, writer: Writer) -> None:
    writer.call("cce::printf", [writer.string(format_of(op)), writer.name(op["scalar"])])


def _assert(op: Op, writer: Writer) -> None:
    writer.call("DEBUG_CHECK", [writer.name(op["condition"]), writer.string(op.attr("message"))])


def _is_one_comment(op: Op) -> bool:
    """A backslash, which `??/` also spells, would join the next line of C++ to the comment."""
    text = op.attr("value")
    is_comment = text.startswith("//") or (text.startswith("/*") and text.find("*/", 2) == len(text) - 2)
    return is_comment and text.isprintable() and "\\" not in text and "??/" not in text


def _prints_a_tile(op: Op, target: Target | None = None) -> bool:
    return isinstance(op["src"].type, TileType)


def _tprint_steps(op: Op, target: Target) -> list[Step]:
    """The scalar pipe reads what it prints. A tile that it cannot reach is stored to `tmp` first."""
    space = op.tile("src").space if _prints_a_tile(op) else "gm"
    if space in ("vec", "gm"):
        return [Step("S", reads=["src"], awaits=PIPES)]
    return [Step("FIX" if space == "acc" else "MTE3", ["src"], [TMP], awaits=PIPES), Step("S")]


def _tprint_template(op: Op, writer: Writer) -> list[str]:
    return [writer.enum(op, "printFormat", "pto::PrintFormat")] if "printFormat" in op.attrs else []


Decl(
    "pto.print",
    "scalar:scalar",
    attrs={"format": Str(required=True)},
    syntax="ins( $format , $scalar : ^scalar ) attrs",
    rules=[_converts_one_number],
    cpp=_print,
)
Decl(
    "pto.tprint",
    "src:tile|part tmp:part?",
    attrs={"printFormat": PRINT_FORMAT},
    syntax="ins( $src (? , $tmp ?) : ^src (? , ^tmp ?) ) attrs",
    rules=[
        when(_prints_a_tile, elements("src", "f16 f32 i8 i16 i32")),
        elements("src", "f16 f32 i8 i16 i32 i64"),
        when(lambda op, target: not op.get("tmp"), in_space("src")),
        when(
            lambda op, target: op.get("tmp"),
            require(_prints_a_tile, "takes tmp only to print a tile"),
            on_a3(in_space("src", "vec mat acc")),
            on_a5(in_space("src", "vec acc")),
            same_element("src tmp"),
        ),
    ],
    contract=Contract("npu/a2a3/TPrint.hpp", _tmp_holds_the_tile),
    cpp=isa("TPRINT", "src tmp", _tprint_template),
    steps=_tprint_steps,
    sync=lambda op, target: [Sync("drain", PIPES)],
)
Decl("pto.trap", syntax="attrs", cpp="trap()")
Decl("pto.assert", "condition:i1", attrs={"message": Str("")}, syntax="$condition attrs : ^condition", cpp=_assert)
Decl(
    "emitc.verbatim",
    attrs={"value": Str(required=True)},
    syntax="$value attrs",
    rules=[
        require(_is_one_comment, "takes only a comment of one line with no backslash, since code cannot be checked")
    ],
    cpp=lambda op, writer: writer.line(op.attr("value")),
)
Decl(
    "pto.tsync",
    "events:tile|part*",
    syntax="ins( $events : ^events ) attrs",
    cpp="TSYNC()",  # it takes only events, and a tile or a view carries none
)
