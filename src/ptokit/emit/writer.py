"""The C++ of one function, a line at a time. Ops' declarations call this to spell themselves."""

from __future__ import annotations

from ptokit.emit import spelling
from ptokit.emit.handles import Tensors, Tiles
from ptokit.ir.attributes import Enum
from ptokit.ir.types import ScalarType, TileType, ViewType
from ptokit.ops.layouts import first_source, storage
from ptokit.ops.structure import is_for_first_vector_core, kernel_kind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptokit.ir.nodes import Op, Value
    from ptokit.target import Target

CORE_MACROS = {"cube": "__DAV_CUBE__", "vector": "__DAV_VEC__"}


class Writer:
    """Collects the C++ of one function.

    `helpers` collects the file-scope definitions that the module needs, by name.
    """

    def __init__(self, target: Target, helpers: dict[str, str], functions: set[str], readable_names: bool) -> None:
        self.target = target
        self.helpers = helpers
        self.functions = functions  # names that a variable must not hide
        self.readable_names = readable_names
        self.lines: list[str] = []
        self.indent = "  "
        self.names: dict[Value, str] = {}
        self.types: dict[Value, str] = {}  # where the IR type alone does not give the C++ type
        self.count = 0
        self.omitted: set[Op] = set()
        self.tail_mode: str | None = None
        self.tiles = Tiles(self)
        self.tensors = Tensors(self)

    spell = staticmethod(spelling.spell)
    literal = staticmethod(spelling.literal)
    string = staticmethod(spelling.string)
    scalar = staticmethod(spelling.scalar)

    def name(self, value: Value) -> str:
        """The variable that holds `value`."""
        if value not in self.names:
            self.names[value] = self.fresh(value.name)
        return self.names[value]

    def fresh(self, hint: str = "") -> str:
        self.count += 1
        name = f"v{self.count}"
        if self.readable_names and (stem := identifier(hint))[:1].isalpha():
            name = f"{stem}_{self.count}"
        return self.fresh(hint) if name in self.functions else name

    def alias(self, value: Value, other: Value) -> None:
        self.names[value] = self.name(other)

    def type(self, value: Value) -> str:
        if value.type.__class__ is ScalarType:
            return spelling.spell(value.type) or ""
        source = first_source(value)
        if source in self.types:
            return self.types[source]
        if isinstance(value.type, ViewType):
            return self.tensors.type(source)
        spelled = spelling.spell(storage(value) if isinstance(value.type, TileType) else value.type)
        if spelled is None:
            raise value.owner.error(f"has a value of the type {value.type}, which C++ cannot hold here")
        return spelled

    def enum(self, op: Op, attribute: str, cpp_enum: str) -> str:
        spec = op.decl.attrs[attribute]
        assert isinstance(spec, Enum)
        return f"{cpp_enum}::{spec.cpp[op.attr(attribute)]}"

    def line(self, text: str) -> None:
        self.lines.append(self.indent + text)

    def call(self, function: str, arguments: Sequence[str], template: Sequence[str] = ()) -> None:
        parameters = f"<{', '.join(template)}>" if template else ""
        self.line(f"{function}{parameters}({', '.join(arguments)});")

    def define(self, value: Value, expression: str, const: bool = False) -> None:
        qualifier = "const " if const else ""
        self.lines.append(f"{self.indent}{qualifier}{self.type(value)} {self.name(value)} = {expression};")

    def declare(self, value: Value) -> None:
        """A variable that a region will assign."""
        initial = "(nullptr)" if isinstance(value.type, ViewType) else ""
        self.line(f"{self.type(value)} {self.name(value)}{initial};")

    def temporary(self, type_: str, expression: str) -> str:
        name = self.fresh()
        self.line(f"{type_} {name} = {expression};")
        return name

    def assign(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        """All at once: a source may be another of the targets."""
        moves = [(t, self.name(s)) for t, s in zip(targets, sources) if self.name(t) != self.name(s)]
        overwritten = {self.name(target) for target, _ in moves}
        moves = [(t, self.temporary(self.type(t), s) if s in overwritten else s) for t, s in moves]
        for target, source in moves:
            self.line(f"{self.name(target)} = {source};")

    def template(self, op: Op, text: str) -> None:
        """Fill in operands by name, {T} (the result's type), and {S} and {U} (see `arith`)."""
        fields = dict(zip(op.roles, map(self.name, op.operands)))
        if op.operands and isinstance(first := op.operands[0].type, ScalarType):
            fields["S"], fields["U"] = self.scalar(first, "signed"), self.scalar(first, "unsigned")
        if op.results:
            self.define(op.result, text.format(T=self.type(op.result), **fields))
        else:
            self.line(text.format(**fields) + ";")

    def ops(self, ops: Sequence[Op]) -> None:
        for op in ops:
            if op in self.omitted:
                continue
            cpp = op.decl.cpp
            assert cpp is not None, f"{op.name} should have been lowered"
            if isinstance(cpp, str):
                self.template(op, cpp)
            else:
                cpp(op, self)

    def scope(self, head: str) -> _Braces:
        return _Braces(self, head)

    def guarded(self, owner: Op, ops: Sequence[Op]) -> None:
        """The `ops` of a function or section, which only one kind of core compiles."""
        kind = kernel_kind(owner)
        assert kind
        self.line(f"#if defined({CORE_MACROS[kind]})")
        if kind == "vector":
            self.call("set_mask_norm", [])
            self.call("set_vector_mask", ["-1", "-1"])
        alone = is_for_first_vector_core(owner, self.target)
        if alone or owner.decl.flow == "section":
            with self.scope("if (get_subblockid() == 0)" if alone else ""):
                self.ops(ops)
        else:
            self.ops(ops)
        self.line(f"#endif // {CORE_MACROS[kind]}")


class _Braces:
    """A context within which lines are indented and in braces."""

    def __init__(self, writer: Writer, head: str) -> None:
        self.writer, self.head = writer, head

    def __enter__(self) -> None:
        self.writer.line(f"{self.head} {{".lstrip())
        self.writer.indent += "  "

    def __exit__(self, *exception: object) -> None:
        self.writer.indent = self.writer.indent[:-2]
        self.writer.line("}")


def identifier(name: str) -> str:
    """Letters and digits of `name`, with single underscores for the rest."""
    return "_".join("".join(c if c.isascii() and c.isalnum() else " " for c in name).split())
