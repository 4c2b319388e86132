"""Before: lowered; tiles have addresses at level3 and none below it. After: every tile has an address."""

from __future__ import annotations

from ptokit.ir.types import I64, MultiTileType, TileType
from ptokit.ops.builder import Builder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.target import Target


def check_addresses(functions: list[Op], planned: bool) -> None:
    for op in (op for function in functions for op in function.walk() if op.decl.place == "alloc"):
        if planned == ("addr" in op.roles):
            raise op.error("has an address, which only level3 allows" if planned else "needs an address at level3")


def plan_memory(functions: list[Op], target: Target) -> None:
    for function in functions:
        builder, tops = Builder(function.location), dict.fromkeys(target.plannable, 0)
        for op in function.walk():
            if op.decl.place == "alloc":
                type_ = op.result.type
                assert isinstance(type_, TileType | MultiTileType)
                op.add("addr", builder.constant(tops[type_.space], I64))
                tops[type_.space] += -(-type_.bytes // 256) * 256
                if tops[type_.space] > target.plannable[type_.space]:
                    raise op.error(f"does not fit in {type_.space} memory")
        function.blocks[0].set_ops(builder.ops + function.blocks[0].ops)
