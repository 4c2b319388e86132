from __future__ import annotations

from ptokit.board.fault import Fault
from ptokit.board.issue.registry import Function, acts
from ptokit.board.machine.core import Core
from ptokit.board.memory.spaces import View
from ptokit.ir.attributes import wrap
from ptokit.ir.nodes import Op
from ptokit.ir.types import ScalarType
from ptokit.target import Target


@acts("pto.ptrtoint", "pto.inttoptr", "pto.castptr")
def cast(op: Op, target: Target) -> Function:
    type_ = op.result.type
    if isinstance(type_, ScalarType):
        return lambda core, address: wrap(address, type_)
    return lambda core, address: address


acts("pto.tile_buf_addr")(lambda op, target: lambda core, tile: tile.at.address)


@acts("pto.get_tensor_view_dim", "pto.get_tensor_view_stride")
def measure(op: Op, target: Target) -> Function:
    rank = len(op.view("tensor_view").shape)

    def run(core: Core, view: View, axis: int) -> int:
        if not 0 <= axis < rank:
            raise Fault("invalid-shape", f"it asks for dimension {axis} of a view that has {rank}")
        sizes = view.shape if op.name == "pto.get_tensor_view_dim" else view.strides
        return sizes[axis - rank] if rank - axis <= len(sizes) else 1

    return run
