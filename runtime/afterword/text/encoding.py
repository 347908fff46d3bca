"""Between text and UTF-8, without failing, and the measures of a text's length.

A file's name or a JSON escape can hold half a character, which UTF-8 cannot. It becomes a question mark. A file may
start with a byte-order mark, which is dropped, and may hold bytes that are not UTF-8, which become U+FFFD.
"""

import os


def encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def decode(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


def storable(text: str | os.PathLike[str]) -> str:
    """Return a text or a path as a string that SQLite and JSON can hold."""
    return encode(os.fspath(text)).decode()


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(encode(text))


def read_text(file: str | os.PathLike[str], most_characters: int = -1) -> str:
    """Read a file that someone else wrote, whatever is in it. Every kind of line end becomes a newline."""
    with open(file, encoding="utf-8-sig", errors="replace") as opened:
        return opened.read(most_characters)


def estimate_tokens(text: str) -> int:
    """Count a token for every four bytes of UTF-8. Hosts do not expose their tokenizers."""
    return (byte_length(text) + 3) // 4


def utf16_length(text: str) -> int:
    """Measure a text in the unit in which hosts cap injected text."""
    return len(text.encode("utf-16-le", "replace")) // 2
