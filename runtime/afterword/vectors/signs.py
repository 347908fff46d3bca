"""A first pass over one bit for each dimension, which leaves few rows of a large block for the scan to score.

Rows and queries are rotated at random, and a row keeps only its signs. How many of them agree with the query's is then
a noisy measure of the cosine, and the noise comes from the rotation: it is the same for any data and any filter. So
the pass can work out how low a count a row of the true top k might have, and needs no training.
"""

import hashlib
import math
from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from afterword.vectors.inputs import Floats, Mask, Positions

Line = NDArray[np.uint64]  # a bit for each row
Planes = NDArray[np.uint64]  # a line for each dimension

# With fewer rows the codes are as quick to scan, and with fewer dimensions the noise is not near enough to normal.
LEAST_ROWS = 24_000
LEAST_DIM = 128
# Only this share of the misses that a target allows is spent here. Rows that are alike are missed together.
_SHARE_OF_MISSES = 0.5
# A block whose pass has saved nothing this many times running makes it only now and then, until it does.
PATIENCE = 8
RETRY_EVERY = 32
_NORMAL = NormalDist()


def empty_planes(rows: int, dim: int) -> NDArray[np.uint8]:
    """Make room for a block's sign bits. It has no lines if the block would gain nothing."""
    return np.zeros((dim if rows >= LEAST_ROWS and dim >= LEAST_DIM else 0, -(-rows // 512) * 64), np.uint8)


def fill_planes(planes: NDArray[np.uint8], start: int, vectors: Floats) -> None:
    if len(planes):
        packed = np.packbits(np.ascontiguousarray((rotated(vectors) > 0).T), axis=1, bitorder="little")
        planes[:, start // 8 :][:, : packed.shape[1]] = packed


def rotated(vectors: Floats) -> Floats:
    """Apply rounds of fixed random sign flips and Fourier transforms.

    Stored blocks depend on it, so it may never change.
    """
    dim = vectors.shape[-1]
    if dim % 2:
        vectors = np.concatenate([vectors, np.zeros_like(vectors[..., :1])], axis=-1)
    for flips in _flips(vectors.shape[-1]):
        vectors = np.fft.fft((vectors * flips).view(np.complex64), norm="ortho").view(np.float32)
    return vectors[..., :dim]


def _rotated_query(unit: Floats) -> Floats:
    """Rotate a query.

    While the matrix is small, one product is quicker than the transforms, and BLAS starts no threads for it.
    """
    return np.asarray(unit.dot(_rotation(len(unit)))) if len(unit) <= 512 else rotated(unit)


@lru_cache(maxsize=2)
def _rotation(dim: int) -> Floats:
    return np.ascontiguousarray(rotated(np.eye(dim, dtype=np.float32)))


@lru_cache(maxsize=8)
def _flips(dim: int) -> list[Floats]:
    noise = np.frombuffer(hashlib.shake_128(b"afterword signs").digest(3 * dim), np.uint8)
    return list(np.where(noise & 1, 1, -1).astype(np.float32).reshape(3, dim))


class Signs:
    """One block's bits, and whether the pass has lately been worth making."""

    def __init__(self, planes: Planes, rows: int) -> None:
        self._planes = planes
        self._rows = rows
        self._since_it_paid = 0

    def candidates(
        self, mask: Mask | None, unit: Floats, top_k: int, target: float, kth_cosine: Callable[[Positions], float]
    ) -> Positions | None:
        """Return rows among which each of the true top k is, with a chance above `target`.

        None means that a plain scan is as quick.

        `kth_cosine` gives the k-th highest among a few rows, and may err on the low side.
        """
        visible = self._rows if mask is None else int(np.count_nonzero(mask))
        if visible < max(3000 + self._rows // 50, top_k * 64):  # the pass costs the same however few a filter leaves
            return None
        self._since_it_paid += 1
        if self._since_it_paid > PATIENCE and self._since_it_paid % RETRY_EVERY:
            return None
        planes, rows, few = self._planes, self._rows, 16 + 4 * top_k
        query = _rotated_query(unit)
        shown = _every(rows, planes.shape[1]) if mask is None else _packed(mask, planes.shape[1])
        # The query's largest coordinates tell the most. More are compared only if the first leave too many rows.
        largest = np.abs(query).argsort()
        for used in (63 if visible > rows // 4 else 31, min(len(query) // 2, 255)):
            counts = _agreements(planes, query, largest[-used:])
            # The true k-th cosine is no lower than the k-th of any rows. Thousands can tie for the highest count.
            first = _highest(counts, shown, few)
            cosine = kth_cosine(_positions(first)[: 16 * few])
            least = _least_count(len(query), used, math.floor(cosine * 200) / 200, target)
            kept = first | _at_least(counts, shown, least)
            left = int(np.bitwise_count(kept).sum())
            if left < rows // 6:
                if left < visible // 2:
                    self._since_it_paid = 0
                return _positions(kept)
            if left > rows // 3:
                break
        return None


@lru_cache(maxsize=1024)
def _least_count(dim: int, used: int, cosine: float, target: float) -> int:
    """Return a count that a row at this cosine to the query falls short of seldom enough for the target."""
    cosine = min(max(cosine, -0.99), 0.99)
    sizes = np.array([_NORMAL.inv_cdf(1 - (rank + 0.5) / (2 * dim)) for rank in range(used)])
    leads = sizes * cosine / math.sqrt(1 - cosine**2)
    chances = np.array([_NORMAL.cdf(lead) for lead in leads.tolist()])
    # The rest of the row is at right angles to the query, which takes away part of the variance.
    tied = float(sizes @ np.exp(-(leads**2) / 2)) ** 2 / (2 * math.pi * dim)
    deviation = math.sqrt(float(chances @ (1 - chances)) - tied + 0.25)
    return int(chances.sum() + _NORMAL.inv_cdf((1 - target) * _SHARE_OF_MISSES) * deviation)


def _agreements(planes: Planes, query: Floats, chosen: Positions) -> list[Line]:
    """Count each row's chosen dimensions that have the query's sign. The answer has a line for each binary digit."""
    values = query.take(chosen)
    lines = planes.take(chosen.take(values.argsort()), axis=0)
    negative = lines[: np.count_nonzero(values < 0)]
    np.invert(negative, negative)
    digits = []
    while len(lines):
        digit, lines = _add_up(lines)
        digits.append(digit)
    return digits


def _highest(counts: list[Line], shown: Line, few: int) -> Line:
    """Pick at least a few rows, with the highest counts. Words are quicker to count than bits, and never more."""
    above, level = np.zeros(len(shown), np.uint64), shown
    for digit in reversed(counts):
        higher = level & digit
        if (words := np.count_nonzero(higher)) >= few:
            level = higher
        else:
            above |= higher
            level = level ^ higher
            few -= int(words)
    return above | level


def _at_least(counts: list[Line], shown: Line, least: int) -> Line:
    passing = shown
    for place, digit in enumerate(counts if least > 0 else []):
        passing = passing & digit if least >> place & 1 else passing | digit
    return passing & shown


def _packed(mask: Mask, words: int) -> Line:
    return np.frombuffer(np.packbits(mask, bitorder="little").tobytes().ljust(words * 8, b"\0"), np.uint64)


@lru_cache(maxsize=16)
def _every(rows: int, words: int) -> Line:
    return _packed(np.ones(rows, np.bool_), words)


def _positions(line: Line) -> Positions:
    octets = line.view(np.uint8)
    held = (octets != 0).nonzero()[0]
    bits = np.unpackbits(octets.take(held), bitorder="little").view(np.bool_).nonzero()[0]
    return np.asarray((held * 8).take(bits >> 3) + (bits & 7))


def _add_up(lines: Planes) -> tuple[Planes, Planes]:
    """Add lines of bits, 64 rows to a word and in place. Returns the sum's lowest digit, and the lines carried."""
    count, xor, either = len(lines), np.bitwise_xor, np.bitwise_or
    start = end = count - 2 * (count // 3)  # the carries go where the first round frees lines
    while count > 2:
        third = count // 3
        count -= 2 * third
        a, b, c = lines[count - third : count], lines[count : count + third], lines[count + third : count + 2 * third]
        xor(b, c, b)
        xor(c, a, c)
        xor(a, b, a)
        either(b, c, b)
        xor(a, b, lines[end : end + third])
        end += third
    if count == 2:
        carry = lines[0] & lines[1]
        lines[0] ^= lines[1]
        if start == end:
            return lines[0], carry[None]
        lines[end] = carry
        end += 1
    return lines[0], lines[start:end]
