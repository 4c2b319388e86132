"""How the stand-in refuses what it lacks of the runtime."""

from typing import TYPE_CHECKING


class Unsupported(NotImplementedError):
    """A call of the runtime that the board cannot answer."""

    def __str__(self) -> str:
        return f"ptokit's stand-in for PyPTO's runtime does not support {self.args[0]}"


class UnsupportedMember(AttributeError):
    """It is an `AttributeError`, since PyPTO probes for optional members."""

    __str__ = Unsupported.__str__


class StandIn:
    """An object that has only a part of the members of the runtime's own, and says so when another is asked for."""

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            raise UnsupportedMember(f"{type(self).__name__}.{name}")
