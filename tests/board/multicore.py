"""Pieces of hand-synchronised kernels for several cores, over two i32 arrays `%x` and `%y` of 16x16."""

import kit
import numpy as np

import ptokit

VECTOR = "pto.entry, pto.kernel_kind = #pto.kernel_kind<vector>"
PARAMETERS = "%x: !pto.ptr<i32>, %y: !pto.ptr<i32>, %w: !pto.ptr<i32>, %rank: index, %ffts: !pto.ptr<i64>"
DCCI = "pto.cmo.cacheinvalid %x single_cache_line : !pto.ptr<i32>"
DCCI_ALL = "pto.cmo.cacheinvalid all #pto.address_space<gm>"
FENCE = "pto.fence.barrier_all #pto.fence_scope<gm>"
DRAIN = "pto.barrier <PIPE_ALL>"
NOTIFY = (
    "pto.comm.tnotify(%signal, %c1_i32 : !pto.partition_tensor_view<1x1xi32>, i32) {notifyOp = #pto<notify_op set>}"
)
WAIT = "pto.comm.twait(%signal, %c1_i32 : !pto.partition_tensor_view<1x1xi32>, i32) {cmp = #pto<wait_cmp ge>}"
_PRELUDE = """
pto.set_ffts %ffts : !pto.ptr<i64>
%block64 = pto.get_block_idx
%lane64 = pto.get_subblock_idx
%block = arith.index_cast %block64 : i64 to index
%lane = arith.index_cast %lane64 : i64 to index
%signal = view %w[%c0, %c0] 1x1 of 1x16
"""
TILE = f"%t = pto.alloc_tile : {kit.tile(1, 16, 'i32')}"


def syncall(cores="aiv_only", used=None):
    """Hard, unless `used` is given."""
    operands = "" if used is None else f"%w, %c{used}_i32 : !pto.ptr<i32>, i32"
    mode = "hard" if used is None else "soft"
    return f"pto.syncall({operands}) mode = #pto.sync_all_mode<{mode}>, core_type = #pto.sync_core_type<{cores}>"


def read(index, pointer="%x"):
    return f"%read@ = pto.load_scalar {pointer}[{index}] : !pto.ptr<i32> -> i32"


def write(index, value="%c7_i32", pointer="%x"):
    return f"pto.store_scalar {value}, {pointer}[{index}] : !pto.ptr<i32>, i32"


def load(row, pointer="%x"):
    return f"%row@ = view {pointer}[{row}, %c0] 1x16 of 16x16\npto.tload ins(%row@) outs(%t)"


def store(row, pointer="%x"):
    return f"%row@ = view {pointer}[{row}, %c0] 1x16 of 16x16\npto.tstore ins(%t) outs(%row@)"


def _joined(pieces, tag):
    return "\n".join(piece.replace("@", f"{tag}{i}") for i, piece in enumerate(pieces))


def only(who, number, *pieces):
    """For one block, lane or rank."""
    body = _joined(pieces, "@_")
    return f"%is@ = arith.cmpi eq, %{who}, %c{number} : index\nscf.if %is@ {{\n{body}\n}}"


def repeat(count, *pieces):
    return f"scf.for %trip@ = %c0 to %c{count} step %c1 {{\n{_joined(pieces, '@_')}\n}}"


def vector(*pieces, parameters=PARAMETERS):
    return kit.kernel(_PRELUDE + _joined([TILE, *pieces], ""), parameters, VECTOR)


def mixed(cube, vectors):
    sections = (
        f"pto.section.cube {{\n{_joined(cube, 'c')}\n}}\npto.section.vector {{\n{_joined([TILE, *vectors], 'v')}\n}}"
    )
    return kit.kernel(_PRELUDE + sections, PARAMETERS)


def run(text, arch, blocks=1, ranks=1, seed=None, strict=False):
    """Returns the report, `x` and `y`. All ranks share the arrays."""
    x = np.arange(256, dtype=np.int32).reshape(16, 16)
    y, workspace = np.zeros_like(x), np.zeros(16, np.int32)
    program, board = kit.compile(text, arch, sync=False, strict=strict), ptokit.Board(ranks, seed=seed)
    for rank in range(ranks):
        board.launch(program, x, y, workspace, rank, None, rank=rank, blocks=blocks)
    return board.run(), x, y


def the_finding(report, kind):
    assert kit.kinds(report) == [kind], "\n".join(map(str, report.findings))
    return report.findings[0]


def lines(finding):
    return [location.line for location in finding.locations]
