"""Looks for witnesses: runs on small inputs first, then on inputs that take the branches and trips not yet seen."""

from __future__ import annotations

from collections import deque
from itertools import combinations, islice, product

from ptokit.check.concrete_run import ConcreteRun, Evaluator
from ptokit.check.skeleton import Branch, Loop, Synchronise, Touch, walk
from ptokit.check.terms import Nonlinear, Variable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ptokit.check.faults import StaticFault
    from ptokit.check.relevance import Relevance
    from ptokit.check.skeleton import Skeleton
    from ptokit.check.terms import Term
    from ptokit.target import Target

MAX_RUNS = 64
RUN_BUDGET, TOTAL_BUDGET = 300_000, 600_000  # in statements
_RUNS_AFTER_A_FIND = 6
_SMALL = 1, 2, 3, 0, 5, 11, 32  # the last can be an address
_CANDIDATES = [*range(8), *[factor << bits for factor in (2, 3) for bits in range(2, 20)]]
_MAX_PAIRS = 10
_LIMIT = 1 << 30


class InputChoice:
    """Gives every input one value, but for those in `special`."""

    def __init__(self, usual: int, special: dict[Variable, int]) -> None:
        self.usual, self.special = usual, special

    def __call__(self, variable: Variable) -> int:
        low, high = variable.range
        usual = self.usual
        if variable.name == "block_idx":  # which stays below `block_num`
            usual = 0
        elif variable.name == "block_num":
            low = 1 + max([0, *[value for other, value in self.special.items() if other.name == "block_idx"]])
        return int(max(low, min(high, self.special.get(variable, usual))))


def find_witnesses(
    skeleton: Skeleton, relevance: Relevance, target: Target, doubts: dict[object, StaticFault] | None
) -> dict[object, StaticFault]:
    """The faults that some run shows. `doubts` are those to look for; None is any."""
    found: dict[object, StaticFault] = {}
    kinds = {doubt.kind for doubt in doubts.values()} if doubts else {"race"}
    if kinds - {"flag-misuse", "deadlock"}:
        _search(skeleton, relevance, target, doubts, found, accesses=True)
    if not found and kinds & {"flag-misuse", "deadlock"}:
        _search(skeleton, relevance, target, doubts, found, accesses=False)
    return found


def _search(
    skeleton: Skeleton,
    relevance: Relevance,
    target: Target,
    doubts: dict[object, StaticFault] | None,
    found: dict[object, StaticFault],
    accesses: bool,
) -> None:
    # Each with the outcome that it is meant to reach.
    choices: deque[tuple[object, InputChoice]] = deque((None, InputChoice(value, {})) for value in _SMALL)
    doubted = {party.op for doubt in (doubts or {}).values() for party in doubt.parties}
    tried: list[dict[Variable, int]] = []
    seen: set[object] = set()
    budget, runs = TOTAL_BUDGET, MAX_RUNS
    while choices and runs and budget > 0:
        goal, choice = choices.popleft()
        if goal in seen or any(
            all(choice(variable) == value for variable, value in inputs.items()) for inputs in tried
        ):
            continue
        run = ConcreteRun(skeleton, relevance, target, choice, RUN_BUDGET, accesses)
        run.run()
        tried.append(run.inputs)
        budget, runs = budget - (RUN_BUDGET - run.budget), runs - 1
        for key, fault in run.faults.items():
            found.setdefault(key, fault)
        if doubts and doubts.keys() <= found.keys():
            return
        if any(fault.kind != "disputed" for fault in found.values()):
            runs, budget = min(runs, _RUNS_AFTER_A_FIND), min(budget, RUN_BUDGET // 8)
        fresh = [key for key in run.decisions if key not in seen]
        seen.update(fresh)
        for statement, context, outcome in fresh:
            if (goal := (statement, context, not outcome)) not in seen:
                condition, known = run.decisions[statement, context, outcome]
                others = _turning(condition, known, not outcome, choice, skeleton.unsigned)
                turns: list[tuple[object, InputChoice]] = [(goal, other) for other in others]
                if isinstance(statement, Loop):  # the sizes in its later trips may shrink with other inputs
                    turns += [(None, InputChoice(max(other.special.values()), {})) for other in others]
                # An arm that was passed by and holds a doubted op is the best place to look.
                skipped = walk(statement.bodies[1 if outcome else 0]) if isinstance(statement, Branch) else ()
                promising = any(isinstance(each, Touch | Synchronise) and each.op in doubted for each in skipped)
                (choices.extendleft if promising else choices.extend)(turns)


def _turning(
    condition: Term, known: dict[Variable, int], wanted: bool, choice: InputChoice, unsigned: set[Variable]
) -> list[InputChoice]:
    """Choices that would have made a condition come out as wanted: by changing one input, or else several alike."""
    inputs = sorted([variable for variable in condition.variables if variable.input], key=lambda input: input.number)
    candidates = sorted({*_CANDIDATES, *_landmarks(condition)})

    def turned(group: Sequence[Variable], upwards: bool) -> InputChoice | None:
        others = {variable: value for variable, value in known.items() if variable not in group}
        for value in [*candidates, -1] if unsigned.isdisjoint(group) else candidates:
            if value < _LIMIT and (value >= choice(group[0])) == upwards:
                other = InputChoice(choice.usual, choice.special | dict.fromkeys(group, value))
                if Evaluator(others, other).if_known(condition) == wanted:
                    return other
        return None

    singles = list(combinations(inputs, 1))
    several: list[tuple[Variable, ...]] = [*islice(combinations(inputs, 2), _MAX_PAIRS)]
    if len(inputs) > 2:
        several.append(tuple(inputs))
    # Larger values come first, as they tend to keep the loops before this condition running.
    for upwards, groups in product((True, False), (singles, several)):
        if found := [other for group in groups if (other := turned(group, upwards))]:
            return found
    return []


def _landmarks(x: Term) -> Iterator[int]:
    """The values near which a part of a term changes its sign."""
    for atom, factor in x.form:
        yield from (abs(abs(x.const // factor) + near) for near in (-1, 0, 1))
        if isinstance(atom, Nonlinear):
            for operand in atom.operands:
                yield from _landmarks(operand)
