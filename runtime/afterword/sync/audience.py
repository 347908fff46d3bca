"""What may leave for a channel, and what may come in from it. The table in docs/sync.md says the same."""

from afterword.merge import meaning, merging
from afterword.merge.merging import Version
from afterword.store import decisions, exchange, tombstones
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.store.tombstones import Tombstone
from afterword.sync.channels import Channel

_TEAM_KINDS = ("fact", "decision", "lesson")


def outgoing(db: Database, channel: Channel, id: str) -> Version | None:
    rows = exchange.rows_of(db, id)
    if not rows or tombstones.has(db, id):
        return None
    last = rows[-1]
    if not channel.is_team:
        is_talk = last.type == "episode" or last.kind == "session_trace"
        return Version(rows, decisions.of(db, id)) if channel.episodes or not is_talk else None
    is_shared = decisions.is_shared(db, channel.id, id)
    # A fact whose landing was undone is on its branch again, and the team has to hear of that.
    if not _is_for_team(channel, last) and not (is_shared and last.type == "fact"):
        return None
    origin = {"author": last.origin.get("author") or channel.author, "commit": last.origin.get("commit", "")}
    version = Version([last._replace(origin=origin)], meaning.for_others(decisions.of(db, id)))
    if not any(decision.verb == "add" for decision in version.decisions):
        return None
    holds = last.retracted_at is None and last.tier != "archive"
    if last.type == "rule":
        return merging.as_proposal(version) if holds and not is_shared else None
    # One that ended since joining may end a teammate's copy of the same words. Older history stays here.
    is_recent = version.decisions[-1].clock > channel.joined_at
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
    is_theirs = held is None or decisions.is_shared(db, channel.id, held.id) or _is_for_team(channel, held)
    return is_theirs and merging.may_purge(db, tombstone, trust=False)


def _is_for_team(channel: Channel, record: Record) -> bool:
    is_fact = record.type == "fact" and record.kind in _TEAM_KINDS and not record.branch
    return record.project == channel.project and (is_fact or record.type == "rule")
