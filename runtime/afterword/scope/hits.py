"""A record that a search found."""

from typing import Any, NamedTuple

from afterword.store.records import Record
from afterword.text.languages import is_small_talk


class Hit(NamedTuple):
    """`explain` holds each signal's share of the score.

    `stale` means that the code which the fact describes has changed. `branch` names the unmerged branch on which it
    was learned, and `replaced` is then the text that it replaced, which may still be the truth here. `package` names
    the one that it is for, if the caller is outside it.
    """

    record: Record
    score: float
    explain: dict[str, Any]
    stale: bool = False
    branch: str | None = None
    replaced: str | None = None
    package: str | None = None

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def text(self) -> str:
        return self.record.text

    def to_dict(self, *, explain: bool = False) -> dict[str, Any]:
        shown = self.record.to_dict() | {"score": round(self.score, 4), "stale": self.stale}
        if self.branch:
            shown |= {"unmerged_branch": self.branch, "replaced": self.replaced}
        return shown | {"explain": self.explain} if explain else shown


def is_filler(fact: Record) -> bool:
    """Such as "Done.", which no agent is told unasked."""
    return len(fact.text) < 30 and fact.data.get("reach") != "core" and is_small_talk(fact.text)
