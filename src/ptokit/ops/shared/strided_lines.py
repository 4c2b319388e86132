"""A5's load and store of a single row or column whose elements lie apart in global memory.

TLOAD refuses the pair of layouts and TSTORE ignores the stride. The instruction under both packs its bursts on the
chip when their stride there equals their length, so each element goes as a burst of its own. CANN's `DataCopyPad`
makes the same call in its `Compact` mode, in both directions. pto-isa's CPU back end lacks the instruction, but its
TLOAD and TSTORE follow the strides.
"""

from __future__ import annotations

from ptokit.ops.layouts import MAX_RANK, counts_halves, fixed_shape, root_view, storage, view_layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.emit.writer import Writer
    from ptokit.ir.nodes import Value

_NAME = "PTOAS__MOVE_STRIDED"
_HELPER = """\
#if defined(__CPU_SIM)
template <bool IsStore, typename TileData, typename View>
static AICORE inline void PTOAS__MOVE_STRIDED(TileData &tile, View &view) {
  if constexpr (IsStore) {
    TSTORE(view, tile);
  } else {
    TLOAD(tile, view);
  }
}
#else
template <bool IsStore, typename TileData, typename Element>
static __tf__ AICORE inline void PTOAS__STRIDED_BURSTS(
    typename TileData::TileDType tile, Element *global, uint32_t count, uint64_t stride) {
  __ubuf__ uint8_t *near = (__ubuf__ uint8_t *)__cce_get_tile_ptr(tile);
  __gm__ uint8_t *far = (__gm__ uint8_t *)global;
  constexpr uint32_t size = sizeof(Element);
  if constexpr (IsStore) {
    pto_copy_ubuf_to_gm_align_v2(far, near, 0, count, size, 0, stride * size, size);
  } else {
    pto_copy_gm_to_ubuf_align_v2(near, far, 0, count, size, 0, 0, false, 0, stride * size, size);
  }
}
template <bool IsStore, typename TileData, typename View>
static AICORE inline void PTOAS__MOVE_STRIDED(TileData &tile, View &view) {
  constexpr int axis = TileData::isRowMajor ? 4 : 3;
  const uint32_t valid = tile.GetValidRow() * tile.GetValidCol(), size = view.GetShape(axis);
  if (const uint32_t count = valid < size ? valid : size) {
    PTOAS__STRIDED_BURSTS<IsStore, TileData>(tile.data(), view.data(), count, view.GetStride(axis));
  }
}
#endif"""


def is_strided(tile: Value, view: Value) -> bool:
    """Whether a plain vec tile of one line meets one line of a view whose constant stride leaves gaps."""
    type_ = storage(tile)
    lines, axis, across = (type_.rows, -1, "dn") if type_.row_major else (type_.cols, -2, "nd")
    if lines != 1 or type_.space != "vec" or type_.boxed or type_.pad or counts_halves(type_.element):
        return False
    strides, others = root_view(view).owner.all("strides"), fixed_shape(view)
    is_apart = others.pop(axis) != 1 and len(strides) >= -axis and (strides[axis].const or 0) > 1
    return is_apart and view_layout(view) == across and others == [1] * (MAX_RANK - 1)


def move_strided(writer: Writer, tile: Value, tensor: str, is_store: bool) -> None:
    writer.helpers[_NAME] = _HELPER
    writer.call(_NAME, [writer.name(tile), tensor], [str(is_store).lower()])
