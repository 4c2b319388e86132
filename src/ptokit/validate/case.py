"""The case file, version 1: what to launch, with which arguments, and what must come of it."""

from __future__ import annotations

import json
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from ptokit.analysis.findings import ERRORS, WARNINGS
from ptokit.board.buffers import MAX_RANKS
from ptokit.ir.diagnostics import suggestion
from ptokit.ir.types import SCALARS, ScalarType
from ptokit.validate.discover import MAX_CASE_BYTES
from ptokit.validate.files import DISK, Files, InputError

MAX_LAUNCHES = 100_000
_MAX_PROBLEMS = 5
_ELEMENTS = SCALARS | {element.name: element for element in SCALARS.values()}


def _number(value: Any) -> Any:
    """128.0 is 128, so that it can go to an integer parameter."""
    if not isinstance(value, int | float):
        raise ValueError(f"must be a number, not {json.dumps(value)[:40]}")
    return int(value) if isinstance(value, float) and value.is_integer() and repr(value) != "-0.0" else value


Number = Annotated[Any, AfterValidator(_number)]
Tolerance = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Model(BaseModel):
    model_config = ConfigDict(defer_build=True)

    def _need_one_of(self, *keys: str) -> None:
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) != 1:
            raise ValueError(f"needs exactly one of the keys {', '.join(keys)}; it has {' and '.join(given) or 'none'}")


def _one_of(value: str | None, choices: list[str]) -> str | None:
    if value is not None and value not in choices:
        raise ValueError(f"{value[:40]!r} is unknown{suggestion(value, choices) or '; use ' + ', '.join(choices)}")
    return value


class Argument(_Model):
    """`guessed` says that the value, or the buffer's size or content, is the harness's and not the author's.

    The kernel gets a pointer to the element `offset` of a buffer, counted in this argument's `dtype`.
    """

    buffer: str | None = None
    dtype: str | None = None
    offset: Annotated[int, Field(ge=0)] = 0
    scalar: Number = None
    runtime: Literal["block_idx", "block_num", "subblock_idx", "comm_context", "null_pointer"] | None = None
    guessed: bool = False

    @field_validator("dtype")
    @classmethod
    def _known_type(cls, dtype: str | None) -> str | None:
        return _one_of(dtype, list(_ELEMENTS))

    @property
    def element(self) -> ScalarType:
        return _ELEMENTS[self.dtype or ""]

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        self._need_one_of("buffer", "scalar", "runtime")
        if self.buffer is not None and self.dtype is None:
            raise ValueError("a buffer needs a dtype")
        return self


class Output(_Model):
    buffer: str
    atol: Tolerance = 0.0
    rtol: Tolerance = 0.0
    max_ulp: Tolerance | None = None


class _Launchable(_Model):
    kernel: str | None = None
    flags: list[str] | None = None
    entry: Any = None
    block_dim: Annotated[int, Field(ge=1)] | None = None
    args: list[Argument] | None = None

    @field_validator("entry")
    @classmethod
    def _names(cls, entry: Any) -> Any:
        if entry is not None and not all(isinstance(n, str) for n in (entry if isinstance(entry, list) else [entry])):
            raise ValueError("must be a function's name, or a list of a cube and a vector function's")
        return entry


class Step(_Launchable):
    """A launch (it has `args`), a fill or a barrier. A launch takes the keys that it lacks from its case."""

    rank: Annotated[int, Field(ge=0, lt=MAX_RANKS)] = 0
    fill: str | None = None
    value: Number = 0
    barrier: Literal[True] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        self._need_one_of("args", "fill", "barrier")
        return self


class Case(_Launchable):
    version: Literal[1] = 1
    arch: str | None = None
    ranks: Annotated[list[list[Argument]], Field(min_length=1, max_length=MAX_RANKS)] | None = None
    steps: Annotated[list[Step], Field(min_length=1)] | None = None
    windows: list[Annotated[list[str], Field(min_length=1, max_length=MAX_RANKS)]] = []
    launches: Annotated[int, Field(ge=1)] = 1
    outputs: list[Output] = []
    expect: str | None = None
    golden: Literal["independent", "virtual"] = "independent"
    guessed_blocks: bool = False
    skip: str | None = None

    @field_validator("arch")
    @classmethod
    def _known_target(cls, arch: str | None) -> str | None:
        return _one_of(arch and arch.lower(), ["a2", "a3", "a5"])

    @field_validator("expect")
    @classmethod
    def _known_kind(cls, kind: str | None) -> str | None:
        return _one_of(kind, [*ERRORS, *WARNINGS])

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._need_one_of("args", "ranks", "steps")
        program, elements, ranks = self.program, self.elements, self.rank_count
        if self.launches * len(program) > MAX_LAUNCHES:
            raise ValueError(f"launches: a case may have at most {MAX_LAUNCHES} steps in all")
        named = [(f"outputs[{i}].buffer", output.buffer) for i, output in enumerate(self.outputs)]
        for key, step in program.items():
            if step.args is not None and step.kernel is None:
                raise ValueError(f"{key + '.' if self.steps else ''}kernel: this key is required")
            named += [(f"{key}.fill", step.fill)] if step.fill is not None else []
        in_windows = [name for window in self.windows for name in window]
        for key, name in named:
            if name not in elements and (key.startswith("outputs") or name not in in_windows):
                raise ValueError(f"{key}: no argument is the buffer {name!r}{suggestion(name, list(elements))}")
        for i, window in enumerate(self.windows):
            if len(window) != ranks:
                raise ValueError(f"windows[{i}]: needs a buffer for each of the {ranks} ranks, not {len(window)}")
        if len(set(in_windows)) < len(in_windows):
            raise ValueError("windows: a buffer can be in only one window, on one rank")
        return self

    @property
    def program(self) -> dict[str, Step]:
        """The steps of one round, however the file gives them, each with all its keys and under its own key."""
        shared = {
            "kernel": self.kernel,
            "flags": self.flags or [],
            "entry": self.entry,
            "block_dim": self.block_dim or 1,
        }
        if self.steps is None:
            lists = {f"ranks[{i}]": args for i, args in enumerate(self.ranks or ())} or {"args": self.args or []}
            return {
                key: Step.model_construct(None, args=args, rank=rank, **shared)
                for rank, (key, args) in enumerate(lists.items())
            }
        return {
            f"steps[{i}]": step.model_copy(update={k: v for k, v in shared.items() if getattr(step, k) is None})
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
    def forbids_warnings(self) -> bool:
        return self.expect is None and "expect" in self.model_fields_set

    def to_json(self) -> str:
        """A line for each key, and for each item of a list of objects."""
        lines = []
        for key, value in self.model_dump(exclude_unset=True).items():
            text = json.dumps(value)
            if isinstance(value, list) and value and not isinstance(value[0], str):
                text = "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
            lines.append(f'  "{key}": {text}')
        return "{\n" + ",\n".join(lines) + "\n}\n"


def read_case(path: str, files: Files = DISK) -> Case:
    data = files.read(path, MAX_CASE_BYTES)
    try:
        return Case.model_validate(json.loads(data))
    except json.JSONDecodeError as problem:
        found = (
            repr(problem.doc[problem.pos : problem.pos + 20]) if problem.doc[problem.pos :] else "the end of the file"
        )
        where = f"{path}:{problem.lineno}:{problem.colno}"
        raise InputError(f"{where}: this is not JSON: {problem.msg}, at {found}") from None
    except ValidationError as problem:
        described = [_describe(item["loc"], item["type"], item["msg"]) for item in problem.errors()[:_MAX_PROBLEMS]]
        raise InputError(f"{path}: {'; '.join(described)}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save the file as UTF-8") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: it nests too deeply, or has a number of thousands of digits") from None


def _describe(path: tuple[int | str, ...], kind: str, message: str) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")
    known = {"missing": "this key is required", "model_type": "must be an object"}
    message = known.get(kind) or message.removeprefix("Value error, ").replace("Input should", "must")
    return f"{key}: {message}" if key else message if kind == "value_error" else f"a case {message}"
