"""Copies of codes in numkong's own layout, for the rows that are scanned again and again."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from afterword.vectors.inputs import Floats, Mask, Positions

try:
    import numkong as numkong
except ImportError:  # it has no wheel for some Pythons, and numpy gives the same scores
    numkong = None  # type: ignore[assignment, unused-ignore]

# numkong's packed kernel is twice as fast while the codes fit the processor's cache, and no faster beyond it.
PACKED_BYTES = range(1 << 20, 8 << 20)
# Making the copy takes about as long as it saves in this many searches.
REPEATS = 8


class Packed:
    def __init__(self, codes: NDArray[np.int8], steps: Floats, positions: Positions | None) -> None:
        self.positions = positions  # None means every row
        self._steps = steps if positions is None else steps.take(positions)
        rows = np.arange(len(codes)) if positions is None else positions
        # With a ragged number of rows, the kernel takes a path that is four times slower.
        self._codes = numkong.dots_pack(codes.take(np.pad(rows, (0, -len(rows) % 16)), axis=0), dtype="int8")

    def scores(self, query: NDArray[np.int8]) -> Floats:
        scores = np.asarray(numkong.dots_packed(query, self._codes))[0, : len(self._steps)].astype(np.float32)
        scores *= self._steps
        return scores


@dataclass
class LastFilter:
    """Known by the rows that it lets through, so a deletion or a mask changed in place makes it another filter."""

    shown: bytes = b""
    uses: int = 0
    packed: Packed | None = None

    def used(self, mask: Mask) -> "LastFilter":
        shown = np.packbits(mask).tobytes()
        last = self if shown == self.shown else LastFilter(shown)
        last.uses += 1
        return last
