"""What a caller can choose about a compilation."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ptokit.ir.nodes import Op

LEVELS = ("level1", "level2", "level3")
SYNC_MODES = ("none", "flags", "bufid", "barriers", "if-missing")


class Options:
    """The choices for one compilation.

    `level` None takes it from whether the tiles have addresses; `arch` None takes it from the module.

    `sync` "if-missing" is "none" for a module that has sync of its own, and otherwise "flags".
    `after_pass` is called with each pass's name and the module as that pass left it, and only looks.
    """

    def __init__(
        self,
        arch: str | None = None,
        level: str | None = "level2",
        sync: str = "none",
        strict: bool = False,
        verify_each: bool = False,
        readable_names: bool = False,
        max_event_ids: int = 8,
        after_pass: Callable[[str, Op], None] | None = None,
    ) -> None:
        if level is not None and level not in LEVELS:
            raise ValueError(f"unknown level {level!r}; expected {', '.join(LEVELS)}")
        assert sync in SYNC_MODES
        self.arch, self.level, self.sync, self.strict = arch, level, sync, strict
        self.verify_each, self.readable_names = verify_each, readable_names
        self.max_event_ids, self.after_pass = max_event_ids, after_pass
