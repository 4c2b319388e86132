"""Ops to bytecode. An op gets its own opcode if that keeps all of it, and otherwise a generic record."""

from __future__ import annotations

import struct

from ptokit.bytecode import format as bc
from ptokit.ir.attributes import Attr, Enum, unquote
from ptokit.ir.nodes import Block, Op
from ptokit.ir.parser import SEGMENTS
from ptokit.ir.reader import dictionary_text
from ptokit.ir.types import FunctionType, ScalarType
from ptokit.ops.registry import lookup

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Sequence

    from ptokit.ir.nodes import Value
    from ptokit.ir.types import Type

_INDEX_BITS = 64
_SIGNED_PREDICATES = 6  # upstream writes only these as a byte
_OPAQUE_TEXT = b"\0\1"  # the tag and flags of an entry in the tables of types and attributes
_FLOAT_CODES = {"f16": "<e", "bf16": "<f", "f32": "<f", "f64": "<d"}


def write_module(module: Op, debug_info: bool = False) -> bytes:
    """`debug_info` adds the values' names and the ops' places in their source."""
    return _BytecodeWriter(debug_info).file(module if _is_flat(module) else _carried(module))


def _is_flat(module: Op) -> bool:
    if len(module.blocks) != 1 or module.blocks[0].arguments or module.results:
        return False
    return all(
        op.decl.flow == "function"
        and op.attr("sym_name") not in (None, bc.CARRIER)
        and isinstance(op.attr("function_type"), FunctionType)
        and (len(op.blocks), len(op.results)) == (1, 0)
        for op in module.blocks[0].ops
    )


def _carried(module: Op) -> Op:
    outer, carrier = Op(module.decl, module.location), Op(lookup("func.func"), module.location)
    signature = FunctionType((), ())
    carrier.set_attr("sym_name", bc.CARRIER)
    carrier.attrs["function_type"] = Attr(signature.text, signature)
    Block(outer).append(carrier)
    Block(carrier).ops.append(module)
    return outer


def _number(number: int, signed: bool = False) -> bytes:
    limit, digits = 0x40 if signed else 0x80, []
    while not -limit <= number < limit:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number & 0x7F])


def _numbers(*numbers: int) -> bytes:
    return b"".join(map(_number, numbers))


def _list(items: Collection[bytes], counted: bool = True) -> bytes:
    return _number(len(items)) * counted + b"".join(items)


def _sized(content: bytes) -> bytes:
    return len(content).to_bytes(4, "little") + content


def _float_bits(attr: Attr, type_: ScalarType) -> bytes | None:
    """None if the number is too large for its type, or the type is one that has no bit patterns in text."""
    if attr.text.startswith("0x"):
        return int(attr.text.partition(" ")[0], 16).to_bytes(type_.bytes, "little")
    try:
        bits = struct.pack(_FLOAT_CODES[type_.text], attr.value)
    except (KeyError, OverflowError):
        return None
    if type_.text != "bf16":
        return bits
    wide = int.from_bytes(bits, "little")
    return (wide + 0x7FFF + (wide >> 16 & 1) >> 16).to_bytes(2, "little")  # to nearest, ties to even


class _BytecodeWriter:
    """Writes one module as bytecode."""

    def __init__(self, debug_info: bool) -> None:
        self.debug_info = debug_info
        self.records: dict[str, list[bc.Record]] = {}
        for variants in sorted(bc.RECORDS.values(), key=lambda variants: not variants[0].slots):  # the narrowest first
            for record in variants:
                self.records.setdefault(record.name, []).append(record)
        self.tables: dict[int, dict[bytes, int]] = {bc.STRINGS: {}, bc.TYPES: {}, bc.ATTRIBUTES: {}, bc.CONSTANTS: {}}
        self.values: dict[Value, int] = {}
        self.ops: list[Op] = []
        self.files: dict[bytes, int] = {}
        self.names: list[bytes] = []
        self.places: list[bytes] = []

    def file(self, module: Op) -> bytes:
        functions = module.blocks[0].ops
        content = [bytes([0, _INDEX_BITS]), self._dictionary(module.attrs), _number(0)]
        content.append(_list([self._header(function) for function in functions]))
        for index, function in enumerate(functions):
            self.values, self.ops = {}, []
            content.append(self._region(function.blocks[0]))
            if self.debug_info:
                self._note_debug_info(index)
        sections = {section: _list(table) for section, table in self.tables.items()} | {bc.MODULE: b"".join(content)}
        if self.debug_info:
            sections[bc.DEBUG] = _list(self.files) + _list(self.names) + _list(self.places) + _list([])
        return bc.MAGIC + bytes(4) + _sized(b"".join(bytes([id_]) + _sized(data) for id_, data in sections.items()))

    # Tables

    def _intern(self, section: int, entry: bytes, first: int = 0) -> bytes:
        table = self.tables[section]
        return _number(table.setdefault(entry, len(table)) + first)

    def _string(self, text: str) -> bytes:
        data = text.encode(errors="replace")
        return self._intern(bc.STRINGS, _number(len(data)) + data)

    def _type(self, type_: Type) -> bytes:
        return self._intern(bc.TYPES, _OPAQUE_TEXT + self._string(type_.text), first=1)

    def _dictionary(self, attrs: dict[str, Attr]) -> bytes:
        if not attrs:
            return _number(0)
        return self._intern(bc.ATTRIBUTES, _OPAQUE_TEXT + self._string(dictionary_text(attrs)), first=1)

    def _constant(self, attr: Attr) -> bytes | None:
        type_ = attr.type
        if not isinstance(type_, ScalarType) or not isinstance(attr.value, int | float):
            return None
        if isinstance(attr.value, int):
            half = 1 << type_.bits - 1
            kind, content = bc.INTEGER, _number((attr.value + half) % (2 * half) - half, signed=True)
        elif bits := _float_bits(attr, type_):
            kind, content = bc.FLOAT_BITS, _number(len(bits)) + bits
        else:
            return None
        return self._intern(bc.CONSTANTS, bytes([kind]) + self._type(type_) + content)

    # Structure

    def _header(self, function: Op) -> bytes:
        name, type_ = self._string(function.attr("sym_name")), self._type(function.attr("function_type"))
        return name + type_ + b"\0" + self._dictionary(function.attrs)

    def _region(self, block: Block) -> bytes:
        if not (block.ops or block.arguments) and block.owner.decl.flow in ("function", "if"):
            return _list([])  # a declaration, or no `else`
        arguments = _list(self._define(block.arguments))
        return _list([arguments + _list([self._op(op) for op in block.ops])])

    def _define(self, values: Iterable[Value]) -> list[bytes]:
        """Number the values, and give their types."""
        types = []
        for value in values:
            self.values[value] = len(self.values)
            types.append(self._type(value.type))
        return types

    def _uses(self, values: Iterable[Value]) -> list[bytes]:
        return [_number(self.values[value]) for value in values]

    def _op(self, op: Op) -> bytes:
        self.ops.append(op)
        groups = [op.all(role) for role in op.decl.operands]
        operands, sizes = [value for group in groups for value in group], [len(group) for group in groups]
        results = self._define(op.results)
        attrs = dict(op.attrs)
        if op.decl.segmented or sizes != op.decl.implied_sizes(operands):
            stated = op.decl.stated_sizes(sizes)
            attrs[SEGMENTS] = Attr(f"array<i32: {', '.join(map(str, stated))}>", stated)
        record = next((record for record in self.records.get(op.name, ()) if _fits(record, op, sizes)), None)
        if record and (immediates := self._immediates(op, attrs)) is not None:
            if record.slots:
                attrs.pop(SEGMENTS, None)
                operands = [groups[slot][0] for slot in record.slots]
            variant = b"" if record.variant is None else bytes([record.variant])
            uses = _shape(record, sizes) + b"".join(self._uses(operands))
            opcode, fields = record.opcode, [variant, immediates, uses, _list(results, record.results is None)]
        else:
            name = self._string(op.name)
            opcode, fields = bc.GENERIC, [name, _list(results), _list(self._uses(operands)), _number(len(op.blocks))]
        return b"".join([opcode.to_bytes(2, "little"), self._dictionary(attrs), *fields, *map(self._region, op.blocks)])

    def _immediates(self, op: Op, attrs: dict[str, Attr]) -> bytes | None:
        """Take out of `attrs` what the op's own record holds in another way. None if it cannot hold that."""
        names = ("value",) if op.decl.is_constant else bc.BYTE_ATTRIBUTES.get(op.name, ())
        if not all(name in attrs for name in names):
            return None
        fields = [self._constant(attrs[name]) if op.decl.is_constant else _position(op, name) for name in names]
        if None in fields:
            return None
        for name in names:
            del attrs[name]
        return b"".join(filter(None, fields))

    def _note_debug_info(self, function: int) -> None:
        for value, number in self.values.items():
            self.names.append(_numbers(function, number) + self._string(value.name))
        for number, op in enumerate(self.ops):
            path, line, column = op.location.file, op.location.line, op.location.column
            if origin := op.location.origin:
                escaped, *digits = origin.rsplit(":", 2)
                path, (line, column) = unquote(f'"{escaped}"'), (int(text[:18]) for text in digits)
            file = self.files.setdefault(self._string(path) + b"\0", len(self.files))  # with no hash
            self.places.append(_numbers(function, number, file, line, column, line, column + 1))


def _fits(record: bc.Record, op: Op, sizes: Sequence[int]) -> bool:
    if record.results not in (None, len(op.results)) or record.regions != len(op.blocks):
        return False
    if record.slots:
        return sorted(record.slots) == [slot for slot, size in enumerate(sizes) if size]
    return sizes[0] == 1 if record.form == "lists" else record.operands in (None, sum(sizes))


def _shape(record: bc.Record, sizes: Sequence[int]) -> bytes:
    """What a record says of its operands before it lists them."""
    if record.form == "lists":
        return _numbers(0, *sizes[1:])
    if record.form == "mask":
        return bytes([sum(sizes[slot] << bit for bit, slot in enumerate(bc.MASK_SLOTS))])
    return _number(sum(sizes)) if record.form == "*" else b""


def _position(op: Op, name: str) -> bytes | None:
    spec, attr = op.decl.attrs[name], op.attrs[name]
    if isinstance(spec, Enum):
        return bytes([list(spec.cpp).index(attr.value)])
    position = int(attr.text.partition(" ")[0])
    return bytes([position]) if position < _SIGNED_PREDICATES else None
