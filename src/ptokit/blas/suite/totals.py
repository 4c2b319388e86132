"""Tells a spreadsheet's totals and remarks from cases. An empty cell has a default, so they could pass for one."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from math import isclose

_LABELS = ("casename", "description")
_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|sums?|summary|count|average|avg|mean|median|min(imum)?|max(imum)?|overall)"
    r"|.*\b(sub)?totals?\b.*|.*(合计|总计|小计|总数|汇总|求和|平均|计数).*",
    re.IGNORECASE,
)
_FIGURE = re.compile(r"[-+(]?[\d.,' ]*\d([eE][-+]?\d+)?[%)]?|=.*|#[A-Z/0]+[!?]?|-+")


class CasesAbove:
    """A record of what the cases so far under one CSV header have in their columns."""

    def __init__(self) -> None:
        self._cases = 0
        self._filled = Counter[str]()
        self._sums: dict[str, float] = defaultdict(float)
        self._seen: dict[str, set[float]] = defaultdict(set)

    def classify(self, cells: Mapping[str, str]) -> str:
        """What the next row is, if it is no case; else nothing, and it is counted."""
        given = {key: text for key, text in cells.items() if text}
        if kind := self._kind(given):
            return kind
        self._cases += 1
        self._filled.update(given.keys())
        for key, text in given.items():
            self._sums[key] += _number(text)
            self._seen[key].add(_number(text))
        return ""

    def _kind(self, given: dict[str, str]) -> str:
        values = {key: text for key, text in given.items() if key not in _LABELS and not _is_total(text)}
        is_labelled = any(_is_total(text) for key, text in given.items() if key != "description")
        if "casename" not in given:
            is_labelled |= _is_total(given.get("description", ""))
        if not all(map(_FIGURE.fullmatch, values.values())):  # a status or a fill
            return ""
        if is_labelled:
            return "a total"
        if not values:
            return "a remark, with no values"
        lacks = {key for key, count in self._filled.items() if count == self._cases} - given.keys()
        if lacks >= {"casename", "expectresult"}:
            return "figures with no name and no expect_result"
        if self._cases < 2 or "expectresult" not in lacks:
            return ""
        if all(_rounds_to(self._sums[key], text) for key, text in values.items()):
            return "the sum of the rows above"
        varies = any(len(self._seen[key]) > 1 for key in values)  # or any case would be the average
        if varies and all(_rounds_to(self._sums[key] / (self._filled[key] or 1), text) for key, text in values.items()):
            return "the average of the rows above"
        return ""


def _rounds_to(number: float, text: str) -> bool:
    """Whether a spreadsheet could show the number as this text."""
    decimals = len(text.replace(",", ".").partition(".")[2])
    return isclose(_number(text), number, rel_tol=1e-3, abs_tol=0.5001 * 10.0**-decimals)


def _is_total(text: str) -> bool:
    return bool(_TOTAL.fullmatch(text[:80].strip(" :\uff1a*")))


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return 0
