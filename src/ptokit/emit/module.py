"""A whole translation unit. Clients rewrite this text, so its shape is a contract: see docs/compatibility.md."""

from __future__ import annotations

from ptokit.emit.writer import Writer, identifier
from ptokit.ir.nodes import Value
from ptokit.ir.types import ViewType
from ptokit.ops.structure import callees_first, function_type, has_body, is_entry, kernel_kind, stores_a_scalar

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.target import Target

# These stay outside any include guard: a client that includes two kernels renames them by macro.
_PRELUDE = """\
#include "pto/pto-inst.hpp"
using namespace pto;

template <typename To, typename From>
static AICORE inline To ptoas_bitcast(From from) {
  static_assert(sizeof(To) == sizeof(From), "a bitcast keeps the size");
  To bits;
  __builtin_memcpy(&bits, &from, sizeof bits);
  return bits;
}

enum class PTOAutoSyncTailMode : int { kBarrierAll, kSetWaitMte3ToSEvent0 };

static AICORE inline void ptoas_auto_sync_tail(PTOAutoSyncTailMode mode = PTOAutoSyncTailMode::kBarrierAll) {
  if (mode == PTOAutoSyncTailMode::kBarrierAll) {
    pipe_barrier(PIPE_ALL);
  } else {
    set_flag(PIPE_MTE3, PIPE_S, EVENT_ID0);
    wait_flag(PIPE_MTE3, PIPE_S, EVENT_ID0);
  }
}"""
_FLUSH_SCALAR_STORES = (
    "pipe_barrier(PIPE_ALL);",
    "dcci((__gm__ void*)0, cache_line_t::ENTIRE_DATA_CACHE);",
    "dsb((mem_dsb_t)0);",
)


def emit_module(module: Op, target: Target, readable_names: bool = False) -> str:
    helpers: dict[str, str] = {}
    functions = callees_first(module)
    names = {op.attr("sym_name") for op in functions}
    bodies = [_function(op, Writer(target, helpers, names, readable_names)) for op in functions]
    guarded = [f"#ifndef PTOKIT_{name}\n#define PTOKIT_{name}\n{text}\n#endif" for name, text in helpers.items()]
    return "\n\n".join([_PRELUDE, *guarded, *bodies]) + "\n"


def _function(function: Op, writer: Writer) -> str:
    signature, body = function_type(function), function.blocks[0]
    returned = writer.type(Value(signature.results[0], "", function)) if signature.results else "void"
    head = f"{_specifier(function)} {returned} {function.attr('sym_name')}"
    if not has_body(function):
        return f"{head}({', '.join(writer.type(Value(t, '', function)) for t in signature.inputs)});"
    parameters = ", ".join(f"{writer.type(value)} {writer.name(value)}" for value in body.arguments)
    for value in body.arguments:
        _note_lane_argument(value, writer)
    ops = function.walk()
    if any(op.decl.board_only for op in ops):
        from ptokit.emit.omitted import omitted

        writer.omitted = omitted(function)
    writer.tensors.used_whole = {
        value for op in ops for value in op.operands if isinstance(value.type, ViewType) and _needs_whole_view(op)
    }
    if kernel_kind(function) and not signature.results:
        writer.guarded(function, body.ops[:-1])
    else:
        writer.ops(body.ops[:-1])
    if any(stores_a_scalar(op, writer.target) for op in ops):
        for line in _FLUSH_SCALAR_STORES:
            writer.line(line)
    if writer.tail_mode:
        writer.call("ptoas_auto_sync_tail", [f"PTOAutoSyncTailMode::{writer.tail_mode}"])
    writer.line(" ".join(["return", *map(writer.name, body.ops[-1].operands)]) + ";")
    return "\n".join([f"{head}({parameters}) {{", *writer.lines, "}"])


def _needs_whole_view(op: Op) -> bool:
    """A partition needs only the pointer; but if its sizes come at run time, only the view bounds the buffer.

    Upstream's board harness sizes its buffers from these declarations.
    """
    return op.decl.place != "partition" or any(size.const is None for size in op.all("sizes"))


def _specifier(function: Op) -> str:
    if not has_body(function) or function.attr("pto.visibility") == "external":
        return 'extern "C" AICORE'
    if is_entry(function):
        return 'extern "C" __global__ AICORE'
    if function.attr("sym_visibility") == "private":
        return "static AICORE inline"  # without `inline`, PyPTO's rewrite would double the `static`
    return "AICORE"


def _note_lane_argument(value: Value, writer: Writer) -> None:
    """Upstream's board harness finds the vector core's extra argument by this comment."""
    if "subblock" in value.name and identifier(value.name).endswith("subblock_idx"):
        writer.line("// pto: %subblock_idx")
