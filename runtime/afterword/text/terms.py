"""Turning text into the terms of the keyword index, and a word into its stem. Queries go through the same code.

Changing what this yields changes the format: add a migration that rebuilds the index.
"""

import re
import unicodedata
from _thread import allocate_lock  # the lock that `threading` gives, without its cost to every prompt
from functools import lru_cache

# Marks that people write or leave out as they please: accents, and the vowel points of Hebrew and Arabic. The letter й
# keeps its own. So do the scripts of India, whose marks are their vowels.
_OPTIONAL_MARKS = (
    "(?:(?<![иИ])\u0306|[\u0300-\u0305\u0307-\u036f\u0591-\u05bd\u05bf-\u05c2\u05c4\u05c5\u05c7"
    "\u0640\u064b-\u0652\u0670\u200c\u200d\ufe00-\ufe0f])+"
)
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_PART = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+"
_LONGEST = 80


def terms(text: str, *, query: bool = False) -> list[str]:
    """Split a text into terms for search.

    Words lose case and accents, identifiers come whole and in parts, and scripts without spaces in pairs of characters.

    The index holds single characters of those scripts too, for a query of one character. It stems English by itself,
    and words in Cyrillic are stemmed here.
    """
    found: list[str] = []
    text = plain(text)
    if not text.isascii():
        for run in re.findall(f"[{UNSPACED}]+", text):
            found += [run[at : at + 2] for at in range(len(run) - 1)]
            found += run if not query or len(run) == 1 else ()
        text = re.sub(f"[{UNSPACED}]+", " ", text)
    for word in words(text):
        if word.isalpha() and (word.islower() or word.istitle()):
            found.append(word.casefold())
            continue
        for name in dict.fromkeys((word, *re.split("[./:-]", word))):
            found.append(re.sub("[./:_-]", "", name).casefold())
        for piece in re.split("[./:_-]", word):
            found += [piece.casefold(), *(part.lower() for part in re.findall(_PART, piece) if piece.isascii())]
    if not text.isascii() and re.search("[а-яА-Я]", text):
        found = [russian(term) for term in found]
    return [term for term in dict.fromkeys(found) if 0 < len(term) <= _LONGEST]


def words(text: str) -> list[str]:
    """Split a text into whole words, with their marks and the punctuation inside a path or a name."""
    marks = "" if text.isascii() else "".join(sorted(c for c in set(text) if unicodedata.category(c)[0] == "M"))
    return _word(marks).findall(text)


def plain(text: str) -> str:
    """Drop accents, and spell out C++ so that it is not C."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", re.sub(_OPTIONAL_MARKS, "", unicodedata.normalize("NFKD", text)))
    return text.replace("++", "plusplus")


@lru_cache(maxsize=256)
def _word(marks: str) -> re.Pattern[str]:
    """Compile the pattern for a word. To the `re` module, a mark is no letter."""
    letters = rf"\w[\w{marks}]*"
    return re.compile(rf"{letters}(?:[./:-]{letters})*")


try:
    import Stemmer

    _english, _russian = Stemmer.Stemmer("porter", 0), Stemmer.Stemmer("russian", 0)
except ImportError:  # it has no wheel for the newest Python, where the same algorithms come in pure Python
    import snowballstemmer

    _english, _russian = snowballstemmer.stemmer("porter"), snowballstemmer.stemmer("russian")
_lock = allocate_lock()  # a stemmer works in one buffer of its own


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Return an English word's stem. Numbers, identifiers and words of one or two letters stay as they are."""
    if len(word) < 3 or not (word.isalpha() and word.islower()):
        return word
    with _lock:
        return str(_english.stemWord(word))


@lru_cache(maxsize=20_000)
def russian(word: str) -> str:
    with _lock:
        return str(_russian.stemWord(word))
