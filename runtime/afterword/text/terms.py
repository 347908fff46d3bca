"""Turns text into the terms of the keyword index. Queries go through the same function.

Changing what this yields changes the format: add a migration that rebuilds the index.
"""

import re
import unicodedata

_ACCENTS = "[\u0300-\u036f]+"
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_WORD = re.compile(r"\w+(?:[./:-]\w+)*")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_LONGEST = 80


def terms(text: str, *, query: bool = False) -> list[str]:
    """Words without case or accents; identifiers whole and in parts; scripts without spaces in pairs of characters.

    The index holds single characters of those scripts too, for a query of one character.
    """
    found: list[str] = []
    text = plain(text)
    if not text.isascii():
        for run in re.findall(f"[{_UNSPACED}]+", text):
            found += [run[at : at + 2] for at in range(len(run) - 1)]
            found += run if not query or len(run) == 1 else ()
        text = re.sub(f"[{_UNSPACED}]+", " ", text)
    for word in _WORD.findall(text):
        if word.isalpha() and (word.islower() or word.istitle()):
            found.append(word.casefold())
            continue
        for name in dict.fromkeys((word, *re.split("[./:-]", word))):
            found.append(re.sub(r"[\W_]", "", name).casefold())
        for piece in re.findall(r"[^\W_]+", word):
            found += [piece.casefold(), *(part.lower() for part in _PART.findall(piece) if piece.isascii())]
    return [term for term in dict.fromkeys(found) if 0 < len(term) <= _LONGEST]


def plain(text: str) -> str:
    """Without accents, and with C++ spelt out so that it is not C."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text)))
    return text.replace("++", "plusplus")
