"""Settings: the defaults here, then `config.toml`, then its tables for the project, then the environment."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from afterword import limits, system
from afterword.errors import InvalidInput
from afterword.home import write_atomically
from afterword.host_specs import HOSTS as HOSTS

_YES_OR_NO = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)


class Setting:
    def __init__(self, default: Any, about: str, low: int, high: int, choices: tuple[str, ...]) -> None:
        self.default, self.about, self.low, self.high, self.choices = default, about, low, high, choices

    @property
    def allowed(self) -> str:
        if isinstance(self.default, bool):
            return "true or false"
        if isinstance(self.default, int):
            return f"a whole number from {self.low} to {self.high}"
        if isinstance(self.default, list):
            return "a list of texts"
        return "one of " + ", ".join(self.choices) if self.choices else "a text"

    def read(self, value: Any, where: str) -> Any:
        """Return a value in this setting's type. Text, from the environment or the command line, is converted."""
        if isinstance(value, str):
            word = value.strip().lower()
            if isinstance(self.default, bool):
                value = _YES_OR_NO.get(word, value)
            elif isinstance(self.default, int) and word.isdecimal() and len(word) < 12:
                value = int(word)
            elif isinstance(self.default, list):
                value = _listed(value.strip())
            elif word in self.choices:
                value = word
        if (
            type(value) is not type(self.default)
            or (type(value) is int and not self.low <= value <= self.high)
            or (type(value) is list and not all(isinstance(item, str) for item in value))
            or (self.choices and value not in self.choices)
        ):
            raise InvalidInput(f"{where} is {value!r}, but must be {self.allowed}.")
        return value


def _listed(text: str) -> Any:
    """Read a list from JSON, or from items with commas. A shell may have taken the quotes out of `["a","b"]`."""
    if (parsed := limits.unquoted(text)) is not text:
        return parsed
    if text.startswith("[") and text.find("]") == len(text) - 1:
        text = text[1:-1]
    return [part.strip() for part in text.split(",") if part.strip()]


def setting(default: Any, about: str, low: int = 0, high: int = 10**9, choices: tuple[str, ...] = ()) -> Any:
    return Setting(default, about, low, high, choices)


class Capture:
    enabled: bool = setting(True, "Offer a quiet capture at a stop with enough new activity.")
    threshold: int = setting(20, "Activity needed. An edit counts 3, a prompt 2 and any other tool call 1.", low=1)
    min_gap_seconds: int = setting(600, "Least time between two offers in one session. A retry is exempt.")
    daily_cap: int = setting(24, "Most automatic captures a day, over all sessions and projects.")
    max_deferrals: int = setting(2, "Stops in a row that a closing question or a background task may put off.")
    guard_seconds: int = setting(300, "The guard on a capture or preview turn lifts by itself after this.", low=1)
    rate_limit_pause_seconds: int = setting(1800, "No capture is offered for this long after a rate limit.")
    background: bool = setting(True, "Capture in a fork that nobody waits for, where Claude Code runs mods.")
    background_percent: int = setting(10, "No fork starts while forks have cost over this share of a session.", low=1)
    idle_seconds: int = setting(240, "A fork captures what you last said after this long a silence. 0 turns it off.")
    after_exit: bool = setting(False, "Capture the remaining work with a model after the session. Spends your usage.")
    after_exit_threshold: int = setting(8, "Uncaptured activity that earns a last capture or a trace.", low=1)
    after_exit_turns: int = setting(4, "Most model turns for a capture after exit.", low=1, high=20)
    after_exit_seconds: int = setting(180, "Time limit for a capture after exit.", low=1, high=1800)
    claude_memory: bool = setting(True, "At each start, pick up what Claude Code has written to its own memory.")


class Branches:
    trunks: list[str] = setting(
        ["main", "master", "trunk", "develop", "development", "dev"],
        "Branches whose facts hold for the whole project, besides the default one. Patterns like release/* work.",
    )


class Briefing:
    tokens: int = setting(1300, "Size of the briefing. `recall.tokens` and the host's cap apply too.", low=100)
    next_steps_days: int = setting(14, "Next steps leave the briefing after this many days.")
    warning_days: int = setting(14, "Warnings leave the briefing after this many days.")
    conflict_days: int = setting(30, "Unanswered conflicts leave the briefing after this many days.")


class Recall:
    model: str = setting("Xenova/all-MiniLM-L6-v2", "Embedding model: multilingual, a hub name, a folder or none.")
    rest_seconds: int = setting(600, "A server frees its model after this long without a use. 0 keeps it loaded.")
    tokens: int = setting(2000, "Most that a conversation is told unasked between compactions, besides rules.", low=200)
    on_prompt: bool = setting(True, "Add the facts that a prompt's task calls for.")
    on_file: bool = setting(True, "Add the lessons, decisions and rules about a file that is read or edited.")
    on_failure: bool = setting(True, "Add the lesson that matches a failed command.")
    on_command: bool = setting(True, "Add the lessons that name a command, after it has run.")
    for_subagents: bool = setting(True, "Give a subagent the facts for its task and its files.")


class Save:
    dry_run_default: bool = setting(False, "A bare /save previews, and /save run writes. Captures ignore this.")
    priorities_key: str = setting("priorities", "The state document that holds the priorities.")
    priorities_cap: int = setting(15, "Most priorities. The lowest overflow into the backlog.", low=1, high=30)
    entity_categories: list[str] = setting(["project", "person", "product"], "Kinds of entity that /save looks for.")
    extra_captures: list[str] = setting([], "Other things that /save should record, in your words.")


class Skills:
    host: str = setting("auto", "Whose skill folder to use. auto: the host that proposed it.", choices=("auto", *HOSTS))
    folder: str = setting("", "Where approved skills go instead, relative to the repository or absolute.")
    format: str = setting("skill", "skill: NAME/SKILL.md. prompt: a plain NAME.md.", choices=("skill", "prompt"))


class Sleep:
    idle_seconds: int = setting(300, "A pass runs once a project has been idle for this long.", low=1)
    every_seconds: int = setting(21600, "A busy project gets a pass at least this often.", low=1)
    distill: bool = setting(False, "Merge duplicates, digest the journal and cool unused facts under pressure.")
    model_digests: bool = setting(False, "Let a model word the digests. Spends your usage.")
    warm_budget: int = setting(2000, "Facts in a project before distillation starts on them.")
    journal_budget: int = setting(500, "Undigested journal entries in a project before they are digested.")
    unused_days: int = setting(90, "Under pressure, a fact unused for this long moves to the cold tier.")
    activity_days: int = setting(30, "Activity records are pruned after this many days.", low=1)
    backups: int = setting(7, "Daily backups to keep. 0 turns them off.")


SECTIONS: dict[str, dict[str, Setting]] = {
    section.__name__.lower(): {key: value for key, value in vars(section).items() if isinstance(value, Setting)}
    for section in (Capture, Briefing, Recall, Branches, Save, Skills, Sleep)
}


class Settings:
    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        """Take checked values by dotted name, and fill in the defaults."""
        self.capture, self.briefing, self.recall = Capture(), Briefing(), Recall()
        self.save, self.skills, self.sleep, self.branches = Save(), Skills(), Sleep(), Branches()
        self.chosen = dict(values or {})
        for section, keys in SECTIONS.items():
            for key, spec in keys.items():
                setattr(getattr(self, section), key, self.chosen.get(f"{section}.{key}", spec.default))

    @property
    def is_set_up(self) -> bool:
        return any(name.startswith(("save.", "skills.")) for name in self.chosen)

    def to_dict(self) -> dict[str, Any]:
        return {f"{name}.{key}": getattr(getattr(self, name), key) for name, keys in SECTIONS.items() for key in keys}


def find(name: str, where: str = "") -> Setting:
    """Look a setting up by its dotted name. `where` is the file or variable that the name was read from, if any."""
    section, _, key = name.partition(".")
    if key in SECTIONS.get(section, ()):
        return SECTIONS[section][key]
    if section in SECTIONS:
        fault = f"no setting {name!r}. [{section}] has {', '.join(SECTIONS[section])}."
    else:
        fault = f"no section {section!r}. The sections are {', '.join(SECTIONS)}."
    raise InvalidInput(f"{where}: there is {fault}" if where else f"There is {fault}")


def load(file: Path, *project_folders: Path, environment: Mapping[str, str] = os.environ) -> Settings:
    """Read the settings for a project. The nearest table wins, and of its own folders' tables the last."""
    document = _parse(file)
    tables = document.pop("projects", {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise InvalidInput(f'{file}: write a project\'s settings as [projects."/path/to/it".capture].')
    values = dict(_checked(document, str(file)))
    by_folder = {
        os.path.realpath(os.path.expanduser(folder)): dict(_checked(table, f"{file}, project {folder}"))
        for folder, table in tables.items()
    }
    if by_folder:
        around = [parent for folder in project_folders for parent in reversed(folder.parents)]
        for folder in (*around, *project_folders):
            values.update(by_folder.get(str(folder), {}))
    for variable, text in environment.items():
        section, _, key = variable.removeprefix("AFTERWORD_").lower().partition("_")
        if variable.startswith("AFTERWORD_") and section in SECTIONS and text:
            values[f"{section}.{key}"] = find(f"{section}.{key}", variable).read(text, variable)
    return Settings(values)


def read_text(file: Path) -> str:
    try:
        if file.stat().st_size > limits.TEXT_BYTES:
            raise InvalidInput(f"{file} is over the limit of 1 MiB.")
        return file.read_bytes().decode("utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except UnicodeDecodeError:
        raise InvalidInput(f"{file} is not UTF-8 text. Save it again as UTF-8.") from None


def _parse(file: Path) -> dict[str, Any]:
    text = read_text(file)
    if not text:
        return {}
    # Importing the parser would cost each hook most of a Python start.
    cache = file.parent / "compiled" / "config.json"
    with suppress(OSError, ValueError, TypeError):
        source, parsed = json.loads(cache.read_bytes())
        if source == text:
            return dict(parsed)
    import tomli

    try:
        document = tomli.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{file} is not valid TOML: {error}") from None
    with suppress(OSError, TypeError):
        cache.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(cache, json.dumps([text, document]))
    return document


def _checked(table: Mapping[str, Any], where: str) -> Iterator[tuple[str, Any]]:
    for section, keys in table.items():
        if not isinstance(keys, dict):
            raise InvalidInput(f"{where}: {section!r} must be inside a section: {', '.join(SECTIONS)}.")
        for key, value in keys.items():
            name = f"{section}.{key}".lower()
            yield name, find(name, where).read(value, f"{where}: {name}")


def check(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Check and convert changes, by dotted name. None stands for "back to the default"."""
    specs = {name: find(name) for name in changes}
    return {name: None if value is None else specs[name].read(value, name) for name, value in changes.items()}


def edit(
    file: Path, changes: Mapping[str, Any], project_folder: Path | None = None, others: Iterable[Path] = ()
) -> None:
    """Change settings in place. The person's comments and layout stay. The project's `others` lose those settings."""
    import tomlkit

    checked = check(changes)
    with system.Lock(file.with_suffix(".lock")):
        _parse(file)
        document = tomlkit.parse(read_text(file))
        same, tables = set(map(str, others)) - {str(project_folder)}, document.get("projects", {})
        for name, value in checked.items():
            section, key = name.split(".")
            for folder in tables:
                if os.path.realpath(os.path.expanduser(folder)) in same:
                    tables[folder].get(section, {}).pop(key, None)
            table: Any = document
            steps = ["projects", str(project_folder), section] if project_folder else [section]
            for step in steps:
                table = table.setdefault(step, tomlkit.table(is_super_table=step != section))
            if value is None:
                table.pop(key, None)
            else:
                table[key] = value
        write_atomically(file, tomlkit.dumps(document))


def keep_for_part(file: Path, whole: Iterable[Path], part: Sequence[Path]) -> None:
    """Give some of a project's folders the settings that it has from all of them, filed under the last."""
    wanted, left = (load(file, *folders, environment={}).chosen for folders in (whole, part))
    if part and (missing := {name: value for name, value in wanted.items() if left.get(name) != value}):
        edit(file, missing, part[-1])


def move_table(file: Path, old: str, new: str) -> None:
    """File a project's settings under another folder. Those that are there already go first."""
    tables = _parse(file).get("projects", {})
    moving, there = (dict(_checked(tables.get(folder, {}), str(file))) for folder in (old, new))
    if moving:
        edit(file, moving | there, Path(new), [Path(old)])
