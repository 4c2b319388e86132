"""Copies from tile to tile: of a whole tile, out of a window of one, or into a window of one."""

from __future__ import annotations

from ptokit.caching import cache
from ptokit.ir.attributes import Enum
from ptokit.ir.types import INDEX
from ptokit.ops.builder import Builder
from ptokit.ops.declaration import Decl
from ptokit.ops.layouts import constant, storage
from ptokit.ops.movement import (
    F8,
    FIX_PIPE_RULES,
    RELU,
    V_AND_S,
    call_arguments,
    common,
    converts,
    full_precision,
    has_relu,
    is_quantised,
    moves_by_valid_rows,
    regroups,
    scales,
)
from ptokit.ops.rules import (
    each,
    elements,
    first_broken,
    layout,
    on_a3,
    on_a5,
    require,
    same,
    same_element,
    same_shape,
    when,
)
from ptokit.ops.steps import Step, Use
from ptokit.ops.structure import enclosing_function

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Op, Value
    from ptokit.ops.declaration import Rule
    from ptokit.ops.steps import Extent
    from ptokit.target import Target

ACC_TO_VEC = Enum(
    "#pto.acc_to_vec_mode<{}>",
    "single_mode_vec0=SingleModeVec0 single_mode_vec1=SingleModeVec1 "
    "dual_mode_split_m=DualModeSplitM dual_mode_split_n=DualModeSplitN",
)
_ATTRS = {"accToVecMode": ACC_TO_VEC, "reluPreMode": RELU}
_ORIGIN = ("indexRow", "indexCol")
_WINDOW_OPERANDS = "src indexRow:index indexCol:index dst fp? preQuantScalar:i64?"
_A3_ELEMENTS = "i8 f16 bf16 f32"
_A5_ELEMENTS = f"{_A3_ELEMENTS} {F8} hif8 f4E1M2x2 f4E2M1x2"


def _route(op: Op) -> str:
    return f"{op.tile('src').space}->{op.tile('dst').space}"


def _splits(op: Op) -> bool:
    return op.attr("accToVecMode") in ("dual_mode_split_m", "dual_mode_split_n")


# Rules


def _routes(both: str, only_a5: str) -> Rule:
    def rule(op: Op, target: Target) -> str | None:
        allowed = both.split() + only_a5.split() * target.is_a5
        if _route(op) not in allowed:
            return f"on {target} cannot go {_route(op)}, only {', '.join(allowed)}"
        if "accToVecMode" in op.attrs and _route(op) != "acc->vec":
            return f"takes accToVecMode only for acc->vec, not {_route(op)}"
        return None

    return rule


def _on(prefix: str, *rules: Rule) -> Rule:
    return when(lambda op, target: _route(op).startswith(prefix), *rules)


def _window_fits(outer: str, inner: str) -> Rule:
    def rule(op: Op, target: Target) -> str | None:
        sizes = op.tile(inner).shape if inner == "dst" else op.tile(inner).valid
        for role, size, limit in zip(_ORIGIN, sizes, op.tile(outer).shape):
            start = constant(op[role])
            if start is not None and start < 0:
                return f"expects {role} not to be negative, but it is {start}"
            if start is not None and size is not None and start + size > limit:
                return f"reaches {start} + {size} from {role}, past the {limit} of {outer}"
        return None

    return rule


def _from_acc(vec_layouts: str, a5_floats: str) -> Rule:
    return _on(
        "acc",
        layout("src", "NZ"),
        _on("acc->mat", layout("dst", "NZ"), _SMALL_BOXES),
        _on("acc->vec", layout("dst", vec_layouts)),
        when(
            lambda op, target: is_quantised(op),
            converts({"f32": "i8", "i32": "i8 i16 f16"}, {"f32": f"i8 f16 bf16 f32 {a5_floats}", "i32": "i8 f16 bf16"}),
        ),
        when(
            lambda op, target: not is_quantised(op),
            converts({"f32": "f16 bf16"}, {"f32": "f16 bf16 f32", "i32": "i32"}),
        ),
    )


_SMALL_BOXES = on_a3(each("dst", lambda tile: tile.fractal == 512, "to have the fractal 512"))
_SHARED_RULES = [*FIX_PIPE_RULES, on_a3(full_precision("src dst fp"))]
_MOVE_RULES = [
    require(lambda op: "grpAxis" not in op.attrs, "takes grpAxis only with a vec tile as its second input"),
    _routes("mat->left mat->right mat->bias mat->scaling vec->vec acc->mat acc->vec", "vec->mat"),
    *_SHARED_RULES,
    when(lambda op, target: target.is_a3 or op.tile("src").space == "mat", same_shape("src dst")),
    require(lambda op: not (is_quantised(op) and _splits(op)), "cannot quantise while it splits between two cores"),
    when(lambda op, target: "fp" in op.roles or has_relu(op), layout("src", "NZ")),
    when(lambda op, target: "fp" in op.roles, elements("src", "f32 i32"), on_a3(_on("acc->mat", layout("dst", "NZ")))),
    _on("acc->mat", _SMALL_BOXES),
    when(lambda op, target: _needs_row_major(op, target), full_precision("src dst")),
]
_EXTRACT_RULES = [
    _routes("mat->left mat->right vec->vec acc->mat", "mat->scaling vec->mat acc->vec"),
    *_SHARED_RULES,
    _window_fits("src", "dst"),
    when(lambda op, target: op.tile("src").space != "acc", same_element("src dst")),
    when(lambda op, target: "fp" not in op.roles, elements("dst", _A3_ELEMENTS, _A5_ELEMENTS)),
    _on("mat", on_a3(layout("src", "ND NZ ZN ZZ"))),
    _on("mat->left", layout("src", "ND NZ ZN ZZ"), on_a3(layout("dst", "ZZ")), on_a5(layout("dst", "NZ"))),
    _on("mat->right", on_a5(layout("src", "NZ ZN")), layout("dst", "ZN")),
    _on("mat->scaling", layout("src", "NZ ZN")),
    _on("vec->vec", on_a5(layout("src dst", "ND"))),
    _from_acc("ND", F8),
]
_INSERT_RULES = [
    _routes("vec->vec acc->mat", "vec->mat acc->vec"),
    *_SHARED_RULES,
    _window_fits("dst", "src"),
    when(
        lambda op, target: "tinsertMode" in op.attrs,
        require(lambda op: _route(op) == "vec->mat", "takes tinsertMode only for vec->mat"),
        layout("src", "NZ"),
    ),
    _on("vec", same_element("src dst"), elements("src", _A3_ELEMENTS, f"{_A5_ELEMENTS} i32")),
    _on("vec", on_a5(layout("src", "ND NZ"))),
    _on("vec->mat", layout("dst", "NZ")),
    _on("vec->vec", on_a5(same("src dst", "layout", lambda value: storage(value).layout))),
    _from_acc("ND NZ", f"{F8} hif8"),
]


def _move_is_legal(op: Op, target: Target) -> str | None:
    if regroups(op):
        from ptokit.ops.regrouping import REGROUPING_RULES

        return first_broken(REGROUPING_RULES, op, target)
    return first_broken(_MOVE_RULES, op, target)


# Steps

_PIPES = {"vec->vec": "V", "vec->mat": "MTE3", "acc->mat": "FIX", "acc->vec": "FIX"}
_EXTENTS: dict[str, Extent] = {"src": lambda shapes: shapes["src"], "dst": lambda shapes: shapes["dst"], "both": common}


@cache
def _copy(pipe: str, read: str, written: str, windowed: str = "", packed: str = "") -> list[Step]:
    """`read` and `written` say whose valid shape sizes each side, and `windowed` which side starts at the indices."""
    src, dst = (
        Use(
            role,
            _EXTENTS[size],
            _ORIGIN if windowed == role else None,
            packed=_EXTENTS[role] if packed == role else None,
        )
        for role, size in (("src", read), ("dst", written))
    )
    events = V_AND_S if windowed and pipe == "V" else ()
    return [Step(pipe, [src, scales(_EXTENTS[written])], [dst], events)]


def _packed(op: Op, target: Target) -> str:
    src, dst = op.tile("src"), op.tile("dst")
    if dst.space in ("left", "right"):
        transposes_bytes = src.slayout != dst.slayout and src.element.bytes == 1
        is_kept = target.is_a3 and dst.space == "left" and op.name == "pto.textract"
        return "dst" if dst.compact == 1 or (transposes_bytes and not is_kept) else ""
    if src.space != "acc" or target.is_a3:
        return ""
    if op.name == "pto.tmov":
        return "src" if moves_by_valid_rows(op["src"], dst.layout) else ""
    return (
        "src" if dst.space == "vec" and (src.compact == 1 if op.name == "pto.textract" else dst.layout != "NZ") else ""
    )


def share_steps(op: Op) -> list[Step]:
    return _copy(
        "FIX", *{"pto.tmov": ("src", "both"), "pto.textract": ("dst", "dst", "src")}.get(op.name, ("src", "src", "dst"))
    )


def _move_steps(op: Op, target: Target) -> list[Step]:
    if regroups(op):
        from ptokit.ops.regrouping import regrouping_steps

        return regrouping_steps(op)
    if op.tile("src").space != "mat":
        return _copy(_PIPES[_route(op)], "src" if _splits(op) else "both", "both", "", _packed(op, target))
    dst = op.tile("dst")
    return _copy(
        "FIX" if dst.space == "scaling" and dst.element.name != "f8E8M0" else "MTE1",
        "dst",
        "dst",
        "",
        _packed(op, target),
    )


# Rewrites


def _moves_nothing(op: Op) -> bool:
    """A tile moves onto itself, or onto another name for its bytes that nothing else uses."""
    src, dst = op["src"], op["dst"]
    if src.type is not dst.type or len(op.operands) > 2:
        return False
    if src is dst:
        return True
    address = _address(dst)
    if address is None or address != _address(src):
        return False
    ops = enclosing_function(op).walk()
    if any(dst in other.operands for other in ops if other is not op):
        return False
    later = {value for other in ops[ops.index(op) + 1 :] for value in other.operands} - {src}
    return not any(_address(value) == address for value in later)


def _address(tile: Value) -> tuple[str, int] | None:
    owner = tile.owner
    if owner.name != "pto.alloc_tile" or "addr" not in owner.roles or owner["addr"].const is None:
        return None
    return storage(tile).space, owner["addr"].const


def _needs_row_major(op: Op, target: Target) -> bool:
    return target.is_a5 and _route(op) == "vec->vec" and op.tile("src").layout == op.tile("dst").layout == "DN"


def _through_row_major(op: Op, target: Target) -> list[Op] | None:
    """A5 moves only rows within the unified buffer, so column-major tiles are moved as their transposes."""
    if not _needs_row_major(op, target):
        return None
    builder = Builder(op.location)
    builder.op("pto.tmov", src=_transposed(builder, op["src"]), dst=_transposed(builder, op["dst"]))
    return builder.ops


def _transposed(builder: Builder, value: Value) -> Value:
    tile = storage(value)
    rows, cols = (None, None) if None in tile.valid else tile.valid
    type_ = tile.replace(rows=tile.cols, cols=tile.rows, valid_rows=cols, valid_cols=rows, blayout="row_major")
    view = builder.value("pto.treshape", type_, src=value)
    if rows is None:
        valid_rows, valid_cols = builder.op("pto.get_validshape", [INDEX, INDEX], source=value).results
        builder.op("pto.set_validshape", source=view, valid_row=valid_cols, valid_col=valid_rows)
    return view


def _pads_depth(op: Op, target: Target) -> bool:
    """A3 pads a transposed f32 left factor's depth to 16, and multiplies as if to 8 unless the tile says so."""
    src, dst = op.tile("src"), op.tile("dst")
    is_ragged_f32 = dst.space == "left" and dst.compact == 1 and dst.element.name == "f32"
    return target.is_a3 and is_ragged_f32 and src.layout == "ZN"


def _call(op: Op, writer: Writer) -> None:
    if _pads_depth(op, writer.target):
        writer.call(f"{writer.name(op['dst'])}.SetKAligned", ["true"])
    function, template = op.name.removeprefix("pto.").upper(), []
    has_mode = "accToVecMode" in op.attrs
    if regroups(op):
        template = ["0"] * (op.attr("grpAxis") == "axis0")
    elif op.attr("tinsertMode") and function == "TINSERT":
        template = [writer.enum(op, "tinsertMode", "pto::TInsertMode")]
    elif has_mode or has_relu(op) or is_quantised(op):
        function += "_FP" * ("fp" in op.roles and not has_mode)
        template = [writer.type(op[role]) for role in ("dst", "src", "fp") if role in op.roles]
        template += [writer.enum(op, "accToVecMode", "pto::AccToVecMode")] if has_mode else []
        template.append(writer.enum(op, "reluPreMode", "ReluPreMode"))
    writer.call(function, call_arguments(op, writer, ("dst", "src", "fp", "preQuantScalar", *_ORIGIN)), template)


Decl(
    "pto.tmov",
    "src dst fp? preQuantScalar:i64?",
    attrs={**_ATTRS, "grpAxis": Enum("#pto<mx_group_axis {}>", "axis0 axis1")},
    syntax="ins( $src ~attrs : ^src (? , $fp : ^fp ?) (? , $preQuantScalar : ^preQuantScalar ?) ) "
    "outs( $dst : ^dst ) attrs",
    segmented=True,
    rules=[_move_is_legal],
    cpp=_call,
    steps=_move_steps,
    apart=regroups,
    lower=_through_row_major,
    redundant=_moves_nothing,
)
Decl(
    "pto.textract",
    _WINDOW_OPERANDS,
    attrs=_ATTRS,
    syntax="ins( $src , $indexRow , $indexCol (? , $preQuantScalar ?) ~attrs : ^src , ^indexRow , ^indexCol "
    "(? , ^preQuantScalar ?) (? fp $fp : ^fp ?) ) outs( $dst : ^dst ) attrs",
    segmented=True,
    rules=_EXTRACT_RULES,
    cpp=_call,
    steps=lambda op, target: _copy(_PIPES.get(_route(op), "MTE1"), "dst", "dst", "src", _packed(op, target)),
)
Decl(
    "pto.tinsert",
    _WINDOW_OPERANDS,
    attrs={**_ATTRS, "tinsertMode": Enum("#pto.tinsert_mode<{}>", "split2=SPLIT2 split4=SPLIT4")},
    syntax="ins( $src , $indexRow , $indexCol ~attrs : ^src , ^indexRow , ^indexCol (? fp $fp : ^fp ?) "
    "(? pre_quant $preQuantScalar : ^preQuantScalar ?) ) outs( $dst : ^dst ) attrs",
    segmented=True,
    rules=_INSERT_RULES,
    cpp=_call,
    steps=lambda op, target: _copy(_PIPES[_route(op)], "src", "src", "dst", _packed(op, target)),
)
