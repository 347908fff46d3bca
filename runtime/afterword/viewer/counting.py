"""The number beside the inbox's link, which every page shows."""

import time

from afterword import Record
from afterword.facade.projects import ChosenProject
from afterword.viewer import inbox

_SECONDS = 30  # for which an edit that is not committed may go unnoticed, outside the inbox itself


class InboxCounter:
    """Finding deleted branches and stale facts reads files and runs git, so it is not done again for each page."""

    def __init__(self) -> None:
        self._looked: dict[str, tuple[object, float, int]] = {}  # by project: at what, when, and the stale facts

    def look(self, chosen: ChosenProject) -> tuple[list[Record], int | None]:
        """Returns what `inbox.stale` does."""
        inbox.follow_branches(chosen)
        revision, (stale, unchecked_before) = inbox.revision(chosen), inbox.stale(chosen, None)
        self._looked[chosen.id] = revision, time.monotonic(), len(stale)
        return stale, unchecked_before

    def count(self, chosen: ChosenProject) -> int:
        revision, at, _ = self._looked.get(chosen.id, (None, 0.0, 0))
        if revision != inbox.revision(chosen) or time.monotonic() > at + _SECONDS:
            self.look(chosen)
        (proposed, conflicts, branches), stale = inbox.waiting(chosen), self._looked[chosen.id][2]
        return len(proposed) + len(conflicts) + len(branches) + len(inbox.held(chosen)) + stale
