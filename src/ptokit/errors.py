"""Errors for input that a user can mend. The compiler's own are in `ir.diagnostics`."""

from __future__ import annotations


class InputError(Exception):
    """A case, an array or an argument that cannot be used. The text says which and why."""


class ArgumentError(ValueError):
    """A refused argument of a call. `name` is its keyword, so that a caller can say where its user gave it."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(name, message)
        self.name, self.message = name, message

    def __str__(self) -> str:
        return self.message


class EntryNotChosen(ValueError):
    """A launch that names no entry, of a module in which several of its `functions` could be meant."""

    def __init__(self, functions: list[str]) -> None:
        super().__init__(functions)
        self.functions = functions

    def question(self, how: str = "") -> str:
        """`how` says in which way this user names one."""
        return f"say which kernel to run{how}; there are: {', '.join(self.functions) or 'none'}"

    def __str__(self) -> str:
        return self.question(" with entry=")
