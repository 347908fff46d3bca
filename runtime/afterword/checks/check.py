"""The forms of a check: reading one, holding it to its own examples, and applying it."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from afterword.checks import paths, patterns
from afterword.checks.acts import Act, Effects, Kind, effects_of
from afterword.errors import InvalidInput, require

FORMS = (("command",), ("path",), ("read",), ("path", "adds"), ("after", "run"), ("after", "edit"))
FIELDS = ("command", "path", "read", "adds", "after", "run", "edit", "breaks", "fine")
LONGEST_FIELD = 500


class Bounds(NamedTuple):
    """The part of a project that a rule is for."""

    globs: Sequence[str] = ()
    package: str = ""

    def has_file(self, file: str, effects: Effects) -> bool:
        is_covered = not self.globs or any(effects.covers(glob, file) for glob in self.globs)
        return is_covered and self._is_in_package(file, effects)

    def has_folder(self, folder: str, effects: Effects) -> bool:
        reached = (paths.reaches(glob, folder, effects.root_of(folder), effects.home) for glob in self.globs)
        return (not self.globs or any(reached)) and self._is_in_package(folder, effects)

    def _is_in_package(self, path: str, effects: Effects) -> bool:
        return not self.package or paths.within(path, posixpath.join(effects.root_of(path), self.package)) is not None


EVERYWHERE = Bounds()


class Check(NamedTuple):
    """A check that has passed its own examples. Make one with `parse`."""

    command: str = ""
    path: str = ""
    read: str = ""
    adds: str = ""
    after: str = ""
    run: str = ""
    edit: str = ""
    breaks: str = ""
    fine: str = ""
    # A command's pattern is read in the narrowest way that catches its example. So `npm` is not found in `grep npm`,
    # nor `git.*--force` in a commit message, while `--no-verify` and `psql.*DROP TABLE` work as they were meant.
    anywhere: bool = False
    in_prose: bool = False
    # `git push` is also found in `git -C web push`, unless such options are what makes the example `fine`.
    skips_options: bool = False

    @classmethod
    def parse(cls, given: object) -> "Check":
        """Read a check from a mapping. If it is no good, raise `InvalidInput` with the cause."""
        check = cls()._replace(**_fields(given))  # type: ignore[arg-type]
        for pattern in filter(None, (check.command, check.adds, check.run)):
            patterns.compiled(pattern)
        if check.command or check.run:
            check = check._narrowest(check.breaks if check.command else check.fine)
            skipping = check._replace(skips_options=True)
            check = check if check.command and skipping._catches(check.fine) else skipping
        check._try_examples()
        return check

    def to_dict(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in FIELDS if getattr(self, name)}

    @property
    def watches(self) -> Literal["command", "read", "edit", "finishing"]:
        if self.command:
            return "command"
        if self.read:
            return "read"
        return "edit" if self.path else "finishing"

    @property
    def described(self) -> str:
        """What it stops, in a sentence or two for whoever approves it."""
        if self.after:
            needed = f"running a command such as `{self.fine}` (pattern `{self.run}`)"
            needed = needed if self.run else f"an edit to `{self.edit}`"
            return f"Stops the agent from finishing, once, if an edit to `{self.after}` was not followed by {needed}."
        if self.command:
            stopped = f"shell commands that {'contain' if self.anywhere else 'start with'} the pattern `{self.command}`"
        elif self.adds:
            stopped = f"edits to `{self.path}` that add the pattern `{self.adds}`"
        else:
            stopped = f"writing to `{self.path}`" if self.path else f"reading `{self.read}`"
        return f"Stops {stopped}, such as `{self.breaks}`. It lets `{self.fine}` through."

    def stops(self, effects: Effects, bounds: Bounds = EVERYWHERE) -> bool:
        """Return whether one act breaks it. No single act breaks a check on finishing."""
        if self.command:
            return self._is_run(self.command, effects, bounds)
        if self.read:
            return any(_takes_in(self.read, file, effects, bounds) for file in effects.reads)
        added = _written(self.path, effects, bounds) if self.path else []
        if added and self.adds:
            return patterns.is_found(self.adds, added, anywhere=True)
        return bool(added)

    def is_owed(self, history: Iterable[Effects], bounds: Bounds = EVERYWHERE, *, is_owed: bool = False) -> bool:
        """Return whether these acts, in order, end with an edit that is still waiting for what must follow it."""
        for effects in history if self.after else ():
            if _written(self.after, effects, bounds):
                is_owed = True
            if is_owed and self._is_met_by(effects):
                is_owed = False
        return is_owed

    def _is_met_by(self, effects: Effects) -> bool:
        if self.run:
            return self._is_run(self.run, effects, EVERYWHERE)
        return bool(_written(self.edit, effects, EVERYWHERE))

    def _is_run(self, pattern: str, effects: Effects, bounds: Bounds) -> bool:
        runs = [run for run in effects.runs if bounds == EVERYWHERE or bounds.has_folder(run.folder, effects)]
        runs = [run for run in runs if self.skips_options or not run.skips_options]
        texts = [run.text if self.in_prose else run.without_prose for run in runs]
        return bool(texts) and patterns.is_found(pattern, texts, anywhere=self.anywhere)

    def _narrowest(self, example: str) -> "Check":
        from afterword.checks import shell

        require(shell.has_parser(), "A check on commands needs tree-sitter, which is missing. Run `afterword doctor`.")
        effects = effects_of(Act("command", example))
        for in_prose, anywhere in ((False, False), (False, True), (True, False), (True, True)):
            check = self._replace(in_prose=in_prose, anywhere=anywhere)
            if check._is_run(self.command or self.run, effects, EVERYWHERE):
                return check
        return self

    def _try_examples(self) -> None:
        hint = " A pattern sees one simple command at a time, without its variables, quotes or redirections."
        missed = f"The check does not catch its own `breaks`, {self.breaks!r}."
        if self.after:
            require(_written(self.after, _example("edit", self.breaks), EVERYWHERE), f"{missed} Give an edited file.")
            what = "command" if self.run else "file"
            unmet = f"The check's `fine`, {self.fine!r}, must be a {what} that satisfies it, and is not."
            require(self._is_met_by(_example("command" if self.run else "edit", self.fine)), unmet)
            return
        require(self._catches(self.breaks), missed + hint if self.command else missed)
        require(not self._catches(self.fine), f"The check stops its own `fine`, {self.fine!r}.")

    def _catches(self, example: str) -> bool:
        if self.adds:
            return patterns.is_found(self.adds, [example], anywhere=True)
        if self.command:
            return self.stops(_example("command", example))
        return self.stops(_example("read" if self.read else "edit", example))


def _fields(given: object) -> dict[str, str]:
    """Return the fields that are filled in, if they make one of the forms."""
    if not isinstance(given, Mapping):
        raise InvalidInput('A check must be an object, such as {"command": ..., "breaks": ..., "fine": ...}.')
    for name in given:
        require(name in FIELDS, f"A check has no field {str(name)[:40]!r}. Its fields are {', '.join(FIELDS)}.")
    fields = {name: value for name, value in given.items() if value not in (None, "")}
    for name, value in fields.items():
        require(isinstance(value, str) and value.strip(), f"A check's `{name}` must be text.")
        require(len(value) <= LONGEST_FIELD, f"A check's `{name}` may have at most {LONGEST_FIELD} characters.")
    form = [name for name in fields if name not in ("breaks", "fine")]
    forms = ", ".join(" with ".join(f"`{name}`" for name in one) for one in FORMS)
    has = " with ".join(f"`{name}`" for name in form) or "none"
    require(set(form) in map(set, FORMS), f"A check has just one of: {forms}. This one has {has}.")
    require("breaks" in fields, "A check needs `breaks`: an example that it must catch.")
    require("fine" in fields, "A check needs `fine`: an example that it must let through.")
    return fields


def _example(kind: Kind, text: str) -> Effects:
    return effects_of(Act(kind, text))


def _takes_in(glob: str, file: str, effects: Effects, bounds: Bounds) -> bool:
    return effects.covers(glob, file) and bounds.has_file(file, effects)


def _written(glob: str, effects: Effects, bounds: Bounds) -> list[str]:
    """Return the text that is added to each written file that a glob takes in."""
    return [added for file, added in effects.writes if _takes_in(glob, file, effects, bounds)]
