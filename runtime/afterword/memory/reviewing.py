"""Rules, skills and settings: what only a person decides."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterword.errors import NotFound, Refused
from afterword.memory.base import Base, parsed
from afterword.store.records import Record
from afterword.write import inputs, review, revision
from afterword.write import skills as skill_files

if TYPE_CHECKING:
    pass


class Reviewing(Base):
    def rules(self, status: str = "active") -> list[Record]:
        return review.listed(self.workspace, "rule", status)

    def skills(self, status: str = "active") -> list[Record]:
        return review.listed(self.workspace, "skill", status)

    def propose_rule(self, text: str, why: str = "", paths: Sequence[str] = (), scope: str = "project") -> Record:
        """It is pending until `approve`. If the same rule is already known, that one is returned."""
        rule = parsed(inputs.Rule, text=text, why=why, paths=paths, scope=scope)
        with self._writing("rule", given=[text, why]) as change:
            return review.propose_rule(change, rule.text, rule.why, rule.paths, user=rule.scope == "user")[0]

    def approve(self, id: str) -> Record:
        """Activate a rule or a skill, on a person's word. A skill's file is written: its data has the `path`."""
        return self._decide([review.find(self.workspace, id)], [])[0][0]

    def reject(self, id: str) -> Record:
        return self._decide([], [review.find(self.workspace, id)])[1][0]

    def review(self, approve: Sequence[str] = (), reject: Sequence[str] = ()) -> tuple[list[Record], list[Record]]:
        """Decide on several as one changeset. "all" stands for every other one that is waiting."""
        return self._decide(*review.named(self.workspace, approve, reject))

    def _decide(self, approve: list[Record], reject: list[Record]) -> tuple[list[Record], list[Record]]:
        self._require_person(f"{'approve' if approve else 'reject'} a rule or a skill")
        written = []
        try:
            with self._writing("approve" if approve else "reject") as change:
                approved = [review.approve(change, review.find(self.workspace, record.id)) for record in approve]
                rejected = [review.reject(change, review.find(self.workspace, record.id)) for record in reject]
                for place, record in enumerate(approved):
                    if record.type == "skill":
                        approved[place] = record._replace(data=record.data | {"path": str(self.write_skill(record.id))})
                        written.append(record)
        except BaseException:
            skill_files.follow(self.workspace, written)  # they are pending again, and a host would load their files
            raise
        return approved, rejected

    def revise(self, id: str, **edits: Any) -> Record:
        """Edit a rule or a pending skill, by the fields that it has in a plan."""
        self._require_person("edit a rule or a skill")
        with self._writing("edit") as change:
            return revision.revise(self.workspace, change, review.find(self.workspace, id), edits)

    def write_skill(self, id: str) -> Path:
        """Write an approved skill's file from the store."""
        skill = review.find(self.workspace, id)
        if (skill.type, skill.status) != ("skill", "active"):
            raise NotFound(f"{id} is not an approved skill.")
        try:
            return skill_files.write(self.workspace, skill)
        except Refused as error:
            raise Refused(f"The skill {skill.key} was not written: {error}.") from None

    def configure(self, settings: Mapping[str, Any], *, project_only: bool = False) -> None:
        """Edit `config.toml` in place. Names are dotted, like `save.priorities_cap`, and None restores a default."""
        self._require_person("change settings")
        self.workspace.configure(settings, project_only=project_only)
