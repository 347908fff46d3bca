"""What a new fact is to the facts around it. Saves, imports and sleep all ask here. Pure."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from afterword.store.records import USER, Record, Scope
from afterword.text import likeness

# A capture's model may invent a new key for old words. A quiet capture also had nobody watching.
Writer = Literal["person", "capture", "quiet", "import", "sleep"]

# Likeness only ever raises a question. A text that tells of a change needs less of it.
CLOSE_MEANING, CLOSE_MEANING_OF_A_CHANGE = 0.62, 0.52
CLOSE_WORDS, CLOSE_WORDS_OF_A_CHANGE = 0.4, 0.25
_MOST_CLOSE = 3


class Draft(NamedTuple):
    """A fact that is yet to be written. It holds from `at`, or if only the day is known, from some time by `until`."""

    text: str
    scope: Scope
    at: float
    until: float = 0.0
    key: str | None = None
    kind: str = "fact"
    why: str = ""
    files: Sequence[str] = ()
    cues: Sequence[str] = ()
    supersedes: Sequence[Record] = ()

    @classmethod
    def of(cls, fact: Record) -> "Draft":
        details = fact.key, fact.kind, fact.why, fact.files, fact.data.get("cues", ())
        return cls(fact.text, fact.holds_in, fact.valid_from, 0.0, *details)


class Neighbours(NamedTuple):
    timeline: Sequence[Record] = ()  # the versions under its key and in its scope, earliest first
    other_branch: Record | None = None  # what the writer sees under its key, if that is another branch's or the trunk's
    alike: Sequence[Record] = ()  # those that hold, and may have the same words
    past: Sequence[Record] = ()  # the same, but replaced or forgotten
    near: Sequence[tuple[Record, float | None]] = ()  # what a search for it found, each with its cosine


class Keep(NamedTuple):
    """A stored fact makes the new one needless, and stands in for it in replacing any others."""

    record: Record
    replaced: Sequence[Record] = ()


class Add(NamedTuple):
    valid_to: float | None = None


class Replace(NamedTuple):
    """`repeated` is one of them with the same words, whose details all carry over."""

    replaced: Sequence[Record]
    valid_to: float | None = None
    repeated: Record | None = None


class Dispute(NamedTuple):
    """It is written, and may have made the `close` facts wrong. That is likely for those in `clashes` too."""

    write: Add | Replace
    close: Sequence[Record]
    clashes: Sequence[Record]


def reconcile(new: Draft, neighbours: Neighbours, writer: Writer) -> Keep | Add | Replace | Dispute:
    holder = next((record for record in neighbours.timeline if _holds_at(record, new.at)), None)
    seen = holder or (neighbours.other_branch if new.scope.branch else None)
    alike = [record for record in neighbours.alike if _repeats(new, record, writer)]
    if not alike and not new.supersedes and (past := _echoed(new, neighbours.past, writer)):
        return Keep(past)

    if seen:  # under its own key, a text that differs only in case is a correction
        repeated = seen if likeness.same(seen.text, new.text) else None
    else:
        repeated = next((record for record in alike if _stands_for(record, new, writer)), None)
    overtaken = _overtaken(new, neighbours.timeline)
    named = [record for record in new.supersedes if record.valid_to is None or record.valid_to > new.at]
    replaced = {record.id: record for record in (*named, holder, neighbours.other_branch, *overtaken) if record}
    if writer == "quiet":  # other projects read the user's scope, so that waits for a person; here it is shadowed
        replaced = {id: record for id, record in replaced.items() if record.project != USER}
    if repeated and not overtaken and _adds_nothing(new, repeated, writer):
        return Keep(repeated, [record for id, record in replaced.items() if id != repeated.id])

    # The same words, gaining a key, files or a wider scope, are a new version and not a second fact.
    for record in alike if writer != "sleep" else ():
        is_ours = record.project != USER or new.scope.project == USER
        if is_ours and (record == repeated or record.key in (None, new.key)):
            replaced.setdefault(record.id, record)
    if last := overtaken[-1] if overtaken else holder:
        valid_to = last.valid_to
    else:
        valid_to = next((later.valid_from for later in neighbours.timeline if later.valid_from > new.at), None)
    write = Replace(list(replaced.values()), valid_to, repeated) if replaced else Add(valid_to)
    others = [(record, cosine) for record, cosine in neighbours.near if record.id not in replaced]
    clashes = [record for record, _ in others if _clashes(new, record)]
    close = [record for record, cosine in others if record not in clashes and _is_close(new, record, cosine)]
    return Dispute(write, (clashes + close)[:_MOST_CLOSE], clashes[:_MOST_CLOSE]) if clashes or close else write


def _holds_at(record: Record, at: float) -> bool:
    return record.valid_from <= at and (record.valid_to is None or at < record.valid_to)


def _repeats(new: Draft, record: Record, writer: Writer) -> bool:
    if writer == "sleep":
        return likeness.words(record.text) == likeness.words(new.text)
    is_correcting = any(record.id == named.id for named in new.supersedes)
    return likeness.same(record.text, new.text, loosely=not is_correcting)


def _echoed(new: Draft, past: Sequence[Record], writer: Writer) -> Record | None:
    """A model's context and another tool's files still hold what was since replaced or forgotten. That is no news."""
    for record in past:
        is_echo = writer == "import" or (writer == "quiet" and (record.status == "archived" or not new.key))
        if is_echo and _repeats(new, record, writer):
            return record
    return None


def _stands_for(record: Record, new: Draft, writer: Writer) -> bool:
    """Whether a fact with the same words holds wherever and whenever the new one would."""
    return (
        record.project in (new.scope.project, USER)
        and (not record.branch or bool(new.scope.branch))
        and (not record.package or f"{new.scope.package}/".startswith(f"{record.package}/"))
        and (record.valid_from <= new.at or writer in ("import", "sleep"))
        and (new.key in (None, record.key) or writer in ("capture", "quiet"))
    )


def _overtaken(new: Draft, timeline: Sequence[Record]) -> list[Record]:
    """The versions that start later and still give way: up to one that it names, or within its own day."""
    named = [record.valid_from for record in timeline if any(record.id == one.id for one in new.supersedes)]
    until = max([new.until, *named])
    return [
        record for record in timeline if new.at < record.valid_from <= until and record.valid_to != record.valid_from
    ]


def _adds_nothing(new: Draft, record: Record, writer: Writer) -> bool:
    if writer == "import":
        return True
    if not set(new.files) <= set(record.files) or new.kind not in ("fact", record.kind):
        return False
    if writer != "sleep":
        return record.status != "archived"
    # Sleep archives the other one, so nothing may be lost. A key is a slot that a later value will replace.
    has_reason = not new.why or likeness.words(new.why) == likeness.words(record.why)
    return new.key is None and has_reason and set(new.cues) <= set(record.data.get("cues", ()))


def _clashes(new: Draft, record: Record) -> bool:
    are_about_one_thing = not (new.files and record.files) or bool(set(new.files) & set(record.files))
    return (
        "question" not in (new.kind, record.kind)
        and record.package == new.scope.package
        and (record.project != USER or not new.key or new.key != record.key)
        and are_about_one_thing
        and likeness.contradict(new.text[:2000], record.text[:2000])
    )


def _is_close(new: Draft, record: Record, cosine: float | None) -> bool:
    if record.package and new.scope.package and record.package != new.scope.package:
        return False
    ours, theirs = (likeness.gist(likeness.words(text[:2000])) for text in (new.text, record.text))
    shared = len(ours & theirs) / (len(ours | theirs) or 1)
    if likeness.tells_of_change(new.text):
        return (cosine or 0) >= CLOSE_MEANING_OF_A_CHANGE or shared >= CLOSE_WORDS_OF_A_CHANGE
    return (cosine or 0) >= CLOSE_MEANING or shared >= CLOSE_WORDS
