"""The size and nesting of what Afterword accepts, and reading JSON that comes from outside."""

import json
from contextlib import suppress
from typing import Any

from afterword.errors import InvalidInput
from afterword.text import encoding

TEXT_BYTES = 1 << 20
PLAN_BYTES = 32 << 20
PAYLOAD_BYTES = 64 << 20
DEPTH = 32
_INFINITY = float("inf")

Row = dict[str, Any]


def check_json(value: Any, what: str, limit: int = TEXT_BYTES) -> int:
    """Return a value's size. One that is too large, too deep or not JSON is refused, reading no more than the limit."""
    size, level = 0, [value]
    for _ in range(DEPTH + 1):
        below: list[Any] = []
        for item in level:
            size += 1
            if isinstance(item, str):
                size += encoding.byte_length(item) - 1
            elif isinstance(item, dict):
                below += [*item, *item.values()]
            elif isinstance(item, list | tuple):
                below += item
            elif not (item is None or isinstance(item, int) or (isinstance(item, float) and abs(item) < _INFINITY)):
                raise InvalidInput(f"{what} holds a {type(item).__name__} that JSON cannot represent.")
            if size + len(below) > limit:
                raise InvalidInput(f"{what} is over the limit of {limit >> 20} MiB.")
        if not below:
            return size
        level = below
    raise InvalidInput(f"{what} is nested more than {DEPTH} levels deep.")


def load_json(data: bytes, what: str, limit: int) -> Any:
    if len(data) > limit:
        raise InvalidInput(f"{what} is over the limit of {limit >> 20} MiB.")
    try:
        return json.loads(data)
    except RecursionError:
        raise InvalidInput(f"{what} is nested too deeply.") from None
    except ValueError as error:
        raise InvalidInput(f"{what} is not valid JSON: {error}") from None


def unquoted(value: Any) -> Any:
    """Parse a list or an object that came as text, in JSON's or Python's spelling. Anything else stays as it is."""
    text = value.strip() if isinstance(value, str) and len(value) <= TEXT_BYTES else ""
    text = text.removeprefix("```").removeprefix("json").removesuffix("```").strip()
    if text.startswith(("{", "[", '"{', '"[')):
        import ast

        for parse in (json.JSONDecoder(strict=False).decode, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                check_json(parsed := parse(text), "it")
                if not isinstance(parsed := unquoted(parsed), str):  # it may have been quoted twice
                    return parsed
    return value


def dig(value: Any, *path: str, kind: type = str) -> Any:
    """Return a nested field if it has the expected type, else that type's empty value. Hosts change their formats."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()
