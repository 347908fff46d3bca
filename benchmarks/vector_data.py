"""The rows and queries that benchmarks/vectors.py measures on: synthetic ones of several shapes, and real ones."""

import re
import sysconfig
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from afterword.vectors import OnnxEmbedder

Floats = NDArray[np.float32]
SHAPES = ("clustered", "tight clusters", "uniform", "anisotropic", "4 dimensions in use", "sparse")
_DOCSTRING = re.compile(r'"""(.+?)"""', re.DOTALL)
_SENTENCE = re.compile(r"[A-Z][A-Za-z0-9 ,'()_-]{30,200}\.")


def shaped(shape: str, rows: int, seed: int, dim: int = 384) -> Floats:
    """Unit vectors. Calls with different seeds draw from the same distribution."""
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed)
    noise = random.standard_normal((rows, dim), np.float32)

    def centres(count: int) -> Floats:
        return fixed.standard_normal((count, dim), np.float32)[random.integers(count, size=rows)]

    match shape:
        case "clustered":  # two of one cluster have a cosine near 0.5
            vectors = centres(200) + noise
        case "tight clusters":
            vectors = centres(20) + noise / 4
        case "uniform":
            vectors = noise
        case "anisotropic":  # one direction that all share, and a falling spectrum
            vectors = centres(1) + noise * 4 / np.sqrt(np.arange(1, dim + 1, dtype=np.float32))
        case "4 dimensions in use":
            vectors = noise[:, :4] @ fixed.standard_normal((4, dim), np.float32)
        case "sparse":
            vectors = np.abs(noise) ** 3 * (random.random((rows, dim), np.float32) < 0.02) + np.float32(1e-6)
        case _:
            raise ValueError(shape)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def docstring_sentences(count: int) -> list[str]:
    """Different sentences from the docstrings of this Python's library and packages, in a shuffled order."""
    found: set[str] = set()
    for folder in {sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")}:
        for file in Path(folder).rglob("*.py"):
            for docstring in _DOCSTRING.findall(file.read_text(errors="replace")):
                found.update(_SENTENCE.findall(" ".join(docstring.split())))
    ordered = sorted(found)
    return [ordered[i] for i in np.random.default_rng(0).permutation(len(ordered))[:count]]


def embedded(count: int, kept: Path) -> Floats:
    """The default model's vectors for such sentences. They take minutes to make, so they are kept in a file."""
    if not kept.exists():
        with kept.open("wb") as file:
            np.save(file, OnnxEmbedder().embed(docstring_sentences(count)))
    return np.asarray(np.load(kept))
