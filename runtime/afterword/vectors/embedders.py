"""What an embedder is, and the two that need no model."""

import re
import unicodedata
import zlib
from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from afterword.errors import InvalidInput
from afterword.text import encoding
from afterword.vectors.inputs import Floats, checked_count, checked_name, checked_texts, unit_rows


@runtime_checkable
class EmbeddingProvider(Protocol):
    @property
    def space(self) -> str:
        """Name the vectors' space. It is equal for two embedders only if their vectors can be compared."""

    @property
    def dim(self) -> int: ...

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return one row for each text to be stored."""

    def embed_query(self, text: str) -> Floats:
        """Return one vector for a text to search with."""


class CallableEmbedder:
    """Wraps a function from a list of texts to their vectors."""

    def __init__(self, function: Callable[[list[str]], ArrayLike], *, dim: int, space: str) -> None:
        self._function = function
        self.dim = checked_count(dim, "dim")
        self.space = checked_name(space, "A space")

    def embed(self, texts: Sequence[str]) -> Floats:
        listed = checked_texts(texts)
        vectors = unit_rows(self._function(listed) if listed else [], self.dim)
        if len(vectors) != len(listed):
            raise InvalidInput(f"The embedder returned {len(vectors)} vectors for {len(listed)} texts.")
        return vectors

    def embed_query(self, text: str) -> Floats:
        return self.embed([text]).reshape(self.dim)


class NgramEmbedder(CallableEmbedder):
    """Hashes each word's runs of 3 to 5 characters. It matches spelling, not meaning, and needs no download."""

    def __init__(self, dim: int = 384) -> None:
        super().__init__(lambda texts: [self._hashed(text) for text in texts], dim=dim, space=f"ngram:1:{dim}")

    def _hashed(self, text: str) -> Floats:
        folded = unicodedata.normalize("NFKC", text).casefold()
        words = [f" {word} " for word in re.findall(r"[^\W_]+", folded) or folded.split()]
        grams = {word[at : at + n] for word in words for n in (3, 4, 5) for at in range(len(word) - n + 1)}
        hashes = np.array([zlib.crc32(encoding.encode(gram)) for gram in grams], np.int64)
        # Signs make colliding n-grams cancel on average instead of adding up.
        vector = np.bincount((hashes >> 1) % self.dim, (hashes & 1) * 2 - 1, self.dim).astype(np.float32)
        if not vector.any():
            vector[0] = 1
        return vector
