"""Variables on the scalar pipe's stack: arrays, arrays of event ids, and structs."""

from __future__ import annotations

from math import prod

from ptokit.ir.attributes import Ints
from ptokit.ir.types import EventArrayType, ScalarType, ShapedType, StructType
from ptokit.ops.declaration import Decl
from ptokit.ops.shared.rules import element, is_one_of, same_element
from ptokit.ops.structure import enclosing_function

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op
    from ptokit.ir.types import Type
    from ptokit.target import Target

_MAX_ELEMENTS = (1 << 31) - 1
_FIELD_TYPES = "i8 i16 i32 i64 f16 bf16 f32 f64"
_PATH = {"path": Ints(dense=True, required=True)}
_EVENT_ARRAY = """\
template <int Size>
struct PTOAS_EventIdArray {
  int32_t ids[Size] = {};
  AICORE inline int32_t &operator[](int32_t index) { return ids[index]; }
};"""


def shape_of(array: Type) -> tuple[int, ...]:
    """A size that is not a constant counts as 0."""
    if isinstance(array, EventArrayType):
        return (array.size,)
    assert isinstance(array, ShapedType)
    return tuple(size or 0 for size in array.shape)


def _has_room(op: Op, target: Target) -> str | None:
    shape = shape_of(op.result.type)
    if shape and 0 < prod(shape) <= _MAX_ELEMENTS:
        return None
    return f"expects constant sizes that make 1 to {_MAX_ELEMENTS} elements, not {op.result.type}"


def _one_index_a_dimension(op: Op, target: Target) -> str | None:
    rank, given = len(shape_of(op["array"].type)), len(op.all("indices"))
    return None if given == rank else f"expects {rank} indices for {op['array'].type}, not {given}"


def _declare_array(op: Op, writer: Writer) -> None:
    sizes = "".join(f"[{size}]" for size in shape_of(op.result.type))
    writer.line(f"{writer.scalar(element(op.result))} {writer.name(op.result)}{sizes};")


def _declare_events(op: Op, writer: Writer) -> None:
    writer.helpers["PTOAS_EventIdArray"] = _EVENT_ARRAY
    writer.declare(op.result)


def _access(op: Op, writer: Writer) -> None:
    """Reads or assigns one element or field."""
    if isinstance(op.operands[0].type, EventArrayType):
        writer.helpers["PTOAS_EventIdArray"] = _EVENT_ARRAY
    subscripts = [f"[{writer.name(index)}]" for index in op.all("indices") + op.all("index")]
    fields = [f".f{index}" for index in op.attr("path")] if "path" in op.decl.attrs else []
    place = "".join([writer.name(op.operands[0]), *subscripts, *fields])
    if op.results:
        writer.define(op.result, place)
    else:
        writer.line(f"{place} = {writer.name(op['value'])};")


def _bad_field(type_: Type) -> Type | None:
    if isinstance(type_, StructType):
        return next(filter(None, map(_bad_field, type_.fields)), None)
    return None if isinstance(type_, ScalarType) and is_one_of(type_, _FIELD_TYPES) else type_


def _fields_are_plain(op: Op, target: Target) -> str | None:
    field = _bad_field(op.result.type)
    return (
        f"expects each field to be a struct or one of {_FIELD_TYPES.replace(' ', ', ')}, not {field}" if field else None
    )


def _stays_in_scope(op: Op, target: Target) -> str | None:
    for user in enclosing_function(op).walk():
        if op.result in user.operands and user.decl.family != op.decl.family:
            return (
                f"makes a struct that escapes through '{user.name}' on line {user.location.line}; "
                "declare it in the outermost scope that needs it, and change it in place"
            )
    return None


def _path_ends_at_value(op: Op, target: Target) -> str | None:
    if op["s"].owner.name != "pto.declare_struct":
        return f"expects a struct that pto.declare_struct made in this function, but {op['s']} was passed along"
    field, path = op["s"].type, op.attr("path")
    for index in path:
        if not (isinstance(field, StructType) and 0 <= index < len(field.fields)):
            return f"follows the path {path} to {field}, which has no field {index}"
        field = field.fields[index]
    if isinstance(field, StructType):
        return f"expects a path to a scalar field, but {path} ends at {field}"
    return None if field is op["value"].type else f"has a value of the type {op['value'].type} for a field of {field}"


def _mangled(type_: Type) -> str:
    return f"S_{'_'.join(map(_mangled, type_.fields))}_E" if isinstance(type_, StructType) else type_.text


def _field_type(type_: Type, writer: Writer) -> str:
    """Defines a struct, after those inside it."""
    if isinstance(type_, ScalarType):
        return writer.scalar(type_)
    assert isinstance(type_, StructType)
    name = "_".join(["PtoStruct", *map(_mangled, type_.fields)])
    members = [f"  {_field_type(field, writer)} f{i};\n" for i, field in enumerate(type_.fields)]
    writer.helpers[name] = f"struct {name} {{\n{''.join(members)}}};"
    return name


def _declare_struct(op: Op, writer: Writer) -> None:
    writer.line(f"{_field_type(op.result.type, writer)} {writer.name(op.result)};")


for _name, _result, _rules, _cpp in (
    ("local_array", "result:array", [_has_room], _declare_array),
    ("eventid_array", "result:events", [_has_room], _declare_events),
    ("struct", "result:struct", [_fields_are_plain, _stays_in_scope], _declare_struct),
):
    Decl(f"pto.declare_{_name}", results=_result, syntax="attrs -> ^result", rules=_rules, cpp=_cpp)
Decl(
    "pto.local_array_get",
    "array:array indices:index*",
    "result:signless|float",
    syntax="$array [ $indices ] attrs : ^array -> ^result",
    rules=[_one_index_a_dimension, same_element("array result")],
    cpp=_access,
)
Decl(
    "pto.local_array_set",
    "array:array indices:index* value:signless|float",
    syntax="$array [ $indices ] , $value attrs : ^array , ^value",
    rules=[_one_index_a_dimension, same_element("array value")],
    cpp=_access,
)
Decl(
    "pto.eventid_array_get",
    "array:events index:index",
    "result:index",
    syntax="$array [ $index ] attrs : ^array",
    cpp=_access,
)
Decl(
    "pto.eventid_array_set",
    "array:events index:index value:index",
    syntax="$array [ $index ] , $value attrs : ^array",
    cpp=_access,
)
Decl(
    "pto.struct_get",
    "s:struct",
    "value:any",
    attrs=_PATH,
    syntax="$s $path attrs : ^s -> ^value",
    rules=[_path_ends_at_value],
    cpp=_access,
)
Decl(
    "pto.struct_set",
    "s:struct value:any",
    attrs=_PATH,
    syntax="$s $path , $value attrs : ^s , ^value",
    rules=[_path_ends_at_value],
    cpp=_access,
)
