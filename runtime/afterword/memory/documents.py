"""Entities, state documents and the journal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from afterword.memory.base import parsed
from afterword.store import records
from afterword.store.records import Record
from afterword.write import documents, inputs, priorities
from afterword.write.report import Report

if TYPE_CHECKING:
    pass

from afterword.memory.writing import Writing


class Documents(Writing):
    def remember_entity(self, category: str, name: str, body: Any) -> Record:
        entity = parsed(inputs.Entity, category=category, name=name, body=body)
        with self._writing("entity", given={name: body}) as change:
            return documents.put_entity(change, entity.category, entity.name, entity.body)[0]

    def recall_entity(self, category: str, name: str) -> Record:
        address = parsed(inputs.Address, category=category, name=name)
        return documents.entity(self._db, self.workspace.project, address.category, address.name)

    def list_entities(self, category: str | None = None, limit: int = 50) -> list[Record]:
        """Latest update first."""
        return records.current(self._db, self.workspace.project, "entity", kind=category or None, limit=limit)

    def forget_entity(self, category: str, name: str, reason: str | None = None) -> Record:
        return self.forget(self.recall_entity(category, name).id, reason)

    def set_state(self, key: str, body: Any) -> Report:
        """The report says what reconciling did, if this is the priorities."""
        state, report = parsed(inputs.State, key=key, body=body), Report()
        with self._writing("state", given={key: body}) as change:
            priorities.set_state(self.workspace, change, report, state.key, state.body)
        return report

    def get_state(self, key: str) -> Record | None:
        key = parsed(inputs.State, key=key, body=None).key
        return documents.state(self.workspace, key)

    def record_event(
        self, kind: str, body: Mapping[str, Any], category: str | None = None, name: str | None = None
    ) -> Record:
        event = parsed(inputs.Event, kind=kind, body=body, category=category, name=name)
        with self._writing("event", given=body) as change:
            return documents.add_event(change, event.kind, event.body, {"category": event.category, "name": event.name})

    def journal(self, kind: str | None = None, limit: int = 50) -> list[Record]:
        """Events, latest first."""
        return records.current(self._db, self.workspace.project, "event", kind=kind, limit=limit)
