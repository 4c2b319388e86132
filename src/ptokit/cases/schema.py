"""The case file, version 1: what to launch, with which arguments, and what must come of it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType, field
from msgspec.structs import replace

from ptokit.board.memory.host_arrays import MAX_RANKS
from ptokit.cases.discover import MAX_CASE_BYTES
from ptokit.cases.files import DISK, Files
from ptokit.cases.unread import UnreadKey, check_keys, object_of
from ptokit.errors import InputError
from ptokit.findings.finding import ERRORS, WARNINGS
from ptokit.ir.diagnostics import suggestion
from ptokit.ir.types import SCALARS, ScalarType

MAX_LAUNCHES = 100_000
RUNTIME = ("subblock_idx", "block_idx", "block_num", "comm_context", "null_pointer")
_ELEMENTS = SCALARS | {element.name: element for element in SCALARS.values()}
_JSON_TYPES = {
    "int": "an integer",
    "float": "a number",
    "str": "a string",
    "bool": "a boolean",
    "array": "a list",
    "object": "an object",
}

_Converted = TypeVar("_Converted")
Count = Annotated[int, Meta(ge=1)]
Tolerance = Annotated[float, Meta(ge=0, le=1e308)]


class BadKey(ValueError):
    """A key of an object whose value will not do. msgspec adds where in the file the object is."""

    def __init__(self, key: str, reason: str) -> None:
        super().__init__(f"{key}: {reason}")
        self.key, self.reason = key, reason


class Keys(Struct, kw_only=True, omit_defaults=True):
    """A JSON object. It raises `BadKey` for one of its keys, and ValueError for itself as a whole."""

    def _need_one_of(self, *keys: str) -> None:
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) != 1:
            raise ValueError(f"needs exactly one of the keys {', '.join(keys)}; it has {' and '.join(given) or 'none'}")


def check_choice(key: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        hint = suggestion(value, list(choices)) or "; use " + ", ".join(choices)
        raise BadKey(key, f"{value[:40]!r} is unknown{hint}")


def _number(key: str, value: Any) -> Any:
    """128.0 is 128, so that it can go to an integer parameter."""
    if not isinstance(value, int | float):
        raise BadKey(key, f"must be a number, not {json.dumps(value)[:40]}")
    return int(value) if isinstance(value, float) and value.is_integer() and repr(value) != "-0.0" else value


class Argument(Keys, kw_only=True):
    """One argument of a launch: a buffer, a scalar, or a value that the board fills in.

    `guessed` says that the value, or the buffer's size or content, is the harness's and not the author's.

    The kernel gets a pointer to the element `offset` of a buffer, counted in this argument's `dtype`.
    """

    buffer: str | None = None
    dtype: str | None = None
    offset: Annotated[int, Meta(ge=0)] = 0
    scalar: Any = None
    runtime: str | None = None
    guessed: bool = False

    def __post_init__(self) -> None:
        check_choice("dtype", self.dtype, list(_ELEMENTS))
        check_choice("runtime", self.runtime, RUNTIME)
        self._need_one_of("buffer", "scalar", "runtime")
        if self.scalar is not None:
            self.scalar = _number("scalar", self.scalar)
        if self.buffer is not None and self.dtype is None:
            raise ValueError("a buffer needs a dtype")

    @property
    def element(self) -> ScalarType:
        return _ELEMENTS[self.dtype or ""]


class Output(Keys, kw_only=True):
    """A buffer that is compared with its golden, and by how much it may differ."""

    buffer: str
    atol: Tolerance = 0.0
    rtol: Tolerance = 0.0
    max_ulp: Tolerance | None = None


class _Launchable(Keys, kw_only=True):
    """The keys of a launch, which a case and its steps both have."""

    kernel: str | None = None
    flags: list[str] | None = None
    entry: Any = None
    block_dim: Count | None = None
    args: list[Argument] | None = None

    def __post_init__(self) -> None:
        names = self.entry if isinstance(self.entry, list) else [self.entry]
        if self.entry is not None and not all(isinstance(name, str) for name in names):
            raise BadKey("entry", "must be a function's name, or a list of a cube and a vector function's")


class CaseStep(_Launchable, kw_only=True):
    """A launch (it has `args`), a fill or a barrier. A launch takes the keys that it lacks from its case."""

    rank: Annotated[int, Meta(ge=0, lt=MAX_RANKS)] = 0
    fill: str | None = None
    value: Any = 0
    barrier: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.value = _number("value", self.value)
        if self.barrier is False:
            raise BadKey("barrier", "must be true")
        self._need_one_of("args", "fill", "barrier")


class Case(_Launchable, kw_only=True):
    """A whole case file."""

    version: int = 1
    arch: str | None = None
    ranks: Annotated[list[list[Argument]], Meta(min_length=1, max_length=MAX_RANKS)] | None = None
    steps: Annotated[list[CaseStep], Meta(min_length=1)] | None = None
    windows: list[Annotated[list[str], Meta(min_length=1, max_length=MAX_RANKS)]] = field(default_factory=list)
    launches: Count = 1
    outputs: list[Output] = field(default_factory=list)
    expectation: str | UnsetType | None = field(default=UNSET, name="expect")
    golden: str = "independent"
    guessed_blocks: bool = False
    skip: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.version != 1:
            raise BadKey("version", "must be 1")
        self.arch = self.arch and self.arch.lower()
        check_choice("arch", self.arch, ["a2", "a3", "a5"])
        check_choice("expect", self.expect, [*ERRORS, *WARNINGS])
        check_choice("golden", self.golden, ["independent", "virtual"])
        self._need_one_of("args", "ranks", "steps")
        self._check_steps()

    def _check_steps(self) -> None:
        if self.launches * len(self.steps or self.ranks or [self.args]) > MAX_LAUNCHES:
            key = "launches" if self.launches > 1 else "steps"
            raise BadKey(key, f"a case may have at most {MAX_LAUNCHES} steps in all")
        program, elements, ranks = self.program, self.elements, self.rank_count
        named = [(f"outputs[{i}].buffer", output.buffer) for i, output in enumerate(self.outputs)]
        for key, step in program.items():
            if step.args is not None and step.kernel is None:
                raise BadKey(f"{key}.kernel" if self.steps else "kernel", "this key is required")
            named += [(f"{key}.fill", step.fill)] if step.fill is not None else []
        in_windows = [name for window in self.windows for name in window]
        for key, name in named:
            if name not in elements and (key.startswith("outputs") or name not in in_windows):
                raise BadKey(key, f"no argument is the buffer {name!r}{suggestion(name, list(elements))}")
        for i, window in enumerate(self.windows):
            if len(window) != ranks:
                raise BadKey(f"windows[{i}]", f"needs a buffer for each of the {ranks} ranks, not {len(window)}")
        if len(set(in_windows)) < len(in_windows):
            raise BadKey("windows", "a buffer can be in only one window, on one rank")

    @property
    def program(self) -> dict[str, CaseStep]:
        """The steps of one round, however the file gives them, each with all its keys and under its own key."""
        shared: dict[str, Any] = {
            "kernel": self.kernel,
            "flags": self.flags or [],
            "entry": self.entry,
            "block_dim": self.block_dim or 1,
        }
        if self.steps is None:
            lists = {f"ranks[{i}]": args for i, args in enumerate(self.ranks or ())} or {"args": self.args or []}
            return {key: CaseStep(args=args, rank=rank, **shared) for rank, (key, args) in enumerate(lists.items())}
        return {
            f"steps[{i}]": replace(step, **{k: v for k, v in shared.items() if getattr(step, k) is None})
            for i, step in enumerate(self.steps)
        }

    @property
    def rank_count(self) -> int:
        return max([step.rank + 1 for step in self.program.values()] + [len(window) for window in self.windows])

    @property
    def elements(self) -> dict[str, ScalarType]:
        """Each buffer's element type. The buffers of a window share theirs."""
        arguments = [argument for step in self.program.values() for argument in step.args or ()]
        found = {a.buffer: a.element for a in arguments if a.buffer is not None}
        for window in self.windows:
            if known := [found[name] for name in window if name in found]:
                found = dict.fromkeys(window, known[0]) | found
        return found

    @property
    def expect(self) -> str | None:
        return None if self.expectation is UNSET else self.expectation

    @property
    def forbids_warnings(self) -> bool:
        return self.expectation is None

    @staticmethod
    def of(keys: Any) -> Case:
        """From what `json.loads` gives. Raises msgspec's ValidationError."""
        return msgspec.convert(keys, Case, strict=False)

    def keys(self) -> dict[str, Any]:
        """For `json.dumps`, without those that have their default, but always saying whose the goldens are."""
        source = {"golden": self.golden} if self.outputs else {}
        return {"version": self.version, **msgspec.to_builtins(self), **source}

    def to_json(self) -> str:
        """A line for each key, and for each item of a list of objects."""
        lines = []
        for key, value in self.keys().items():
            text = json.dumps(value)
            if isinstance(value, list) and value and not isinstance(value[0], str):
                text = "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
            lines.append(f'  "{key}": {text}')
        return "{\n" + ",\n".join(lines) + "\n}\n"


def read_case(path: str, files: Files = DISK) -> Case:
    def checked(keys: Any) -> Case:
        check_keys(keys)
        return Case.of(keys)

    return read_keys(path, files, checked, "a case")


def read_keys(path: str, files: Files, convert: Callable[[Any], _Converted], whole: str) -> _Converted:
    """A JSON file, as `convert` makes it with msgspec. A message calls its outermost object `whole`."""
    data = files.read(path, MAX_CASE_BYTES)
    try:
        return convert(json.loads(data, object_pairs_hook=object_of))
    except UnreadKey as problem:
        raise InputError(f"{path}: {problem}") from None
    except json.JSONDecodeError as problem:
        found = (
            repr(problem.doc[problem.pos : problem.pos + 20]) if problem.doc[problem.pos :] else "the end of the file"
        )
        where = f"{path}:{problem.lineno}:{problem.colno}"
        raise InputError(f"{where}: this is not JSON: {problem.msg}, at {found}") from None
    except msgspec.ValidationError as problem:
        raise InputError(f"{path}: {_describe(problem, whole)}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save the file as UTF-8") from None
    except UnicodeEncodeError as problem:
        raise InputError(f"{path}: {problem.object[:40]!a} holds half of a surrogate pair") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: it nests too deeply, or has a number of thousands of digits") from None


def _describe(problem: msgspec.ValidationError, whole: str) -> str:
    """Turns "Expected `int`, got `str` - at `$.args[0].offset`" into a key and a sentence. msgspec gives only text."""
    text = str(problem)
    message, place = text.rsplit(" - at `$.", 1) if " - at `$." in text else (text, "")
    message, missing = re.subn(r"^Object missing required field `(\w+)`", r"\1: this key is required", message)
    if message.startswith("Expected "):
        message = message.replace("Expected", "must be").replace(", got", ", not").replace(" | ", "` or `")
        message = re.sub(r"`(\w+)`", lambda word: _JSON_TYPES.get(word[1], word[1]), message)
    names_a_key = missing or isinstance(problem.__cause__, BadKey)
    if not place:
        return message if names_a_key else f"{whole} {message}"
    return place.removesuffix("`") + ("." if names_a_key else ": ") + message
