"""What may leave for a channel, and what may come in from it. The table in docs/sync.md says the same."""

from afterword.merge import meaning, merging
from afterword.merge.merging import Version
from afterword.store import decisions, exchange, tombstones
from afterword.store.database import Database
from afterword.store.decisions import Decision
from afterword.store.records import Record
from afterword.store.tombstones import Tombstone
from afterword.sync.channels import Channel


def outgoing(db: Database, channel: Channel, id: str) -> Version | None:
    rows = exchange.rows_of(db, id)
    if not rows or tombstones.has(db, id):
        return None
    last = rows[-1]
    if not channel.is_team:
        is_talk = last.type == "episode" or last.kind == "session_trace"
        decided = [decision for decision in decisions.of(db, id) if not decision.data.get("here")]
        return Version(rows, decided) if channel.episodes or not is_talk else None
    is_shared = decisions.is_shared(db, channel.id, id)
    # A fact whose landing was undone is on its branch again, and the team has to hear of that.
    if not _is_for_team(channel, last) and not (is_shared and last.type == "fact"):
        return None
    origin = {"author": last.origin.get("author") or channel.author, "commit": last.origin.get("commit", "")}
    decided = meaning.for_others(decisions.of(db, id))
    public = [decision for decision in decided if not _is_private(db, channel, decision)]
    if not any(decision.verb == "add" for decision in public) or (public != decided and not is_shared):
        return None
    if public != decided and (state := meaning.fold(last, public)):
        last = last._replace(status=state.record.status, valid_to=state.record.valid_to, data=state.record.data)
    version = Version([last._replace(origin=origin)], public)
    holds = last.retracted_at is None and last.tier != "archive"
    if last.type == "rule":
        return merging.as_proposal(version) if holds and not is_shared else None
    # One that ended since joining may end a teammate's copy of the same words. Older history stays here.
    is_recent = last.retracted_at is None and version.decisions[-1].clock > channel.joined_at
    return version if is_shared or holds or is_recent else None


def may_come(db: Database, channel: Channel, version: Version) -> bool:
    last = version.rows[-1]
    if not channel.is_team or decisions.is_shared(db, channel.id, last.id):
        return True
    return _is_for_team(channel, decisions.last_row(db, last.id) or last._replace(data={}))


def purge_may_leave(db: Database, channel: Channel, tombstone: Tombstone) -> bool:
    return not channel.is_team or decisions.is_shared(db, channel.id, tombstone.version)


def purge_may_come(db: Database, channel: Channel, tombstone: Tombstone) -> bool:
    if not channel.is_team:
        return True
    held = decisions.last_row(db, tombstone.version)
    return held is None or decisions.is_shared(db, channel.id, held.id) or _is_for_team(channel, held)


def _is_for_team(channel: Channel, record: Record) -> bool:
    return record.project == channel.project and record.suits_a_team


def _is_private(db: Database, channel: Channel, decision: Decision) -> bool:
    """A shared fact that gives way to a preference, or moves to one's own scope, still stands for the team."""
    heir = decision.data.get("notes", {}).get("replaced_by")
    if not heir or decisions.is_shared(db, channel.id, heir):
        return False
    held = decisions.last_row(db, heir)
    return not _is_for_team(channel, held) if held else tombstones.has(db, heir)
