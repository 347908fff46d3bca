"""Hermes: a link in its plugins folder, and `memory.provider` and `plugins.enabled` in its settings."""

import os
import re
import shutil
from pathlib import Path
from typing import Any

import yaml

from afterword.errors import InvalidInput
from afterword.home import write_atomically
from afterword.setup import links
from afterword.setup.installer import Installer
from afterword.setup.installers import hermes_settings as enabling
from afterword.setup.installers.hermes_settings import MARK, NAME, value_of

_PROVIDER = "hooks/hermes"
_SELECT = f"hermes config set memory.provider {NAME}"


class Hermes(Installer):
    name = "hermes"
    how_to_get = "Get Hermes with `uv tool install hermes-agent`."

    def is_present(self) -> bool:
        return bool(shutil.which("hermes")) or _config().exists()

    def is_installed(self) -> bool:
        is_linked = links.is_ours(_link(), _PROVIDER) and _link().exists()
        return is_linked and _provider(_read()) == NAME

    def caution(self) -> tuple[str, str] | None:
        """Version 0.1 set up the provider alone."""
        if NAME in enabling.listed(_read()):
            return None
        return "Its plugin is not enabled, so there is no capture and no command.", "afterword install hermes"

    def install(self, plugin: Path, *, dry_run: bool) -> list[str]:
        links.require_free(_link(), _PROVIDER)
        before, changes = _read(), []
        if (text := enabling.enabled(before)) != before:
            changes.append(f"add {NAME} to plugins.enabled in {_config()}")
        # Hermes runs one provider at a time, and replacing the person's own is for them to decide.
        if not _provider(text):
            text = _checked(text, _selected(text), NAME)
            changes.append(f"set memory.provider to {NAME} in {_config()}")
        if changes and not dry_run:
            _write(text)
        return links.add(_link(), plugin, _PROVIDER, dry_run=dry_run) + changes

    def uninstall(self, *, dry_run: bool) -> list[str]:
        text, changes = _read(), []
        if NAME in enabling.listed(text):
            text = enabling.disabled(text)
            changes.append(f"remove {NAME} from plugins.enabled in {_config()}")
        if _provider(text) == NAME:
            text = _checked(text, _deselected(text), "")
            changes.append(f"clear memory.provider in {_config()}")
        if changes and not dry_run:
            _write(text)
        return links.remove(_link(), _PROVIDER, dry_run=dry_run) + changes

    def next_step(self) -> str:
        if (other := _provider(_read())) not in ("", NAME):
            return f"Hermes runs one memory provider, and yours is {other}. To switch, run `{_SELECT}`."
        return "Restart Hermes."


def _config() -> Path:
    return Path(os.environ.get("HERMES_HOME", "").strip() or Path.home() / ".hermes").absolute() / "config.yaml"


def _link() -> Path:
    return _config().with_name("plugins") / NAME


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


def _checked(before: str, after: str, provider: str) -> str:
    """The edit is made on the text, to keep comments and layout, so check that it means what it should."""
    try:
        is_right = _split(after) == (provider, *_split(before)[1:])
    except (yaml.YAMLError, ValueError, AttributeError):
        is_right = False
    if not is_right:
        raise InvalidInput(f"{_config()} is laid out in a way that cannot be edited safely. Set memory.provider there.")
    return after


def _write(text: str) -> None:
    if text or _config().is_symlink():
        _config().parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_config(), text)
    else:
        _config().unlink()


def _selected(text: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    memory = value_of(yaml.compose(text), "memory")
    if memory is None:
        lead = newline * (text != "" and not text.endswith("\n"))
        return f"{text}{lead}memory:{MARK}{newline}  provider: {NAME}{MARK}{newline}"
    if provider := value_of(memory, "provider"):
        return _replaced(text, provider, NAME)
    start = memory.start_mark.index
    if not isinstance(memory, yaml.MappingNode):  # `memory:` with nothing under it
        rest = re.sub(r"(?=\r?\n|\Z)", f"{newline}  provider: {NAME}{MARK}", text[memory.end_mark.index :], count=1)
        return text[:start] + rest
    if memory.flow_style:
        return f"{text[: start + 1]}provider: {NAME}, {text[start + 1 :]}"
    first = memory.value[0][0].start_mark
    return f"{text[: first.index]}provider: {NAME}{MARK}{newline}{' ' * first.column}{text[first.index :]}"


def _deselected(text: str) -> str:
    without = re.sub(rf"(?m)^ +provider: {NAME}{MARK}(\r?\n|\Z)|(?<=\{{)provider: {NAME}, ", "", text)
    if without == text:
        provider = value_of(value_of(yaml.compose(text), "memory"), "provider")
        return _replaced(text, provider, "") if provider else text
    has_others = _split(text)[1]
    return without.replace(MARK, "") if has_others else re.sub(rf"(?m)^memory:{MARK}\r?\n", "", without)


def _replaced(text: str, scalar: yaml.Node, value: str) -> str:
    quote = getattr(scalar, "style", None) or ""
    before, after = text[: scalar.start_mark.index], text[scalar.end_mark.index :]
    if quote:
        return f"{before}{quote}{value}{quote}{after}"
    return before.removesuffix(" ") + f" {value}".rstrip() + after


INSTALLER = Hermes()
