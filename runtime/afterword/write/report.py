"""What a save did, or would do."""

from dataclasses import asdict, dataclass, field
from typing import Any

from afterword.store.records import Record


@dataclass(frozen=True)
class Entry:
    """One thing done. `subject` is a record type, priority or extra. A preview gives no ids."""

    action: str
    subject: str
    text: str
    id: str | None = None
    note: str = ""


@dataclass
class Report:
    """`flags` are things for the writer or the person to look at. None of them stopped the save."""

    dry_run: bool = False
    replayed: bool = False
    changeset: str | None = None
    event_id: str | None = None
    entries: list[Entry] = field(default_factory=list)
    forward: list[str] = field(default_factory=list)
    conflicts: list[Record] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    text: str = ""

    def tell(self, action: str, record: Record, text: str | None = None, note: str = "") -> None:
        id = None if self.dry_run else record.id
        self.entries.append(Entry(action, record.type, record.text if text is None else text, id, note))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"id": self.changeset, "conflicts": [record.to_dict() for record in self.conflicts]}

    def __str__(self) -> str:
        return self.text
