"""Pointers into global memory, and the strided views that loads and stores go through."""

from __future__ import annotations

from ptokit.ir.attributes import Enum
from ptokit.ir.syntax import Format
from ptokit.ir.types import ViewType, intern
from ptokit.ops.declaration import Decl
from ptokit.ops.layouts import LAYOUT_CASES, MAX_RANK, fitting_layouts
from ptokit.ops.shared.rules import element, same_element, same_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ir.parser import Parser
    from ptokit.ir.types import Type
    from ptokit.target import Target

LAYOUT = Enum("#pto.layout<{}>", LAYOUT_CASES)


def _ranks_agree(op: Op, target: Target) -> str | None:
    rank = len(op.view("result").shape)
    if not 1 <= rank <= MAX_RANK:
        return f"expects 1 to {MAX_RANK} dimensions, not {rank}"
    if len(op.all("shape")) != rank or len(op.all("strides")) != rank:
        return f"expects {rank} sizes and {rank} strides for {op.result.type}"
    return None


def _layout_fits(op: Op, target: Target) -> str | None:
    """Strides that fit no layout, such as those of a matrix with gaps between its rows, contradict none.

    An accumulator is stored to NZ boxes of 16x16, although a row of those is two blocks.
    """
    said = op.attr("layout")
    fitting = fitting_layouts(op) if said in ("nd", "dn", "nz") else []
    ends = [size.const for size in op.all("shape")[-2:]]
    if fitting and said not in fitting and not (said == "nz" and ends == [16, 16] and element(op.result).bits == 32):
        return f"says that its layout is {said}, but its sizes and strides are those of {fitting[0]}"
    return None


def _partition_fits(op: Op, target: Target) -> str | None:
    source, result = op.view("source"), op.view("result")
    offsets, sizes = op.all("offsets"), op.all("sizes")
    if not len(offsets) == len(sizes) == len(source.shape):
        return f"expects {len(source.shape)} offsets and sizes, one for each dimension of {source}"
    declared = result.shape if len(result.shape) == len(sizes) else [None] * len(sizes)
    for axis, (offset, size, extent, said) in enumerate(zip(offsets, sizes, source.shape, declared)):
        if (offset.const or 0) < 0 or (size.const is not None and size.const <= 0):
            return f"expects a non-negative offset and a positive size in dimension {axis}"
        if None not in (size.const, said) and size.const != said:
            return f"has the size {size.const} in dimension {axis}, but its type says {said}"
        end = (offset.const or 0) + (size.const or 0)
        if extent is not None and end > extent:
            return f"reaches {end} in dimension {axis}, past the view's {extent}"
    return None


class PartitionSyntax(Format):
    """The syntax of `partition_view`. The result's type may be left out, since the sizes give it."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        results = super().parse(parser, op)
        if results or not isinstance(op["source"].type, ViewType):
            return results
        shape = tuple(size.const for size in op.all("sizes"))
        return [intern(ViewType("!pto.partition_tensor_view", shape, element(op["source"])))]


def _make_view(op: Op, writer: Writer) -> None:
    writer.tensors.make(op.result, writer.name(op["ptr"]), op.all("shape"), op.all("strides"))


def _partition(op: Op, writer: Writer) -> None:
    writer.tensors.partition(op.result, op["source"], op.all("offsets"), op.all("sizes"))


Decl(
    "pto.addptr",
    "ptr:ptr offset:index",
    "result:ptr",
    syntax=Format("$ptr , $offset attrs : ^ptr -> ^result", "$ptr , $offset attrs : ^ptr , ^offset -> ^result"),
    rules=[same_type("ptr result")],
    cpp="{ptr} + {offset}",
    pure=True,
    place="offset",
)
Decl(
    "pto.make_tensor_view",
    "ptr:ptr shape:index* strides:index*",
    "result:view",
    attrs={"layout": LAYOUT},
    syntax="$ptr , shape = [ $shape ] , strides = [ $strides ] attrs : ^result",
    segmented=True,
    rules=[_ranks_agree, same_element("ptr result"), _layout_fits],
    cpp=_make_view,
    pure=True,
    place="tensor",
)
Decl(
    "pto.partition_view",
    "source:view offsets:index* sizes:index*",
    "result:part",
    syntax=PartitionSyntax("$source , offsets = [ $offsets ] , sizes = [ $sizes ] attrs : ^source (? -> ^result ?)"),
    segmented=True,
    rules=[same_element("source result"), _partition_fits],
    cpp=_partition,
    pure=True,
    place="partition",
)
