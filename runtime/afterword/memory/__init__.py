"""The public API. The CLI, the MCP server and the viewer come through here, or through `facade` for the rest."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self, TextIO

from afterword.branches import deciding, noticing
from afterword.errors import Refused
from afterword.home import Home
from afterword.index import maintenance
from afterword.memory.base import StrPath, chosen
from afterword.memory.documents import Documents
from afterword.memory.purging import Purging
from afterword.memory.reading import Searching
from afterword.memory.reviewing import Reviewing
from afterword.sessions import consent, state, tracker
from afterword.sharing import noticing as shared_files
from afterword.store import changes
from afterword.store.changes import Changeset
from afterword.store.records import TYPES, Record
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.importers.export import Exported
    from afterword.importers.importing import Imported
    from afterword.sharing.block import Block
    from afterword.sharing.following import Reading
    from afterword.sharing.publishing import Shared
    from afterword.sleep.cycle import Pass
    from afterword.sync.running import Outcome


__all__ = ["Memory", "StrPath"]


class Memory(Documents, Searching, Purging, Reviewing):
    """One project's memory, together with the user's own. Open it with `Memory.open`."""

    @classmethod
    def open(cls, project: StrPath = ".", home: StrPath | None = None, *, agent: str | None = None) -> Self:
        """`agent` names the writer in each record's origin."""
        workspace = Workspace.open(project, Home(home))
        workspace.origin = {"agent": agent or "", "session": consent.shell_session()}
        if consent.in_agent_shell() and not workspace.origin["session"]:  # some hosts name none, and a pause must hold
            seen = sorted(state.latest(workspace.db, workspace.project, 20), key=lambda one: -one.seen_at)
            workspace.origin["session"] = next((one.id for one in seen[:1] if one.is_paused and not one.ended_at), "")
        memory = cls(workspace)
        workspace.asker = "agent's shell" if consent.in_agent_shell() else "person"
        return memory

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Branches

    def branches(self) -> list[deciding.BranchFacts]:
        """Those that have facts of their own: unmerged ones, and deleted ones whose facts were set aside."""
        noticing.notice(self.workspace, noticing.AT_LEISURE)
        return deciding.listed(self.workspace)

    def keep_branch(self, name: str) -> Changeset:
        """Have a branch's facts hold for the project, as if it had been merged."""
        with self._writing("landing") as change:
            deciding.keep(self.workspace, change, name)
        return changes.find(self._db, change.id, self.workspace.project)

    def drop_branch(self, name: str) -> Changeset:
        """Leave a branch's facts in the archive, and stop asking about them."""
        with self._writing("branch") as change:
            deciding.drop(self.workspace, change, name)
        return changes.find(self._db, change.id, self.workspace.project)

    # Files shared with a team

    def share(self, *ids: str) -> list["Shared"]:
        """Write this project's facts and approved rules, by id or key, as one file each under `.afterword/`."""
        from afterword.sharing import publishing

        tracker.require_writable(self.workspace)
        return publishing.share(self.workspace, [self.get(id) for id in ids])

    def share_with_team(self, *ids: str) -> list[Record]:
        """Let this project's team channels carry these facts and approved rules, though they are private."""
        from afterword.sharing import publishing

        self._require_person("share what is private")
        tracker.require_writable(self.workspace)
        chosen = [self.get(id) for id in ids]
        if preferences := [record.short_id for record in chosen if record.kind == "preference"]:
            raise Refused(f"{preferences[0]} is a preference, which no team is sent. Make it a fact or a rule first.")
        return publishing.give_to_the_team(self.workspace, chosen)

    def shared(self) -> "Reading":
        """Follow `.afterword/` now, if this clone is trusted, and say what was found."""
        from afterword.sharing import following

        noticing.notice(self.workspace, noticing.AT_LEISURE)
        return following.look(self.workspace, shared_files.AT_LEISURE)

    def trust_shared(self, trusted: bool = True) -> "Reading":
        """Have this clone read `.afterword/` from now on, or stop it. What was read stays."""
        from afterword.sharing import ledger

        self._require_person("decide whether shared files are trusted")
        ledger.set_trust(self.workspace, trusted)
        return self.shared()

    def share_rules_to(self, path: StrPath = "AGENTS.md") -> "Block":
        """Keep the project's approved rules in a marked block of a file. A relative path is from the root."""
        from afterword.sharing import block

        tracker.require_writable(self.workspace)
        return block.write(self.workspace, path)

    # Upkeep, import and export

    def reindex(self) -> None:
        """Rebuild the keyword index, and return once every record is embedded."""
        maintenance.reindex(self.workspace)

    def sleep(self, dry_run: bool = False) -> "Pass":
        """Run one pass of the sleep cycle now."""
        from afterword.sleep import cycle

        return cycle.run(self.workspace, dry_run=dry_run)

    def import_from(
        self, source: str, path: StrPath | None = None, *, dry_run: bool = False, trust: bool = False
    ) -> "Imported":
        """Bring in another store, as one changeset. Its rules arrive pending unless it is trusted."""
        from afterword.importers import importing

        return importing.run(self.workspace, source, path, dry_run=dry_run, trust=trust)

    def export(
        self,
        file: TextIO,
        format: str = "jsonl",
        *,
        all_projects: bool = False,
        scope: str | None = None,
        types: Sequence[str] = (),
    ) -> "Exported":
        """Returns how many personal notes and conversations the file holds."""
        from afterword.importers import export

        chosen("scope", [scope] if scope else [], ("project", "user"))
        wanted = chosen("type", types, TYPES)
        return export.write(self.workspace, file, format, all_projects=all_projects, scope=scope, types=wanted)

    def sync(self, channel: str | None = None) -> list["Outcome"]:
        """Exchange decisions with one channel or all, now. One that fails has its `error`, and stops no other."""
        from afterword.sync import running

        return running.run(self._db, channel)
