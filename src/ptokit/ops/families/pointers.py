"""Pointers made from integers and tiles, and questions about views."""

from __future__ import annotations

from ptokit.ir.types import PointerType, TileType
from ptokit.ops.declaration import Decl
from ptokit.ops.layouts import MAX_RANK
from ptokit.ops.shared.rules import element, require, same, same_element
from ptokit.ops.structure import enclosing_function

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ops.declaration import Query
    from ptokit.target import Target

_SCALAR_ACCESSES = ("pto.load_scalar", "pto.store_scalar")
_NOT_ADDRESSABLE = ("index", "f8E8M0", "hif8x2", "bf16x2")


def _addressable(op: Op, target: Target) -> str | None:
    pointee = element(op.result)
    return f"cannot point at {pointee} elements" if pointee.bits < 8 or pointee.name in _NOT_ADDRESSABLE else None


def _only_for_scalars(op: Op, target: Target) -> str | None:
    for user in enclosing_function(op).walk():
        if op.result in user.operands and user.name not in _SCALAR_ACCESSES:
            return f"makes a pointer that only {' and '.join(_SCALAR_ACCESSES)} may use, but {user.name} does"
    return None


def _castable(op: Op, target: Target) -> str | None:
    spaces = [value.type.space for value in (op["input"], op.result) if isinstance(value.type, PointerType)]
    if not spaces:
        return "expects a pointer on at least one side"
    return f"cannot turn a {spaces[0]} pointer into a {spaces[1]} one" if spaces[0] != spaces[-1] else None


def _axis_exists(op: Op, target: Target) -> str | None:
    axis, rank = op["dim_index"].const, len(op.view("tensor_view").shape)
    return None if axis is None or 0 <= axis < rank else f"asks for dimension {axis} of a view that has {rank}"


def _cast(op: Op, writer: Writer) -> None:
    """Only 64-bit integers and pointers convert into each other."""
    source, name, type_ = op["input"], writer.name(op["input"]), writer.type(op.result)
    if not isinstance(op.result.type, PointerType):
        writer.define(op.result, f"({type_}) reinterpret_cast<uint64_t>({name})")
    else:
        widen = "" if isinstance(source.type, PointerType) else "(uint64_t) "
        writer.define(op.result, f"reinterpret_cast<{type_}>({widen}{name})")


def _question(query: Query, method: str) -> None:
    def ask(op: Op, writer: Writer) -> None:
        view, axis = writer.name(op["tensor_view"]), writer.name(op["dim_index"])
        writer.define(op.result, f"{view}.{method}({MAX_RANK - len(op.view('tensor_view').shape)} + {axis})")

    Decl(
        f"pto.get_tensor_view_{query}",
        "tensor_view:view|part dim_index:index",
        "result:index",
        syntax="$tensor_view , $dim_index : ^tensor_view -> ^result attrs",
        rules=[_axis_exists],
        cpp=ask,
        pure=True,
        query=query,
    )


Decl(
    "pto.ptrtoint",
    "ptr:ptr",
    "result:i64",
    syntax="$ptr attrs : ^ptr -> ^result",
    cpp="reinterpret_cast<{T}>({ptr})",
    pure=True,
    casts_address=True,
)
Decl(
    "pto.inttoptr",
    "addr:int",
    "result:ptr",
    syntax="$addr attrs : ^addr -> ^result",
    rules=[
        require(lambda op: element(op["addr"]).bits == 64, "expects a 64-bit address"),
        _addressable,
        _only_for_scalars,
    ],
    cpp="reinterpret_cast<{T}>({addr})",
    pure=True,
    casts_address=True,
)
Decl(
    "pto.castptr",
    "input:ptr|int",
    "result:ptr|int",
    syntax="$input attrs : ^input -> ^result",
    rules=[_castable],
    cpp=_cast,
    pure=True,
    casts_address=True,
)
Decl(
    "pto.tile_buf_addr",
    "src",
    "dst:ptr",
    syntax="$src attrs : ^src -> ^dst",
    rules=[
        same_element("src dst"),
        same(
            "src dst",
            "memory",
            lambda value: value.type.space if isinstance(value.type, PointerType | TileType) else "",
        ),
    ],
    cpp="{src}.data()",
    place="address",
)
_question("dim", "GetShape")
_question("stride", "GetStride")
