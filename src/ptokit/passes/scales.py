"""Before: verified. After: a `tget_scale_addr` comes ahead of the `tmov` that fills its scale tile.

Clients write the move first, but the op gives the tile a new address, which would leave the scales behind.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op


def bind_scales_first(module: Op) -> None:
    for binding in [op for op in module.walk() if op.decl.place == "scales"]:
        assert binding.parent
        block = next(block for block in binding.parent.blocks if binding in block.ops)
        ops = block.ops
        here, scales = ops.index(binding), binding["dst"]
        last_use = next((i for i in reversed(range(here)) if scales in ops[i].operands), None)
        if last_use is None or not ops[last_use].decl.copies or ops[last_use]["dst"] is not scales:
            continue
        if binding["src"].owner in ops[last_use:here]:
            raise binding.error(f"must run before the tmov into {scales}, so define {binding['src']} ahead of that")
        block.set_ops([*ops[:last_use], binding, *ops[last_use:here], *ops[here + 1 :]])
