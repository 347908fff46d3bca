"""Records, their earlier and later versions, and the ways to read them. `changes` is the only way to write one."""

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from afterword import clock
from afterword.errors import InvalidInput, NotFound
from afterword.store.database import Database, Parameters
from afterword.text import reach
from afterword.text.secrets import BLANK

USER = ""  # the project of a record in the user's own scope
FOREVER = 1e12  # how an open window is stored, so that an index can order it
TYPES = ("fact", "entity", "skill", "state", "rule", "conflict", "event", "episode")
TYPES_OF_TIER = {"hot": ("state", "rule", "conflict"), "warm": TYPES[:3], "cold": ("event", "episode")}
TIERS = (*TYPES_OF_TIER, "archive")
FACT_KINDS = ("fact", "decision", "lesson", "preference", "question")
REACHES = ("core", "topic", "once")
SHORT_ID = 8
COPY_OF = "from_enclosing"  # in a fact's data: the project of an enclosing folder, which has the original

# Of a row `{0}`, now. What had begun or ended when it was written stays so, even if that clock was ahead of this one.
BEGUN = "({0}.valid_from <= {1} OR {0}.valid_from <= {0}.recorded_at)"
ENDED = f"({{0}}.valid_to <= {{1}} OR {{0}}.valid_to < {FOREVER} AND {{0}}.valid_to <= {{0}}.recorded_at)"


class Scope(NamedTuple):
    """Where a record holds. An empty `branch` is every branch, and an empty `package` the whole project."""

    project: str
    branch: str = ""
    package: str = ""

    @property
    def data(self) -> dict[str, str]:
        """As a record's data has it."""
        return {name: value for name, value in (("branch", self.branch), ("package", self.package)) if value}


class Record(NamedTuple):
    """One version of something remembered, as it was believed from `recorded_at` to `retracted_at`.

    `kind` is a fact's kind, an entity's category, an event's kind or an episode's author. `key` names the slot that
    successive versions share; an episode's is its session. `status` is active, cold, pending, rejected or archived.
    """

    seq: int
    doc: int
    id: str
    project: str
    type: str
    kind: str
    key: str | None
    status: str
    valid_from: float
    valid_to: float | None
    recorded_at: float
    retracted_at: float | None
    changeset: str
    retracted_by: str | None
    supersedes: str | None
    text: str
    data: dict[str, Any]
    origin: dict[str, str]
    audience: str = ""  # the project whose team may be sent it. Empty for what is the person's alone

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID]

    @property
    def scope(self) -> str:
        return "user" if self.project == USER else "project"

    @property
    def branch(self) -> str:
        """The only branch that it holds on, or that a handoff is for."""
        return str(self.data.get("branch", ""))

    @property
    def package(self) -> str:
        return str(self.data.get("package", ""))

    @property
    def holds_in(self) -> Scope:
        return Scope(self.project, self.branch, self.package)

    @property
    def hides(self) -> list[str]:
        """The ids of the wider facts that do not hold on its branch."""
        return list(self.data.get("hides", ()))

    @property
    def reach(self) -> str:
        """How widely a fact is needed: in most sessions, when its subject comes up, or hardly ever again."""
        return str(self.data.get("reach") or reach.guess(self.kind, self.text))

    @property
    def why(self) -> str:
        return str(self.data.get("why") or "")

    @property
    def files(self) -> list[str]:
        return list(self.data.get("files", ()))

    @property
    def body(self) -> Any:
        return self.data.get("body")

    @property
    def tier(self) -> str:
        now = max(clock.now(), self.recorded_at)
        if self.status in ("archived", "rejected") or (self.valid_to is not None and self.valid_to <= now):
            return "archive"
        if self.status == "cold":
            return "cold"
        return next(tier for tier, types in TYPES_OF_TIER.items() if self.type in types)

    @property
    def suits_a_team(self) -> bool:
        """Whether a team's channel carries it. A question is unsettled, and a branch's fact waits for its merge."""
        return bool(self.audience) and can_be_for_a_team(self) and self.kind != "question" and not self.branch

    def is_loaded_by(self, host: str) -> bool:
        """Whether it was imported from a file that this host reads by itself."""
        return host in self.data.get("loaded_by", ())

    @property
    def searchable(self) -> str:
        """What the indexes hold. It is the same for every row of a version."""
        key = self.key if self.type == "fact" else None
        return "\n".join(filter(None, [self.text, self.why, key, *self.files, *self.data.get("cues", ())]))

    def to_dict(self) -> dict[str, Any]:
        plain = ("id", "text", "type", "kind", "key", "status", "tier", "scope", "supersedes", "changeset", "origin")
        times = {name: getattr(self, name) for name in ("valid_from", "valid_to", "recorded_at", "retracted_at")}
        return {
            **{name: value for name, value in self.data.items() if name not in ("code", "code_on_branches")},
            **{name: getattr(self, name) for name in plain + ("reach",) * (self.type == "fact")},
            "audience": "team" if self.audience else "private",
            **{name: None if timestamp is None else clock.iso(timestamp) for name, timestamp in times.items()},
        }


_COLUMNS = ", ".join(f"r.{field}" for field in Record._fields)


def can_be_for_a_team(record: Record) -> bool:
    return record.type in ("fact", "rule") and record.project != USER and record.kind != "preference"


def audience_after(sources: Sequence[Record]) -> str | None:
    """Return the audience of what stems from these, if there are any. It is never wider than any of theirs."""
    narrowest = min(sources, key=lambda one: (one.audience != "", one.audience == one.project), default=None)
    return narrowest.audience if narrowest else None


def new_id() -> str:
    return os.urandom(8).hex()


def marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def select(db: Database, clause: str, parameters: Parameters = ()) -> list[Record]:
    """For this package's modules: `clause` follows `FROM records AS r`."""
    found = []
    for *fields, data, origin, audience in db.rows(f"SELECT {_COLUMNS} FROM records AS r {clause}", parameters):
        record = Record._make((*fields, json.loads(data), json.loads(origin), audience))
        found.append(record._replace(valid_to=None) if record.valid_to == FOREVER else record)
    latest = clock.now() + clock.SKEW
    if ahead := {record.changeset for record in found if _last_written(record) > latest}:
        dates = {changeset: _date_of(db, changeset) for changeset in ahead}
        return [_redated(record, dates[record.changeset]) if record.changeset in dates else record for record in found]
    return found


def _date_of(db: Database, changeset: str) -> float:
    """For one that was written by a clock ahead of this one: just before the next that was not, or a moment ago."""
    sql = """SELECT at FROM changesets WHERE seq > (SELECT seq FROM changesets WHERE id = ?) AND at <= ?
             ORDER BY seq LIMIT 1"""
    return float(db.value(sql, [changeset, clock.now() + clock.SKEW]) or clock.now() - 1) - 1e-6


def _redated(record: Record, at: float) -> Record:
    """With no time that has yet to come, except for a start or an end that was planned."""
    now = clock.now()
    times: dict[str, Any] = {
        name: getattr(record, name) for name in ("valid_from", "valid_to", "recorded_at", "retracted_at")
    }
    times |= {name: at for name, time in times.items() if time and now < time <= _last_written(record)}
    return record._replace(**times)


def _last_written(record: Record) -> float:
    return max(record.recorded_at, record.retracted_at or 0)


def get(db: Database, id: str) -> Record | None:
    """What is now believed about one version."""
    return next(iter(select(db, "WHERE id = ? AND retracted_at IS NULL", [id])), None)


def find(db: Database, reference: str, project: str, *, undone: bool = False) -> Record:
    """The version, in the project or the user's scope, with this id or the start of it."""
    prefix = reference.strip().strip("[]").lower()
    rows = []
    if len(prefix) >= 6:
        clause = "WHERE id >= ? AND id < ? AND +project IN (?, '') AND (retracted_at IS NULL OR ?) ORDER BY +seq"
        rows = select(db, clause, [prefix, prefix + "~", project, undone])
    if not rows:
        sql = """SELECT name FROM projects WHERE number
                 AND id = (SELECT project FROM records WHERE id >= ? AND id < ? AND +project != ?)"""
        other = len(prefix) >= 6 and db.value(sql, [prefix, prefix + "~", project])
        hint = f" It is in {other}." if other else " An id needs 6 characters or more." * (0 < len(prefix) < 6)
        raise NotFound(f"There is no record with the id {reference[:60]!r} in this project.{hint}")
    if len({row.id for row in rows}) > 1:
        raise InvalidInput(f"More than one id starts with {prefix}. Give more of it.")
    return rows[-1]


def current(
    db: Database,
    project: str,
    type: str,
    *,
    kind: str | None = None,
    status: str = "active",
    limit: int = -1,
    where: tuple[str, list[Any]] | None = None,
) -> list[Record]:
    """Records of one type that hold now, latest first. Archived and rejected ones come whatever their window."""
    now, terms = db.now(), ["project = ? AND type = ? AND status = ? AND retracted_at IS NULL"]
    values: list[Any] = [project, type, status]
    if kind is not None:
        terms.append("kind = ?")
        values.append(kind)
    if status not in ("archived", "rejected"):
        terms.append(f"valid_to > ? AND {BEGUN.format('r', '?')} AND NOT {ENDED.format('r', '?')}")
        values += [now] * 3
    if where:
        terms.append(where[0])
        values += where[1]
    clause = f"WHERE {' AND '.join(terms)} ORDER BY valid_to DESC, valid_from DESC, seq DESC LIMIT ?"
    return select(db, clause, [*values, limit])


def any_in(db: Database, projects: Sequence[str]) -> bool:
    sql = f"SELECT 1 FROM records WHERE project IN ({marks(projects)}) AND retracted_at IS NULL LIMIT 1"
    return bool(db.value(sql, projects))


_IS_OPEN = f"project = ? AND retracted_at IS NULL AND status IN ('active', 'cold', 'pending') AND valid_to = {FOREVER}"


def any_current_in(db: Database, project: str) -> bool:
    return bool(db.value(f"SELECT 1 FROM records WHERE {_IS_OPEN} LIMIT 1", [project]))


def all_current_in(db: Database, project: str) -> list[Record]:
    return select(db, f"WHERE {_IS_OPEN}", [project])


def has_turns_of(db: Database, project: str, session: str) -> bool:
    sql = "SELECT 1 FROM records WHERE project = ? AND type = 'episode' AND key = ? AND retracted_at IS NULL LIMIT 1"
    return bool(db.value(sql, [project, session]))


def waiting(db: Database, projects: Sequence[str]) -> list[Record]:
    """The rules and skills that await approval, oldest first."""
    found = (current(db, project, type, status="pending") for project in projects for type in ("rule", "skill"))
    return sorted((record for some in found for record in some), key=lambda record: record.doc)


def count(db: Database, project: str, type: str, status: str = "active") -> int:
    sql = """SELECT count(*) FROM records
             WHERE project = ? AND type = ? AND status = ? AND retracted_at IS NULL AND valid_to > ?"""
    return int(db.value(sql, [project, type, status, db.now()]))


def slot(db: Database, project: str, type: str, key: str, after: float = -FOREVER) -> list[Record]:
    """The versions under one key whose windows reach past a time, earliest first. Facts may be of several scopes."""
    clause = """INDEXED BY records_by_key WHERE project = ? AND type = ? AND key = ? AND valid_to > ?
                AND retracted_at IS NULL"""
    found = reaching_past(select(db, clause, [project, type, key, after]), after)
    return sorted(found, key=lambda record: (record.valid_from, record.doc))


def under_key(db: Database, project: str, type: str, key: str) -> Record | None:
    """For any type but facts, which depend on the place."""
    found, now = slot(db, project, type, key, db.now()), db.now()
    return next((record for record in found if record.valid_from <= now), None)


def reaching_past(found: list[Record], timestamp: float) -> list[Record]:
    """The SQL sees windows as they are stored, before `select` has corrected any for the clock."""
    return [record for record in found if record.valid_to is None or record.valid_to > timestamp]


def last_under_key(db: Database, projects: Sequence[str], keys: Sequence[str]) -> Record | None:
    """The latest row under any of the keys, current or not."""
    clause = f"""WHERE project = ? AND type IN ('fact', 'entity', 'state', 'skill') AND key IN ({marks(keys)})
                 ORDER BY +seq DESC LIMIT 1"""
    return next((record for project in projects for record in select(db, clause, [project, *keys])), None)


def handoff_key(line_of_work: str, package: str = "") -> str:
    """The `session` document is kept for each branch and package. No identifier holds a bar, and no branch a colon."""
    return f"session|{line_of_work}:{package}" if package else f"session|{line_of_work}"


def digest(text: str) -> str:
    """Hash a text without its case, spacing or closing stops. It finds candidates, and `likeness.same` judges them."""
    import unicodedata

    from afterword.text.hashing import short_hash

    plain = unicodedata.normalize("NFC", " ".join(text.casefold().split()).rstrip(". "))
    return short_hash(plain, 10)


def with_text(db: Database, projects: Sequence[str], type: str, text: str, after: float) -> list[Record]:
    """Find the records that say the same as this text, and whose windows reach past a time."""
    from afterword.text import likeness

    clause = f"""INDEXED BY believed_by_digest WHERE digest = ? AND valid_to > ? AND retracted_at IS NULL
                 AND type = ? AND project IN ({marks(projects)}) ORDER BY doc"""
    found = reaching_past(select(db, clause, [digest(text), after, type, *projects]), after)
    return [record for record in found if likeness.same(record.text, text, loosely=True)]


def seal(text: str) -> str:
    """Hash a text so that only the same text matches. It begins with the `digest`, by which records are indexed."""
    from afterword.text import likeness
    from afterword.text.hashing import short_hash

    return digest(text) + short_hash(likeness.plain(text, loosely=True), 4)


def versions(db: Database, start: Record) -> list[Record]:
    """Every version before and after this one, by key or by supersession: the last row of each, earliest first."""
    found: dict[str, Record] = {}
    slots = set()
    waiting = [start.id]
    while waiting:
        id = waiting.pop()
        rows = [] if id in found else select(db, "WHERE id = ? ORDER BY seq DESC LIMIT 1", [id])
        for record in rows:
            found[id] = record
            waiting += [record.supersedes] if record.supersedes else []
            waiting += db.column("SELECT id FROM records WHERE supersedes = ?", [id])
            waiting += [record.data["replaced_by"]] if "replaced_by" in record.data else []
            under = (record.project, record.type, record.key, record.package)
            if (
                record.key
                and BLANK not in record.key
                and record.type not in TYPES_OF_TIER["cold"]
                and under not in slots
            ):
                slots.add(under)
                sql = "SELECT id FROM records WHERE project = ? AND type = ? AND key = ? AND package = ?"
                waiting += db.column(sql, under)
    return sorted(found.values(), key=lambda record: (record.valid_from, record.doc))


def successor(db: Database, record: Record) -> Record | None:
    """The fact itself while it holds, else what now holds in its stead and in its scope, if anything."""
    seen = set()
    while record.tier == "archive" and record.id not in seen:
        seen.add(record.id)
        later = [get(db, record.data.get("replaced_by") or record.data.get("merged_into") or "")]
        later += select(db, "WHERE supersedes = ? AND retracted_at IS NULL ORDER BY +doc DESC", [record.id])
        later += slot(db, record.project, "fact", record.key, db.now()) if record.key else []
        found = next((one for one in later if one and one.branch in ("", record.branch)), None)
        if found is None or (record.status == "archived" and "merged_into" not in record.data):
            return None
        record = found
    return None if record.tier == "archive" else record


def versions_after(db: Database, doc: int, limit: int) -> list[Record]:
    """The first row of each later version, earliest first."""
    return select(db, "NOT INDEXED WHERE seq > ? AND seq = doc ORDER BY seq LIMIT ?", [doc, limit])
