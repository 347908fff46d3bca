"""The geometry of the viewer's charts, in percent."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from afterword import Record


class Band(NamedTuple):
    """One series in a stack. `tops` and `bottoms` are measured down from the plot's top."""

    name: str
    values: Sequence[int]
    tops: list[float]
    bottoms: list[float]

    @property
    def line(self) -> str:
        return _points(self.tops)

    @property
    def area(self) -> str:
        return f"{self.line} {' '.join(reversed(_points(self.bottoms).split()))}"


class Chart(NamedTuple):
    days: Sequence[str]
    bands: list[Band]
    ceiling: int
    is_empty: bool


class Stretch(NamedTuple):
    record: Record
    start: float
    width: float


def stacked(days: Sequence[str], series: Mapping[str, Sequence[int]]) -> Chart:
    highest = max(map(sum, zip(*series.values(), strict=True)))
    round_numbers = (step * 10**power for power in itertools.count() for step in (2, 4, 6, 8, 10, 12, 16))
    ceiling = next(number for number in round_numbers if number >= highest)
    bands, bottoms = [], [100.0] * len(days)
    for name, values in series.items():
        tops = [round(bottom - 100 * value / ceiling, 2) for bottom, value in zip(bottoms, values, strict=True)]
        bands.append(Band(name, values, tops, bottoms))
        bottoms = tops
    return Chart(days, bands, ceiling, not highest)


def timeline(versions: Sequence[Record], now: float) -> list[Stretch]:
    """Place each version's window on an axis from the first one's start until now or the last edge after it."""
    first = min(record.valid_from for record in versions)
    last = max(now, *(record.valid_to or record.valid_from for record in versions))
    scale = 100 / max(last - first, 1e-6)
    stretches = []
    for record in versions:
        width = max(((record.valid_to or record.retracted_at or last) - record.valid_from) * scale, 1)
        stretches.append(Stretch(record, round(min((record.valid_from - first) * scale, 99), 2), round(width, 2)))
    return stretches


def _points(heights: Sequence[float]) -> str:
    """Draw a line through the middle of each day's column, and level from there to both edges."""
    middles = (f"{100 * (place + 0.5) / len(heights):.2f},{height}" for place, height in enumerate(heights))
    return f"0,{heights[0]} {' '.join(middles)} 100,{heights[-1]}"
