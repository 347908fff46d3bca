"""One save: a plan in, one changeset and a report out."""

import hashlib
import json
import re
from typing import Any

from afterword import clock, rendering
from afterword.capture import lint
from afterword.capture.plan import Plan
from afterword.errors import InvalidInput, NotFound, Refused
from afterword.recall.search import Searcher
from afterword.sessions import tracker
from afterword.store import changes, records, sessions
from afterword.store.records import USER, Record
from afterword.store.sessions import Span
from afterword.workspace import Workspace
from afterword.write import conflicts, documents, facts, inputs, priorities, review, skills
from afterword.write.inputs import Fact
from afterword.write.report import Entry, Report

_STANDING_ORDER = re.compile(r"(?i)(always|never|from now on)\b")
_CHECKED_FOR_NEAR_DUPLICATES = 20


def save(workspace: Workspace, raw: Any, *, dry_run: bool = False) -> Report:
    cleaned = inputs.clean(raw)
    plan = inputs.parse(Plan, cleaned, lambda type, reference: facts.find(workspace, type, reference).id)
    span = tracker.span_for(workspace.db, workspace.origin.get("session"), plan.span)
    owner = sessions.get(workspace.db, span.session) if span else None
    tracker.refuse_if_paused(owner)
    report = Report(dry_run=dry_run or tracker.is_previewing(owner))
    token = span.token if span else plan.span
    fingerprint = json.dumps([workspace.project, cleaned | {"span": token}], sort_keys=True) if token else None
    _Save(workspace, plan, span, report, token).run(fingerprint and hashlib.sha256(fingerprint.encode()).hexdigest())
    quiet, host = bool(span and span.is_quiet), owner.host if owner else workspace.origin.get("host", "")
    report.text = rendering.render(workspace.home, "report.md", report=report, quiet=quiet, host=host)
    return report


class _Save:
    def __init__(self, workspace: Workspace, plan: Plan, span: Span | None, report: Report, token: str) -> None:
        self.workspace, self.plan, self.span, self.report = workspace, plan, span, report
        self.db = workspace.db
        self.quiet = bool(span and span.is_quiet)
        self.deliberate = span is None or span.kind == "save"
        writer = {"session": span.session} if span else {}
        self.change = workspace.change("save" if self.deliberate else "capture", span=token, **writer)

    def run(self, fingerprint: str | None) -> None:
        plan, report, change = self.plan, self.report, self.change
        links = [facts.link_files(self.workspace, fact.text, fact.files) for fact in plan.facts]
        searcher = Searcher(self.workspace)
        near = {fact.text: searcher.near_duplicates(fact.text) for fact in plan.facts[:_CHECKED_FOR_NEAR_DUPLICATES]}
        with change.applying(dry_run=report.dry_run):
            if fingerprint and (earlier := changes.with_fingerprint(self.db, fingerprint)):
                report.replayed, report.changeset = True, earlier.id
                return
            change.fingerprint = fingerprint
            if not plan.is_empty:
                self._entities()
                for fact, linked in zip(plan.facts, links, strict=True):
                    self._fact(fact, linked)
                self._verdicts()
                for key, body in plan.state.items():
                    priorities.set_state(self.workspace, change, report, key, body)
                updates = [priority.model_dump(exclude_none=True) for priority in plan.priorities]
                priorities.update(self.workspace, change, report, updates)
                self._proposals()
                self._narrative()
                report.flags += lint.find(plan)
                self._flag_near_duplicates({text: [hit.record for hit in hits] for text, hits in near.items()})
            report.changeset = change.id if change.counts and not report.dry_run else None
            # Settling a conflict or retiring a fact in passing records none of the session's work.
            if self.span or plan.summary:
                tracker.mark_saved(self.workspace, self.span, change.id if change.counts else None)

    def _entities(self) -> None:
        for entity in self.plan.entities:
            record, before = documents.put_entity(self.change, entity.category, entity.name, entity.body)
            action = "add" if before is None else "keep" if before.id == record.id else "update"
            self.report.tell(action, record, f"{entity.category}/{entity.name}")
        for archival in self.plan.archive:
            try:
                record = documents.entity(self.db, self.workspace.project, archival.category, archival.name)
            except NotFound as error:
                self.report.flags.append(f"{error} Nothing to archive.")
                continue
            self.change.archive(record, archival.reason)
            self.report.tell("archive", record, f"{archival.category}/{archival.name}", archival.reason)

    def _fact(self, fact: Fact, links: dict[str, Any]) -> None:
        if self.span and fact.kind in ("fact", "preference") and _STANDING_ORDER.match(fact.text):
            self._rule(fact.text[:2000], fact.why, fact.files, fact.scope)
            return
        written = facts.write(self.change, fact, links, captured=bool(self.change.origin.get("span")), quiet=self.quiet)
        note = "" if written.record.kind == "fact" else written.record.kind
        if written.is_new and fact.scope == "user":
            note = "kept in this project until a person widens it" if self.quiet else "for every project"
        self.report.tell("add" if written.is_new else "keep", written.record, note=note if written.is_new else "")
        for record in written.replaced:
            self.report.tell("replace", record)

    def _verdicts(self) -> None:
        for id in self.plan.confirm:
            if record := self._changeable(id):
                facts.confirm(self.workspace, self.change, record)
                self.report.tell("confirm", record)
        for retirement in self.plan.retire:
            if record := self._changeable(retirement.fact):
                self.change.archive(record, retirement.reason)
                self.report.tell("retire", record, note=retirement.reason)
        for settlement in self.plan.settle:
            conflicts.settle(
                self.change, self.report, self._get(settlement.conflict), settlement.answer, quiet=self.quiet
            )
        for conflict in self.plan.conflicts:
            conflicts.open_conflict(self.change, self.report, conflict)

    def _proposals(self) -> None:
        for rule in self.plan.rules:
            self._rule(rule.text, rule.why, rule.paths, rule.scope)
        for skill in self.plan.skills:
            try:
                skills.check(self.workspace, skill.name, skill.description, skill.steps)
            except Refused as error:
                self.report.entries.append(Entry("refuse", "skill", skill.name, note=str(error)))
                continue
            record = review.propose_skill(self.change, skill.model_dump())
            self.report.tell("propose", record, f"{skill.name}: {skill.description}", skill.frequency)

    def _rule(self, text: str, why: str, paths: list[str], scope: str) -> None:
        record, is_new = review.propose_rule(self.change, text, why, paths, user=scope == "user")
        self.report.tell("propose" if is_new else "keep", record, text, "" if is_new else record.status)

    def _narrative(self) -> None:
        """The branch's handoff, and one event in the journal."""
        plan, change, line_of_work = self.plan, self.change, self.workspace.checkout.line_of_work
        touched = [f"{entity.category}/{entity.name}" for entity in (*plan.entities, *plan.archive)]
        given = {"summary": plan.summary or None, "forward": plan.forward, "warnings": plan.warnings}
        if touched or any(value is not None for value in given.values()):
            body = {"last_session": clock.iso(change.at), "summary": "", "forward": [], "warnings": []}
            since = {}
            before = documents.handoff(self.db, change.project, line_of_work)
            for name, value in given.items():
                if value is not None:
                    body[name] = value
                elif before and isinstance(before.body, dict) and before.body.get(name):
                    body[name], since[name] = before.body[name], before.data["since"].get(name, before.valid_from)
            handoff = documents.put_handoff(change, line_of_work, body | {"entities_touched": touched}, since)
            self.report.tell("write", handoff, documents.HANDOFF)
        event = plan.model_dump(include={"summary", "evaluated", "acted", "extra"}) | {"forward": plan.forward or []}
        record = documents.add_event(change, "session_save" if self.deliberate else "capture", event)
        self.report.tell("add", record, record.kind)
        self.report.event_id = None if self.report.dry_run else record.id
        self.report.forward = plan.forward or []
        for name, value in plan.extra.items():
            self.report.entries.append(Entry("add", "extra", f"{name}: {documents.words(value)}"))

    def _flag_near_duplicates(self, near: dict[str, list[Record]]) -> None:
        for entry in self.report.entries:
            for other in near.get(entry.text, ()) if (entry.action, entry.subject) == ("add", "fact") else ():
                if self._get(other.id).tier != "archive":
                    self.report.flags.append(
                        f"{entry.text[:60]!r} is a near-duplicate of {other.short_id}: {other.text[:120]!r}"
                    )

    def _changeable(self, id: str) -> Record | None:
        record = self._get(id)
        if record.tier == "archive":
            self.report.flags.append(f"The fact {record.short_id} is no longer current, and was left alone.")
        elif self.quiet and record.project == USER:
            self.report.flags.append(f"Every project shares the fact {record.short_id}, so only a person changes it.")
        else:
            return record
        return None

    def _get(self, id: str) -> Record:
        if record := records.get(self.db, id):
            return record
        raise InvalidInput(f"The record {id} has just been taken back. Nothing was written. Try again.")
