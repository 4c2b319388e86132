"""Finds the regions that overlap a given one, without looking at those that lie elsewhere."""

from __future__ import annotations

from bisect import bisect_left, insort
from math import gcd
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ptokit.ops.regions import Region


class HasRegion(Protocol):
    """An item that a `RegionIndex` can hold."""

    region: Region


T = TypeVar("T")
R = TypeVar("R", bound=HasRegion)


class _Sorted(dict[int, T]):
    """A dict that can list the values of a range of keys."""

    def __init__(self) -> None:
        self.order: list[int] = []

    def add(self, key: int, value: T) -> T:
        insort(self.order, key)
        self[key] = value
        return value

    def remove(self, key: int) -> None:
        del self[key], self.order[bisect_left(self.order, key)]

    def between(self, first: int, last: int) -> list[int]:
        return self.order[bisect_left(self.order, first) : bisect_left(self.order, last + 1)]


class RegionIndex(Generic[R]):
    """Items by address, in groups of like size and pitch. `additions` counts all that were ever added.

    An item that spans under 2^k bytes is in the band of 2^k bytes where it starts. Tiles that lie side by side
    in a wide matrix share a band, so a band is sorted in the same way by column.
    """

    def __init__(self) -> None:
        self.groups: dict[tuple[int, int, int], _Sorted[_Sorted[dict[R, None]]]] = {}
        self.unsorted: dict[R, None] = {}  # most indices are never searched
        self.additions = 0

    def add(self, item: R) -> None:
        self.unsorted[item] = None
        self.additions += 1

    def remove(self, item: R) -> None:
        if item in self.unsorted:
            del self.unsorted[item]
            return
        group, band, column = _keys(item.region)
        bands = self.groups[group]
        del bands[band][column][item]
        if not bands[band][column]:
            bands[band].remove(column)
        if not bands[band]:
            bands.remove(band)
        if not bands:
            del self.groups[group]

    def overlapping(self, region: Region) -> list[R]:
        while self.unsorted:
            self._sort_in(self.unsorted.popitem()[0])
        found = []
        for (level, narrow, pitch), bands in self.groups.items():
            for key in bands.between((region.low >> level) - 1, region.high - 1 >> level):
                band = bands[key]
                for column in band if len(band) == 1 else _columns_near(band, region, narrow, pitch):
                    for item in band[column]:
                        if item.region.overlaps(region):
                            found.append(item)
        return found

    def _sort_in(self, item: R) -> None:
        group, band, column = _keys(item.region)
        bands = self.groups.get(group) or self.groups.setdefault(group, _Sorted())
        columns = bands.get(band) or bands.add(band, _Sorted())
        (columns.get(column) or columns.add(column, {}))[item] = None


def _keys(region: Region) -> tuple[tuple[int, int, int], int, int]:
    level, narrow, pitch = (region.high - region.low).bit_length(), region.width.bit_length(), _pitch(region)
    return (level, narrow, pitch), region.low >> level, region.low % pitch >> narrow if pitch else 0


def _pitch(region: Region) -> int:
    """Every run starts in the same column of a matrix this wide; 0 for a single run."""
    return gcd(*[stride for _, stride in region.axes]) if region.axes else 0


def _columns_near(band: _Sorted[T], region: Region, narrow: int, pitch: int) -> Iterable[int]:
    """The columns of a band that may meet the region's. Either may wrap round into the next row."""
    if _pitch(region) % pitch or region.width >= pitch:
        return band
    first = region.low % pitch
    return {
        column: None
        for start in (first - pitch, first, first + pitch)
        for column in band.between((start >> narrow) - 1, start + region.width - 1 >> narrow)
    }
