"""What a save did, or would do."""

from dataclasses import asdict, dataclass, field
from typing import Any

from afterword.store.records import Record
from afterword.text.redaction import removals
from afterword.write.facts import Written


@dataclass(frozen=True)
class Entry:
    """One thing done. `subject` is a record type, preference, priority or extra. A preview gives no ids."""

    action: str
    subject: str
    text: str
    id: str | None = None
    note: str = ""


@dataclass
class Report:
    """The report of one save.

    `flags` are things for the writer or the person to look at. None of them stopped the save.
    `close` are current facts that a new one may have made wrong. `removed` says what redaction took out.
    """

    dry_run: bool = False
    replayed: bool = False
    changeset: str | None = None
    event_id: str | None = None
    entries: list[Entry] = field(default_factory=list)
    forward: list[str] = field(default_factory=list)
    conflicts: list[Record] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    text: str = ""
    close: list[Record] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)

    def tell(self, action: str, record: Record, text: str | None = None, note: str = "") -> None:
        """Add an entry. What this very save has made is not also told as known before."""
        id = None if self.dry_run else record.id
        subject = "preference" if (record.type, record.kind) == ("fact", "preference") else record.type
        entry = Entry(action, subject, record.text if text is None else text, id, note)
        made = (one for one in self.entries if one.action in ("add", "propose"))
        if action != "keep" or not any((one.subject, one.text, one.id) == (subject, entry.text, id) for one in made):
            self.entries.append(entry)

    def tell_written(self, written: Written, note: str = "") -> None:
        record = written.record
        if written.is_new:
            self.tell("add", record, note=note or _kind_and_scope(record))
        else:
            self.tell("keep", record)
        for old in written.replaced:
            is_only_hidden = record.branch and old.branch != record.branch
            self.tell("replace", old, note="on this branch alone" if is_only_hidden else "")
        self.flags += written.remarks

    def to_dict(self) -> dict[str, Any]:
        listed = {name: [record.to_dict() for record in getattr(self, name)] for name in ("conflicts", "close")}
        return asdict(self) | {"id": self.changeset, **listed}

    def __str__(self) -> str:
        return self.text


def redaction_notices(raw: Any, cleaned: Any = None) -> list[str]:
    """Tell the writer what redaction takes out. If `cleaned` is the same, it need not look."""
    kinds = list(dict.fromkeys(removal.kind for removal in removals(raw))) if raw != cleaned else []
    more = f" and {len(kinds) - 8} more" if len(kinds) > 8 else ""
    return [f"Removed before saving: {', '.join(kinds[:8])}{more}."] if kinds else []


def _kind_and_scope(fact: Record) -> str:
    """Word what sets a fact apart from a plain one for the whole project."""
    parts = [] if fact.kind in ("fact", "preference") else [fact.kind]
    if where := [f"{name} {value}" for name, value in fact.holds_in.data.items()]:
        parts.append(f"for the {' and the '.join(where)}")
    return ", ".join(parts)
