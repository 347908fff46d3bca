"""Reading a value as its writer meant it. Models send lists as JSON text, and fill unused arguments with blanks."""

import re
from collections.abc import Mapping
from contextlib import suppress
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError

from afterword.limits import unquoted


def as_meant(value: Any, hint: Any) -> Any:
    """Bring a value into the shape of a type, as far as that is beyond doubt. Validation names what is still wrong."""
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated or origin in (Union, UnionType):
        return as_meant(value, next(one for one in inner if one is not NoneType))
    if origin is bool and isinstance(value, str):
        with suppress(ValidationError):
            return TypeAdapter(bool).validate_python(value.strip())
    if origin is list:
        if isinstance(unquoted(value), str) and re.match(r"""\s*\[\s*["'“{]""", value):
            return value  # a torn list is refused, and not stored as one item
        return [as_meant(item, inner[0]) for item in _items(value) if not _is_blank(item)]
    is_model = isinstance(hint, type) and issubclass(hint, BaseModel)
    if not (is_model or origin in (dict, Any)):
        return value
    value = unquoted(value)
    if is_model and isinstance(value, Mapping):
        fields = hint.model_fields
        required = [name for name, field in fields.items() if field.is_required()]
        return named(value, {name: field.annotation for name, field in fields.items()}, required)
    if origin is dict and isinstance(value, Mapping) and inner[1] is not Any:
        return {name: as_meant(item, inner[1]) for name, item in value.items()}
    return value


def named(given: Mapping[str, Any], hints: Mapping[str, Any], required: list[str]) -> dict[str, Any]:
    """Coerce named values. A blank one is absent, unless it is required or is a `body`, which may be anything."""
    return {
        name: as_meant(value, hints.get(name))
        for name, value in given.items()
        if not _is_blank(value) or name == "body" or (name in required and value is not None)
    }


def _items(value: Any) -> list[Any]:
    """Return a list's items. One item may stand for a list, and the list's text may have been put in a list."""
    value = unquoted(value)
    items = list(value) if isinstance(value, list | tuple) else [value]
    only = unquoted(items[0]) if len(items) == 1 else None
    return only if isinstance(only, list) and all(isinstance(item, str | dict) for item in only) else items


def _is_blank(value: Any) -> bool:
    """Say whether a value is missing. Some models write `null` as text, which must not become many facts' one key."""
    return value is None or (isinstance(value, str) and value.strip() in ("", "null"))
