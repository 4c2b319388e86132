"""The limits of the matrix products."""

from __future__ import annotations

from ptokit.ops.contract import Breach
from ptokit.ops.layouts import counts_halves
from ptokit.ops.structure import enclosing_function
from ptokit.target import FACTOR_BYTES_PER_SCALE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.ops.contract import Call, Limit
    from ptokit.ops.families.matmul import MatrixProduct

MAX_SIZE = 4095
GROUP = 32  # numbers along K that share an MX scale


def product_limits(product: MatrixProduct) -> list[Limit]:
    def sizes(call: Call) -> tuple[int, int, int]:
        return product.mkn({role: call.tile(role).valid for role in (product.left, product.right)})

    def twelve_bits(call: Call) -> Breach | None:
        left, right = call.tile(product.left).type, call.tile(product.right).type
        for name, size, most in zip("MKN", sizes(call), (left.rows, right.rows, right.cols)):
            if most > MAX_SIZE and size > MAX_SIZE:  # `most` keeps one unknown size from hiding the others
                return Breach(f"has {name} = {size}", f"takes at most {MAX_SIZE}", "multiply in several steps")
        return None

    def some_depth(call: Call) -> Breach | None:
        m, k, n = sizes(call)
        if not (product.addend or k) and m and n:
            return Breach("has K = 0", "needs at least 1, and leaves dst as it was", "skip the op, and fill the result")
        return None

    def room(call: Call) -> Breach | None:
        m, k, n = sizes(call)
        needs = {product.left: (m, k), product.right: (k, n), "dst": (m, n), product.addend: (m, n), "bias": (1, n)}
        needs |= {"a_scale": (m, -(-k // GROUP)), "b_scale": (-(-k // GROUP), n)}
        for role, (rows, cols) in needs.items():
            if role in call and (rows > (tile := call.tile(role).type).rows or cols > tile.cols):
                return Breach(
                    f"needs {rows}x{cols} elements of {role}, which has {tile.rows}x{tile.cols}",
                    "goes by the valid shapes of the factors alone, and runs past the tile",
                    f"make {role} larger",
                )
        return None

    def rows_in_boxes(call: Call) -> Breach | None:
        (_, k, n), left, dst = sizes(call), call.tile(product.left).type, call.tile("dst").type
        if (
            left.boxed
            and (left.rows == 1) != product.is_gemv
            and k > left.box[1] * (2 if counts_halves(left.element) else 1)
        ):
            return Breach(
                f"has a left tile of {left.rows}x{left.cols}",
                "reads it as one plain row" if product.is_gemv else "reads it as boxes of 16 rows",
                "use pto.tgemv for a left tile of one row, and pto.tmatmul for one of 16 or more",
            )
        if dst.boxed and dst.rows == 1 and n > dst.box[1]:
            return Breach(
                f"puts {n} columns into a dst of one row",
                "writes boxes of 16 rows, past the tile's end",
                "give dst 16 rows, of which one is valid",
                is_certain=dst.compact != 1 or _is_read(call.op),
            )
        return None

    def adds_to_dst(call: Call) -> Breach | None:
        if product.addend and call.tile(product.addend).address != call.tile("dst").address:
            return Breach(
                f"has {product.addend} at byte {call.tile(product.addend).address} "
                f"and dst at {call.tile('dst').address}",
                f"adds to dst and ignores {product.addend}",
                "give both one address",
            )
        return None

    def paired_scales(call: Call) -> Breach | None:
        if product.is_mx and -(-(k := sizes(call)[1]) // GROUP) % 2:
            return Breach(
                f"has K = {k}, which takes an odd number of scales",
                f"is built for steps of {2 * GROUP}, and its own tests pad K to those with zeros",
                f"pad both factors with zeros, and make K a multiple of {2 * GROUP}",
                is_certain=False,
            )
        return None

    return [adds_to_dst, twelve_bits, some_depth, room, rows_in_boxes, paired_scales]


def _is_read(product: Op) -> bool:
    """Whether more than MX and `.acc` products use its result. Nothing reads the row in PyPTO's probe for f4."""
    if product.parent is None:
        return True
    users = (op for op in enclosing_function(product).walk() if product["dst"] in op.operands)
    return any(not user.decl.tied for user in users)


def scales_beside(role: str, factor: str, layout: str) -> Limit:
    def limit(call: Call) -> Breach | None:
        scales, wanted = call.tile(role), call.tile(factor).address // FACTOR_BYTES_PER_SCALE
        if scales.type.holds_scales and (scales.type.layout != layout or scales.address != wanted):
            return Breach(
                f"has {role} as {scales.type.layout} at byte {scales.address}",
                f"looks for the scales of {factor} as {layout} at byte {wanted}",
                f"place {role} with pto.tget_scale_addr before filling it",
            )
        return None

    return limit
