"""The command line of `ptoas`, as a table. argparse would add half again to the time of a typical call."""

from __future__ import annotations

from ptokit.passes.options import Options
from ptokit.target import EVENT_IDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ptokit.ir.nodes import Op

    Settings = dict[str, Any]


class UsageError(Exception):
    """A command line that cannot be carried out."""


# A flag is `name` for a switch, else `name=VALUE`, where VALUE is a list of choices, a key of _FORMS, or any text.
_FLAGS = {
    "o=FILE": "where to write; the default, -, is standard output",
    "output-dir=DIR": "compile many kernels, or folders of them, mirroring their folders under DIR",
    "pto-arch=a2|a3|a5": "the target; by default the module's pto.target_arch, else a3",
    "pto-level=level1|level2|level3": "level3 takes the tiles' addresses as given; level2, the default, plans them",
    "enable-plan-memory": "turned off, the same as level3",
    "pto-backend=emitc|vpto": "only emitc is supported; this overrides the module's pto.backend",
    "enable-insert-sync": "order the pipes with flags and barriers",
    "enable-unified-sync": "the same",
    "enable-graph-sync-solver": "the same, within the next flag's limit",
    "graph-sync-solver-event-id-max=N": "how many event ids a pair of pipes may use",
    "enable-bufid_sync": "order the pipes with buffer ids (A5)",
    "enable-inject-barrier-all-sync": "order the pipes with full barriers",
    "explain-sync": "say why each flag and barrier was inserted",
    "strict": "take the cautious side of every disputed hardware rule",
    "infer-entry": "treat a module's only function as its entry",
    "readable-names": "name the C++ variables after the source's values",
    "verify-each": "verify the IR after every pass",
    "emit-pto-ir": "write the planned and synchronised IR, not C++",
    "mlir-print-op-generic": "print IR in the generic form",
    "mlir-print-ir-after-all": "dump the IR after every pass",
    "mlir-print-ir-before-all": "dump the IR before every pass",
    "mlir-print-ir-after=PASSES": "dump the IR after these passes",
    "mlir-print-ir-before=PASSES": "dump the IR before these passes",
    "mlir-print-ir-after-change": "leave out the dump after a pass that changed nothing",
    "mlir-print-ir-after-failure": "dump the IR after a pass only if it fails",
    "mlir-print-ir-tree-dir=DIR": "write the dumps as files under DIR, not to standard error",
    "version": "print the version",
    "help": "print this text",
    "help-hidden": "also list the flags that have no effect or are refused",
}
# These choose among upstream's internal algorithms, or tune its own diagnostics.
_IGNORED = """
    plan-memory-impl=legacy|modern plan-memory-order-by-size disable-infer-layout emit-addptr-trace
    pto-insert-sync-debug=N enable-bufid-sync-debug enable-tile-op-expand enable-shape-inference enable-vexpdif-fusion
    vmi-prefer-lane-stride-narrowing cann-output-version=VERSION mlir-print-ir-module-scope mlir-disable-threading
    mlir-print-debuginfo mlir-pretty-debuginfo mlir-print-local-scope mlir-print-assume-verified
    mlir-print-op-on-diagnostic mlir-print-stacktrace-on-diagnostic mlir-timing mlir-timing-display=list|tree
    mlir-pass-statistics mlir-pass-statistics-display=list|pipeline mlir-elide-elementsattrs-if-larger=N
    mlir-pass-pipeline-crash-reproducer=FILE mlir-pass-pipeline-local-reproducer enable-unified-sync-debug
    vmi-fastmath vmi-layout-max-frontier-entries=N vmi-layout-max-transitions=N enable-vecscope-mem-bar"""
# These are refused unless they are turned off or given their first choice.
_OUT_OF_SCOPE = {
    "tile fusion": """
        enable-op-fusion enable-unroll-after-loop-fusion enable-vfsim-costmodel-optimization dump-vfsim-unroll-test""",
    "the VPTO back end": """
        pto-backend=emitc|vpto emit-vpto emit-vpto-llvm-ir vpto-print-ir dump-vpto-ir pto-print-seam-ir
        pto-seam-ir-file=FILE vpto-scheduler=off|analyze|on vpto-lowering-strategy=post-update|no-post-update
        enable-vpto-soft-postupdate vpto-fix-vfsimt-size=auto|off|verify enable-bisheng-vec-misched simt-fastmath
        bisheng-vf-auto-sync=off|fused|global vpto-disable-align-chain-verification vpto-scheduler-trace
        vpto-scheduler-remat vpto-bridge-policy=FILE vpto-print-dtdata=implicit|explicit enable-vecscope-mem-bar-all
        bisheng-vec-misched=auto|on|off""",
    "upstream's audit of its sync, for which there is `pto check`,": """
        dump-sync-extract dump-sync-coverage dump-sync-counts check-addr-reuse-war check-sync-coverage=FILE
        check-sync-count-floor=FILE check-sync-ids check-sync-interference check-sync-self-coverage""",
}
SYNC_FLAGS = {
    "enable-insert-sync": "flags",
    "enable-unified-sync": "flags",
    "enable-graph-sync-solver": "flags",
    "enable-bufid_sync": "bufid",
    "enable-inject-barrier-all-sync": "barriers",
}
_FORMS = {
    "N": (r"-?[0-9]{1,18}", "a whole number"),
    "VERSION": (r"([0-9]+\.[0-9]+\.[0-9]+(-beta\.[0-9]+)?)?", "a version such as 9.0.0 or 9.0.0-beta.1"),
}
_SWITCH_VALUES = {"": True, "true": True, "1": True, "false": False, "0": False}
_SHORT_FORMS = {"h": "help", "help-list": "help", "help-list-hidden": "help-hidden"}

_VALUE_OF = dict(
    flag.partition("=")[::2] for flag in (*_FLAGS, *_IGNORED.split(), *" ".join(_OUT_OF_SCOPE.values()).split())
)


def parse_flags(words: Sequence[str]) -> tuple[list[str], Settings]:
    """The inputs, and the value of each flag that is given, in LLVM's syntax. A flag's last value counts."""
    inputs: list[str] = []
    settings: Settings = {}
    rest = iter(words)
    for word in rest:
        if word == "--":
            inputs += rest
        elif word == "-" or not word.startswith("-"):
            inputs.append(word)
        else:
            name, equals, text = word[1:].removeprefix("-").partition("=")
            name = _SHORT_FORMS.get(name, name)
            if name not in _VALUE_OF:
                raise UsageError(_unknown(name))
            given = next(rest, None) if _VALUE_OF[name] and not equals else text
            if given is None:
                raise UsageError(f"{_spelled(name)} needs a value")
            value = _value(name, given)
            settings[name] = settings.get(name, []) + value if isinstance(value, list) else value
    return inputs, settings


def _value(name: str, text: str) -> object:
    form = _VALUE_OF[name]
    if not form:
        if text.lower() in _SWITCH_VALUES:
            return _SWITCH_VALUES[text.lower()]
        expected = "true or false"
    elif "|" in form:
        choices = form.split("|")
        for choice in choices:
            if text.lower() in (choice, choice.removeprefix("level")):
                return choice
        expected = f"{', '.join(choices[:-1])} or {choices[-1]}"
    elif form in _FORMS:
        import re

        pattern, expected = _FORMS[form]
        if re.fullmatch(pattern, text):
            return int(text) if form == "N" else text
    else:
        return text.split(",") if form == "PASSES" else text
    raise UsageError(f"{_spelled(name)} must be {expected}, not {text[:80]!r}")


def refuse_out_of_scope(settings: Settings) -> None:
    for feature, flags in _OUT_OF_SCOPE.items():
        for flag in flags.split():
            name, _, form = flag.partition("=")
            value = settings.get(name)
            if value and not ("|" in form and form.startswith(f"{value}|")):
                raise UsageError(f"--{name}{f'={value}' if form else ''}: {feature} is not supported")


def options_from(settings: Settings, after_pass: Callable[[str, Op], None] | None = None) -> Options:
    limit = settings.get("graph-sync-solver-event-id-max", EVENT_IDS)
    return Options(
        arch=settings.get("pto-arch"),
        level=settings.get("pto-level", "level2") if settings.get("enable-plan-memory", True) else "level3",
        sync=next((mode for flag, mode in SYNC_FLAGS.items() if settings.get(flag)), "none"),
        strict=settings.get("strict", False),
        verify_each=settings.get("verify-each", False),
        readable_names=settings.get("readable-names", False),
        max_event_ids=max(1, min(limit, EVENT_IDS)) if settings.get("enable-graph-sync-solver") else EVENT_IDS,
        after_pass=after_pass,
    )


def _spelled(flag: str) -> str:
    return "-" + flag.replace("=", " ") if flag.partition("=")[0] == "o" else "--" + flag


def _unknown(name: str) -> str:
    from ptokit.ir.diagnostics import suggestion

    hint = suggestion("--" + name, [_spelled(known) for known in _VALUE_OF])
    return f"unknown flag {'--' + name[:80]!r}{hint or '; see ptoas --help'}"


def help_text(hidden: bool) -> str:
    from textwrap import fill

    lines = [
        "Compile PTO kernels, as text or bytecode, to C++ for pto-isa.",
        "",
        "usage: ptoas [IN] [-o OUT] [flags]        with no IN, read standard input",
        "       ptoas IN... --output-dir DIR [flags]",
        "",
        *(f"  {_spelled(flag):36}{text}" for flag, text in _FLAGS.items()),
        "",
        "environment:",
        f"  {'PTOKIT_PTOAS_FLAGS':36}flags to add to every call; they override the command line",
        f"  {'PTOKIT_PTOAS_VERSION':36}the number that --version reports, at your own risk",
    ]
    groups = {"accepted, with no effect": _IGNORED}
    groups |= {f"refused, as {feature} is not supported": flags for feature, flags in _OUT_OF_SCOPE.items()}
    for title, flags in groups.items() if hidden else ():
        listed = " ".join(map(_spelled, flags.split()))
        lines += [
            "",
            f"{title}:",
            fill(listed, 110, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False),
        ]
    return "\n".join(lines) + "\n"
