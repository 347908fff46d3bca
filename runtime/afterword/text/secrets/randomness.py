"""Tells generated strings from words. Entropy cannot: at these lengths a long identifier has as much as a key."""

import re
from functools import lru_cache
from itertools import pairwise

# Each letter, then those that commonly follow it: the 300 commonest pairs in the words of Python's standard library.
_FOLLOWERS = """abcdfgiklmnprstuvwxy baceijlorsuy cacehiklmorstuy dadeilnorstu eabcdefgiklmnopqrstuvwxy faefilorstuy
    gaeghilmnorsu haeiortu iabcdefglmnoprstvxz ju keilsw lacdeilopstuy mabdeimopstu nacdefgiklnopstuvy
    oabcdefgiklmnoprstuvw padehiloprstuy qu racdefgiklmnoprstuvwy sacefhiklmnopstuy tacdefhilmoprstuwy
    uabcdefgilmnoprst vaeio waehinors xceipt yeimnpst ze"""
_COMMON = {row[0]: row[1:] for row in _FOLLOWERS.split()}
_SAMPLE = 96
# Words that have digits in them and are nobody's secret.
_TERMS = (
    r"(?i)(?<![^\W_])(?:(?:base|b|sha|sha-|md|utf|utf-|latin|oauth|auth|aes|rsa|[hrep]s|ed|x|ipv|http|tls|ssl|u?int"
    r"|float|pkcs|rfc|iso|pbkdf|argon|blake|chacha|poly|wpa|fido|ec|s|v|py|python|log|route|[a-z]{0,3}varchar)"
    r"\d{1,5}(?:id|[bdij]|url|[lb]e)?|k[38]s|i18n|e2e|2fa|1password|\d{1,5}\+?-?(?:bits?|bytes?|chars?|characters?|digits?"
    r"|days?|hours?|minutes?|mins?|secs?|seconds?|ms|[smhdkx]|st|nd|rd|th|[kmg]b))(?![^\W_])"
)


def without_terms(text: str) -> str:
    """Take out `base64`, `v2`, `256-bit` and the like."""
    return re.sub(_TERMS, "", text)


def is_hex(text: str) -> bool:
    """Say whether a text is hexadecimal. A UUID counts."""
    return not text.lower().removeprefix("0x").strip("0123456789abcdef-") and not text.isdigit()


def is_spelled(letters: str) -> bool:
    """Say whether these could be a word: they have a vowel, and few rare pairs."""
    word = letters.lower()
    rare = sum(first != second and second not in _COMMON[first] for first, second in pairwise(word))
    return rare <= len(word) / 6 and any(vowel in word for vowel in "aeiouy")


def is_random(text: str) -> bool:
    """Say whether a text looks generated, by the neighbours that words seldom have.

    Those are a digit and a letter, a capital after a small letter, and a rare pair.

    About 70% of a random string's neighbours are such, and about 20% of a camel-case name's.
    """
    sample = text[:_SAMPLE]
    if len(sample) < 6:
        return False
    if len(sample) >= 12 and is_hex(sample) and not sample.replace("-", "").isdigit():
        return len(set(sample)) > 4
    odd = pairs = 0
    for piece in re.findall(r"[^-_./: ]{4,}", sample):
        judged = list(map(_is_odd, piece, piece[1:]))
        piece_odd = judged.count(True)
        pairs += len(judged) - judged.count(None)
        if len(piece) >= 16 and (piece_odd >= 0.45 * len(piece) or is_hex(piece)) and len(set(piece)) > 3:
            return True
        odd += piece_odd
    return odd >= 4 and odd >= 0.38 * pairs


@lru_cache(maxsize=10_000)
def _is_odd(first: str, second: str) -> bool | None:
    """Judge two neighbours, if they are different letters or digits."""
    if first == second or not (first + second).isalnum() or not (first + second).isascii():
        return None
    return (
        first.isdigit() != second.isdigit()
        or (first.islower() and second.isupper())
        or (first.isalpha() and second.lower() not in _COMMON[first.lower()])
    )
