"""Hermes: a link in its plugins folder, and `memory.provider` and `plugins.enabled` in its config.yaml.

Edits are made on the text, so that an uninstall gives the file back byte for byte, with its comments and layout. Each
result is parsed again, and raises `ValueError` unless our entry is all that differs.
"""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from afterword.errors import InvalidInput
from afterword.limits import dig
from afterword.setup.actions import Action, Edit, EditFile, Link, is_live_link
from afterword.setup.installer import Caution, Installer

NAME = "afterword"
_MARK = "  # added by afterword install"
_LIST = f"[{NAME}]"
_ENTRY = f"enabled: {_LIST}"
_SECTION = f"plugins: {{{_ENTRY}}}"
_ADDED_LIST = rf"(?m)^ *({re.escape(_SECTION)}|{re.escape(_ENTRY)}){_MARK}\r?\n|(?<=\{{){re.escape(_ENTRY)}, "
_ADDED_PROVIDER = rf"(?m)^ +provider: {NAME}{_MARK}(\r?\n|\Z)|(?<=\{{)provider: {NAME}, "


def _load(text: str) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        raise ValueError(f"it is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict) or not isinstance(settings.get("memory") or {}, dict):
        raise ValueError("it must be a mapping, and so must its `memory`")
    return settings


def _plugins(text: str) -> list[Any]:
    return list(dig(_load(text), "plugins", "enabled", kind=list))


def _provider(text: str) -> str:
    return str(dig(_load(text), "memory", kind=dict).get("provider") or "").strip()


def _with_our_plugin(text: str) -> str:
    if NAME in _plugins(text):
        return text
    return _checked(text, _add_plugin(text), "plugins", "enabled", [NAME, *_plugins(text)])


def _without_our_plugin(text: str) -> str:
    if NAME not in _plugins(text):
        return text
    others = [name for name in _plugins(text) if name != NAME]
    return _checked(text, _remove_plugin(text), "plugins", "enabled", others)


def _with_our_provider(text: str) -> str:
    if _provider(text):  # Hermes runs one at a time, and replacing the person's own is for them to decide
        return text
    return _checked(text, _set_provider(text), "memory", "provider", NAME)


def _without_our_provider(text: str) -> str:
    if _provider(text) != NAME:
        return text
    return _checked(text, _clear_provider(text), "memory", "provider", None)


def _checked(before: str, after: str, section: str, key: str, value: Any) -> str:
    """Return the edited text if it gives the key that value, and means all else as before."""
    with suppress(ValueError, TypeError):
        if _meaning(after, section, key) == (value or None, *_meaning(before, section, key)[1:]):
            return after
    raise ValueError(f"its layout does not allow a safe edit, so change {section}.{key} there yourself")


def _meaning(text: str, section: str, key: str) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Return the key's value or None, the rest of its section, and the other sections."""
    settings = _load(text)
    inside = dict(settings.pop(section, None) or {})
    return inside.pop(key, None) or None, inside, settings


def _add_plugin(text: str) -> str:
    newline = _newline(text)
    section = _value_of(yaml.compose(text), "plugins")
    if section is None:
        return _with_lines(text, _SECTION)
    names = _value_of(section, "enabled")
    if names is None:
        node, kind, if_empty, inline, line = section, "mapping", f"{{{_ENTRY}}}", _ENTRY, _ENTRY
    else:
        node, kind, if_empty, inline, line = names, "sequence", _LIST, NAME, f"- {NAME}"
    start = node.start_mark.index
    if node.tag.endswith(":null"):
        return f"{text[:start].removesuffix(' ')} {if_empty}{text[node.end_mark.index :]}"
    if not isinstance(node, (yaml.MappingNode, yaml.SequenceNode)) or node.id != kind:
        return text
    if node.flow_style:
        return f"{text[: start + 1]}{inline}, {text[start + 1 :]}"
    first = node.value[0][0] if names is None else node.value[0]
    line_start = text.rfind("\n", 0, first.start_mark.index) + 1
    indent = re.split(r"[^ ]", text[line_start:], maxsplit=1)[0]
    return f"{text[:line_start]}{indent}{line}{_MARK}{newline}{text[line_start:]}"


def _remove_plugin(text: str) -> str:
    names = _value_of(_value_of(yaml.compose(text), "plugins"), "enabled")
    if not isinstance(names, yaml.SequenceNode):
        return text
    item = next(item for item in names.value if item.value == NAME)
    start, end = item.start_mark.index, item.end_mark.index
    for added in re.finditer(_ADDED_LIST, text):
        if added.start() < start < added.end():
            return text[: added.start()] + text[added.end() :]
    if names.flow_style:
        return text[:start] + re.sub(r"\A\s*, ?", "", text[end:])
    return text[: text.rfind("\n", 0, start) + 1] + text[end:].partition("\n")[2]


def _set_provider(text: str) -> str:
    newline, entry = _newline(text), f"provider: {NAME}"
    memory = _value_of(yaml.compose(text), "memory")
    if memory is None:
        return _with_lines(text, "memory:", f"  {entry}")
    if scalar := _value_of(memory, "provider"):
        return _with_scalar(text, scalar, NAME)
    start = memory.start_mark.index
    if not isinstance(memory, yaml.MappingNode):  # `memory:` with nothing under it
        rest = re.sub(r"(?=\r?\n|\Z)", f"{newline}  {entry}{_MARK}", text[memory.end_mark.index :], count=1)
        return text[:start] + rest
    if memory.flow_style:
        return f"{text[: start + 1]}{entry}, {text[start + 1 :]}"
    first = memory.value[0][0].start_mark
    return f"{text[: first.index]}{entry}{_MARK}{newline}{' ' * first.column}{text[first.index :]}"


def _clear_provider(text: str) -> str:
    without = re.sub(_ADDED_PROVIDER, "", text)
    if without == text:  # the key is the person's, or Hermes has written the file again
        scalar = _value_of(_value_of(yaml.compose(text), "memory"), "provider")
        return _with_scalar(text, scalar, "") if scalar else text
    if len(_load(text)["memory"]) > 1:
        return without.replace(f"memory:{_MARK}", "memory:")
    return re.sub(rf"(?m)^memory:{_MARK}\r?\n", "", without)


def _value_of(mapping: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = mapping.value if isinstance(mapping, yaml.MappingNode) else []
    return next((value for name, value in reversed(pairs) if name.value == key), None)


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _with_lines(text: str, *lines: str) -> str:
    """Add marked lines at the end."""
    newline = _newline(text)
    if text and not text.endswith("\n"):
        text += newline
    return text + "".join(line + _MARK + newline for line in lines)


def _with_scalar(text: str, scalar: yaml.Node, value: str) -> str:
    """Replace a value, inside the quotes that it had."""
    quote = getattr(scalar, "style", None) or ""
    before, after = text[: scalar.start_mark.index], text[scalar.end_mark.index :]
    if quote:
        return f"{before}{quote}{value}{quote}{after}"
    return before.removesuffix(" ") + f" {value}".rstrip() + after


_PROVIDER = "hooks/hermes"
_SELECT = f"hermes config set memory.provider {NAME}"


class Hermes(Installer):
    name = "hermes"
    how_to_get = "Get Hermes with `uv tool install hermes-agent`."

    def is_present(self) -> bool:
        return bool(shutil.which("hermes")) or _config().exists()

    def is_installed(self) -> bool:
        return is_live_link(_link(), _PROVIDER) and _provider(_read()) == NAME

    def actions(self, plugin: Path) -> list[Action]:
        file = _config()
        return [
            Link(_link(), plugin, _PROVIDER),
            EditFile(
                file,
                Edit(f"add {NAME} to plugins.enabled in {file}", _with_our_plugin),
                Edit(f"remove {NAME} from plugins.enabled in {file}", _without_our_plugin),
                blanks=("",),
            ),
            EditFile(
                file,
                Edit(f"set memory.provider to {NAME} in {file}", _with_our_provider),
                Edit(f"clear memory.provider in {file}", _without_our_provider),
                blanks=("",),
            ),
        ]

    def caution(self, project: Path) -> Caution | None:
        if NAME in _plugins(_read()):
            return None
        # Version 0.1 set up the provider alone.
        return Caution("Its plugin is not enabled, so there is no capture and no command.", "afterword install hermes")

    def next_step(self) -> str:
        other = _provider(_read())
        if other not in ("", NAME):
            return f"Hermes runs one memory provider, and yours is {other}. To switch, run `{_SELECT}`."
        return super().next_step()


def _config() -> Path:
    return Path(os.environ.get("HERMES_HOME", "").strip() or Path.home() / ".hermes").absolute() / "config.yaml"


def _link() -> Path:
    return _config().with_name("plugins") / NAME


def _read() -> str:
    """Return the text of the settings, once it is known to be sound."""
    try:
        text = _config().read_bytes().decode() if _config().exists() else ""
        _load(text)
    except ValueError as error:
        raise InvalidInput(f"Cannot read {_config()}: {error}.") from None
    return text


INSTALLER = Hermes()
