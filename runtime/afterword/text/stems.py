"""A word's stem: in English by the Porter algorithm that the keyword index also uses, and in Russian by Snowball's."""

import threading
from functools import lru_cache

try:
    import Stemmer

    _english, _russian = Stemmer.Stemmer("porter", 0), Stemmer.Stemmer("russian", 0)
except ImportError:  # it has no wheel for the newest Python, where the same algorithms come in pure Python
    import snowballstemmer

    _english, _russian = snowballstemmer.stemmer("porter"), snowballstemmer.stemmer("russian")
_lock = threading.Lock()  # a stemmer works in one buffer of its own


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Numbers, identifiers and words of one or two letters stay as they are."""
    if len(word) < 3 or not (word.isalpha() and word.islower()):
        return word
    with _lock:
        return str(_english.stemWord(word))


@lru_cache(maxsize=20_000)
def russian(word: str) -> str:
    with _lock:
        return str(_russian.stemWord(word))
