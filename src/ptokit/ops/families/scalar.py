"""What model kernels ask of the scalar pipe: single elements, the core's own number, its cache and fences."""

from __future__ import annotations

from ptokit.ir.attributes import Enum
from ptokit.ir.syntax import Format
from ptokit.ir.types import PointerType
from ptokit.ops.contract import Contract
from ptokit.ops.declaration import Decl, Sync
from ptokit.ops.shared.rules import in_space, require, same_element
from ptokit.ops.steps import Step, whole
from ptokit.ops.structure import kernel_kind
from ptokit.target import PIPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.attributes import Attr
    from ptokit.ir.nodes import Op
    from ptokit.ir.parser import Parser
    from ptokit.ir.printer import Printer
    from ptokit.ir.types import Type
    from ptokit.ops.declaration import LaunchQuery

_MEMORY_PIPES = ("MTE2", "MTE3", "FIX")
_ONE_LINE = """\
template <typename Pointer>
static AICORE inline void PTOAS__DCCI_SINGLE_CACHE_LINE(Pointer pointer) {
  dcci((__gm__ void*)pointer, cache_line_t::SINGLE_CACHE_LINE);
}"""


class SpelledOutEnum(Enum):
    """A keyword that upstream reads only with its attribute's name."""

    def short(self, attr: Attr) -> str:
        return attr.text


class CacheSyntax(Format):
    """The syntax of `cmo.cacheinvalid`. The one-line form leaves the memory space unsaid."""

    def parse(self, parser: Parser, op: Op) -> list[Type]:
        results = super().parse(parser, op)
        op.attrs.setdefault("space", op.decl.attrs["space"].make("gm"))
        return results

    def print(self, printer: Printer, op: Op) -> str | None:
        if "addr" not in op.roles:
            return super().print(printer, op)
        address = op.all("addr")
        rest = printer.attribute_dict(op, skip={"space"})
        return f"{printer.values(address)} single_cache_line : {printer.types(address)} {rest}".rstrip()


def in_global_memory(op: Op, role: str) -> bool:
    value = op.get(role)
    return not (value and isinstance(value.type, PointerType) and value.type.space != "gm")


def _invalidate(op: Op, writer: Writer) -> None:
    address = op.get("addr")
    if address is None:
        writer.call("dcci", ["(__gm__ void*)0", "cache_line_t::ENTIRE_DATA_CACHE"])
        return
    writer.helpers["PTOAS__DCCI_SINGLE_CACHE_LINE"] = _ONE_LINE
    pointer = writer.name(address) if isinstance(address.type, PointerType) else writer.tensors.data(address)
    writer.call("PTOAS__DCCI_SINGLE_CACHE_LINE", [pointer])


def _fence(op: Op, writer: Writer) -> None:
    """Code of no stated kind may run on a vector core, which a FIX barrier hangs."""
    for pipe in _MEMORY_PIPES if kernel_kind(op) == "cube" else ["ALL"]:
        writer.call("pipe_barrier", [f"PIPE_{pipe}"])
    writer.call("dsb", ["DSB_DDR"])


Decl(
    "pto.load_scalar",
    "ptr:ptr offset:index",
    "value:scalar|index",
    syntax="$ptr [ $offset ] attrs : ^ptr -> ^value",
    rules=[same_element("ptr value")],
    cpp="{ptr}[{offset}]",
    steps=[Step("S", reads=["ptr"])],
)
Decl(
    "pto.store_scalar",
    "ptr:ptr offset:index value:scalar|index",
    syntax="$value , $ptr [ $offset ] attrs : ^ptr , ^value",
    rules=[same_element("ptr value")],
    cpp="{ptr}[{offset}] = {value}",
    steps=[Step("S", writes=["ptr"])],
    on_one_core=True,
)
Decl(
    "pto.tgetval",
    "src offset:index",
    "dst:scalar",
    syntax="ins( $src , $offset : ^src , ^offset ) outs : ^dst attrs",
    rules=[in_space("src"), same_element("src dst")],
    contract=Contract("common/pto_tile.hpp"),
    cpp="{src}.GetValue({offset})",
    steps=[Step("S", reads=[whole("src", "sparse")])],
)
Decl(
    "pto.tsetval",
    "dst offset:index val:scalar",
    syntax="ins( $offset , $val : ^offset , ^val ) outs( $dst : ^dst ) attrs",
    rules=[in_space("dst")],
    contract=Contract("common/pto_tile.hpp"),
    cpp="{dst}.SetValue({offset}, {val})",
    steps=[Step("S", writes=[whole("dst", "sparse")])],
)
_LAUNCH_QUERIES: dict[LaunchQuery, str] = {
    "block_idx": "get_block_idx()",
    "block_num": "get_block_num()",
    "subblock_idx": "get_subblockid()",
    "subblock_num": "get_subblockdim()",
}
for _query, _cpp in _LAUNCH_QUERIES.items():
    Decl(f"pto.get_{_query}", results="result:i64", syntax="attrs", cpp=_cpp, pure=True, query=_query)
Decl("pto.get_l2_cache_offset", results="result:i64", syntax="attrs", cpp="get_l2_cache_offset()", pure=True)
Decl(
    "pto.cmo.cacheinvalid",
    "addr:ptr|view|part?",
    attrs={"space": SpelledOutEnum("#pto.address_space<{}>", "gm zero", required=True)},
    syntax=CacheSyntax("all $space attrs", "$addr single_cache_line : ^addr attrs"),
    rules=[require(lambda op: in_global_memory(op, "addr"), "expects an address in global memory")],
    cpp=_invalidate,
    prepares=True,
)
Decl(
    "pto.fence.barrier_all",
    attrs={"scope": Enum("#pto.fence_scope<{}>", "gm all", required=True)},
    syntax="$scope attrs",
    cpp=_fence,
    sync=lambda op, target: [Sync("drain", _MEMORY_PIPES if kernel_kind(op) == "cube" else PIPES)],
)
