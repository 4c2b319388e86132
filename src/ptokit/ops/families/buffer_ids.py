"""A5's buffer ids: pipes take and give back a numbered token, and are served in program order."""

from __future__ import annotations

from ptokit.ir.attributes import Attr, Int, Spec
from ptokit.ir.syntax import Format
from ptokit.ops.declaration import Decl, Sync
from ptokit.ops.families.flags import PIPE, PIPE_OF_WORK, WORK
from ptokit.ops.shared.rules import on_a3, require
from ptokit.target import PIPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ops.declaration import SyncKind
    from ptokit.target import Target

BUFFER_IDS = 32
_PIPE_NAMED = PIPE_OF_WORK | {f"PIPE_{pipe}": pipe for pipe in PIPES}


class PipeOrWork(Spec):
    """A single pipe, or a kind of work that stands for one. The custom syntax also takes it as a string."""

    expected = "a single pipe, or a kind of work such as #pto.sync_op_type<TLOAD>"

    def accepts(self, attr: Attr) -> bool:
        return isinstance(attr.value, str) and attr.value in _PIPE_NAMED

    def make(self, value: str) -> Attr:
        return (WORK if value in PIPE_OF_WORK else PIPE).make(value)


def user_of(op: Op) -> str:
    """The pipe that takes or gives back the id."""
    return _PIPE_NAMED[op.attr("op_type")]


def _in_range(op: Op, target: Target) -> str | None:
    if not op.operands and not 0 <= op.attr("buf_id") < BUFFER_IDS:
        return f"expects a buffer id from 0 to {BUFFER_IDS - 1}, not {op.attr('buf_id')}"
    return f"expects a mode of 0 or more, not {op.attr('mode')}" if op.attr("mode") < 0 else None


def _declare(name: str, kind: SyncKind) -> None:
    def cpp(op: Op, writer: Writer) -> None:
        number = writer.name(op["buf_id"]) if op.operands else str(op.attr("buf_id"))
        writer.call(name, [f"PIPE_{user_of(op)}", number, str(op.attr("mode"))])

    def sync(op: Op, target: Target) -> list[Sync]:
        return [Sync(kind, [user_of(op)], op.get("buf_id") or op.attr("buf_id"))]

    fields = "$op_type , $buf_id (? , $mode ?)"
    for suffix, operands, attrs in ("", "", {"buf_id": Int(required=True)}), ("_dyn", "buf_id:index", {}):
        Decl(
            f"pto.{name}{suffix}",
            operands,
            attrs={"op_type": PipeOrWork(required=True), **attrs, "mode": Int(default=0)},
            syntax=Format(f"[ {fields} ] attrs", f"{fields} attrs"),
            rules=[_in_range, on_a3(require(lambda op: False, "exists only on A5; order A3's pipes with flags"))],
            cpp=cpp,
            sync=sync,
        )


_declare("get_buf", "acquire")
_declare("rls_buf", "release")
