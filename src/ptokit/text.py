"""Markdown in which others' text stays text: no markup, no link and no mention."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Sequence

MAX_BODY = 60_000  # GitHub takes 65,536 characters; the rest is room for what is added around a body


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: object, limit: int = 300) -> str:
    return clip(" ".join("".join(c if c.isprintable() else " " for c in str(text)[: 4 * limit]).split()), limit)


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: object, limit: int = 300) -> str:
    line = one_line(text, limit) or " "
    fence, pad = _fence(line, 1), " " * ("`" in line)
    return fence + pad + line + pad + fence


def cell(text: object) -> str:
    """As `code`, in a table, where even a code span ends at a bar."""
    return code(str(text).replace("|", "¦"))


def block(text: str, limit: int = 6000) -> str:
    text = clip(text.strip("\n").replace("\0", ""), limit)
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def folded(summary: str, text: str) -> str:
    return f"<details><summary><code>{html.escape(one_line(summary))}</code></summary>\n\n{block(text)}\n\n</details>"


def fit(head: Sequence[str], parts: Sequence[str], left_out: Callable[[int], str]) -> str:
    """Paragraphs: all of `head`, and as many of `parts` as one comment can hold."""
    kept, size = [*head], sum(len(part) + 2 for part in head)
    for shown, part in enumerate(parts):
        if (size := size + len(part) + 2) > MAX_BODY:
            kept.append(left_out(len(parts) - shown))
            break
        kept.append(part)
    return "\n\n".join(filter(None, kept))
