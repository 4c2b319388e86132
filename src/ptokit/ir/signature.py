"""The shape of an op as the parser and printer see it: operands, results, attributes, regions, syntax."""

from __future__ import annotations

from ptokit.caching import cache
from ptokit.ir import types
from ptokit.ir.syntax import Format, Syntax
from ptokit.ir.types import ScalarType, Type, ViewType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from ptokit.ir.attributes import Spec
    from ptokit.ir.nodes import Value

# What an operand may be: its description in messages, and the test. Any type's own text is a kind too.
KINDS: dict[str, tuple[str, Callable[[Type], bool]]] = {
    "any": ("a value", lambda t: True),
    "tile": ("a tile_buf", lambda t: isinstance(t, types.TileType)),
    "multi": ("a multi_tile_buf", lambda t: isinstance(t, types.MultiTileType)),
    "ptr": ("a pointer", lambda t: isinstance(t, types.PointerType)),
    "view": ("a tensor_view", lambda t: isinstance(t, ViewType) and not t.is_partition),
    "part": ("a partition_tensor_view", lambda t: isinstance(t, ViewType) and t.is_partition),
    "scalar": ("an integer or a float", lambda t: isinstance(t, ScalarType) and t.kind != "index"),
    "int": ("an integer", lambda t: isinstance(t, ScalarType) and t.is_integer and t.kind != "index"),
    "signless": ("a signless integer", lambda t: isinstance(t, ScalarType) and t.kind == "signless"),
    "float": ("a float", lambda t: isinstance(t, ScalarType) and t.is_float),
    "array": ("a local_array", lambda t: isinstance(t, types.ShapedType) and t.name == "!pto.local_array"),
    "vector": ("a vector", lambda t: isinstance(t, types.ShapedType) and t.name == "vector"),
    "events": ("an eventid_array", lambda t: isinstance(t, types.EventArrayType)),
    "struct": ("a struct", lambda t: isinstance(t, types.StructType)),
}
_FORMATS: dict[tuple[str, str, str], Syntax] = {}  # ops that are written alike share one


class Slot:
    """A named operand or result, written `name:kind|kind` then `?` (optional) or `*` (a list).

    The kind is `tile` if left out. `??` marks an optional last operand that bytecode v0 has no segment size for.
    """

    __slots__ = ("name", "kinds", "optional", "variadic", "is_late", "fixed", "_verdicts")

    def __init__(self, text: str) -> None:
        self.optional, self.variadic = text.endswith("?"), text.endswith("*")
        self.is_late = text.endswith("??")
        self.name, _, kinds = text.rstrip("?*").partition(":")
        self.kinds = (kinds or "tile").split("|")
        self.fixed: Type | None = types.SCALARS.get(kinds) or types.HANDLES.get(kinds)
        self._verdicts: dict[Type, bool] = {}

    def accepts(self, type_: Type) -> bool:
        verdict = self._verdicts.get(type_)
        if verdict is None:
            verdict = any(KINDS[k][1](type_) if k in KINDS else type_.text == k for k in self.kinds)
            self._verdicts[type_] = verdict
        return verdict

    @property
    def expected(self) -> str:
        return " or ".join(KINDS[kind][0] if kind in KINDS else kind for kind in self.kinds)


class Signature:
    """The operands, results, attributes and syntax of an op.

    Operands are listed in the order of the generic form. `prepare` comes before the first use.
    """

    def __init__(
        self,
        name: str,
        operands: str,
        results: str,
        attrs: Mapping[str, Spec],
        syntax: str | Syntax,
        regions: int,
        segmented: bool,
    ) -> None:
        self.name = name
        self.attrs = attrs
        self.regions = regions
        self.segmented = segmented  # the generic form always carries operandSegmentSizes
        self._operands, self._results, self._syntax = operands, results, syntax

    def prepare(self) -> None:
        """Compile what was declared as text. A kernel uses few of the ops that are declared beside its own."""
        self.operands = _slots(self._operands)
        self.results = _slots(self._results)
        self.result_names = list(self.results)
        self.any_results = self._results.endswith("*")
        self.required_operands = [name for name, slot in self.operands.items() if not (slot.optional or slot.variadic)]
        self.required_attrs = [name for name, spec in self.attrs.items() if spec.required]
        self.attr_spellings = {spec.spelled: name for name, spec in self.attrs.items() if spec.spelled}
        if isinstance(self._syntax, str):
            key = self._syntax, self._operands, self._results
            if key not in _FORMATS:
                _FORMATS[key] = Format(self._syntax)
                _FORMATS[key].bind(self)
            self.syntax = _FORMATS[key]
        else:
            self.syntax = self._syntax
            self.syntax.bind(self)

    def stated_sizes(self, sizes: list[int]) -> list[int]:
        """The `operandSegmentSizes` of slots with these sizes, which leave out a late slot that is empty."""
        return [size for size, slot in zip(sizes, self.operands.values()) if size or not slot.is_late]

    def implied_sizes(self, operands: Sequence[Value]) -> list[int]:
        """How many operands each slot has when nothing says: an optional one takes the next if its type fits."""
        spare, taken, sizes = len(operands) - len(self.required_operands), 0, []
        for slot in self.operands.values():
            if slot.variadic:
                size = max(spare, 0)
            else:
                size = int(not slot.optional or (spare > 0 and slot.accepts(operands[taken].type)))
            spare -= size if slot.optional or slot.variadic else 0
            taken += size
            sizes.append(size)
        return sizes


@cache
def _slots(text: str) -> dict[str, Slot]:
    return {slot.name: slot for slot in map(_slot, text.split())}


_slot = cache(Slot)  # ops that spell a slot alike share its verdicts
