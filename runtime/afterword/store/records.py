"""Records, their earlier and later versions, and the ways to read them. `changes` is the only way to write one."""

# ruff: noqa: RUF012 (a record that is read or given details has lists of its own, and not the defaults)
import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple, get_origin

from afterword import clock
from afterword.errors import InvalidInput, NotFound
from afterword.store import USER, marks
from afterword.store.connection import Connection, Parameters
from afterword.text.secrets import BLANK

FOREVER = 1e12  # how an open window is stored, so that an index can order it
TYPES = ("fact", "entity", "skill", "state", "rule", "conflict", "event", "episode")
TYPES_OF_TIER = {"hot": ("state", "rule", "conflict"), "warm": TYPES[:3], "cold": ("event", "episode")}
TIERS = (*TYPES_OF_TIER, "archive")
FACT_KINDS = ("fact", "decision", "lesson", "preference", "question")
REACHES = ("core", "topic", "once")
SHORT_ID = 8
SCOPED = "scoped"  # in the origin of a save that chose where each fact holds, as those of version 0.1 did not
DIGEST_LENGTH = 20

# What can be said of one of a record's details, where `Record` declares it. `details_that_are` lists them.
WORDLESS = "wordless"  # it holds ids and the like, so a purge does not look in it. Other stores must agree on these
INDEXED = "indexed"  # it is searched with the text, and like the text it is the same in every row of a version
LABELS = "labels"  # it names files or subjects, so the same words elsewhere are no quote of it
HASHED = "hashed"  # it holds hashes, which are never shown and are no secrets
OF_ONE_VERSION = "of one version"  # a version that repeats this one does not inherit it
OF_ITS_SOURCE = "of its source"  # a version that a person has edited does not inherit it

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
        """Its branch and package, as details for a record."""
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
    origin: dict[str, str]
    audience: str = ""  # which teams may be sent it (see `audiences`). Empty for what is the person's alone
    # The rest of `data`: names that only another store knows, and details that were given as empty. An approval and an
    # export tell an empty detail from one that was left out.
    extra: dict[str, Any] = {}

    # The details follow. Each has a column of the same name, and is empty in a record that has no use for it.

    # Where it holds.
    branch: Annotated[str, WORDLESS, OF_ONE_VERSION] = ""  # the only branch that it holds on, or that a handoff is for
    package: Annotated[str, WORDLESS, OF_ONE_VERSION] = ""
    hides: Annotated[list[str], WORDLESS, OF_ONE_VERSION] = []  # the wider facts that do not hold on its branch
    uncommitted: Annotated[bool, OF_ONE_VERSION] = False  # it is about work that had not been committed
    work: Annotated[dict[str, Any], HASHED, LABELS, OF_ONE_VERSION] = {}  # that it was saved with: a `Work.detail`
    ships: Annotated[str, WORDLESS, OF_ONE_VERSION] = ""  # yes or no, if its writer said whether a merge carries it
    landed: bool = False  # it was a branch's, until that was merged
    set_aside: Annotated[str, WORDLESS] = ""  # the id of its branch, which is gone with no sign of a merge
    meant_for: str = ""  # "user" while it waits for the person to let it into their own scope
    from_enclosing: Annotated[str, WORDLESS, OF_ONE_VERSION, OF_ITS_SOURCE] = ""  # the project that has the original
    ended_there: bool = False  # that original has ended

    # Facts and rules.
    why: Annotated[str, INDEXED, OF_ITS_SOURCE] = ""
    files: Annotated[list[str], INDEXED, LABELS, OF_ITS_SOURCE] = []
    cues: Annotated[list[str], INDEXED, LABELS, OF_ITS_SOURCE] = []
    stated_reach: Annotated[str, WORDLESS] = ""  # named `reach` in `data`, as a keyword and as a column
    code: Annotated[list[dict[str, Any]], HASHED, LABELS, OF_ITS_SOURCE] = []  # fingerprints of its files
    code_on_branches: Annotated[list[list[dict[str, Any]]], HASHED, LABELS, OF_ITS_SOURCE] = []
    paths: Annotated[list[str], LABELS] = []  # the globs that a rule is for
    withdrawn: bool = False  # the teammate who proposed the rule has taken it back

    # Preferences, and the rules that were made of them.
    quote: str = ""  # the person's own words, verified. One without any is told as a note
    said: Annotated[list[float], WORDLESS] = []  # when, earliest first, and once for each session
    is_mistake: bool = False  # it is the agent's own, and has recurred
    check: Annotated[dict[str, Any], LABELS] = {}  # what it stops, once it is an approved rule

    # Where it came from.
    sources: Annotated[list[str], WORDLESS] = []  # the records that it was made from
    loaded_by: Annotated[list[str], WORDLESS, OF_ITS_SOURCE] = []  # the hosts that read its file by themselves
    shared: Annotated[str, LABELS, OF_ITS_SOURCE] = ""  # the shared file that it was read from
    shared_on_branch: bool = False
    written_at: Annotated[float, WORDLESS, OF_ITS_SOURCE] = 0.0  # when that file was written

    # How it ended.
    reason: str = ""
    replaced_by: Annotated[str, WORDLESS, OF_ONE_VERSION] = ""
    merged_into: Annotated[str, WORDLESS] = ""
    digested_in: str = ""
    source_gone: bool = False  # it was archived because its file went, and not by a person

    # Entities, state documents and events.
    name: str = ""
    category: str = ""  # of the entity that an event is about
    body: Any = None
    created_at: Annotated[float, WORDLESS] = 0.0
    since: Annotated[dict[str, float], WORDLESS] = {}  # when each part of a handoff that was carried over was written
    tracking: Annotated[dict[str, Any], WORDLESS, HASHED] = {}  # of a handoff's lines, as `write.handoffs` keeps it

    # Conflicts.
    fact: Annotated[str, WORDLESS] = ""  # the id of the fact in dispute
    first_fact: Annotated[str, WORDLESS] = ""  # what `fact` was at first, if that has been corrected since
    claim: str = ""  # what is said against it
    rival: Annotated[str, WORDLESS] = ""  # the id of a fact that holds and makes the claim
    claim_of: Annotated[str, WORDLESS] = ""  # the id of an ended fact that made it
    restored: bool = False  # that fact came back with a restored store
    answer: str = ""

    # Skills.
    description: str = ""
    triggers: list[str] = []
    parameters: dict[str, str] = {}
    steps: list[str] = []
    safety: list[str] = []
    example: str = ""
    frequency: str = ""

    @property
    def data(self) -> dict[str, Any]:
        """Its details as one mapping, which is how exports, channels and `to_dict` carry them."""
        values = zip(DETAILS.values(), self[_FIRST_DETAIL:], strict=True)
        return self.extra | {detail.name: value for detail, value in values if value != detail.empty}

    def data_without(self, trait: str) -> dict[str, Any]:
        left_out = details_that_are(trait)
        return {name: value for name, value in self.data.items() if name not in left_out}

    def with_data(self, data: Mapping[str, Any]) -> "Record":
        """Return it with just the details in this mapping."""
        return Record._make((*self[: _FIRST_DETAIL - 1], *_split(data)))

    def changed(self, **fields: Any) -> "Record":
        """Return it with some fields changed. None removes a detail."""
        details = {name: value for name, value in fields.items() if name in DETAILS}
        record = self._replace(**{name: value for name, value in fields.items() if name not in DETAILS})
        if not details:
            return record
        kept = {name: value for name, value in record.data.items() if name not in details}
        return record.with_data(kept | {name: value for name, value in details.items() if value is not None})

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID]

    @property
    def scope(self) -> str:
        return "user" if self.project == USER else "project"

    @property
    def holds_in(self) -> Scope:
        return Scope(self.project, self.branch, self.package)

    @property
    def reach(self) -> str:
        """How widely a fact is needed: in most sessions, when its subject comes up, or hardly ever again."""
        return self.stated_reach or default_reach(self.kind)

    @property
    def has_ended(self) -> bool:
        """Whether it was archived or rejected, or its window has closed."""
        if self.status in ("archived", "rejected"):
            return True
        return self.valid_to is not None and self.valid_to <= max(clock.now(), self.recorded_at)

    @property
    def plain_key(self) -> str | None:
        return plain_key(self.key) if self.key else None

    @property
    def is_current(self) -> bool:
        """Whether it is still believed and has not ended. It may be cold, or wait for approval."""
        return self.retracted_at is None and not self.has_ended

    @property
    def tier(self) -> str:
        if self.has_ended:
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
        return host in self.loaded_by

    @property
    def searchable(self) -> str:
        """What the indexes hold. It is the same for every row of a version."""
        key = self.key if self.type == "fact" else None
        return "\n".join(filter(None, [self.text, self.why, key, *self.files, *self.cues]))

    def to_dict(self) -> dict[str, Any]:
        plain = ["id", "text", "type", "kind", "key", "status", "tier", "scope", "supersedes", "changeset", "origin"]
        if self.type == "fact":
            plain.append("reach")
        times = {name: getattr(self, name) for name in ("valid_from", "valid_to", "recorded_at", "retracted_at")}
        return {
            **self.data_without(HASHED),
            **{name: getattr(self, name) for name in plain},
            **{name: None if timestamp is None else clock.iso(timestamp) for name, timestamp in times.items()},
        }


class Detail:
    """What `Record` declares about one of its details."""

    def __init__(self, field: str) -> None:
        declared = Record.__annotations__[field]
        self.name = field.removeprefix("stated_")
        self.traits: tuple[str, ...] = getattr(declared, "__metadata__", ())
        self.shape: Any = declared.__origin__ if self.traits else declared  # its whole type, such as `list[str]`
        self.kind: Any = get_origin(self.shape) or self.shape  # the class alone, such as `list`
        self.empty: Any = Record._field_defaults[field]


_FIRST_DETAIL = Record._fields.index("extra") + 1
DETAILS = {detail.name: detail for detail in map(Detail, Record._fields[_FIRST_DETAIL:])}
COLUMNS = (*Record._fields[:_FIRST_DETAIL], *DETAILS)
_SELECTED = ", ".join(f'r."{column}"' for column in COLUMNS)
_decode = json.JSONDecoder().raw_decode  # several times as fast as `json.loads` on a short text
_VALID_TO, _ORIGIN = COLUMNS.index("valid_to"), COLUMNS.index("origin")
_FLAGS = [COLUMNS.index(name) for name, detail in DETAILS.items() if detail.kind is bool]
# The columns that hold JSON, or NULL for an empty value: each one's place, and what makes that empty value.
_JSON = [(COLUMNS.index(name), detail.kind) for name, detail in DETAILS.items() if detail.kind in (list, dict)]
_JSON += [(COLUMNS.index("extra"), dict), (COLUMNS.index("body"), type(None))]


def details_that_are(trait: str) -> list[str]:
    return [name for name, detail in DETAILS.items() if trait in detail.traits]


def _split(data: Mapping[str, Any]) -> list[Any]:
    """Return what `extra` keeps of a record's data, and then the value of each detail."""
    extra, values = dict(data), []
    for name, detail in DETAILS.items():
        value = extra.get(name)
        if isinstance(value, tuple):
            value = extra[name] = list(value)
        if value is not None and value != detail.empty and _fits(value, detail.kind):
            values.append(extra.pop(name))
        else:
            values.append(None if detail.kind is Any else detail.kind())
    return [extra, *values]


def _fits(value: Any, kind: Any) -> bool:
    if kind is float:
        return type(value) in (int, float)
    return kind is Any or isinstance(value, kind)


def to_row(record: Record) -> list[Any]:
    """Return the values of `COLUMNS`."""
    row: list[Any] = list(record)
    for place, empty in _JSON:
        row[place] = None if row[place] == empty() else json.dumps(row[place], ensure_ascii=False)
    row[_VALID_TO] = FOREVER if record.valid_to is None else record.valid_to
    row[_ORIGIN] = json.dumps(record.origin, ensure_ascii=False)
    return row


def _from_row(stored: Sequence[Any]) -> Record:
    row = list(stored)
    for place, empty in _JSON:
        text = row[place]
        row[place] = empty() if text is None else _decode(text)[0]
    row[_ORIGIN] = _decode(row[_ORIGIN])[0]
    for place in _FLAGS:
        row[place] = row[place] == 1
    if row[_VALID_TO] == FOREVER:
        row[_VALID_TO] = None
    return Record._make(row)


def default_reach(kind: str) -> str:
    return "core" if kind == "preference" else "topic"


def can_be_for_a_team(record: Record) -> bool:
    return record.type in ("fact", "rule") and record.project != USER and record.kind != "preference"


def copy_id(original: str, project: str) -> str:
    """Return the id that a fact of an enclosing project has as a copy in this one."""
    return digest(f"{original} {project}")[:16]


def select(db: Connection, clause: str, parameters: Parameters = (), *, source: str = "records AS r") -> list[Record]:
    """Return the records that match a clause, which follows `FROM` and the source."""
    found = [_from_row(row) for row in db.rows(f"SELECT {_SELECTED} FROM {source} {clause}", parameters)]
    latest = clock.now() + clock.SKEW
    # These rows are corrected as they are read, and never on disk, since it may be the present clock that is wrong.
    ahead = {record.changeset for record in found if _last_written(record) > latest}
    if not ahead:
        return found
    dates = {changeset: _date_of(db, changeset) for changeset in ahead}
    return [_redated(record, dates[record.changeset]) if record.changeset in dates else record for record in found]


def _date_of(db: Connection, changeset: str) -> float:
    """Date a changeset that a clock ahead of this one wrote: just before the next that it did not, or a moment ago."""
    sql = """SELECT at FROM changesets WHERE seq > (SELECT seq FROM changesets WHERE id = ?) AND at <= ?
             ORDER BY seq LIMIT 1"""
    return float(db.value(sql, [changeset, clock.now() + clock.SKEW]) or clock.now() - 1) - 1e-6


def _redated(record: Record, at: float) -> Record:
    """Return it with no time that has yet to come, except for a start or an end that was planned."""
    now = clock.now()
    times: dict[str, Any] = {
        name: getattr(record, name) for name in ("valid_from", "valid_to", "recorded_at", "retracted_at")
    }
    times |= {name: at for name, time in times.items() if time and now < time <= _last_written(record)}
    return record._replace(**times)


def _last_written(record: Record) -> float:
    return max(record.recorded_at, record.retracted_at or 0)


def get(db: Connection, id: str) -> Record | None:
    """Return what is now believed about one version."""
    found = select(db, "WHERE id = ? AND retracted_at IS NULL", [id])
    return found[0] if found else None


def find(db: Connection, reference: str, project: str, *, undone: bool = False) -> Record:
    """Find the version, in the project or the user's scope, with this id or the start of it."""
    prefix = reference.strip().strip("[]").lower()
    missing = f"There is no record with the id {reference[:60]!r} in this project."
    if len(prefix) < 6:
        raise NotFound(f"{missing} An id needs 6 characters or more." if prefix else missing)
    clause = "WHERE id >= ? AND id < ? AND +project IN (?, '') AND (retracted_at IS NULL OR ?) ORDER BY +seq"
    rows = select(db, clause, [prefix, prefix + "~", project, undone])
    if not rows:
        sql = """SELECT name FROM projects WHERE number
                 AND id = (SELECT project FROM records WHERE id >= ? AND id < ? AND +project != ?)"""
        other = db.value(sql, [prefix, prefix + "~", project])
        raise NotFound(f"{missing} It is in {other}." if other else missing)
    if len({row.id for row in rows}) > 1:
        raise InvalidInput(f"More than one id starts with {prefix}. Give more of it.")
    return rows[-1]


def current(
    db: Connection,
    project: str,
    type: str,
    *,
    kind: str | None = None,
    status: str = "active",
    limit: int = -1,
    where: tuple[str, list[Any]] | None = None,
) -> list[Record]:
    """Return the records of one type that hold now, latest first. Archived and rejected ones come at any time."""
    # Without the plus, SQLite compiles the query again at each run, to see whether the value suits a partial index.
    now, terms = db.now(), ["project = ? AND type = +? AND status = ? AND retracted_at IS NULL"]
    values: list[Any] = [project, type, status]
    if kind is not None:
        terms.append("kind = +?")
        values.append(kind)
    if status not in ("archived", "rejected"):
        terms.append(f"valid_to > ? AND {BEGUN.format('r', '?')} AND NOT {ENDED.format('r', '?')}")
        values += [now] * 3
    if where:
        terms.append(where[0])
        values += where[1]
    clause = f"WHERE {' AND '.join(terms)} ORDER BY valid_to DESC, valid_from DESC, seq DESC LIMIT ?"
    return select(db, clause, [*values, limit])


def vouched_preferences(db: Connection, project: str, where: tuple[str, list[Any]], limit: int = -1) -> list[Record]:
    """Return the current preferences that have a quote or are an agent's mistake, however many others there are."""
    clause = f"""INDEXED BY vouched_preferences WHERE kind = 'preference' AND (quote != '' OR is_mistake)
                 AND retracted_at IS NULL AND project = ? AND type = 'fact' AND status = 'active'
                 AND valid_to = {FOREVER} AND {where[0]} ORDER BY valid_from DESC, seq DESC LIMIT ?"""
    return select(db, clause, [project, *where[1], limit])


def any_in(db: Connection, projects: Sequence[str], types: Sequence[str] = TYPES) -> bool:
    sql = f"""SELECT 1 FROM records INDEXED BY believed_by_type
              WHERE project IN ({marks(projects)}) AND type IN ({marks(types)}) AND retracted_at IS NULL LIMIT 1"""
    return bool(db.value(sql, [*projects, *types]))


_IS_OPEN = f"project = ? AND retracted_at IS NULL AND status IN ('active', 'cold', 'pending') AND valid_to = {FOREVER}"


def any_current_in(db: Connection, project: str) -> bool:
    return bool(db.value(f"SELECT 1 FROM records WHERE {_IS_OPEN} LIMIT 1", [project]))


def all_current_in(db: Connection, project: str) -> list[Record]:
    return select(db, f"WHERE {_IS_OPEN}", [project])


def has_turns_of(db: Connection, project: str, session: str) -> bool:
    sql = "SELECT 1 FROM records WHERE project = ? AND type = 'episode' AND key = ? AND retracted_at IS NULL LIMIT 1"
    return bool(db.value(sql, [project, session]))


def waiting(db: Connection, projects: Sequence[str]) -> list[Record]:
    """Return the rules and skills that await approval, oldest first."""
    found = (current(db, project, type, status="pending") for project in projects for type in ("rule", "skill"))
    return sorted((record for some in found for record in some), key=lambda record: record.doc)


def count(db: Connection, project: str, type: str, status: str = "active") -> int:
    sql = """SELECT count(*) FROM records
             WHERE project = ? AND type = +? AND status = ? AND retracted_at IS NULL AND valid_to > ?"""
    return int(db.value(sql, [project, type, status, db.now()]))


def plain_key(key: str) -> str:
    """Return the form in which keys and names are compared: `API port`, `api_port` and `api-port` are one.

    Keys that we make from the names of branches and files stay exact.
    """
    if "|" in key or key.startswith("claude-memory/"):
        return key
    if not key.isascii():
        import unicodedata

        key = unicodedata.normalize("NFC", key)
    return key.lower().replace("_", "-").replace(" ", "-")


def plain_key_sql(column: str) -> str:
    """Return `plain_key` in SQL, as `records_by_plain_key` has it. SQL lowers only ASCII."""
    return f"lower(replace(replace({column}, '_', '-'), ' ', '-'))"


def spellings(db: Connection, project: str, type: str, key: str) -> list[str]:
    """List the ways in which a key has ever been spelled."""
    if type not in ("fact", "entity", "state") or "|" in key:
        return [key]
    plain = plain_key(key)
    alike, wanted = (f"{plain_key_sql('key')} = ?", plain) if plain.isascii() else ("key GLOB ?", "*[^ -~]*")
    sql = f"SELECT DISTINCT key FROM records WHERE project = ? AND type = ? AND key IS NOT NULL AND {alike}"
    return [key, *(one for one in db.column(sql, [project, type, wanted]) if one != key and plain_key(one) == plain)]


def slot(db: Connection, project: str, type: str, key: str, after: float = -FOREVER) -> list[Record]:
    """Return the versions under a key in any spelling and scope, whose windows reach past a time, earliest first."""
    keys = spellings(db, project, type, key)
    clause = f"""INDEXED BY records_by_key WHERE project = ? AND type = ? AND key IN ({marks(keys)}) AND valid_to > ?
                 AND retracted_at IS NULL"""
    found = reaching_past(select(db, clause, [project, type, *keys, after]), after)
    return sorted(found, key=lambda record: (record.valid_from, record.doc))


def under_key(db: Connection, project: str, type: str, key: str) -> Record | None:
    """Return what now holds under a key. It is not for facts, which depend on the place."""
    holding = [record for record in slot(db, project, type, key, db.now()) if record.valid_from <= db.now()]
    return max(holding, key=lambda record: (record.key == key, record.valid_from), default=None)


def reaching_past(found: list[Record], timestamp: float) -> list[Record]:
    """Keep those whose windows reach past a time. SQL sees a window before `select` corrects it for the clock."""
    return [record for record in found if record.valid_to is None or record.valid_to > timestamp]


def last_under_key(db: Connection, projects: Sequence[str], keys: Sequence[str]) -> Record | None:
    """Return the latest row under any of the keys, current or not."""
    for project in projects:
        every = [
            one for key in keys for type in ("fact", "entity", "state") for one in spellings(db, project, type, key)
        ]
        clause = f"""WHERE project = ? AND type IN ('fact', 'entity', 'state', 'skill') AND key IN ({marks(every)})
                     ORDER BY +seq DESC LIMIT 1"""
        if found := select(db, clause, [project, *every]):
            return found[0]
    return None


def handoff_key(line_of_work: str, package: str = "") -> str:
    """Return the key of the handoff for a branch and package. No identifier holds a bar, and no branch a colon."""
    return f"session|{line_of_work}:{package}" if package else f"session|{line_of_work}"


def digest(text: str) -> str:
    """Hash a text without its case, spacing or closing stops. It finds candidates, and `likeness.same` judges them."""
    import unicodedata  # here and below, because a stop needs none of these

    from afterword.text.hashing import short_hash

    plain = unicodedata.normalize("NFC", " ".join(text.casefold().split()).rstrip(". "))
    return short_hash(plain, DIGEST_LENGTH // 2)


def with_text(db: Connection, projects: Sequence[str], type: str, text: str, after: float) -> list[Record]:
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


def versions(db: Connection, start: Record) -> list[Record]:
    """Return the last row of each version before and after this one, by key or by supersession, earliest first."""
    found: dict[str, Record] = {}
    slots = set()
    ids = [start.id]
    while ids:
        id = ids.pop()
        rows = [] if id in found else select(db, "WHERE id = ? ORDER BY seq DESC LIMIT 1", [id])
        if not rows:
            continue
        record = found[id] = rows[0]
        if record.supersedes:
            ids.append(record.supersedes)
        ids += db.column("SELECT id FROM records WHERE supersedes = ?", [id])
        if record.replaced_by:
            ids.append(record.replaced_by)
        under = (record.project, record.type, record.plain_key, record.package)
        if record.key and BLANK not in record.key and record.type not in TYPES_OF_TIER["cold"] and under not in slots:
            slots.add(under)
            sql = "SELECT id FROM records WHERE project = ? AND type = ? AND key = ? AND package = ?"
            for key in spellings(db, record.project, record.type, record.key):
                ids += db.column(sql, [record.project, record.type, key, record.package])
    return sorted(found.values(), key=lambda record: (record.valid_from, record.doc))


def successor(db: Connection, record: Record) -> Record | None:
    """Return the fact itself while it holds, else what now holds in its stead and in its scope, if anything."""
    seen = set()
    while record.has_ended and record.id not in seen:
        seen.add(record.id)
        later = [get(db, record.replaced_by or record.merged_into)]
        later += select(db, "WHERE supersedes = ? AND retracted_at IS NULL ORDER BY +doc DESC", [record.id])
        if record.key:
            later += slot(db, record.project, "fact", record.key, db.now())
        found = next((one for one in later if one and one.branch in ("", record.branch)), None)
        if found is None or (record.status == "archived" and not record.merged_into):
            return None
        record = found
    return None if record.has_ended else record


def versions_after(db: Connection, doc: int, limit: int) -> list[Record]:
    """Return the first row of each later version, earliest first."""
    return select(db, "NOT INDEXED WHERE seq > ? AND seq = doc ORDER BY seq LIMIT ?", [doc, limit])
