"""The geometry that the inserter, the check and the board all share, against sets of bytes counted one by one."""

import itertools
import random

import pytest

from ptokit.board.memory.region_index import RegionIndex
from ptokit.ir.types import SCALARS, TileType
from ptokit.ops.regions import Region, tile_region


def bytes_of(start, width, axes):
    steps = itertools.product(*(range(count) for count, _ in axes))
    return {start + sum(i * stride for i, (_, stride) in zip(at, axes)) + b for at in steps for b in range(width)}


def listed(region):
    return bytes_of(region.low, region.width, region.axes)


def random_access(choose):
    strides = [-24, -7, 0, 1, 3, 8, 16, 24, 24, 24, 50]
    axes = [(choose.randint(1, 6), choose.choice(strides)) for _ in range(choose.choice([0, 1, 1, 1, 2, 3]))]
    return choose.randint(400, 480), choose.randint(1, 20), axes


@pytest.mark.parametrize("seed", range(4))
def test_two_regions_share_the_bytes_that_their_accesses_do(seed):
    choose = random.Random(seed)
    for _ in range(1500):
        a, b = random_access(choose), random_access(choose)
        one, other, shared = Region(*a), Region(*b), bytes_of(*a) & bytes_of(*b)
        assert listed(one) == bytes_of(*a) and (one.low, one.high - 1) == (min(listed(one)), max(listed(one)))
        assert one.overlaps(other) == bool(shared), (a, b)
        assert set(one.first_shared(other) or ()) <= shared
        if (rest := one.outside(other)) is not None:
            assert set().union(*map(listed, rest)) == bytes_of(*a) - shared, (a, b)


def test_a_window_within_another_leaves_its_frame():
    rest = Region(100, 8, [(5, 24)]).outside(Region(126, 3, [(2, 24)]))
    assert [(r.low, r.width, r.size) for r in rest] == [(100, 8, 8), (124, 2, 4), (129, 3, 6), (172, 8, 16)]


class Item:
    def __init__(self, region):
        self.region, self.bytes = region, listed(region)


def test_an_index_finds_every_region_that_overlaps():
    choose, index, items = random.Random(0), RegionIndex(), []
    for _ in range(600):
        _, width, axes = random_access(choose)
        new = Item(Region(choose.randint(400, 1500), width, axes))
        assert set(index.overlapping(new.region)) == {item for item in items if item.bytes & new.bytes}
        index.add(new)
        items.append(new)
        if choose.random() < 0.3:
            index.remove(items.pop(choose.randrange(len(items))))


def offset(tile, i, j):
    """Of an element, by the formulas of pto-isa's layouts."""
    (rows, cols), (r, c) = tile.shape, tile.box
    (down, a), (across, b) = divmod(i, r), divmod(j, c)
    box = down * (cols // c) + across if tile.row_major else across * (rows // r) + down
    return (box * r * c + (b * r + a if tile.slayout == "col_major" else a * c + b)) * tile.element.bytes


@pytest.mark.parametrize("blayout", ["row_major", "col_major"])
@pytest.mark.parametrize("slayout", ["none_box", "row_major", "col_major"])
def test_a_window_of_a_tile_covers_its_elements_and_stays_in_their_boxes(blayout, slayout):
    choose, tile = random.Random(0), TileType("mat", 32, 48, SCALARS["f32"], 32, 48, blayout, slayout)
    for _ in range(40):
        (top, bottom), (left, right) = (sorted(choose.sample(range(size + 1), 2)) for size in tile.shape)
        found = listed(tile_region(tile, 0, bottom - top, right - left, top, left))
        spans = list(zip((top, left), (bottom, right), tile.box))
        inner = itertools.product(*(range(low, high) for low, high, _ in spans))
        outer = itertools.product(*(range(low - low % box, high + -high % box) for low, high, box in spans))
        assert {offset(tile, *at) for at in inner} <= found <= {offset(tile, *at) + b for at in outer for b in range(4)}
