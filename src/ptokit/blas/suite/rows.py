"""The vendor's CSV files, as they are or as a spreadsheet saves them."""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import IntEnum
from pathlib import Path
from typing import Any, TypeVar

from ptokit.blas.suite.totals import CasesAbove
from ptokit.cases.files import DISK
from ptokit.errors import InputError

T = TypeVar("T")
REQUIRED: Any = object()

MAX_FILE_BYTES = 16 << 20
_SEPARATORS = ",;\t"
_PREFIXES = ("ACLBLASLT_", "ACLBLAS_", "ACL_", "STATUS_", "OP_", "SIDE_", "COMPUTE_", "GEMM_", "ORDER_")


def _by_word(table: dict[str, str]) -> dict[str, str]:
    """From each word of a table's values to its key."""
    return {word: key for key, words in table.items() for word in words.split()}


_SYNONYMS = _by_word(
    {
        "C": "H",
        "FP32": "FLOAT",
        "FP16": "FLOAT16",
        "FP64": "DOUBLE",
        "COMPLEX64": "C64",
        "FP8_E4M3": "FP8 FP8_E4M3FN FP8_E4M3_FN MXFP8_E4M3FN FLOAT8_E4M3FN",
        "FP8_E5M2": "FP8_E5M2_FN FLOAT8_E5M2",
        "FP8_E8M0": "E8M0 FLOAT8_E8M0",
        "FP4_E2M1": "MXFP4_E2M1 FLOAT4_E2M1",
        "FP4_E1M2": "FLOAT4_E1M2",
        "F16": "16F",
        "F16_PEDANTIC": "16F_PEDANTIC",
        "F32": "32F",
        "F32_PEDANTIC": "32F_PEDANTIC",
        "F32_FAST_F16": "32F_FAST_16F",
        "F32_FAST_BF16": "32F_FAST_16BF",
        "F32_FAST_TF32": "32F_FAST_TF32",
        "F64": "64F",
        "F64_PEDANTIC": "64F_PEDANTIC",
        "I32": "32I",
        "I32_PEDANTIC": "32I_PEDANTIC",
        # ACL has these types too, and no routine takes them.
        "4": "UINT8",
        "6": "INT16",
        "9": "INT64",
        "17": "COMPLEX128 C128",
        "38": "FLOAT6_E3M2",
        "39": "FP6 FP6_E2M3 FLOAT6_E2M3",
    }
)
# What an empty cell stands for, by `_key`. A size has no default, since with the vendor's 0 a row tests nothing.
_WHEN_EMPTY = _by_word(
    {
        "SUCCESS": "expectresult",
        "1": "incx incy alpha alphavalue alphaarray batchcount batchsize groupcount groupsize groupsizearray",
        "0": "beta betaarray",
        "N": "trans transa transb transaarray transbarray",
        "NON_UNIT": "diag",
        "LEFT": "side mode",
        "FP16": "atype btype ctype",
        "32F": "computetype",
        "RANDOM": "x y a b ap apacked xfill yfill afill bfill",
        "VALUE_0": "cfill",
    }
)
_NO_MEMBER = 255  # what the word INVALID stands for
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True)
class Row:
    """One line of a CSV file, read by column.

    Each getter takes a column's synonyms. An empty or absent cell is the `default`.

    With none, only an empty cell can have a value: an absent column may be a misspelt one.
    """

    path: Path
    line: int
    cells: dict[str, str]  # by `_key` of the column's name
    decimal_comma: bool = False
    flaw: str = ""  # why none of its cells can be trusted
    no_case: str = ""  # what it is instead, if it is no case

    @property
    def target(self) -> str:
        return target_of(self.path)

    @property
    def name(self) -> str:
        return f"{file_id(self.path)}/{self.cells.get('casename') or f'line{self.line}'}"

    @property
    def description(self) -> str:
        return self.cells.get("description", "")

    @property
    def quoted(self) -> str:
        return f"{self.path}:{self.line}: " + ", ".join(f"{key}={text}" for key, text in self.cells.items() if text)

    def has(self, *columns: str) -> bool:
        return any(self.cells.get(_key(column)) for column in columns)

    def read(self, parse: Callable[[str], T], wanted: str, *columns: str, default: T = REQUIRED) -> T:
        if self.flaw:
            raise InputError(f"{self.path}:{self.line}: {self.flaw}")
        column = next((column for column in columns if self.has(column)), None)
        if column is None and default is not REQUIRED:
            return default
        column = column or next((column for column in columns if _key(column) in self.cells), None)
        if column is None:
            raise InputError(f"{self.path}:{self.line}: column '{columns[0]}' is missing")
        if not (text := self.cells[_key(column)] or _WHEN_EMPTY.get(_key(column))):
            raise InputError(f"{self.path}:{self.line}: column '{column}' is empty")
        try:
            return parse(text)
        except (ValueError, KeyError, OverflowError):
            raise InputError(f"{self.path}:{self.line}: column '{column}': {text[:60]!r} is not {wanted}") from None

    def word(self, *columns: str, default: str = REQUIRED) -> str:
        return self.read(str.upper, "a word", *columns, default=default)

    def integer(self, *columns: str, default: int = REQUIRED) -> int:
        return self.read(_integer, "an integer", *columns, default=default)

    def real(self, *columns: str, default: float = REQUIRED) -> float:
        return self.read(self._real, "a number", *columns, default=default)

    def flag(self, *columns: str, default: bool = False) -> bool:
        return self.read(lambda text: _FLAGS[text.lower()], "true or false", *columns, default=default)

    def scalar(self, *columns: str, default: complex | None = REQUIRED) -> Any:
        """A real number, `real;imaginary`, or None for a null pointer."""

        def parse(text: str) -> complex | None:
            if text.lower() in ("null", "nullptr"):
                return None
            real, semicolon, imaginary = text.partition(";")
            return complex(self._real(real), self._real(imaginary)) if semicolon else self._real(real)

        return self.read(parse, "a number or null", *columns, default=default)

    def enum(self, kind: type[IntEnum], *columns: str, default: int = REQUIRED) -> int:
        """A member's number. A row that wants an invalid one writes a number or the word INVALID."""
        wanted = f"one of {', '.join(kind.__members__)}"
        return self.read(lambda text: _member(kind, text), wanted, *columns, default=default)

    def split(self, index: int) -> Row:
        """The row of one group: of each cell that lists values with `;`, the one at `index`, or else `?`."""

        def item(text: str) -> str:
            items = [part.strip() for part in text.split(";") if part.strip()]
            return items[index] if index < len(items) else items[0] if len(items) == 1 else text and f"{text};?"

        return replace(self, cells={key: item(text) for key, text in self.cells.items()})

    def with_cells(self, cells: dict[str, str]) -> Row:
        return replace(self, cells=self.cells | {_key(column): text for column, text in cells.items()})

    def _real(self, text: str) -> float:
        return float(text.replace(",", ".") if self.decimal_comma else text)


def target_of(path: Path) -> str:
    """The routine that a file is for. A copy may have more in its name after `_test`."""
    return path.stem.lower().partition("_test")[0]


def file_id(path: Path) -> str:
    return f"{Path(os.path.abspath(path)).parent.name}/{path.stem}"


def _key(column: str) -> str:
    return column.strip().lower().replace("_", "").replace(" ", "")


def _integer(text: str) -> int:
    """A spreadsheet may write 1500 as 1500.0 or 1.5E+03. But 1.000 may be one or a thousand."""
    if re.fullmatch(r"[-+]?\d+(\.00?|(\.\d+)?E\+?\d\d?)", text.upper()) and (number := Decimal(text)) == int(number):
        return int(number)
    return int(text, 16 if text.lower().startswith("0x") else 10)


def _member(kind: type[IntEnum], text: str) -> int:
    word = text.upper()
    if word == "INVALID":
        return _NO_MEMBER
    for prefix in _PREFIXES:
        word = word.removeprefix(prefix)
    word = _SYNONYMS.get(word, word)
    return kind[word] if word in kind.__members__ else _integer(word)


def read_rows(path: Path) -> list[Row]:
    # Only descriptions and comments go beyond ASCII, so a spreadsheet's own code page does no harm.
    text = DISK.read(str(path), MAX_FILE_BYTES).decode("utf-8-sig", errors="replace")
    try:
        for separator in _SEPARATORS:
            if rows := _table(path, text, separator):
                return rows
    except csv.Error as problem:
        raise InputError(f"{path}: {problem}") from None
    raise InputError(f"{path}: no rows under a header with case_name and expect_result; it must be CSV in UTF-8")


def _table(path: Path, text: str, separator: str) -> list[Row]:
    """The rows under each header, if this separator finds one."""
    lines = (line if not line.lstrip().startswith("#") else "" for line in io.StringIO(text, newline=None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    header: list[str] = []
    rows, above = [], CasesAbove()
    for record in reader:
        cells = [cell.strip() for cell in record]
        if {"casename", "expectresult"} <= set(keys := [*map(_key, cells)]):
            header, above = keys, CasesAbove()
            while not header[-1]:
                header.pop()
            if repeated := [key for key in header if key and header.count(key) > 1]:
                raise InputError(f"{path}:{reader.line_num}: two columns are called '{repeated[0]}'")
        elif header and any(cells) and not cells[0].startswith("#"):
            is_ragged = any(cells[len(header) :]) or len(cells) < len(header)
            flaw = f"{len(cells)} cells under {len(header)} columns" if is_ragged else ""
            named = dict(zip(header, cells))
            rows.append(Row(path, reader.line_num, named, separator != ",", flaw, above.classify(named)))
    return rows
