"""A word's stem, by the Porter algorithm that the keyword index also uses."""

import threading
from functools import lru_cache

import Stemmer

_stemmer = Stemmer.Stemmer("porter", 0)
_lock = threading.Lock()  # a stemmer works in one buffer of its own


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Numbers, identifiers and words of one or two letters stay as they are."""
    if len(word) < 3 or not (word.isalpha() and word.islower()):
        return word
    with _lock:
        return str(_stemmer.stemWord(word))
