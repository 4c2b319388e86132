"""Bytecode to ops. As after parsing text, the ops are not yet verified."""

from __future__ import annotations

from ptokit.bytecode import format as bc
from ptokit.bytecode.cursor import OP_COST, ByteLocation, Cursor
from ptokit.ir.attributes import Attr, Enum, quote, wrap
from ptokit.ir.diagnostics import CompileError, Source
from ptokit.ir.lexer import tokenize
from ptokit.ir.nodes import Block, Op, Value
from ptokit.ir.parser import SEGMENTS, Parser
from ptokit.ir.reader import MAX_NESTING
from ptokit.ir.types import I1, FunctionType, ScalarType
from ptokit.ops.registry import lookup
from ptokit.passes.pipeline import choose_target

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    from ptokit.ir.types import Type
    from ptokit.ops.declaration import Decl
    from ptokit.passes.options import Options
    from ptokit.target import Target

    T = TypeVar("T")


def read_module(data: bytes, name: str, options: Options) -> tuple[Op, Target]:
    reader = BytecodeReader(data, name)
    return reader.module(options), reader.target


class BytecodeReader(Cursor):
    """Reads one module from bytecode."""

    target: Target

    def __init__(self, data: bytes, name: str) -> None:
        super().__init__(data, name)
        self.depth = 0
        self.parsed_types: dict[str, Type] = {}
        self.parsed_attributes: dict[tuple[str, Decl], dict[str, Attr]] = {}
        self.visible: dict[int, Value] = {}
        self.numbered: list[tuple[list[Value], list[Op]]] = []  # each function's values and ops

    def module(self, options: Options) -> Op:
        self._header()
        self.strings = self._section(bc.STRINGS, lambda: [self._string() for _ in self.items()])
        try:
            self.target = choose_target(tokenize("\n".join(s for s in self.strings if "target_arch" in s)), options)
        except ValueError as problem:
            raise self.error(f"as text, this module {problem}") from None
        self.types = self._section(bc.TYPES, self._texts)
        self.dictionaries = ["{}", *self._section(bc.ATTRIBUTES, self._texts)]
        self.constants = self._section(bc.CONSTANTS, lambda: [self._constant() for _ in self.items(cost=OP_COST)])
        module = self._section(bc.MODULE, self._module)
        while self.at < self.end:
            self.spend(OP_COST)
            if self.data[self.at] == bc.EXTRA:
                self._section(bc.EXTRA, lambda: self.take(self.end - self.at))
            else:
                self._section(bc.DEBUG, self._debug_info)
        return module

    def _header(self) -> None:
        if not self.data.startswith(bc.MAGIC):
            raise self.error("this is not PTO bytecode, which starts with 'PTOBC'")
        if len(self.data) > self.budget:
            self.spend(len(self.data))
        self.take(len(bc.MAGIC))
        if version := self.fixed(2):
            raise self.error(f"this is version {version} of the bytecode; only version 0 is supported")
        self.take(2)
        if (size := self.fixed(4)) != self.end - self.at:
            raise self.error(f"the header promises {size} more bytes, but {self.end - self.at} follow")

    def _section(self, expected: int, read: Callable[[], T]) -> T:
        if (found := self.fixed()) != expected:
            raise self.error(f"expected section {expected}, found {found}")
        if (size := self.fixed(4)) > self.end - self.at:
            raise self.error(f"section {expected} claims {size} bytes, but {self.end - self.at} are left")
        self.end = self.at + size
        content = read()
        if self.at != self.end:
            raise self.error(f"section {expected} has {self.end - self.at} bytes too many", self.at)
        self.end = len(self.data)
        return content

    # Tables

    def _string(self) -> str:
        try:
            return self.take(self.number()).decode()
        except UnicodeDecodeError:
            raise self.error("this string is not UTF-8") from None

    def _text(self) -> str:
        text = self.entry(self.strings, "string")
        self.spend(len(text))
        return text

    def _texts(self) -> list[str]:
        texts = []
        for _ in self.items():
            if not self.take(2)[1] & 1:
                raise self.error("this entry has no text")
            texts.append(self._text())
        return texts

    def _parse(self, text: str, read: Callable[[Parser], T]) -> T:
        self.spend(16 * len(text))  # most of the cost of a text is in its first use
        try:
            parser = Parser(Source(text, self.source.name), lookup, self.target.left_layout)
            result = read(parser)
            if parser.peek():
                raise parser.unexpected("nothing more")
        except CompileError as problem:
            raise self.error(f"{problem.diagnostics[0].message}, in {text[:120]!r}") from None
        return result

    def _type(self) -> Type:
        text = self.entry(self.types, "type", first=1)
        self.spend(len(text))
        if text not in self.parsed_types:
            self.parsed_types[text] = self._parse(text, Parser.type)
        return self.parsed_types[text]

    def _dictionary(self) -> str:
        text = self.entry(self.dictionaries, "attribute dictionary")
        self.spend(2 * len(text))
        return text

    def _constant(self) -> Attr | None:
        kind = self.fixed()
        if kind == bc.INDEX_LIST:  # no op refers to one
            for _ in self.items():
                self.number()
            return None
        if kind not in (bc.INTEGER, bc.FLOAT_BITS, bc.INTEGER_BITS):
            raise self.error(f"unknown kind of constant, {kind}")
        type_ = self._type()
        if not isinstance(type_, ScalarType) or type_.is_float != (kind == bc.FLOAT_BITS):
            raise self.error(f"this kind of constant cannot have the type {type_}")
        if kind != bc.INTEGER and self.number() != type_.bytes:
            raise self.error(f"a constant of type {type_} must have {type_.bytes} bytes")
        number = self.number(signed=True) if kind == bc.INTEGER else self.fixed(type_.bytes)
        if type_.is_float:
            return self._parse(f"0x{number:0{2 * type_.bytes}X} : {type_}", Parser.attribute)
        number = wrap(number, type_)
        if type_ is I1:
            return Attr("true" if number else "false", bool(number), I1)
        return Attr(f"{number} : {type_}", number, type_)

    # Structure

    def _module(self) -> Op:
        start = self.at
        self.take(2)  # the profile and the width of an index, on which nothing depends
        module = self._new_op("builtin.module", start, self._dictionary())
        if self.number():
            raise self.error("globals are not supported")
        block = Block(module)
        for function, has_region in [self._function() for _ in self.items(cost=OP_COST)]:
            self.numbered.append(([], []))
            if has_region:
                self._region(function)
            else:
                Block(function)
            block.append(function)
        match block.ops:
            case [carrier] if carrier.attr("sym_name") == bc.CARRIER:
                if [op.decl for op in carrier.blocks[0].ops] != [module.decl] or carrier.blocks[0].arguments:
                    raise carrier.error(f"@{bc.CARRIER} must hold one module and nothing else")
                module = carrier.blocks[0].ops[0]
                module.parent = None
        return module

    def _function(self) -> tuple[Op, bool]:
        start, name, type_ = self.at, self._text(), self._type()
        if not isinstance(type_, FunctionType):
            raise self.error(f"a function cannot have the type {type_}")
        imported = self.fixed() & 1
        function = self._new_op("func.func", start, self._dictionary())
        function.set_attr("sym_name", name)
        function.attrs["function_type"] = Attr(type_.text, type_)
        return function, not imported

    def _region(self, owner: Op) -> None:
        block, outer, count = Block(owner), len(self.visible), self.number()
        if count > 1:
            raise self.error("a region with several blocks (cf branches) is not supported; use scf")
        if not count:
            return
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(f"nesting is deeper than the limit of {MAX_NESTING}")
        block.arguments = self._values(owner, None, is_argument=True)
        self._reveal(block.arguments)
        for _ in self.items(cost=OP_COST):
            block.append(self._op())
        self.depth -= 1
        while len(self.visible) > outer:
            self.visible.popitem()

    def _values(self, owner: Op, count: int | None, is_argument: bool = False) -> list[Value]:
        """Until the debug section says otherwise, a value's name is its number."""
        known = self.numbered[-1][0]
        values = [Value(self._type(), str(len(known) + i), owner, is_argument) for i in self.items(count)]
        known += values
        return values

    def _reveal(self, values: list[Value]) -> None:
        self.visible.update((int(value.name), value) for value in values)

    def _operands(self, count: int | None) -> list[Value]:
        operands = []
        for _ in self.items(count):
            if (number := self.number()) not in self.visible:
                raise self.error(f"value number {number} is not defined here")
            operands.append(self.visible[number])
            self.spend(len(operands[-1].type.text))
        return operands

    def _new_op(self, name: str, at: int, dictionary: str) -> Op:
        try:
            op = Op(lookup(name), ByteLocation(self.source, at))
        except LookupError as problem:
            raise self.error(str(problem), at) from None
        if (dictionary, op.decl) not in self.parsed_attributes:
            self._parse(dictionary, lambda parser: parser.attribute_dict(op))
            self.parsed_attributes[dictionary, op.decl] = op.attrs
        op.attrs = dict(self.parsed_attributes[dictionary, op.decl])
        return op

    def _op(self) -> Op:
        start, opcode, dictionary = self.at, self.fixed(2), self._dictionary()
        if opcode == bc.GENERIC:
            op = self._new_op(self._text(), start, dictionary)
            results = self._values(op, None)
            op.operands = self._operands(None)
            self._assign_roles(op, None)
            regions = self.items()
        else:
            record = self._record(opcode, start)
            op = self._new_op(record.name, start, dictionary)
            self._immediates(op)
            self._assign_roles(op, self._compact_operands(op, record))
            results = self._values(op, record.results)
            regions = self.items(record.regions)
        self.numbered[-1][1].append(op)
        for _ in regions:
            if len(op.blocks) == op.decl.regions:
                raise op.error(f"expects {op.decl.regions} regions, not {len(regions)}")
            self._region(op)
        op.results = results
        self._reveal(results)
        if op.decl.is_constant and results and "value" in op.attrs:
            op.result.const = op.attr("value")
        return op

    def _record(self, opcode: int, at: int) -> bc.Record:
        if opcode not in bc.RECORDS:
            raise self.error(f"unknown opcode 0x{opcode:04X}", at)
        variants = bc.RECORDS[opcode]
        if (variant := self.fixed() if len(variants) > 1 else 0) >= len(variants):
            raise self.error(f"'{variants[0].name}' has no variant {variant}")
        return variants[variant]

    def _immediates(self, op: Op) -> None:
        if op.decl.is_constant:
            if (value := self.entry(self.constants, "constant")) is None:
                raise self.error("this constant is not a number")
            op.attrs["value"] = value
        for name in bc.BYTE_ATTRIBUTES.get(op.name, ()):
            spec, position = op.decl.attrs[name], self.fixed()
            keywords = dict(enumerate(spec.cpp)) if isinstance(spec, Enum) else {}
            attr = Attr(str(position), keywords.get(position, position))
            if not spec.accepts(attr):
                raise self.error(f"'{op.name}' has no {name} number {position}")
            op.attrs[name] = spec.read(attr)

    def _compact_operands(self, op: Op, record: bc.Record) -> list[int] | None:
        """Read the operands. Gives the number in each of the op's slots, if the record fixes that."""
        if record.form == "lists":
            if self.fixed():
                raise self.error("lists in the constant pool are not supported")
            sizes = [1, self.number(), self.number()]
        elif record.form == "mask":
            mask = self.fixed()
            sizes = [mask >> bc.MASK_SLOTS.index(slot) & 1 for slot in range(len(bc.MASK_SLOTS))]
        else:
            op.operands = self._operands(record.operands)
            if not record.slots:
                return None
            op.operands = [op.operands[record.slots.index(slot)] for slot in sorted(record.slots)]
            return [int(slot in record.slots) for slot in range(len(op.decl.operands))]
        op.operands = self._operands(sum(sizes))
        return sizes

    def _assign_roles(self, op: Op, fixed_sizes: list[int] | None) -> None:
        stated = op.attrs.pop(SEGMENTS, None)
        op.assign_roles(fixed_sizes or (stated.value if stated else None))

    def _debug_info(self) -> None:
        files = []
        for _ in self.items():
            files.append(quote(self._text()))
            if self.fixed():
                self.take(self.number())  # a hash of the file
        for _ in self.items():
            value = self.entry(self.entry(self.numbered, "function")[0], "value")
            value.name = "".join(c if c.isascii() and (c.isalnum() or c in ".$-") else "_" for c in self._text())
        for _ in self.items():
            op = self.entry(self.entry(self.numbered, "function")[1], "op")
            file, line, column, _, _ = self.entry(files, "file"), *(self.number() for _ in range(4))
            self.spend(len(file))
            op.location.attribute = f"loc({file}:{line}:{column})"
        for _ in range(3 * len(self.items())):  # snippets of source, which nothing uses
            self.number()
