"""Reads a log of upstream's board validation, and puts each failure down to its cause."""

from __future__ import annotations

import re

from ptokit.validate.backends.failure_kinds import UNKNOWN
from ptokit.validate.backends.processes import CommandFailure
from ptokit.validate.result import CLEAN, FAIL, HARNESS, OK, SKIP, Result, not_run

MAX_LOG_BYTES = 256 << 20
_KEPT_LINES = 40
_EVENT = re.compile(
    r"""^.{0,80}?\[\d{4}-\d\d-\d\d[ ][\d:]{8}\][ ](?:
        ===[ ]CASE:[ ](?P<start>.*?)[ ]===
      | ERROR:[ ](?P<step>testcase|generate_testcase)[ ]failed[ ]\(exit[ ](?P<status>\d{1,3})\):[ ](?P<failed>\S+)
      | (?P<how>OK|DETERMINISM_ONLY):[ ](?P<passed>\S+)
      | SKIP:[ ](?P<skipped>\S+)[ ]\((?P<why>.*)\)
      | MISSING:[ ](?P<missing>\S+)\s*?$
      | ERROR:[ ](?P<miscount>(?:duplicate[ ]testcase|expected[ ]manifest/count|board[ ]validation[ ]observed)[^\r\n]*)
      | (?P<end>===[ ]SUMMARY[ ]===)
    )""",
    re.VERBOSE | re.MULTILINE,
)
_JOB_STATUS = re.compile(r"exit(?:=| code:? )(\d{1,3})\b")


def triage(log: str) -> list[Result]:
    """A result for each case. A log with no cases in it, such as one build's, is taken as one."""
    results: list[Result] = []
    position, running, finished = 0, "", False
    for event in _EVENT.finditer(log):
        if event["start"]:
            running = event["start"].rpartition("/")[2].removesuffix(".cpp").removesuffix("-pto")
        elif event["failed"]:
            result = _result_of(event["failed"], CommandFailure(log[position : event.start()], int(event["status"])))
            result.stage = "gen" if event["step"] != "testcase" else result.stage
            results.append(result)
        elif event["passed"]:
            evidence = "passed-upstream" if event["how"] == "OK" else CLEAN
            results.append(Result(event["passed"], OK, "run", evidence=evidence, vacuous=evidence == CLEAN))
        elif event["skipped"]:
            results.append(Result(event["skipped"], SKIP, "select", event["why"]))
        elif event["missing"]:
            results.append(Result(event["missing"], FAIL, "select", "missing: the manifest lists it", HARNESS))
        elif event["miscount"]:
            results.append(Result("the job", FAIL, "select", event["miscount"], HARNESS))
        position, finished = event.end(), finished or bool(event["end"])
        if not event["start"]:
            running = ""
    if finished:
        return results
    statuses = _JOB_STATUS.findall(tail := log[position:])
    last = CommandFailure(tail, int(statuses[-1]) if statuses else None)
    if last.kind is not UNKNOWN or re.search("(?i)error", tail):
        results.append(_result_of(running or "the job", last))
    if position:
        results.append(not_run("the rest", "the log ends before its summary"))
    return results


def _result_of(name: str, failure: CommandFailure) -> Result:
    kind, lines = failure.kind, failure.log.strip().splitlines()
    shown = next((i for i, line in enumerate(lines) if failure.line and failure.line in line), len(lines))
    first = max(0, min(shown - 3, len(lines) - _KEPT_LINES))
    result = Result(name, FAIL, kind.stage, str(failure), kind.blame, code=kind.code)
    result.diagnosis = "\n".join(lines[first : first + _KEPT_LINES])
    result.cause = kind.meaning if kind is not UNKNOWN else failure.line
    return result
