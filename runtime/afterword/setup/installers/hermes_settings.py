"""Our name in the `plugins.enabled` of Hermes's config.yaml. Edits are made on the text, to keep its comments."""

import re
from typing import Any

import yaml

from afterword.errors import InvalidInput
from afterword.sessions.transcripts import dig

NAME = "afterword"
MARK = "  # added by afterword install"
_LIST = f"[{NAME}]"
_ENTRY = f"enabled: {_LIST}"
_SECTION = f"plugins: {{{_ENTRY}}}"
_ADDED = re.compile(rf"(?m)^ *({re.escape(_SECTION)}|{re.escape(_ENTRY)}){MARK}\r?\n|(?<=\{{){re.escape(_ENTRY)}, ")


def listed(text: str) -> list[Any]:
    return list(dig(yaml.safe_load(text), "plugins", "enabled", kind=list))


def enabled(text: str) -> str:
    return text if NAME in listed(text) else _checked(text, _added(text), [NAME, *listed(text)])


def disabled(text: str) -> str:
    return _checked(text, _removed(text), [name for name in listed(text) if name != NAME])


def value_of(mapping: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = mapping.value if isinstance(mapping, yaml.MappingNode) else []
    return next((value for name, value in reversed(pairs) if name.value == key), None)


def _added(text: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    plugins = value_of(yaml.compose(text), "plugins")
    if plugins is None:
        return text + newline * (text != "" and not text.endswith("\n")) + _SECTION + MARK + newline
    names = value_of(plugins, "enabled")
    node = names or plugins
    start = node.start_mark.index
    if node.tag.endswith(":null"):
        value = _LIST if names else f"{{{_ENTRY}}}"
        return f"{text[:start].removesuffix(' ')} {value}{text[node.end_mark.index :]}"
    if not isinstance(node, yaml.SequenceNode if names else yaml.MappingNode):
        return text
    if node.flow_style:
        return f"{text[: start + 1]}{NAME if names else _ENTRY}, {text[start + 1 :]}"
    first = node.value[0] if names else node.value[0][0]
    line = text.rfind("\n", 0, first.start_mark.index) + 1
    indent = re.split(r"[^ ]", text[line:], maxsplit=1)[0]
    return f"{text[:line]}{indent}{f'- {NAME}' if names else _ENTRY}{MARK}{newline}{text[line:]}"


def _removed(text: str) -> str:
    names = value_of(value_of(yaml.compose(text), "plugins"), "enabled")
    if not isinstance(names, yaml.SequenceNode):
        return text
    item = next(item for item in names.value if item.value == NAME)
    start, end = item.start_mark.index, item.end_mark.index
    if added := next((found for found in _ADDED.finditer(text) if found.start() < start < found.end()), None):
        return text[: added.start()] + text[added.end() :]
    if names.flow_style:
        return text[:start] + re.sub(r"\A\s*, ?", "", text[end:])
    return text[: text.rfind("\n", 0, start) + 1] + text[end:].partition("\n")[2]


def _checked(before: str, after: str, names: list[Any]) -> str:
    try:
        if listed(after) == names and _all_else(after) == _all_else(before):
            return after
    except (yaml.YAMLError, ValueError, TypeError, AttributeError):
        pass
    raise InvalidInput(
        f"`plugins.enabled` in Hermes's config.yaml cannot be edited safely. Add or remove {NAME} there."
    )


def _all_else(text: str) -> dict[str, Any]:
    settings: dict[str, Any] = yaml.safe_load(text) or {}
    return settings | {"plugins": dict(settings.get("plugins") or {}) | {"enabled": None}}
