"""What `Memory`'s writes return: the usual value, with the write's `notices` beside it.

A notice is a sentence for whoever wrote, such as what was removed from the input or done to a skill's file.
"""

from collections.abc import Sequence

from afterword.store.changes import Changeset
from afterword.store.records import Record


class WithNotices:
    notices: Sequence[str] = ()


class WrittenRecord(Record, WithNotices):
    pass


class WrittenRecords(list[Record], WithNotices):
    pass


class WrittenChangeset(Changeset, WithNotices):
    pass


class Decided(tuple[list[Record], list[Record]], WithNotices):
    """The rules and skills that were approved, and those that were rejected."""
