"""A cursor over bytecode that checks every read, and locations that are byte offsets."""

from __future__ import annotations

from ptokit.ir.diagnostics import CompileError, Location, Source, error
from ptokit.passes.pipeline import MAX_SOURCE_CHARACTERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import TypeVar

    T = TypeVar("T")

# The characters of text that an item of a list, and an op, are reckoned to stand for.
ITEM_COST, OP_COST = 64, 256


class ByteSource(Source):
    """A file of bytecode."""

    def __init__(self, data: bytes, name: str) -> None:
        super().__init__("", name)
        self.data = data


class ByteLocation(Location):
    """A place in bytecode.

    `token` is a byte offset. It also serves as the line, so that each op has a line of its own.
    """

    __slots__ = ()
    source: ByteSource

    @property
    def line(self) -> int:
        return self.token

    @property
    def column(self) -> int:
        return 1

    def excerpt(self) -> str:
        start = max(0, self.token - 8)
        return f"{self.source.data[start : start + 24].hex(' ')}\n{'   ' * (self.token - start)}^"

    def __str__(self) -> str:
        return f"{self.file}: byte {self.token}"


class Cursor:
    """A position in bytecode.

    Reads stop at `end`. `last` is where the latest one began, which is where an error points by default.
    """

    def __init__(self, data: bytes, name: str) -> None:
        self.source = ByteSource(data, name)
        self.data = data
        self.at = self.last = 0
        self.end = len(data)
        self.budget = MAX_SOURCE_CHARACTERS

    def error(self, message: str, at: int | None = None) -> CompileError:
        return error(ByteLocation(self.source, self.last if at is None else at), message)

    def spend(self, characters: int) -> None:
        """A few bytes can name a long text many times, so bytecode is held to the size limit of its text."""
        self.budget -= characters
        if self.budget < 0:
            raise self.error(f"as text, this module is larger than the limit of {MAX_SOURCE_CHARACTERS >> 20} MiB")

    def take(self, size: int) -> bytes:
        self.last = self.at
        if size > self.end - self.at:
            raise self.error(f"the bytecode is cut short: {size} more bytes are needed, and {self.end - self.at} left")
        self.at += size
        return self.data[self.last : self.at]

    def fixed(self, size: int = 1) -> int:
        return int.from_bytes(self.take(size), "little")

    def number(self, signed: bool = False) -> int:
        start, number = self.at, 0
        for shift in range(0, 70, 7):
            byte = self.take(1)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                self.last = start
                return number - (0x80 << shift if signed and byte & 0x40 else 0)
        raise self.error("this number is longer than 64 bits", start)

    def items(self, count: int | None = None, cost: int = ITEM_COST) -> range:
        """The positions in a list, whose length is read unless it is given."""
        count = self.number() if count is None else count
        if count > self.end - self.at:
            raise self.error(f"a list of {count} items cannot fit in the {self.end - self.at} bytes that are left")
        self.spend(count * cost)
        return range(count)

    def entry(self, table: Sequence[T], what: str, first: int = 0) -> T:
        """Read a reference into a table that is numbered from `first`."""
        index = self.number()
        if not 0 <= index - first < len(table):
            raise self.error(f"there is no {what} number {index}")
        return table[index - first]
