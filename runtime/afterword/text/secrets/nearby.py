"""Finds secrets in any syntax, by starting from the value.

A word that could be a secret gets points for its look, for the talk around it, and for the slot that it fills. It goes
with four. So `Tiger42!x` needs only a word such as "login" near it, and `tiger42` must also follow a user's name.
"""

import re
from collections.abc import Iterator

from afterword.text.secrets import Span, word_set, words
from afterword.text.secrets.looks import Look, look
from afterword.text.secrets.randomness import is_spelled

_ENOUGH = 4
_WORD = r"[!#-&(-\[\]-_a-~]{7,}+"  # printable ASCII, less quotes and the backslash
_IN_PATHS = word_set("reset invite invites invitation verify confirm magic activate hook hooks webhook webhooks ping")


def find(text: str, known: list[Span]) -> Iterator[Span]:
    """Find secrets. The `known` ones are not weighed again, but may begin a list of more."""
    settled = {(start, end) for start, end, _ in known}
    done, last_kind = 0, ""
    for start, end, seen in _candidates(text, settled):
        gap = text[max(done, start - 40) : start]
        is_next = last_kind == seen.kind and start - done < 40
        is_next = is_next and bool(re.fullmatch(r"""["'`]?(?:,|,? or|,? and|\s+-)?\s*["'`]?""", gap))
        is_sure = (start, end) in settled or (is_next and seen.strength > 1)
        if is_sure or seen.strength + _points(text, start, end, seen) >= _ENOUGH:
            yield start, end, "a password" if seen.kind == "password" else "a token"
            done, last_kind = end, seen.kind


def _points(text: str, start: int, end: int, seen: Look) -> int:
    """Score a word's setting. Most texts have no word to weigh, and so are spared this import."""
    from afterword.text.secrets import setting

    points = setting.points_as_key if seen.kind == "key" else setting.points_as_password
    return points(seen, setting.around(text, start, end))


def _candidates(text: str, settled: set[tuple[int, int]]) -> Iterator[tuple[int, int, Look]]:
    for found in re.finditer(_WORD, text):
        if found[0].isalpha() and found[0][1:].islower():
            continue
        if found[0][-1] == "." and (found.start(), found.end() - 1) in settled:  # no list follows a full stop
            continue
        if found[0].startswith(("AAAA", "/tmp/", "/var/", "/home/", "/Users/")):
            continue
        if "://" in found[0]:
            yield from _in_path(found)
            for field in re.finditer(r"(?<=[?&#])[\w.-]{1,40}=[^&#]{20,}+", found[0]):
                yield from _in_word(field[0], found.start() + field.start())
        else:
            start = found.start()
            if text[start - 1 : start] == "\\":  # its first letter belongs to an escape
                start += 1
            yield from _in_word(text[start : found.end()], start)


def _in_word(word: str, at: int, depth: int = 0) -> Iterator[tuple[int, int, Look]]:
    """Yield the word less its brackets and full stop, or what follows its label, as in `name=X` and `user/X`."""
    inner = word.lstrip("([{<>*,:=|").removeprefix("--")
    at += len(word) - len(inner)
    inner = inner.rstrip(".,;:)]}>|?").removesuffix("**")
    if re.match(r"(?i)sha\d*[:-]|md5:|h1:", inner):
        return
    label = re.match(r"[-/]?[A-Za-z][\w.@-]{0,60}+(?:=(?=[^=])|:|[/%(>,])", inner)
    seen = look(inner)
    if label and depth < 4 and (not seen or _is_label(label[0][:-1])):
        yield from _in_word(inner[label.end() :], at + label.end(), depth + 1)
    elif seen:
        yield at, at + len(inner), seen
    elif depth < 4 and (first := re.match(r"[^,;&<]{7,}+(?=[,;&<])", inner)):
        yield from _in_word(first[0], at, 4)
        yield from _in_word(inner[first.end() + 1 :], at + first.end() + 1, depth + 1)


def _is_label(name: str) -> bool:
    """Say whether a name is made of words, as the first few characters of a random string are not."""
    parts = [part for part in words(name) if len(part) >= 3 and part.isalpha()]
    is_spelled_out = sum(len(part) for part in parts if is_spelled(part)) >= max(3, 0.6 * len(name))
    return is_spelled_out or name[0] in "-/" or bool(re.fullmatch(r"[a-z_]{3,}|[A-Z_]{4,}|.*@.*\.[a-z]+", name))


def _in_path(url: re.Match[str]) -> Iterator[tuple[int, int, Look]]:
    """Find keys in a URL's path.

    An id follows the noun that it is the id of. A key follows the API's version, or a word such as `reset`.
    """
    for found in re.finditer(r"(?<=/)([\w-]{1,40}+)/(?=([\w-]{20,}+)/?(?:[?#).,]*$|\?))", url[0][:2000]):
        seen, is_link = look(found[2]), _IN_PATHS.intersection(words(found[1].removesuffix("password"))[-1:])
        is_version = re.fullmatch(r"v\d", found[1]) or url[0].startswith("rtmp")
        if seen and seen.kind == "key" and (is_link or (is_version and not seen.is_like_an_id)):
            yield url.start() + found.start(2), url.start() + found.end(2), Look("key", 2 * _ENOUGH)
