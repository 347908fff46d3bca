import pytest

from afterword.store import records
from afterword.store.records import TYPES


@pytest.fixture
def settings(memory):
    """Turns distillation on, with both tiers under pressure unless a test says otherwise."""

    def choose(**values):
        chosen = {"distill": True, "warm_budget": 0, "journal_budget": 0, "backups": 0} | values
        memory.configure({f"sleep.{name}": value for name, value in chosen.items()})

    choose()
    return choose


@pytest.fixture
def current():
    """What holds now, without the columns that say when it came to be believed."""

    def of(memory):
        db, project = memory.workspace.db, memory.workspace.project
        return {
            r.id: (r.type, r.status, r.text, r.data, r.valid_from, r.valid_to, r.origin)
            for type in TYPES
            for status in ("active", "cold", "pending", "archived")
            for r in records.current(db, project, type, status=status)
        }

    return of
