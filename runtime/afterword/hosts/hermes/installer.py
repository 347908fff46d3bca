"""Hermes: the provider, linked into its plugins folder, and `memory.provider` in its settings."""

import os
import re
import shutil
from pathlib import Path
from typing import Any

import yaml

from afterword.errors import InvalidInput
from afterword.home import write_atomically
from afterword.install import links
from afterword.install.installer import Installer

_PROVIDER = "hooks/hermes"
_NAME = "afterword"
_MARK = "  # added by afterword install"
_SELECT = f"hermes config set memory.provider {_NAME}"


class Hermes(Installer):
    name = "hermes"
    how_to_get = "Get Hermes with `uv tool install hermes-agent`."

    def is_present(self) -> bool:
        return bool(shutil.which("hermes")) or _config().exists()

    def is_installed(self) -> bool:
        return links.is_ours(_link(), _PROVIDER) and _link().exists() and _provider(_read()) == _NAME

    def install(self, plugin: Path, *, dry_run: bool) -> list[str]:
        links.require_free(_link(), _PROVIDER)
        text = _read()
        # Hermes runs one provider at a time, and replacing the person's own is for them to decide.
        changes = [] if _provider(text) else _write(text, _selected(text), _NAME, dry_run)
        return links.add(_link(), plugin, _PROVIDER, dry_run=dry_run) + changes

    def uninstall(self, *, dry_run: bool) -> list[str]:
        text = _read()
        changes = _write(text, _deselected(text), "", dry_run) if _provider(text) == _NAME else []
        return links.remove(_link(), _PROVIDER, dry_run=dry_run) + changes

    def next_step(self) -> str:
        if (other := _provider(_read())) not in ("", _NAME):
            return f"Hermes runs one memory provider, and yours is {other}. To switch, run `{_SELECT}`."
        return "Restart Hermes."


def _config() -> Path:
    return Path(os.environ.get("HERMES_HOME", "").strip() or Path.home() / ".hermes").absolute() / "config.yaml"


def _link() -> Path:
    return _config().with_name("plugins") / _NAME


def _read() -> str:
    try:
        text = _config().read_bytes().decode() if _config().exists() else ""
        settings = yaml.safe_load(text) or {}
    except (UnicodeDecodeError, yaml.YAMLError) as error:
        raise InvalidInput(f"{_config()} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict) or not isinstance(settings.get("memory") or {}, dict):
        raise InvalidInput(f"{_config()} must be a mapping, and so must its `memory`.")
    return text


def _provider(text: str) -> str:
    return str(_split(text)[0] or "").strip()


def _split(text: str) -> tuple[Any, Any, Any]:
    """The provider, the other memory settings, and all the rest."""
    settings = yaml.safe_load(text) or {}
    memory = dict(settings.pop("memory", None) or {})
    return memory.pop("provider", None) or "", memory, settings


def _write(before: str, after: str, provider: str, dry_run: bool) -> list[str]:
    """The edit is made on the text, to keep comments and layout, so check that it means what it should."""
    try:
        is_right = _split(after) == (provider, *_split(before)[1:])
    except (yaml.YAMLError, ValueError, AttributeError):
        is_right = False
    if not is_right:
        raise InvalidInput(f"{_config()} is laid out in a way that cannot be edited safely. Set memory.provider there.")
    if not dry_run and (after or _config().is_symlink()):
        _config().parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_config(), after)
    elif not dry_run:
        _config().unlink()
    return [
        f"set memory.provider to {provider} in {_config()}" if provider else f"clear memory.provider in {_config()}"
    ]


def _selected(text: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    memory = _value(yaml.compose(text), "memory")
    if memory is None:
        lead = newline * (text != "" and not text.endswith("\n"))
        return f"{text}{lead}memory:{_MARK}{newline}  provider: {_NAME}{_MARK}{newline}"
    if provider := _value(memory, "provider"):
        return _replaced(text, provider, _NAME)
    start = memory.start_mark.index
    if not isinstance(memory, yaml.MappingNode):  # `memory:` with nothing under it
        rest = re.sub(r"(?=\r?\n|\Z)", f"{newline}  provider: {_NAME}{_MARK}", text[memory.end_mark.index :], count=1)
        return text[:start] + rest
    if memory.flow_style:
        return f"{text[: start + 1]}provider: {_NAME}, {text[start + 1 :]}"
    first = memory.value[0][0].start_mark
    return f"{text[: first.index]}provider: {_NAME}{_MARK}{newline}{' ' * first.column}{text[first.index :]}"


def _deselected(text: str) -> str:
    without = re.sub(rf"(?m)^ +provider: {_NAME}{_MARK}(\r?\n|\Z)|(?<=\{{)provider: {_NAME}, ", "", text)
    if without == text:
        provider = _value(_value(yaml.compose(text), "memory"), "provider")
        return _replaced(text, provider, "") if provider else text
    has_others = _split(text)[1]
    return without.replace(_MARK, "") if has_others else re.sub(rf"(?m)^memory:{_MARK}\r?\n", "", without)


def _replaced(text: str, scalar: yaml.Node, value: str) -> str:
    quote = getattr(scalar, "style", None) or ""
    before, after = text[: scalar.start_mark.index], text[scalar.end_mark.index :]
    if quote:
        return f"{before}{quote}{value}{quote}{after}"
    return before.removesuffix(" ") + f" {value}".rstrip() + after


def _value(mapping: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = mapping.value if isinstance(mapping, yaml.MappingNode) else []
    return next((value for name, value in reversed(pairs) if name.value == key), None)


INSTALLER = Hermes()
