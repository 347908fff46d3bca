"""Erasing for good."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from afterword import background_sync, limits
from afterword.errors import InvalidInput
from afterword.index import maintenance
from afterword.memory.base import Base
from afterword.merge import journal
from afterword.privacy import purge, quotes, stored_secrets
from afterword.privacy.purge import Erased
from afterword.store.records import Record
from afterword.text import quoting
from afterword.write import skills as skill_files

if TYPE_CHECKING:
    pass


class Purging(Base):
    def purge(self, id: str, *more: str, one_version: bool = False, dry_run: bool = False) -> Erased:
        """Erase records with all their versions, and their words wherever those are quoted. There is no undo.

        Each version of a state document says something else, so an id there names one, and its key all of them.
        """
        versions = []
        for reference in (id, *more):
            record = self._named(reference)
            by_id = record.id.startswith(reference.strip(" []").lower())
            versions += purge.versions_of(self._db, record, alone=one_version or (record.type == "state" and by_id))
        return self._erase(versions, None, dry_run)

    def purge_words(self, words: str, *, dry_run: bool = False) -> Erased:
        """Erase a word or a phrase wherever it stands, in every project. The records stay."""
        limits.check_json(words, "The phrase")
        if len("".join(quoting.words(words)).encode()) < 3:
            raise InvalidInput("Give at least three letters or digits to erase.")
        return self._erase([], lambda: quotes.of_words(self._db, words), dry_run)

    def purge_secrets(self, *, dry_run: bool = False) -> Erased:
        """Erase those that were stored before they could be recognised, in every project. The records stay."""
        self._require_person("purge a record")
        found = stored_secrets.find(self._db)  # before the write lock is taken, since it is slow
        return self._erase([], lambda: stored_secrets.where_they_stand(self._db, found), dry_run)

    def _erase(self, versions: list[Record], words: Callable[[], quotes.Quoted] | None, dry_run: bool) -> Erased:
        self._require_person("purge a record")
        now = self._db.now() if dry_run else journal.clock_now(self._db)
        erased, self.notices = purge.erase(self._db, versions, now, words=words, dry_run=dry_run), []
        if not dry_run:
            maintenance.erase(self._db, erased.docs)
            self.notices = skill_files.follow_everywhere(self._db, erased.versions, erased.blanked)
            background_sync.start(self.workspace.home)
        if erased.spans_in:
            from afterword.sharing import copies

            holding = copies.holding(self.workspace.checkout, erased.spans_in)
            self.notices += [f"This shared file still holds it, and is yours to edit: {file}" for file in holding]
        return erased
