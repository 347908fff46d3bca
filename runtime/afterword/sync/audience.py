"""What may leave for a channel, and what may come in from it. The table in docs/sync.md says the same."""

from dataclasses import replace

from afterword.merge import merging, resolving
from afterword.merge.merging import Version
from afterword.privacy import tombstones
from afterword.privacy.tombstones import Tombstone
from afterword.repo.checkout import Checkout
from afterword.store import arrangements, audiences, decisions, exchange, projects, records
from afterword.store.database import Database
from afterword.store.decisions import Decision, Stored
from afterword.store.records import Record
from afterword.sync import team_records
from afterword.sync.channels import Channel


class Audience:
    """Everyone who reads one channel. Make a new one after projects have been merged or split."""

    def __init__(self, db: Database, channel: Channel) -> None:
        self._db, self.channel = db, channel
        if channel.is_team:
            project, clone = repository_of(db, channel)
            self.channel, self._ids = replace(channel, project=project), audiences.ids_of(db, channel.project)
            self._remotes = [(clone and clone.remote()) or channel.remote or "", channel.remote or ""]

    def outgoing(self, version: str) -> Version | None:
        """Return a version as this audience may see it, if they are to be sent it."""
        db, channel = self._db, self.channel
        rows = exchange.rows_of(db, version)
        if not rows or tombstones.has(db, version):
            return None
        if channel.is_team:
            shared = self._for_the_team(rows)
            return shared and _addressed(merging.without_own_words(shared), channel.project)
        is_talk = rows[-1].type == "episode" or rows[-1].kind == "session_trace"
        decided = [decision for decision in decisions.of(db, version) if not decision.data.get("here")]
        return Version(rows, decided) if channel.episodes or not is_talk else None

    def incoming(self, version: Version) -> Version | None:
        """Return a version as it may be merged. A teammate has no say in who else may have a record that is here."""
        if not self.channel.is_team:
            return version
        ours = audiences.of_project(self._db, self.channel.project, self._remotes[0])
        version = _addressed(merging.without_own_words(version), ours)
        rows, held = version.rows, decisions.last_row(self._db, version.rows[-1].id)
        if held is None:
            return version if rows[-1]._replace(branch="").suits_a_team else None
        if not (self._was_shared(held) or self.may_have(held)):
            is_not_theirs = not held.audience or self._is_split_off(held)
            if is_not_theirs and not team_records.is_withdrawn(self._db, self.channel.id, held.id):
                team_records.mark_shared(self._db, self.channel.id, [held.id])  # they have it, so it is to be withdrawn
            return None
        return Version(rows, [decision for decision in version.decisions if "audience" not in decision.data])

    def may_have(self, record: Record) -> bool:
        """Say whether a record is for this team. Merging two projects gives neither's team the other's records."""
        is_theirs = audiences.admits(record.audience, self._ids, *self._remotes) or self._was_shared(record)
        return record.project == self.channel.project and record.suits_a_team and is_theirs

    def due(self, stored: Stored) -> list[str]:
        """Return the versions that may have to be sent because of one decision."""
        db, is_theirs = self._db, stored.via == self.channel.id
        if not self.channel.is_team:
            return [] if is_theirs else [stored.version]
        row = decisions.last_row(db, stored.version)
        if row is None or self._is_private(stored.decision):
            return []
        if is_theirs:  # it may bear on one of ours that had ended unsent
            relatives = (decisions.last_row(db, id) for id in self._relatives(row))
            return [one.id for one in relatives if one and one.has_ended and not self._was_shared(one)]
        if stored.decision.data.get("audience"):  # it was private when it replaced these, so the team has not heard
            return [*(one.id for one in records.versions(db, row) if self._was_shared(one)), row.id]
        return [row.id]

    def to_withdraw(self) -> list[Record]:
        """Return this person's records that the team has, and that are private or have been split off."""
        astray = team_records.astray(self._db, self.channel.id, self.channel.project)
        split_off = list(filter(self._is_split_off, astray))
        private = [record for record in astray if not record.audience and record not in split_off]
        return split_off + team_records.sort_out(self._db, private)

    def _is_split_off(self, record: Record) -> bool:
        return self.channel.project in arrangements.origins(self._db, record.project)[1:]

    def purge_may_leave(self, tombstone: Tombstone) -> bool:
        if not self.channel.is_team:
            return True
        return not tombstone.withdrawn and team_records.is_shared(self._db, self.channel.id, tombstone.version)

    def purge_may_come(self, tombstone: Tombstone) -> bool:
        if not self.channel.is_team:
            return True
        held = decisions.last_row(self._db, tombstone.version)
        return held is None or self._was_shared(held) or self.may_have(held)

    def _for_the_team(self, rows: list[Record]) -> Version | None:
        """The state that leaves follows from the decisions that leave, and from nothing else that is stored here."""
        last, was_shared = rows[-1], self._was_shared(rows[-1])
        if not self._hears_of(last):
            return None
        decided = resolving.for_others(decisions.of(self._db, last.id))
        public = [decision for decision in decided if not self._is_private(decision)]
        if not any(decision.verb == "add" for decision in public):
            return None
        state = resolving.fold(last, public)
        holds = last.is_current
        if state:
            last = last._replace(status=state.record.status, valid_to=state.record.valid_to).with_data(
                state.record.data
            )
        origin = {
            "author": rows[0].origin.get("author") or self.channel.author,
            "commit": last.origin.get("commit", ""),
        }
        version = Version([last._replace(origin=origin)], public)
        if last.type == "rule":
            return self._proposal(version, holds=holds, stands=bool(state) and not last.has_ended)
        if was_shared or holds:
            return version
        # One that has ended leaves only if it may have ended one of the team's too. Older history stays here.
        has_ended_lately = state and public == decided and public[-1].clock > self.channel.joined_at
        is_shared = (team_records.is_shared(self._db, self.channel.id, id) for id in self._relatives(last))
        return version if has_ended_lately and any(is_shared) else None

    def _relatives(self, record: Record) -> list[str]:
        """Return the versions with its words or its key, and the one that it corrected."""
        alike = [*decisions.with_the_words_of(self._db, record), *decisions.under_the_key_of(self._db, record)]
        return [*alike, *filter(None, [record.supersedes])]

    def _proposal(self, rule: Version, *, holds: bool, stands: bool) -> Version | None:
        """The team hears of a rule, and whether its author still proposes it. They never hear of an approval."""
        proposal, version = merging.as_proposal(rule), rule.rows[-1].id
        if not self._was_shared(rule.rows[-1]):
            return proposal if holds else None
        has_been_ended = not stands or any(one.verb == "undo" or one.data.get("reopens") for one in rule.decisions)
        if not has_been_ended or decisions.came_from_a_team(self._db, version):
            return None
        latest = rule.decisions[-1]
        said = Decision(latest.clock, latest.changeset, resolving.LAST_STEP, "patch", {"proposed": stands})
        row = proposal.rows[-1]._replace(valid_to=None, retracted_at=None, retracted_by=None)
        return Version([row], [*proposal.decisions, said])

    def _is_private(self, decision: Decision) -> bool:
        """Tidying stays off the team. So does a fact's giving way to one that they may not have."""
        notes = decision.data.get("notes", {})
        if not (heir := notes.get("replaced_by") or notes.get("merged_into")):
            return bool(decision.data.get("private"))
        if held := decisions.last_row(self._db, heir):
            heirs = (held, records.successor(self._db, held))
            return not any(self._hears_of(one) for one in heirs if one)
        return tombstones.has(self._db, heir) and not team_records.is_shared(self._db, self.channel.id, heir)

    def _hears_of(self, record: Record) -> bool:
        """A fact whose landing was undone is on its branch again, and a team that has it must hear of that."""
        return self.may_have(record._replace(branch="") if self._was_shared(record) else record)

    def _was_shared(self, record: Record) -> bool:
        return team_records.is_shared(self._db, self.channel.id, record.id)


def _addressed(version: Version, audience: str) -> Version:
    """Give a version one audience throughout. A team neither sets this store's audiences, nor learns of them."""
    ours = {"audience": audience}
    decided = [one._replace(data=one.data | ours) if "audience" in one.data else one for one in version.decisions]
    return Version([row._replace(audience=audience) for row in version.rows], decided)


def repository_of(db: Database, channel: Channel) -> tuple[str, Checkout | None]:
    """Return the project that now has a team's repository, and the channel's own clone of it, if that is still here."""
    for project in projects.with_mark(db, ("disk", channel.disk)):
        for clone in projects.clones(db, project):
            if projects.local_mark(clone) == ("disk", channel.disk):
                return project, clone
    own, remote = arrangements.present(db, channel.project), channel.remote or ""
    holders = [*projects.with_mark(db, ("remote", remote)), *projects.with_mark(db, (projects.FORMER, remote))]
    return own if own in holders or not holders else holders[0], None
