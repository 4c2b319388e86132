"""The limits of gathers from a table in global memory, and of scatters into one."""

from __future__ import annotations

from ptokit.ir.types import TileType
from ptokit.ops.contract import Breach, Contract
from ptokit.ops.limits.operands import has_room, where
from ptokit.ops.shared.extents import compatible

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.ops.contract import Call


def data_role(op: Op) -> str:
    return "dst" if "dst" in op.roles else "src"


def by_rows(op: Op) -> bool:
    """Where mscatter does not say, one column of indices means rows."""
    if "coalesce" in op.attrs:
        return bool(op.attr("coalesce") == "row")
    idx = op.tile("idx")
    return idx.valid_cols in (0, 1) or not compatible(idx.valid, op.tile("src").valid)


def _data(call: Call) -> tuple[int, int]:
    return call.tile(data_role(call.op)).valid


def _moves_rows(call: Call) -> bool:
    return by_rows(call.op) and all(_data(call))


def _indices(call: Call) -> tuple[int, int]:
    rows, cols = _data(call)
    if not by_rows(call.op):
        return rows, cols
    return (min(1, cols), rows) if call.tile("idx").type.row_major else (rows, min(1, cols))


def _row_indices_are_adjacent(call: Call) -> Breach | None:
    rows = _data(call)[0]
    if isinstance(call.op["idx"].type, TileType):
        idx = call.tile("idx")
        is_spread = idx.type.row_major and idx.valid[0] > 1 and idx.valid[1] < rows
    else:
        view = call.view("idx")
        length = view.shape[-1]
        is_spread = (length > 1 and view.strides[-1] != 1) or (length < rows and view.strides[-2:-1] != (length,))
    if is_spread and rows > 1:
        return Breach(
            "has gaps between the indices of its rows",
            f"takes the first {rows} elements that lie side by side in idx",
            "put the indices in one row",
        )
    return None


def _rows_are_adjacent_elements(call: Call) -> Breach | None:
    stride = call.view("mem").strides[-1]
    if stride != 1 and _data(call)[1] > 1:
        return Breach(
            f"has a table whose elements are {stride} apart",
            "moves rows of adjacent elements",
            "give the table's last dimension a stride of 1",
        )
    return None


def _table_is_a_dense_matrix(call: Call) -> Breach | None:
    table, cols = call.view("mem"), _data(call)[1]
    if call.tile(data_role(call.op)).type.space == "mat" or len(table.shape) < 2 or table.valid[0] < 2:
        return None
    if table.strides[-2] != cols:
        return Breach(
            f"moves rows of {cols} elements, and the table's are {table.strides[-2]} apart",
            f"takes them to be {cols} apart",
            "move whole rows of a table with no gaps",
        )
    if table.valid[0] != table.shape[-2] and call.op.attr("gatherOob") != "undefined":
        return Breach(
            f"has a table of {table.valid[0]} rows in several dimensions",
            f"counts only the {table.shape[-2]} rows of the last",
            "view the table as a matrix",
        )
    return None


def _scratch_holds_the_tile(call: Call) -> Breach | None:
    if "scratch" not in call:
        return None
    (rows, cols), dst = call.view("scratch").valid, call.tile("dst").type
    if rows * cols < dst.rows * dst.cols:
        return Breach(
            f"needs {dst.rows * dst.cols} elements of scratch, which has {rows * cols}",
            "lays all of dst out there, valid or not, and so overwrites what lies after scratch",
            f"give it a scratch of {dst.rows * dst.cols} elements",
        )
    return None


def table_contract(header: str) -> Contract:
    return Contract(
        header,
        *where(_moves_rows, _row_indices_are_adjacent, _rows_are_adjacent_elements),
        *where(lambda call: isinstance(call.op["idx"].type, TileType), has_room("idx", _indices)),
        _scratch_holds_the_tile,
        a5=where(_moves_rows, _table_is_a_dense_matrix),
    )
