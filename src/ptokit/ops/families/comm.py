"""Point-to-point communication: puts and gets through staging tiles, and the signals that announce them."""

from __future__ import annotations

from itertools import accumulate
from math import inf, prod

from ptokit.ir.attributes import Enum
from ptokit.ir.types import ViewType
from ptokit.ops.contract import Contract
from ptokit.ops.declaration import Decl, Sync
from ptokit.ops.families.transfer import ATOMIC
from ptokit.ops.layouts import constant, storage, view_layout
from ptokit.ops.limits.staging import staging_limits
from ptokit.ops.shared.rules import each, element, elements, in_space, same, same_element, same_shape, same_type, when
from ptokit.ops.steps import Step, Use, over
from ptokit.target import PIPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ops.declaration import Rule, SignalRole
    from ptokit.ops.steps import Mode
    from ptokit.target import Target

GLOBAL = "part|view"
NOTIFY = Enum("#pto<notify_op {}>", "atomic_add=AtomicAdd set=Set", required=True)
COMPARISON = Enum("#pto<wait_cmp {}>", "eq=EQ ne=NE gt=GT ge=GE lt=LT le=LE", required=True)


def sized(roles: str, dynamic_partitions: bool = False) -> Rule:
    """Every size of the named views is a positive constant."""
    names = roles.split()

    def rule(op: Op, target: Target) -> str | None:
        for role, value in zip(op.roles, op.operands):
            if role not in names or not isinstance(view := value.type, ViewType):
                continue
            if not view.shape or any(size is not None and size <= 0 for size in view.shape):
                return f"expects {role} to have positive sizes, but it is {view}"
            if None in view.shape and not (dynamic_partitions and view.is_partition):
                unless = " unless it is a partition" if dynamic_partitions else ""
                return f"expects {role} to have a static shape{unless}, but it is {view}"
        return None

    return rule


def same_layout(roles: str) -> Rule:
    return same(roles, "layout", view_layout)


def stages_unboxed(role: str) -> Rule:
    return each(role, lambda tile: not tile.boxed, "to have no boxes, since it is filled a chunk at a time")


def staging_tiles(op: Op, writer: Writer, roles: str, view: str) -> list[str]:
    """C++ tiles over the bytes of those in `roles`, with a run-time valid shape that is no larger than the view.

    The library moves a tile's valid columns even if the view or its last chunk has fewer. It mends that only in a
    valid shape that is set at run time, which it then leaves changed.
    """
    tiles = [op[role] for role in roles.split() if role in op.roles]
    type_, shape = storage(tiles[0]), (1, *op.view(view).shape)
    if None not in shape and type_.valid == shape[-2:] and prod(filter(None, shape[:-2])) == 1:
        return [writer.name(tile) for tile in tiles]
    valid = [f"{writer.name(tiles[0])}.GetValid{side}()" for side in ("Row", "Col")]
    for axis in (1,) if type_.row_major else (0, 1):
        size = writer.temporary("int64_t", f"{writer.name(op.all(view)[0])}.GetShape({3 + axis})")
        valid[axis] = writer.temporary("int64_t", f"{size} < {valid[axis]} ? {size} : {valid[axis]}")
    cpp, names = writer.spell(type_.replace(valid_rows=None, valid_cols=None)) or "", []
    for tile in tiles:
        names.append(writer.temporary(cpp, f"{cpp}({', '.join(valid)})"))
        writer.call("TASSIGN", [names[-1], f"reinterpret_cast<uint64_t>({writer.name(tile)}.data())"])
    return names


def _runs_without_resize(ops: list[Op]) -> dict[Op, int]:
    """Numbers the ops so that two have one number if nothing between them can change a tile's valid shape."""
    return dict(zip(ops, accumulate(int(bool(op.blocks) or op.decl.place == "resize") for op in ops)))


def _fits_at_once(op: Op) -> bool:
    """Whether the source is known to fit the valid region of the ping tile, so that the copy is not cut up."""
    ping, shape = op["ping"], op.view("src").shape
    alloc, valid = ping.owner, op.tile("ping").valid
    if alloc.decl.place == "alloc" and "valid_row" in alloc.roles and "valid_col" in alloc.roles and op.parent:
        numbered = (block.derived(_runs_without_resize) for block in op.parent.blocks)
        if any(op in runs and runs.get(alloc) == runs[op] for runs in numbered):
            valid = constant(alloc["valid_row"]), constant(alloc["valid_col"])
    sizes = [size or inf for size in shape]
    return prod(sizes[:-1]) <= (valid[0] or 0) and sizes[-1] <= (valid[1] or 0)


def staged(
    source: str, destination: str, use: Callable[[Op, str], Use] | None = None
) -> Callable[[Op, Target], list[Step]]:
    """The steps of a copy through the ping and pong tiles. It ends with MTE2 waiting, so S can run ahead of it."""

    def steps(op: Op, target: Target) -> list[Step]:
        staging = [Use("ping", mode="scratch"), over("pong", "ping", mode="scratch")]
        # In a copy of several chunks, the halves of one tile may serve as ping and pong.
        halved = "group" not in op.roles and op.tile("ping").rows % 2 == 0 and not _fits_at_once(op)
        events = [("MTE2", "MTE3", 1), ("MTE3", "MTE2", 1)] if "pong" in op.roles or halved else []
        mode: Mode = "atomic" if _adds(op, target) else "plain"
        return [
            Step("MTE2", [use(op, source) if use else source], staging, events),
            Step("MTE3", staging, [use(op, destination) if use else Use(destination, mode=mode)]),
            Step("MTE2"),
        ]

    return steps


def _adds(op: Op, target: Target) -> bool:
    return "atomicType" in op.decl.attrs and op.attr("atomicType") == "atomic_add"


def _copy(op: Op, writer: Writer) -> None:
    arguments = [writer.name(op["dst"]), writer.name(op["src"]), *staging_tiles(op, writer, "ping pong", "src")]
    template = [writer.enum(op, "atomicType", "pto::AtomicType")] if _adds(op, writer.target) else []
    writer.call(f"pto::comm::{op.name.removeprefix('pto.comm.').upper()}", arguments, template)


for _name in "tput", "tget":
    Decl(
        f"pto.comm.{_name}",
        f"dst:{GLOBAL} src:{GLOBAL} ping pong?",
        outs="dst ping pong",
        attrs={"atomicType": ATOMIC} if _name == "tput" else {},
        syntax="( $dst , $src , buf( $ping (? , $pong ?) ) : ^dst , ^src , ^ping (? , ^pong ?) ) attrs",
        rules=[
            sized("dst src", dynamic_partitions=True),
            in_space("ping"),
            stages_unboxed("ping"),
            when(_adds, elements("dst", "si8 si16 si32 f16 bf16 f32")),
            same_type("ping pong"),
            same_element("dst src ping"),
            same_shape("dst src"),
            same_layout("dst src"),
        ],
        contract=Contract(f"comm/a2a3/T{_name[1:].capitalize()}.hpp", *staging_limits("src", "dst", "ping pong")),
        cpp=_copy,
        steps=staged("src", "dst"),
        copies=lambda op: True,
    )


def _holds_i32(op: Op, target: Target) -> str | None:
    held = element(op["signal"])
    return None if held.name == "i32" else f"expects signal to hold i32, not {held}"


def _signal(role: SignalRole, value: str, attribute: str, step: Step, sync: Sync, result: str = "") -> None:
    spec, cpp_enum = (NOTIFY, "NotifyOp") if attribute == "notifyOp" else (COMPARISON, "WaitCmp")

    def cpp(op: Op, writer: Writer) -> None:
        how = writer.enum(op, attribute, f"pto::comm::{cpp_enum}")
        writer.template(op, f"pto::comm::T{role.upper()}({{signal}}, {{{value}}}, {how})")

    Decl(
        f"pto.comm.t{role}",
        f"signal:{GLOBAL} {value}:i32",
        result,
        attrs={attribute: spec},
        syntax=f"( $signal , ${value} : ^signal , ^{value} ) attrs" + (" -> ^result" if result else ""),
        rules=[sized("signal"), _holds_i32],
        cpp=cpp,
        steps=[step],
        sync=lambda op, target: [sync],
        signal=role,
        on_one_core=bool(result),
    )


# A notify writes only the first element, and drains the pipes after its write: so it can overtake a store.
_WRITE = Step("S", writes=[Use("signal", lambda shapes: (1, 1), mode="signal")])
_POLL = Step("S", reads=[Use("signal", mode="signal")])
_signal("notify", "value", "notifyOp", _WRITE, Sync("drain", PIPES))
_signal("wait", "cmpValue", "cmp", _POLL, Sync("remote", ["S"]))
_signal("test", "cmpValue", "cmp", _POLL, Sync("remote", ["S"]), "result:i1")
