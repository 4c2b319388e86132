"""A5's other way to order pipes: each op takes an id for every shared buffer that it touches, and gives it back.

The ids order the pipes with each other. They do not order a pipe with itself, which still takes barriers.
"""

from __future__ import annotations

from ptokit.passes.sync.graph import SCALAR
from ptokit.target import PIPES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.passes.sync.graph import Access, Graph, Node
    from ptokit.passes.sync.history import History
    from ptokit.passes.sync.insert import Insertions

_BUFFER_IDS = 28  # the last four of the 32 are reserved


def insert_buffer_ids(graph: Graph, history: History, insertions: Insertions) -> None:
    taken: dict[Node, set[int]] = {}
    for number, buffer in enumerate(_shared_buffers(graph, history)):
        for access in buffer:
            taken.setdefault(access.node, set()).add(number % _BUFFER_IDS)
    for node, ids in taken.items():
        before = insertions.builder(node.before[0], node.start, graph.core)
        after = insertions.builder(node.after[0], node.end, graph.core)
        pipes = {pipe for _, pipe, _ in node.steps}
        if len(pipes) > 1 or SCALAR in pipes:  # an id cannot be held by two pipes at once, or by the scalar pipe
            before.op("pto.barrier", pipe="PIPE_ALL")
            after.op("pto.barrier", pipe="PIPE_ALL")
            continue
        pipe = f"PIPE_{PIPES[pipes.pop()]}"
        for number in sorted(ids):
            before.op("pto.get_buf", op_type=pipe, buf_id=number)
            after.op("pto.rls_buf", op_type=pipe, buf_id=number)


def _shared_buffers(graph: Graph, history: History) -> list[list[Access]]:
    """Groups of accesses whose spans overlap in a chain, where more than one pipe takes part."""
    memories: dict[object, list[Access]] = {}
    for access in graph.accesses:
        memories.setdefault(history.memory(access), []).append(access)
    groups: list[list[Access]] = []
    for accesses in memories.values():
        reach = None
        for access in sorted(accesses, key=lambda access: access.low):
            if reach is None or access.low >= reach:
                groups.append([])
                reach = access.high
            groups[-1].append(access)
            reach = max(reach, access.high)
    return [group for group in groups if len({a.pipe for a in group}) > 1 and any(a.writes for a in group)]
