"""Keeping memory in step with the shared files, and telling the person about them.

The trunks' files hold for the project. On a branch, only the files that it changed are read, for it alone.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from afterword import rendering
from afterword.branches import marking
from afterword.errors import InvalidInput, StoreError
from afterword.privacy import tombstones
from afterword.repo.history import History, Unknown
from afterword.scope import branch_records, known_branches, location
from afterword.sessions import state, writing
from afterword.sharing import folder, ledger, trust
from afterword.sharing.folder import Folder
from afterword.sharing.ledger import GONE, TRUNK, Digests, Ledger, Link, Links
from afterword.sharing.trust import FOLDER
from afterword.store import news, records
from afterword.store.changes import Overtaken
from afterword.text.hashing import name_digest
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.sharing.entries import Entry
    from afterword.sharing.writer import FileWriter


class _File(NamedTuple):
    digest: str
    entry: "Entry | None"  # a deleted file has none


def _advance(ledger: Ledger, git: History, folder: Folder, base: str, edits: Digests) -> None:
    """Bring the ledger's view of the trunks' files forward.

    `base` is the last commit of a trunk that the checkout has, and `edits` is what is uncommitted on a trunk.
    """
    before = dict(ledger.committed)
    if base:
        living = git.trunk_tips or [base, *git.local.values()]
        if not all(commit in living or git.is_ancestor(commit, living) for commit in ledger.commits):
            ledger.commits = []  # a trunk was reset or rebased
        if git.trunks:
            _take_commit(ledger, git, folder, git.tips(git.trunks[0])[0])
        _take_commit(ledger, git, folder, base)
    edited = {}
    for worktree, theirs in ledger.edited.items():
        if os.path.isdir(bytes.fromhex(worktree)):  # an edit gives way to a later commit of its file
            edited[worktree] = {name: theirs[name] for name in theirs if before.get(name) == ledger.committed.get(name)}
    edited[os.fsencode(git.checkout.root).hex()] = edits
    ledger.edited = {worktree: theirs for worktree, theirs in edited.items() if theirs}


def _take_commit(ledger: Ledger, git: History, folder: Folder, commit: str) -> None:
    """Apply what a commit changed since it left those that were read. An older one changes nothing."""
    if not ledger.commits:
        ledger.commits, ledger.committed = [commit], dict(folder.at(commit))
    elif commit not in ledger.commits and not git.is_ancestor(commit, ledger.commits):
        old, new = folder.at(git.fork(commit, ledger.commits)), folder.at(commit)
        kept = {name: digest for name, digest in ledger.committed.items() if name in new or name not in old}
        ledger.committed = kept | {name: digest for name, digest in new.items() if digest != old.get(name)}
        ledger.commits = [*(one for one in ledger.commits if not git.is_ancestor(one, [commit])), commit]


@dataclass
class Reading:
    """What a look at the shared files found and did."""

    trusted: bool
    files: int = 0
    from_others: int = 0  # those that this clone did not write
    changesets: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)  # the cause, by path
    broken: Digests = field(default_factory=dict)  # the content of each of those, by path

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "broken"}


def look(workspace: Workspace, seconds: float) -> Reading:
    """Follow the files. In a clone that is not trusted, only count them."""
    reading = Reading(trust.is_trusted(workspace))
    if (workspace.checkout.root / FOLDER) == workspace.home.path:
        return reading
    try:
        names = folder.names(workspace.checkout)
        reading.files, reading.from_others = len(names), len(names.keys() - ledger.load(workspace).written.keys())
        session = state.get(workspace.db, workspace.origin.get("session", ""))
        if reading.trusted and not writing.is_previewing(session):
            with suppress(StoreError, Unknown, Overtaken):
                _Follower(workspace, reading, seconds).run()
    except InvalidInput as error:
        reading.problems[FOLDER] = str(error)
    return reading


class _Follower:
    def __init__(self, workspace: Workspace, reading: Reading, seconds: float) -> None:
        self._workspace, self._db, self._reading, self._seconds = workspace, workspace.db, reading, seconds
        self._git, self._folder = location.history(workspace, seconds), folder.Folder(workspace.checkout)
        self._ledger = ledger.load(workspace)
        self._saved = deepcopy(self._ledger)
        self._committed_before = self._saved.committed

    def run(self) -> None:
        checkout, git = self._workspace.checkout, self._git
        head, branch = checkout.head()[1], location.branch(self._workspace)
        if not head and checkout.git_dir and git.local:
            return  # git failed, or this is a branch that starts from nothing
        base = git.fork(head, git.trunk_tips) if branch and head else head
        changed = self._folder.changes_since(base)
        if checkout.git_dir and any((checkout.git_dir / name).is_dir() for name in ("rebase-merge", "rebase-apply")):
            self._read(changed)  # the files are half way, so only report the broken ones
            return
        _advance(self._ledger, git, self._folder, base, {} if branch else changed)
        self._follow_trunk()
        self._publish_committed()
        if branch:
            self._follow_branch(branch, changed)
        if self._ledger != self._saved:
            with self._db.transaction():
                self._save()

    @cached_property
    def _own_name(self) -> str | None:
        return self._workspace.checkout.git("config", "user.name")

    @cached_property
    def _last_commits(self) -> dict[str, tuple[float, str]]:
        """The time and author of each file's last commit, by path, unless it has been edited since."""
        git, plain_paths = self._workspace.checkout.git, ("-c", "core.quotePath=false")
        log = git(*plain_paths, "log", "--format=/%ct %an", "--name-only", "-1000", "--", FOLDER, seconds=self._seconds)
        edited = (git(*plain_paths, "diff", "--name-only", "HEAD", "--", FOLDER) or "").split("\n")
        found, commit = dict[str, tuple[float, str]](), (0.0, "")
        for line in filter(None, (log or "").split("\n")):
            if line.startswith("/"):
                at, _, author = line[1:].partition(" ")
                commit = float(at), author
            elif line not in edited:
                found.setdefault(line, commit)
        return found

    def _follow_trunk(self) -> None:
        layer, wanted = self._ledger.layers.setdefault(TRUNK, {}), self._ledger.trunk_files()
        self._take_over_landed(layer)
        due = self._read(_differing(dict.fromkeys(layer, GONE) | wanted, layer))
        for name, file in due.items():
            own = self._ledger.written.get(name)
            was_committed = name in self._saved.committed or name in self._ledger.committed
            if not file.entry and own and not was_committed and self._folder.is_on_another_branch(name):
                # It left for a pull request, and is still the sharer's.
                due[name] = _File(GONE, self._as_shared(own))
        if due:
            self._write(due, layer, {})

    def _publish_committed(self) -> None:
        """Let the team have what was read from drafts that have been committed since the last look."""
        before, now = self._committed_before, self._ledger.committed
        links = [
            link
            for name, link in self._ledger.layers[TRUNK].items()
            if link.digest == now.get(name, GONE) != before.get(name, GONE)
        ]
        if not links:
            return
        from afterword.sharing.writer import FileWriter

        with self._workspace.change("share", source="share").applying() as change:
            writer = FileWriter(self._workspace, change, {})
            for record in filter(None, (records.get(self._db, link.id) for link in links)):
                writer.publish(record)

    def _is_draft(self, name: str, digest: str, branch: str) -> bool:
        """Say whether no commit has this content, or this deletion."""
        committed = self._folder.at(self._workspace.checkout.head()[1]) if branch else self._ledger.committed
        if digest == GONE and not branch and name not in self._committed_before:
            return True
        return digest != committed.get(name, GONE)

    def _follow_branch(self, branch: str, changed: Digests) -> None:
        """Follow, for one branch, the files in which git says that it differs from the trunk."""
        workspace = self._workspace
        known = known_branches.living(self._db, workspace.project, branch)
        layer = self._ledger.layers.get(known.id, {}) if known else {}
        inherited = location.place(workspace).inherited
        for record in branch_records.held(self._db, workspace.project) if inherited else ():
            name = ledger.file_of(record)
            if name and record.doc in inherited:
                changed.setdefault(name, self._folder.digests.get(name, GONE))
        due = self._read(_differing(changed, layer))
        due = {name: file for name, file in due.items() if not file.entry or file.entry.type == "fact"}
        withdrawn = tuple(layer.keys() - changed.keys())
        if withdrawn or due:
            on_branch = marking.note_branch(workspace, list(map(self._path, due)))
            if known := known_branches.living(self._db, workspace.project, branch):
                self._write(due, self._ledger.layers.setdefault(known.id, layer), on_branch, withdrawn)

    def _take_over_landed(self, trunk: Links) -> None:
        """Link the trunk's files to the records that have landed, since review may have edited or dropped a file."""
        layers = self._ledger.layers
        if len(layers) == 1:
            return
        read = self._ledger.commits
        if not all(tip in read or self._git.is_ancestor(tip, read) for tip in self._git.trunk_tips):
            return  # more was fetched for a trunk than has been read
        known = {branch.id for branch in known_branches.every(self._db, self._workspace.project)}
        for id in layers.keys() - {TRUNK}:
            for name, link in layers[id].items():
                record = records.get(self._db, link.id) if link.digest != GONE else None
                if record and record.shared_on_branch and not record.branch and not record.has_ended:
                    trunk[name], layers[id][name] = link, link._replace(id="")
            if id not in known:
                del layers[id]

    def _read(self, digests: Digests) -> dict[str, _File]:
        """Parse these files. Broken ones are reported and left out."""
        found: dict[str, _File] = {}
        for name, digest in sorted(digests.items(), key=lambda item: self._path(item[0])):
            from afterword.sharing import entries  # most starts have no file to parse

            try:
                if digest == GONE:
                    found[name] = _File(GONE, None)
                elif (text := self._folder.text(name, digest)) is not None:
                    found[name] = _File(digest, entries.parse(text))
            except InvalidInput as error:
                self._reading.problems[self._path(name)] = str(error)
                self._reading.broken[self._path(name)] = digest
        return found

    def _path(self, name: str) -> str:
        return self._folder.path(name, self._ledger.commits)

    def _as_shared(self, own: Link) -> "Entry | None":
        from afterword.sharing.entries import Entry

        record = records.get(self._db, own.id)
        return Entry.of(record) if record and not record.branch else None

    def _write(
        self, due: dict[str, _File], layer: Links, on_branch: dict[str, Any], withdrawn: Sequence[str] = ()
    ) -> None:
        """Follow what is committed in one changeset, and the drafts in another, which is the person's alone."""
        from afterword.sharing.writer import DRAFT

        branch = on_branch.get("branch", "")
        drafts = {name: file for name, file in due.items() if self._is_draft(name, file.digest, branch)}
        committed = {name: file for name, file in due.items() if name not in drafts}
        if committed or withdrawn:
            self._write_as("share", committed, layer, on_branch, withdrawn)
        if drafts:
            self._write_as(DRAFT, drafts, layer, on_branch, ())

    def _write_as(
        self, kind: str, due: dict[str, _File], layer: Links, on_branch: dict[str, Any], withdrawn: Sequence[str]
    ) -> None:
        """Write one changeset. Deletions come last, so that a renamed file keeps its record."""
        from afterword.sharing.writer import FileWriter
        from afterword.write import conflicts

        change = self._workspace.change(kind, source="share")
        writer = FileWriter(self._workspace, change, on_branch)
        deadline = time.monotonic() + self._seconds
        with change.applying():
            for name in withdrawn:
                writer.withdraw(name, self._ids(name, layer))
                del layer[name]
            for name, (digest, entry) in sorted(due.items(), key=lambda item: item[1].entry is None):
                if entry:
                    layer[name] = Link(digest, self._put(writer, name, digest, entry, layer))
                else:
                    self._delete(writer, name, layer)
                if time.monotonic() > deadline:
                    break
            conflicts.follow_facts(change)
            self._save()
        if change.counts:
            self._reading.changesets.append(change.id)

    def _put(self, writer: "FileWriter", name: str, digest: str, entry: "Entry", layer: Links) -> str:
        """Write what a file says, and return the id of the record that stands for it."""
        own, last = self._ledger.written.get(name), layer.get(name)
        if own and digest in (own.digest, GONE):  # as `share` wrote it, which is no news to this clone
            shared = records.get(self._db, own.id)
            has_followed = last and (last.id != own.id or (shared and shared.status == "archived"))
            if not shared or (not has_followed and shared.branch in ("", writer.place.branch)):
                return own.id
        if purged := tombstones.of_words(self._db, writer.change.project, entry.text):
            return purged
        path = self._path(name)
        committed_at, committer = self._last_commits.get(path, (None, ""))
        written_at = None
        if not last and not writer.place.branch:  # the trunk has not read it before, so it may be older than memory
            written_at = committed_at
            if past := writer.has_moved_past(path, entry, is_own=bool(own), written_at=written_at):
                return past.id
        ids = self._ids(name, layer)
        if writer.place.branch and last and last.digest == GONE:
            writer.withdraw(name, ids)
        others = {link.id for other, link in layer.items() if other != name and link.digest != GONE}
        before = [one for one in writer.standing_for(name, ids) if one.id not in others or entry.is_said_by(one)]
        if not entry.author and committer != self._own_name:
            entry = entry._replace(author=committer[:200])
        return writer.put(name, entry, before, written_at).id

    def _delete(self, writer: "FileWriter", name: str, layer: Links) -> None:
        """Retire a deleted file's record, unless another file says the same, or it was corrected here since."""
        ids = self._ids(name, layer)
        said = {record.text for id in ids if (record := records.get(self._db, id))}
        layer[name] = Link(GONE, ids[0] if ids else "")
        others = {link.id: other for other, link in layer.items() if link.digest != GONE}
        for record in writer.standing_for(name, ids):
            if record.id in others or not (record.text in said or record.shared):
                continue
            writer.delete(record, ids)
            # Two files had the same key, and the other one's value holds again.
            if rival := others.get(record.supersedes or ""):
                for digest, entry in self._read({rival: layer[rival].digest}).values():
                    if entry:
                        layer[rival] = Link(digest, writer.put(rival, entry, []).id)

    def _ids(self, name: str, layer: Links) -> list[str]:
        """Return the ids of the records that have stood for a file."""
        links = (layer.get(name), self._ledger.layers[TRUNK].get(name), self._ledger.written.get(name))
        return [link.id for link in links if link and link.id]

    def _save(self) -> None:
        """Store the ledger, unless another process has changed it. Call it inside a transaction."""
        if ledger.load(self._workspace) != self._saved:
            raise Overtaken("Another process has just read the shared files.")
        ledger.save(self._workspace, self._ledger)
        self._saved = deepcopy(self._ledger)


def _differing(wanted: Digests, layer: Links) -> Digests:
    return {name: digest for name, digest in wanted.items() if name not in layer or layer[name].digest != digest}


def take_notice(workspace: Workspace, reading: Reading) -> str:
    """Return what the person has yet to be told about the files, and count it as told.

    An untrusted clone invites them once to trust it. A trusted one names each broken file once.
    """
    db, (project, clone) = workspace.db, trust.clone_of(workspace)
    is_first_sight = (reading.trusted or reading.from_others) and news.first_time(db, project, "shared files", clone)
    unread = reading.from_others if is_first_sight and not reading.trusted else 0
    untold = []
    for path, cause in reading.problems.items() if reading.trusted else ():
        if news.first_time(
            db, project, "broken file", name_digest(ascii([clone, path, reading.broken.get(path, cause)]))
        ):
            untold.append((path, cause))
    if not (unread or untold):
        return ""
    return rendering.render(workspace.home, "notices/shared.md", unread=unread, problems=untold)
