"""What a worker hands to its child process, and how the child answers."""

from __future__ import annotations

import json
import secrets
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from ptokit.service.config import BoardConfig, Limits
from ptokit.service.state.records import Run


class RunPlan(BaseModel):
    """All that the child process needs for one run: its settings, and the folders of its files."""

    run: Run
    board: BoardConfig | None  # None for a review
    limits: Limits
    scratch: Path
    pages: Path
    finished: set[str]  # the cases that got their results before a restart
    fingerprints: dict[str, str] = {}  # of all that each case rested on then
    tree: Path | None = None
    trusted: bool = False  # the tree is the operator's own, so its cases may name files outside it
    base_tree: Path | None = None
    submitted: Path | None = None
    changed: set[str] = set()
    prefix: str = Field(default_factory=lambda: secrets.token_hex(8))  # so that no kernel can print an event

    def tidy(self, text: str) -> str:
        """With paths as the repository has them."""
        for folder in filter(None, [self.tree, self.scratch]):
            text = text.replace(f"{folder}/", "")
        return text

    def tell(self, **event: Any) -> None:
        """An empty event is the last. Whatever else is printed goes to the run's log."""
        print(f"\n{self.prefix}{json.dumps(event)}\n", end="", flush=True)
