"""Whether a fact still fits the reader's checkout."""

import re
from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from afterword.repo import fingerprints
from afterword.repo.checkout import is_commit, is_named_trunk
from afterword.repo.fingerprints import Renames
from afterword.repo.sighting import Standing, Work
from afterword.scope import known_branches, location, visibility
from afterword.scope.comparison import Comparison
from afterword.scope.visibility import Place, View
from afterword.store import records
from afterword.store.records import SCOPED, Record
from afterword.text.hashing import short_hash
from afterword.text.languages import is_small_talk
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.repo.history import History

_PATH = r"(?<![\w.-])(?:[\w-]*[./][\w./-]*\w|[\w-]+(?=/))"
_TAKEN_BACK = "The work that it was learned with has been taken back here."
_NOT_YET = "Learned with work that this checkout does not have."
_IN_DOUBT = "The work that it was learned with may not be here. Verify it."
_CAUTIONS = {"not yet": _NOT_YET, "in doubt": _IN_DOUBT, "unasked": _IN_DOUBT}


class Hit(NamedTuple):
    """A record that was found, and what to say with it. `explain` holds each signal's share of the score.

    `stale` means that the code which the fact describes has changed. `branch` names the unmerged branch on which it
    was learned, and `replaced` is then the text that it replaced, which may still be the truth here. `package` names
    the one that it is for, if the caller is outside it. `disputed` means that an open conflict is about it.
    `caution` says, in whole sentences, how else this checkout differs from the one that it was learned in.
    """

    record: Record
    score: float
    explain: dict[str, Any]
    stale: bool = False
    branch: str | None = None
    replaced: str | None = None
    package: str | None = None
    disputed: bool = False
    project: str | None = None  # the name of the other project that it was read from
    caution: str = ""

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def text(self) -> str:
        return self.record.text

    def to_dict(self, *, explain: bool = False) -> dict[str, Any]:
        shown = self.record.to_dict() | {"score": round(self.score, 4), "stale": self.stale}
        if self.project:
            shown["from_project"] = self.project
        if self.branch:
            shown |= {"unmerged_branch": self.branch, "replaced": self.replaced}
        if self.caution:
            shown["caution"] = self.caution
        if explain:
            shown["explain"] = self.explain
        return shown


def is_filler(fact: Record) -> bool:
    """Return whether a fact is nothing but small talk, such as "Done.", which no agent is told unasked."""
    return len(fact.text) < 30 and fact.stated_reach != "core" and is_small_talk(fact.text)


class Freshness:
    """Make one for each recall. It reads a file, and asks git a question, at most once."""

    def __init__(self, workspace: Workspace, place: Place | None = None) -> None:
        self._workspace, self._checkout, self._known_place = workspace, workspace.checkout, place
        self.renames = Renames(self._checkout)
        self._read = cache(lambda path: fingerprints.read(self._checkout, path))

    @cached_property
    def place(self) -> Place:
        return self._known_place or location.place(self._workspace)

    @cached_property
    def _compared(self) -> Comparison:
        return location.compared(self._workspace)

    @cached_property
    def _disputed(self) -> set[str]:
        db, scopes = self._workspace.db, self._workspace.scopes
        found = (one for scope in scopes for one in visibility.current(db, scope, "conflict", self.place))
        return {id for conflict in found for id in (conflict.fact, conflict.rival)}

    def label(self, hit: Hit) -> Hit:
        """Mark a hit that is for another package or branch, is disputed, or whose code has changed."""
        record = hit.record
        if record.type == "fact" and record.id in self._disputed:
            hit = hit._replace(disputed=True)
        if record.type != "fact" or record.project != self._workspace.project:
            return hit
        if record.package and not self.place.is_inside(record.package):
            hit = hit._replace(package=record.package)
        standing = self._compared.standings.get(record.doc)
        if record.doc in self.place.restored:
            hit = hit._replace(record=visibility.reopened(record))
        elif record.has_ended:
            standing = None
        if self.is_elsewhere(record):
            if standing == "taken back":
                return hit._replace(caution=_TAKEN_BACK)
            instead = self.instead_of(record)
            return hit._replace(branch=record.branch, replaced=instead[0].text if instead else None)
        if not self._checkout.root.name:  # the project's folder is missing, so nothing is known
            return hit
        if renamed := self._renamed_in(record):
            hit = hit._replace(caution=renamed)
        codes = [code for code in (record.code, *record.code_on_branches) if code]
        fits = any(all(self._holds(fingerprint, record) for fingerprint in code) for code in codes)
        if fits and not (record.supersedes and standing in _CAUTIONS):
            return hit
        before = records.get(self._workspace.db, record.supersedes) if record.supersedes else None
        replaced = before.text if before and before.text != record.text else None
        if self._is_from_unmerged_branch(record, standing, has_other_code=bool(codes)):
            return hit._replace(branch=record.origin["branch"], replaced=replaced)
        if standing in _CAUTIONS:
            hit = hit._replace(caution=f"{hit.caution} {_CAUTIONS[standing]}".strip(), replaced=replaced)
        is_stale = codes and not fits and standing != "not yet"
        return hit._replace(stale=True) if is_stale else hit

    def _renamed_in(self, fact: Record) -> str:
        """Say what the files and folders that a fact names are called now, if they have been renamed."""
        moved = {one["path"]: self.present_path(one["path"], fact) for one in fact.code}
        for name in (*fact.files, *re.findall(_PATH, fact.text[:2000])) if self._compared.renames else ():
            moved[name] = self._compared.present_name(self._checkout.root, name) or moved.get(name, name)
        return " ".join(f"{old} is now {new}." for old, new in moved.items() if old != new)

    def hit(self, record: Record) -> Hit:
        """Label a record that was picked by something other than a search."""
        return self.label(Hit(record, 0.0, {}))

    def is_elsewhere(self, record: Record) -> bool:
        return record.type == "fact" and not self.place.has_branch_of(record)

    def holds_here(self, fact: Record) -> bool:
        return visibility.visibility(self._workspace.db, fact, self.place).is_told

    def instead_of(self, record: Record) -> list[Record]:
        """Return what holds here in place of another branch's fact."""
        db, view = self._workspace.db, View(self._workspace.scopes, ("fact",), place=self.place)
        keyed = visibility.fact_under_key(db, self.place._replace(package=record.package), record.key or "")
        found = (keyed, *(records.get(db, id) for id in record.hides))
        return visibility.visible(db, view, dict.fromkeys(other.doc for other in found if other))

    def present_code(self, record: Record) -> str:
        """Return a hash that changes whenever the code that a fact describes does."""
        paths = [self.present_path(path, record) for path in record.files]
        code = [fingerprints.take(self._checkout, path, record.text) for path in paths]
        return short_hash(repr(code), 6)

    def present_path(self, path: str, record: Record) -> str:
        """Return where a fact's file is now, if git has seen it renamed."""
        commit = record.origin.get("commit", "")
        if self._read(path) is not None or not is_commit(commit):
            return path
        return self.renames.since(commit, path)

    def _holds(self, fingerprint: dict[str, Any], record: Record) -> bool:
        lines = self._read(self.present_path(fingerprint["path"], record))
        return lines is not None and fingerprints.matches(fingerprint, lines)

    def _is_from_unmerged_branch(self, record: Record, standing: Standing | None, *, has_other_code: bool) -> bool:
        """Return whether a project-wide fact may still be about a branch: by its code, or since nobody chose."""
        workspace, name, commit = self._workspace, record.origin.get("branch", ""), record.origin.get("commit", "")
        if record.branch or record.landed or is_named_trunk(name, workspace.settings.branches.trunks):
            return False
        if not self._checkout.git_dir or not is_commit(commit) or name == self._checkout.branch:
            return False
        if Work.of(record.work).lines:
            return standing == "not yet" and name != self._checkout.default_branch
        if SCOPED in record.origin and not has_other_code:
            return False
        if any(one.landed_at >= record.valid_from for one in known_branches.named(workspace.db, record.project, name)):
            return False
        from afterword.repo.history import Unknown
        from afterword.scope import arrival

        with suppress(Unknown):
            return arrival.lacks_branch_of(self._git, record)
        return True

    @cached_property
    def _git(self) -> "History":
        return location.history(self._workspace)
