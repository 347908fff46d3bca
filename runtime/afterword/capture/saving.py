"""One save: a plan or a single fact goes in, and one changeset and a report come out."""

import hashlib
import json
import os
import re
from typing import Any

from afterword import clock, rendering
from afterword.branches import marking
from afterword.capture import learn, prompt
from afterword.capture import plan as lint
from afterword.capture.plan import Plan
from afterword.errors import InvalidInput, NotFound, Refused
from afterword.recall.search import Searcher
from afterword.sessions import activity, state, tracker
from afterword.sessions.state import Span
from afterword.store import changes, records
from afterword.store.changes import SCOPED
from afterword.store.records import USER, Record
from afterword.workspace import Workspace
from afterword.write import conflicts, documents, facts, inputs, priorities, review, settling, skills
from afterword.write.facts import FactWriter, Near, Written
from afterword.write.inputs import Fact
from afterword.write.reconcile import Writer
from afterword.write.report import Entry, Report


def remember(workspace: Workspace, given: dict[str, Any], *, compare: bool = False) -> facts.Written:
    """`compare` also searches for the facts that it may have made wrong, which a bulk load has no use for."""
    files, when = given.get("files") or (), given.get("valid_from")
    paths = [files] if isinstance(files, str | os.PathLike) else files
    more = {"files": [os.fspath(path) for path in paths], "valid_from": None if when is None else clock.parse(when)}
    cleaned = inputs.clean(given | more, "The fact", inputs.Fact)
    on_branch = marking.before_a_write(workspace)
    fact = inputs.parse(inputs.Fact, cleaned, lambda type, reference: facts.find(workspace, type, reference).id)
    linked = facts.link_to_files(workspace.checkout, fact.text, fact.files)
    near = Searcher(workspace).near(fact.text, fact.cues) if compare else ()
    writer = facts.FactWriter(workspace, workspace.change("remember"), "person", on_branch, is_plan=False)
    with writer.change.applying() as change:
        written = writer.write(fact, linked, near)
        if written.replaced:
            conflicts.follow_facts(change)
    remarks = [*inputs.removed(given | more, cleaned), *written.remarks]
    if written.is_new and not written.record.branch:
        if fact.scope == "branch":
            remarks.append("No unmerged branch is checked out, so it holds for the whole project.")
        elif on_branch and not fact.scope and any(not old.branch for old in written.replaced):
            remarks.append("That holds on every branch. For this branch alone, undo it and give it the scope `branch`.")
    return written._replace(remarks=remarks)


_STANDING_ORDER = re.compile(r"(?i)(always|never|from now on)\b")
_CHECKED_FOR_CLASHES = 20
_MOST_CLOSE = 8
_MOST_CLASHES = 3


def save(workspace: Workspace, raw: Any, *, dry_run: bool = False) -> Report:
    cleaned = inputs.clean(raw, part=Plan)
    plan = inputs.parse(Plan, cleaned, lambda type, reference: facts.find(workspace, type, reference).id)
    span = tracker.span_for(workspace.db, workspace.origin.get("session"), plan.span)
    owner = state.get(workspace.db, span.session) if span else None
    tracker.refuse_if_paused(owner)
    report = Report(dry_run=dry_run or tracker.is_previewing(owner), removed=inputs.removed(raw, cleaned))
    if span and span.kind == "learn":
        plan = learn.restricted(workspace, span, plan, report)
    token = span.token if span else plan.span
    fingerprint = json.dumps([workspace.project, cleaned | {"span": token}], sort_keys=True) if token else None
    _Save(workspace, plan, span, report, token).run(fingerprint and hashlib.sha256(fingerprint.encode()).hexdigest())
    quiet, host = bool(span and span.is_quiet), owner.host if owner else workspace.origin.get("host", "")
    is_awaited = bool(span and owner and owner.prompted_at > span.offered_at)
    is_last = bool(owner and owner.direct == token and token and not (is_awaited or report.close or report.dry_run))
    if owner and is_last:
        with tracker.tracking(workspace, owner.id, owner.host, move=False) as tracked:
            tracked.set(completed=token)
    values = {"quiet": quiet, "host": host, "is_awaited": is_awaited, "is_last": is_last}
    report.text = rendering.render(workspace.home, "report.md", report=report, **values)
    return report


class _Save:
    def __init__(self, workspace: Workspace, plan: Plan, span: Span | None, report: Report, token: str) -> None:
        self.workspace, self.plan, self.span, self.report = workspace, plan, span, report
        self.db = workspace.db
        self.quiet = bool(span and span.is_quiet)
        self.deliberate = span is None or span.kind == "save"
        self.is_past = bool(span and span.kind == "learn")
        writer = {"session": span.session} if span else {}
        self.change = workspace.change(
            "learn" if self.is_past else "save" if self.deliberate else "capture",
            span=token,
            **writer,
            **{SCOPED: "yes"},
        )
        on_branch = marking.before_a_write(
            workspace, (file for fact in plan.facts for file in fact.files), dry_run=report.dry_run or plan.is_empty
        )
        role: Writer = "quiet" if self.quiet or self.is_past else "capture" if token else "person"
        self.facts = FactWriter(workspace, self.change, role, on_branch, is_plan=not self.is_past)

    def run(self, fingerprint: str | None) -> None:
        plan, report, change, checkout = self.plan, self.report, self.change, self.workspace.checkout
        linked = [facts.link_to_files(checkout, fact.text, fact.files) for fact in plan.facts]
        searcher = Searcher(self.workspace)
        near = {fact.text: searcher.near(fact.text, fact.cues) for fact in plan.facts[:_CHECKED_FOR_CLASHES]}
        with change.applying(dry_run=report.dry_run):
            if fingerprint and (earlier := changes.with_fingerprint(self.db, fingerprint)):
                report.replayed, report.changeset = True, earlier.id
                return
            change.fingerprint = fingerprint
            if not plan.is_empty:
                settled = [self._get(settlement.conflict) for settlement in plan.settle]
                self.facts.for_the_trunk = _disputed([conflict for conflict in settled if not conflict.branch])
                self._entities()
                written = [self._fact(*one, near.get(one[0].text, ())) for one in zip(plan.facts, linked, strict=True)]
                self._verdicts()
                conflicts.follow_facts(change, report, _disputed(settled), plan.confirm)
                self._questions(list(filter(None, written)))
                for key, body in plan.state.items():
                    priorities.set_state(self.workspace, change, report, key, body)
                updates = [priority.model_dump(exclude_none=True) for priority in plan.priorities]
                priorities.update(self.workspace, change, report, updates)
                self._proposals()
                if not self.is_past:
                    self._narrative()
                    report.flags += lint.lint(plan)
                paths = dict.fromkeys(path for one in linked for path in one.get("files", ()))
                report.flags += [f"There is no file {path}." for path in facts.missing_files(checkout, paths)]
            report.changeset = change.id if change.counts and not report.dry_run else None
            # Settling a conflict or retiring a fact in passing records none of the session's work.
            if self.span and self.is_past:
                learn.mark_saved(self.workspace, self.span, report.changeset)
            elif self.span or plan.summary:
                tracker.mark_saved(self.workspace, self.span, change.id if change.counts else None)
            if self.span and not self.is_past:
                prompt.mark_shown_as_covered(self.workspace, self.span)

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

    def _fact(self, fact: Fact, linked: dict[str, Any], near: Near) -> Written | None:
        if self.span and fact.kind in (None, "fact", "preference") and _STANDING_ORDER.match(fact.text):
            self._rule(fact.text[:2000], fact.why, fact.files, fact.scope or "")
            return None
        written = self.facts.write(fact, linked, near)
        widened = (
            "kept in this project until a person widens it"
            if self.facts.is_held_to_the_project
            else "for every project"
        )
        self.report.tell_written(written, widened if fact.scope == "user" else "")
        return written

    def _verdicts(self) -> None:
        for id in self.plan.confirm:
            if record := self._changeable(id):
                self.facts.confirm(record)
                self.report.tell("confirm", record)
        for id, reach in (self._recurred() | self.plan.reach).items():
            if record := self._changeable(id):
                self.report.tell("update", self.facts.set_reach(record, reach), note=f"reach: {reach}")
        for retirement in self.plan.retire:
            if record := self._changeable(retirement.fact):
                everywhere = retirement.scope not in (None, "branch")
                is_local = self.facts.retire(record, retirement.reason, everywhere=everywhere)
                note = "; ".join(filter(None, [retirement.reason, "on this branch alone" * is_local]))
                self.report.tell("retire", record, note=note)
        for settlement in self.plan.settle:
            settling.settle(self.facts, self.report, self._get(settlement.conflict), settlement)

    def _recurred(self) -> dict[str, str]:
        """The one-off lessons whose error came up again in this session."""
        ids = activity.injected_for(self.db, self.span.session, "failure") if self.span else []
        found = (records.get(self.db, id) for id in ids)
        return {
            one.id: "topic" for one in found if one and (one.reach, one.tier, one.scope) == ("once", "warm", "project")
        }

    def _questions(self, written: list[Written]) -> None:
        """The plan's own conflicts, and the current facts that its new ones may have made wrong."""
        report, on_branch = self.report, self.facts.on_branch
        for asked in self.plan.conflicts:
            # Its claim would have been this branch's fact, so the question is this branch's too.
            disputed = self._get(asked.fact) if asked.fact else None
            is_local = (
                not disputed or disputed.branch or (disputed.kind in ("fact", "decision") and disputed.project != USER)
            )
            data = (on_branch if is_local else {}) | {"package": (disputed or self.facts.place).package or None}
            record, is_new = conflicts.add(
                self.change, asked.question, {"fact": asked.fact, "claim": asked.claim} | data
            )
            report.tell("open" if is_new else "keep", record)
            report.conflicts += [record] if record not in report.conflicts else []
        dealt_with = {*self.plan.confirm, *(asked.fact for asked in self.plan.conflicts)}
        clashes = 0
        for new in (one for one in written if self.facts.holds_here(one.record)):
            for old in new.close:
                if old.id in dealt_with or not self.facts.holds_here(old) or len(report.close) == _MOST_CLOSE:
                    continue
                dealt_with.add(old.id)
                report.close.append(old)
                if old in new.clashes and (clashes := clashes + 1) <= _MOST_CLASHES:
                    data = {"rival": new.record.id, "package": old.package or None} | (
                        on_branch if new.record.branch or old.branch else {}
                    )
                    report.tell("open", conflicts.between(self.change, old, new.record, data))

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
            more = {name: value for name, value in self.facts.on_branch.items() if name != "branch"}
            given["entities_touched"] = touched
            handoff = documents.update_handoff(change, line_of_work, self.facts.place.package, given, **more)
            self.report.tell("write", handoff, documents.HANDOFF)
        event = plan.model_dump(include={"summary", "evaluated", "acted", "extra"}) | {"forward": plan.forward or []}
        record = documents.add_event(change, "session_save" if self.deliberate else "capture", event)
        self.report.tell("add", record, record.kind)
        self.report.event_id = None if self.report.dry_run else record.id
        self.report.forward = plan.forward or []
        for name, value in plan.extra.items():
            self.report.entries.append(Entry("add", "extra", f"{name}: {documents.words(value)}"))

    def _changeable(self, id: str) -> Record | None:
        record = self._get(id)
        if record.tier == "archive":
            self.report.flags.append(f"{facts.already_replaced(self.workspace, record)} It was left alone.")
        elif self.quiet and record.project == USER:
            self.report.flags.append(f"Every project shares the fact {record.short_id}, so only a person changes it.")
        else:
            return record
        return None

    def _get(self, id: str) -> Record:
        if record := records.get(self.db, id):
            return record
        raise InvalidInput(f"The record {id} has just been taken back. Nothing was written. Try again.")


def _disputed(found: list[Record]) -> set[str]:
    return {conflict.data[side] for conflict in found for side in ("fact", "rival") if side in conflict.data}
