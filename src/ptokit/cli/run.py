"""`pto run`: one case or bare kernel on the virtual board."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ptokit.cli.options import Arch, Arguments, Blocks, Entry, InsertSync, Json, Level, MaxSteps, Seed, Strict
from ptokit.cli.progress import Progress
from ptokit.cli.streams import tell, write_output

if TYPE_CHECKING:
    from ptokit.validate.execute import Outcome
    from ptokit.validate.trial import Trial


def run(
    path: Annotated[str, Argument(metavar="KERNEL|CASE", help="A .pto or .ptobc kernel, or a .json case.")],
    arguments: Arguments = None,
    entry: Entry = None,
    blocks: Blocks = None,
    seed: Seed = 0,
    save: Annotated[str | None, Option(metavar="DIR", help="Write each output to DIR/NAME.npy.")] = None,
    arch: Arch = None,
    level: Level = None,
    insert_sync: InsertSync = None,
    strict: Strict = False,
    max_steps: MaxSteps = None,
    as_json: Json = False,
) -> int:
    """Run a kernel or a case on the virtual board. Exit 0 if clean, 1 for an error or a mismatch, 2 for bad input."""
    from ptokit.validate.execute import Outcome, execute
    from ptokit.validate.inputs import Request, open_trial
    from ptokit.validate.kernels import Choices

    request = Request(arguments or (), entry or (), blocks, seed)
    trial = open_trial(path, Choices(arch, level, insert_sync, strict), request)
    tell(list(dict.fromkeys(warning for kernel in trial.kernels.values() for warning in kernel.warnings)))
    if not as_json:
        tell([f"assumed: {phrase}" for phrase in trial.assumed])
    with Progress() as progress:
        report = execute(
            trial, max_steps, lambda done, total, trips: progress.show(f"{done} of {total} launches, {trips:,} trips")
        )
    outcome = Outcome.of(trial, report)
    saved = _save(trial, save) if save else []
    ok = report.ok and outcome.passed
    print(json.dumps(_json(trial, outcome, ok, saved), indent=2) if as_json else _text(trial, outcome, ok, saved))
    return 0 if ok else 1


def _save(trial: Trial, folder: str) -> list[str]:
    from urllib.parse import quote

    from ptokit.validate.arrays import pack_npy

    os.makedirs(folder, exist_ok=True)
    names = trial.written or [output.buffer for output in trial.case.outputs] or list(trial.buffers)
    paths = [os.path.join(folder, quote(name, safe="") + ".npy") for name in names]
    for name, path in zip(names, paths):
        write_output(path, pack_npy(trial.buffers[name].reshape(trial.shapes.get(name, -1))))
    return paths


def _text(trial: Trial, outcome: Outcome, ok: bool, saved: list[str]) -> str:
    from ptokit.validate.inputs import guesses_behind

    report, lines = outcome.report, []
    for finding in report.findings:
        lines.append(str(finding))
        if names := guesses_behind(trial, finding):
            lines.append(f"  note: this may come of the guess for {', '.join(names)}; give it as NAME=VALUE")
        lines.append("")
    lines += [f"{'' if comparison.ok else 'mismatch: '}{comparison}" for comparison in outcome.comparisons]
    if trial.case.expect:
        lines.append(outcome.missed or f"the case expects {trial.case.expect}, which was found")
    lines += [f"saved {path}" for path in saved]
    errors = sum(finding.severity == "error" for finding in report.findings)
    counts = {"error": errors, "warning": len(report.findings) - errors, "wrong output": len(outcome.mismatches)}
    parts = [f"{count} {what}{'s' * (count > 1)}" for what, count in counts.items() if count] or ["no findings"]
    return "\n".join([*lines, f"{'OK' if ok else 'FAIL'}: {', '.join(parts)}, {report.cycles} modelled cycles"])


def _json(trial: Trial, outcome: Outcome, ok: bool, saved: list[str]) -> dict[str, Any]:
    from ptokit.validate.execute import finding_json

    return {
        "ok": ok,
        "cycles": outcome.report.cycles,
        "findings": [finding_json(finding) for finding in outcome.report.findings],
        "outputs": [comparison.summary() for comparison in outcome.comparisons],
        "expect": trial.case.expect,
        "as_expected": outcome.passed,
        "assumed": trial.assumed,
        "saved": saved,
    }
