"""Whether a new fact adds to the facts around it, repeats one, replaces some or disputes them.

This is the pure core of `facts.put_fact`, which finds those neighbours and writes what is decided here.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from afterword.scope.visibility import is_within
from afterword.store import USER
from afterword.store.records import Record, Scope, plain_key
from afterword.text import likeness

Writer = Literal[
    "person",
    "capture",  # its model may invent a new key for old words
    "quiet",  # a capture that nobody watches
    "edit",  # a person's new version of one fact
    "preference",  # a line of the list of preferences, whose writer has found the lines that it replaces
    "file",  # a shared file
    "import",
    "copy",  # from the project of an enclosing folder
    "landing",  # a branch's fact joins the trunk's
    "merge",  # two projects' facts meet
    "split",
    "sleep",
]
Near = Sequence[tuple[Record, float | None]]  # what a search found, each with its cosine

# Likeness only picks facts to show to the writer. A text that tells of a change needs less of it.
CLOSE_MEANING, CLOSE_MEANING_OF_A_CHANGE = 0.62, 0.52
CLOSE_WORDS, CLOSE_WORDS_OF_A_CHANGE = 0.4, 0.25


class Draft(NamedTuple):
    """A fact that is to hold in `scope` from `at`, or if only the day is known, from some time by `until`."""

    text: str
    scope: Scope
    at: float
    until: float = 0.0
    key: str | None = None
    kind: str = "fact"
    why: str = ""
    files: Sequence[str] = ()
    cues: Sequence[str] = ()
    reach: str = ""  # if empty, that of the fact that it replaces, or else the usual one for its kind
    supersedes: Sequence[Record] = ()  # the facts that its writer meant it to replace
    rivals: Sequence[Record] = ()  # other versions, which its writer never saw
    stored: Record | None = None  # the record that already says all this, so that no new one is needed
    id: str = ""
    audience: str | None = None  # if None, the narrowest among the facts that it stems from
    origin: Mapping[str, str] | None = None  # if None, the changeset's
    details: Mapping[str, Any] = {}  # the record's other details, which decide nothing here

    @classmethod
    def of(cls, fact: Record, at: float) -> "Draft":
        """Return a draft that says what a fact says, in the same scope."""
        return cls(
            fact.text,
            fact.holds_in,
            at,
            key=fact.key,
            kind=fact.kind,
            why=fact.why,
            files=fact.files,
            cues=fact.cues,
            reach=fact.stated_reach,
        )


class Neighbours(NamedTuple):
    timeline: Sequence[Record] = ()  # the versions under its key and in its scope, earliest first
    other_branch: Record | None = None  # what the writer sees under its key, if that is another branch's or the trunk's
    alike: Sequence[Record] = ()  # those that hold, and may have the same words
    past: Sequence[Record] = ()  # the same, but replaced or forgotten


class Repeat(NamedTuple):
    """A stored fact makes the new one needless, and stands in for it in replacing any others."""

    record: Record
    replaced: Sequence[Record] = ()


class Write(NamedTuple):
    """The new fact holds, beside the others or in place of some."""

    replaced: Sequence[Record] = ()
    valid_to: float | None = None
    repeated: Record | None = None  # one with the same words, whose details all carry over
    disputed: Sequence[Record] = ()  # those of the replaced that a person must be asked about


def reconcile(new: Draft, neighbours: Neighbours, writer: Writer) -> Repeat | Write:
    if writer in ("landing", "merge", "split"):
        return _meet(new, neighbours, writer)
    if writer == "preference":
        return Write(new.supersedes)
    if writer == "copy":
        return _defer(new, neighbours)
    if writer in ("edit", "file") and new.supersedes:
        return _revise(new, neighbours)
    return _state(new, neighbours, writer)


def _meet(new: Draft, neighbours: Neighbours, writer: Writer) -> Write:
    """Let a fact from another branch or project win for now, and dispute each other value that it did not know of."""
    holder = _holder(new, neighbours)
    same_words = [
        record
        for record in neighbours.alike
        if record.holds_in == new.scope and _has_no_other_key(record, new) and likeness.same(record.text, new.text)
    ]
    replaced = _distinct(holder, *new.supersedes, *new.rivals, *same_words)
    if writer == "split":  # it only takes a merge back, and that has asked already
        return Write(replaced)
    known = {record.id for record in new.supersedes}
    disputed = [
        record
        for record in replaced
        if record.id not in known and not likeness.same(record.text, new.text, loosely=True)
    ]
    return Write(replaced, disputed=disputed)


def _defer(new: Draft, neighbours: Neighbours) -> Repeat | Write:
    """Let a project's own fact, with the same key or words, go before a copy."""
    for record in (*neighbours.timeline, *neighbours.alike):
        if record.project == new.scope.project and record.is_current:
            return Repeat(record)
    return Write()


def _revise(new: Draft, neighbours: Neighbours) -> Repeat | Write:
    """Replace the versions that the writer names, however small the difference, and whatever else has the key."""
    if new.stored:
        return Repeat(new.stored, [record for record in new.supersedes if record.id != new.stored.id])
    replaced = _distinct(*new.supersedes, _holder(new, neighbours), neighbours.other_branch)
    planned_end = next((record.valid_to for record in replaced if record.holds_in == new.scope), None)
    return Write(replaced, planned_end)


def _state(new: Draft, neighbours: Neighbours, writer: Writer) -> Repeat | Write:
    """Place a fact that someone states, which may be news, a correction, or a thing that was said before."""
    alike = [record for record in neighbours.alike if _has_same_words(new, record, writer)]
    if writer == "quiet" and not alike and not new.supersedes and (past := _echoed(new, neighbours.past)):
        return Repeat(past)

    holder, overtaken = _holder(new, neighbours), _overtaken(new, neighbours.timeline)
    repeated = _repeated(new, neighbours, alike, writer)
    named = [record for record in new.supersedes if record.valid_to is None or record.valid_to > new.at]
    replaced = _distinct(*named, *_holders(new, neighbours), neighbours.other_branch, *overtaken)
    if writer == "quiet":  # other projects read the user's scope, so that waits for a person; here it is shadowed
        replaced = [record for record in replaced if record.project != USER]
    if repeated and not overtaken and _adds_nothing(new, repeated, writer):
        return Repeat(repeated, [record for record in replaced if record.id != repeated.id])

    # The same words, gaining a key, files or a wider scope, are a new version and not a second fact.
    for record in alike:
        may_replace = not record.quote and (record.project != USER or new.scope.project == USER)
        if may_replace and (record == repeated or _has_no_other_key(record, new)):
            replaced.append(record)
    if overtaken:
        valid_to = overtaken[-1].valid_to
    elif holder:
        valid_to = holder.valid_to
    else:
        valid_to = next((later.valid_from for later in neighbours.timeline if later.valid_from > new.at), None)
    return Write(_distinct(*replaced), valid_to, repeated if replaced else None)


def _has_no_other_key(record: Record, new: Draft) -> bool:
    return record.key is None or record.plain_key == plain_key(new.key or "")


def _distinct(*found: Record | None) -> list[Record]:
    return list({record.id: record for record in found if record}.values())


def _holders(new: Draft, neighbours: Neighbours) -> list[Record]:
    """Return the versions that have the new fact's key, in any spelling, in its scope and when it starts."""
    begun = (record for record in neighbours.timeline if record.valid_from <= new.at)
    return [record for record in begun if record.valid_to is None or new.at < record.valid_to]


def _holder(new: Draft, neighbours: Neighbours) -> Record | None:
    return next(reversed(_holders(new, neighbours)), None)


def _repeated(new: Draft, neighbours: Neighbours, alike: Sequence[Record], writer: Writer) -> Record | None:
    """Return the current fact that the new one says again, if there is one."""
    under_key = _holder(new, neighbours)
    if under_key is None and new.scope.branch:
        under_key = neighbours.other_branch
    if under_key:  # under its own key, a text that differs only in case is a correction
        return under_key if likeness.same(under_key.text, new.text) else None
    return next((record for record in alike if _stands_for(record, new, writer)), None)


def _has_same_words(new: Draft, record: Record, writer: Writer) -> bool:
    if writer == "sleep":
        return likeness.words(record.text) == likeness.words(new.text)
    is_correcting = any(record.id == named.id for named in new.supersedes)
    return likeness.same(record.text, new.text, loosely=not is_correcting)


def _echoed(new: Draft, past: Sequence[Record]) -> Record | None:
    """Find the replaced or forgotten fact that a model repeats because its context still holds it. That is no news."""
    for record in past:
        if (record.status == "archived" or not new.key) and likeness.same(record.text, new.text, loosely=True):
            return record
    return None


def _stands_for(record: Record, new: Draft, writer: Writer) -> bool:
    """Say whether a fact with the same words holds wherever and whenever the new one would."""
    return (
        record.project in (new.scope.project, USER)
        and (not record.branch or bool(new.scope.branch))
        and is_within(new.scope.package, record.package)
        and (record.valid_from <= new.at or writer == "sleep")
        and (new.key in (None, record.key) or writer in ("capture", "quiet"))
    )


def _overtaken(new: Draft, timeline: Sequence[Record]) -> list[Record]:
    """Return the versions that start later and still give way: up to one that it names, or within its own day."""
    named = [record.valid_from for record in timeline if any(record.id == one.id for one in new.supersedes)]
    until = max([new.until, *named])
    return [
        record for record in timeline if new.at < record.valid_from <= until and record.valid_to != record.valid_from
    ]


def _adds_nothing(new: Draft, record: Record, writer: Writer) -> bool:
    if writer == "import" or (record.quote and writer != "sleep" and record.is_current):
        return True
    if not set(new.files) <= set(record.files) or new.kind not in ("fact", record.kind):
        return False
    if writer != "sleep":
        return record.status != "archived"
    # Sleep archives the other one, so nothing may be lost. A key is a slot that a later value will replace.
    has_reason = not new.why or likeness.words(new.why) == likeness.words(record.why)
    return new.key is None and has_reason and set(new.cues) <= set(record.cues)


def is_close(new: Draft, record: Record, cosine: float) -> bool:
    """Say whether a new fact may well have made another wrong. Only its writer can say if it has."""
    if record.package and new.scope.package and record.package != new.scope.package:
        return False
    if likeness.mentions_what_is_gone(new.text, record.text[:2000]):
        return True
    ours, theirs = (likeness.gist(likeness.words(text[:2000])) for text in (new.text, record.text))
    shared = len(ours & theirs) / (len(ours | theirs) or 1)
    if likeness.tells_of_change(new.text):
        return cosine >= CLOSE_MEANING_OF_A_CHANGE or shared >= CLOSE_WORDS_OF_A_CHANGE
    return cosine >= CLOSE_MEANING or shared >= CLOSE_WORDS
