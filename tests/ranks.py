"""Lines of kernels that communicate, for the tests of the communication ops and of many ranks."""

import kit
import numpy as np

import ptokit

SIGNAL = "!pto.partition_tensor_view<1x1xi32>"
DATA = "!pto.partition_tensor_view<8x64xf32>"
STAGING = kit.tile(8, 64)
FENCE = "pto.fence.barrier_all #pto.fence_scope<gm>"
VECTOR = "pto.entry, pto.kernel_kind = #pto.kernel_kind<vector>"

# Every kernel of `Ring` takes these. %next and %previous are the neighbours' signals, and %out the next one's %inbox.
PARAMETERS = (
    "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %inbox: !pto.ptr<f32>, %out: !pto.ptr<f32>, "
    "%own: !pto.ptr<i32>, %next: !pto.ptr<i32>, %previous: !pto.ptr<i32>, %rank: index, %block: index"
)
_PROLOGUE = "\n".join(
    [
        f"%staging = pto.alloc_tile : {STAGING}",
        *(f"%{name}_v = view %{name}[%c0, %c0] 8x64 of 8x64" for name in ("x", "y", "inbox", "out")),
        *(f"%{name}{i} = view %{name}[%c0, %c{i}] 1x1 of 1x2" for name in ("own", "next", "previous") for i in (0, 1)),
    ]
)


def _i32(value):
    return value if isinstance(value, str) else f"%c{value}_i32".replace("-", "m")


def notify(signal, value=1, how="atomic_add"):
    return f"pto.comm.tnotify({signal}, {_i32(value)} : {SIGNAL}, i32) {{notifyOp = #pto<notify_op {how}>}}"


def wait(signal, value=1, cmp="ge", op="twait"):
    return f"pto.comm.{op}({signal}, {_i32(value)} : {SIGNAL}, i32) {{cmp = #pto<wait_cmp {cmp}>}}"


def poll(signal, timeout=None):
    """Tests until the signal is 1 or more, or `timeout` times."""
    limit = f"%more = arith.cmpi slt, %i, %c{timeout} : index" if timeout else "%more = arith.constant true"
    return f"""%polls = scf.while (%i = %c0) : (index) -> index {{
        %seen = {wait(signal, op="ttest")} -> i1
        {limit}
        %no = arith.constant false
        %again = arith.select %seen, %no, %more : i1
        scf.condition(%again) %i : index
    }} do {{ ^bb0(%j: index):
        %k = arith.addi %j, %c1 : index
        scf.yield %k : index
    }}"""


def put(dst, src):
    return f"pto.comm.tput({dst}, {src}, buf(%staging) : {DATA}, {DATA}, {STAGING})"


def where(index, predicate, number, *lines):
    name = f"{index}_{predicate}_{number}"
    return "\n".join(
        [f"{name} = arith.cmpi {predicate}, {index}, %c{number} : index", f"scf.if {name} {{", *lines, "}"]
    )


def on_rank(number, *lines):
    return where("%rank", "eq", number, *lines)


SEND = "\n".join([put("%out_v", "%x_v"), FENCE])
RECEIVE = put("%y_v", "%inbox_v")


class Ring:
    """A board whose ranks each have an input, an output, and windows for data and for two signals."""

    def __init__(self, arch, ranks, **options):
        self.arch, self.board = arch, ptokit.Board(ranks, **options)
        self.x = list(np.random.default_rng(ranks).standard_normal((ranks, 1, 8, 64)).astype(np.float32))
        self.y = [np.zeros((1, 8, 64), np.float32) for _ in range(ranks)]
        self.signals = self.board.window((2,), np.int32)
        self.inbox = self.board.window((8, 64), np.float32)

    def compile(self, *lines):
        self.text = kit.kernel("\n".join([_PROLOGUE, *lines]), PARAMETERS, VECTOR)
        self.program = kit.compile(self.text, self.arch, sync=False)
        return self

    def launch(self, ranks=None, blocks=1):
        for rank in range(self.board.ranks) if ranks is None else ranks:
            after = (rank + 1) % self.board.ranks
            data = self.x[rank], self.y[rank], self.inbox[rank], self.inbox[after]
            signals = self.signals[rank], self.signals[after], self.signals[rank - 1]
            self.board.launch(self.program, *data, *signals, rank, ptokit.BLOCK_IDX, rank=rank, blocks=blocks)
        return self

    def run(self):
        return self.board.run()

    def line(self, fragment, nth=0):
        return kit.line_of(self.text, fragment, nth)


def only(report, kind):
    """The one finding of that kind."""
    found = [finding for finding in report.findings if finding.kind == kind]
    assert len(found) == 1, "\n".join(map(str, report.findings))
    return found[0]


def lines_of(finding):
    return [location.line for location in finding.locations]


def assert_clean(report):
    assert not report.findings, "\n".join(map(str, report.findings))


def assert_says(finding, *phrases):
    assert not [phrase for phrase in phrases if phrase not in finding.message], finding.message
