"""One save: a plan goes in, and one changeset and a report come out."""

import hashlib
import json
from typing import Any

from afterword import rendering
from afterword.branches import marking
from afterword.capture import elsewhere, learn, prompt
from afterword.capture.plan import Plan, without_bad_preferences
from afterword.errors import InvalidInput, NotFound, Refused
from afterword.recall.search import Searcher
from afterword.scope import neighbours
from afterword.sessions import activity, state, tracker, typed, writing
from afterword.sessions.state import Span
from afterword.store import USER, changes, records
from afterword.store.records import SCOPED, Record, Scope
from afterword.workspace import Workspace
from afterword.write import (
    conflicts,
    documents,
    facts,
    handoffs,
    inputs,
    preferences,
    priorities,
    repeats,
    review,
    settling,
    skills,
)
from afterword.write.fact_writer import FactWriter
from afterword.write.facts import Written
from afterword.write.inputs import Fact, PlannedRule, Preference
from afterword.write.preference_writer import PreferenceWriter, checked
from afterword.write.reconcile import Near, Writer
from afterword.write.report import Entry, Report, redaction_notices

_SEARCHED_FOR = 20  # of a plan's facts
_MOST_CLOSE = 8


def save(workspace: Workspace, raw: Any, *, dry_run: bool = False) -> Report:
    cleaned = inputs.clean(raw, part=Plan)
    sound, flags = without_bad_preferences(cleaned)
    router = elsewhere.Router(workspace)
    plan = inputs.parse(Plan, sound, router.resolve)
    span = writing.span_for(workspace.db, workspace.origin.get("session"), plan.span)
    owner = state.get(workspace.db, span.session) if span else None
    writing.refuse_if_paused(owner)
    report = Report(
        dry_run=dry_run or writing.is_previewing(owner), flags=flags, removed=redaction_notices(raw, cleaned)
    )
    if span and span.kind == "learn":
        plan = learn.restricted(workspace, span, plan, report)
    token = span.token if span else plan.span
    fingerprint = None  # of a span's plan, so that sending it twice saves it once
    if token:
        whole = json.dumps([workspace.project, cleaned | {"span": token}], sort_keys=True)
        fingerprint = hashlib.sha256(whole.encode()).hexdigest()
    plan, others = router.divide(plan, report.flags)
    parts = [_Save(there, part, span, report, token) for there, part in others]
    _Save(workspace, plan, span, report, token).run(fingerprint, parts)

    is_awaited = bool(span and owner and owner.prompted_at > span.offered_at)
    is_last = bool(owner and owner.direct == token and token and not (is_awaited or report.close or report.dry_run))
    if owner and is_last:
        with tracker.tracking(workspace, owner.id, owner.host, move=False) as tracked:
            tracked.set(completed=token)
    report.text = rendering.render(
        workspace.home,
        "report.md",
        report=report,
        quiet=bool(span and span.is_quiet),
        host=owner.host if owner else workspace.origin.get("host", ""),
        is_awaited=is_awaited,
        is_last=is_last,
    )
    return report


def _kind_of_change(span: Span | None) -> str:
    if span is None:
        return "save"
    return span.kind if span.kind in ("save", "learn") else "capture"


def _writer(span: Span | None, token: str) -> Writer:
    if span and (span.is_quiet or span.kind == "learn"):
        return "quiet"
    return "capture" if token else "person"


class _Save:
    def __init__(self, workspace: Workspace, plan: Plan, span: Span | None, report: Report, token: str) -> None:
        self.workspace, self.plan, self.span, self.report = workspace, plan, span, report
        self.db = workspace.db
        self.quiet = bool(span and span.is_quiet)
        self.deliberate = span is None or span.kind == "save"
        self.is_past = bool(span and span.kind == "learn")
        origin = {"span": token, SCOPED: "yes"}
        if span:
            origin["session"] = span.session
        self.change = workspace.change(_kind_of_change(span), **origin)
        files, about = (file for fact in plan.facts for file in fact.files), " ".join(fact.text for fact in plan.facts)
        on_branch = marking.note_branch(workspace, files, about, dry_run=report.dry_run or plan.is_empty)
        self.on_branch = on_branch
        self.facts = FactWriter(workspace, self.change, _writer(span, token), on_branch, is_plan=not self.is_past)
        self.preferences = PreferenceWriter(
            self.facts, report, self._quotable() if plan.preferences or plan.rules else [], is_capture=bool(span)
        )
        self.linked = [facts.link_to_files(workspace.checkout, fact.text, fact.files) for fact in plan.facts]
        searcher = Searcher(workspace)
        self.near = {fact.text: searcher.near(fact.text, fact.cues) for fact in plan.facts[:_SEARCHED_FOR]}

    def _quotable(self) -> list[typed.Prompt]:
        if self.span and self.is_past:
            return learn.quotable(self.workspace, self.span)
        session = self.span.session if self.span else self.workspace.origin.get("session", "")
        return typed.quotable(self.db, self.workspace.project, session, self.span.token if self.span else "")

    def run(self, fingerprint: str | None, parts: list["_Save"]) -> None:
        """Apply the plan, and its `parts` for other projects, as one changeset."""
        plan, report, change = self.plan, self.report, self.change
        with change.applying(dry_run=report.dry_run):
            if fingerprint and (earlier := changes.with_fingerprint(self.db, fingerprint)):
                report.replayed, report.changeset = True, earlier.id
                return
            change.fingerprint = fingerprint
            if not plan.is_empty:
                self._write_plan()
                if not self.is_past:
                    self._narrative()
            for part in parts:
                elsewhere.join(part.change, change)
                part._write_plan()
                report.flags.append(f"What is about {neighbours.name(part.workspace)} is stored in that project.")
            report.changeset = change.id if change.counts and not report.dry_run else None
            # Settling a conflict or retiring a fact in passing records none of the session's work.
            if self.span and self.is_past:
                learn.mark_saved(self.workspace, self.span, report.changeset)
            elif self.span or plan.summary:
                writing.mark_saved(self.workspace, self.span, change.id if change.counts else None)
            if self.span and not self.is_past:
                prompt.mark_shown_as_covered(self.workspace, self.span)
                typed.cover_shown(self.db, self.span)

    def _write_plan(self) -> None:
        plan, report, change, linked, near = self.plan, self.report, self.change, self.linked, self.near
        settled = [self._get(settlement.conflict) for settlement in plan.settle]
        self.facts.for_the_trunk = _disputed([conflict for conflict in settled if not conflict.branch])
        self._entities()
        for preference in plan.preferences:
            self.preferences.write(preference)
        written = [
            self._fact(fact, links, near.get(fact.text, ())) for fact, links in zip(plan.facts, linked, strict=True)
        ]
        self._verdicts()
        for conflict, note in conflicts.follow_facts(change, answered=_disputed(settled), confirmed=plan.confirm):
            report.tell("close" if conflict.has_ended else "keep", conflict, note=note)
        self._questions()
        self._name_close_facts(written)
        for key, body in plan.state.items():
            priorities.set_state(self.workspace, change, report, key, body)
        updates = [priority.model_dump(exclude_none=True) for priority in plan.priorities]
        priorities.update(self.workspace, change, report, updates)
        self._proposals()
        self._note_verdicts("used", plan.used)
        self._note_verdicts("wrong", plan.wrong)
        paths = dict.fromkeys(path for links in linked for path in links.get("files", ()))
        report.flags += [f"There is no file {path}." for path in facts.missing_files(self.workspace.checkout, paths)]

    def _entities(self) -> None:
        for entity in self.plan.entities:
            record, before = documents.put_entity(self.change, entity.category, entity.name, entity.body)
            action = "add"
            if before:
                action = "keep" if before.id == record.id else "update"
            self.report.tell(action, record, f"{entity.category}/{entity.name}")
        for archival in self.plan.archive:
            try:
                record = documents.entity(self.db, self.workspace.project, archival.category, archival.name)
            except NotFound as error:
                self.report.flags.append(f"{error} Nothing to archive.")
                continue
            self.change.archive(record, archival.reason)
            self.report.tell("archive", record, f"{archival.category}/{archival.name}", archival.reason)

    def _fact(self, fact: Fact, linked: dict[str, Any], near: Near) -> Written:
        written = self.facts.write(fact, linked, near)
        if fact.scope != "user":
            self.report.tell_written(written)
        elif self.facts.is_held_to_the_project:
            self.report.tell_written(written, "kept in this project until a person widens it")
        else:
            self.report.tell_written(written, "for every project")
        return written

    def _verdicts(self) -> None:
        for id in self.plan.confirm:
            if record := self._changeable(id):
                self.facts.confirm(record)
                self.report.tell("confirm", record)
        for id, reach in (self._recurred() | self.plan.reach).items():
            if record := self._changeable(id):
                record = facts.set_reach(self.change, self.facts.source, record, reach)
                self.report.tell("update", record, note=f"reach: {reach}")
        for retirement in self.plan.retire:
            record = self._changeable(retirement.fact, self.facts.place.restored)
            if record and not self._is_the_persons_to_end(record):
                everywhere = retirement.scope not in (None, "branch") or (
                    record.kind == "preference" and not retirement.scope
                )
                notes = [retirement.reason] if retirement.reason else []
                if self.facts.retire(record, retirement.reason, everywhere=everywhere):
                    notes.append("on this branch alone")
                self.report.tell("retire", record, note="; ".join(notes))
        for settlement in self.plan.settle:
            settling.settle(self.facts, self.report, self._get(settlement.conflict), settlement)

    def _is_the_persons_to_end(self, record: Record) -> bool:
        """Say whether these are the person's words, which a model may not end without newer ones. If so, flag it."""
        if why := self.facts.why_it_stays(record):
            self.report.flags.append(why)
        return bool(why)

    def _note_verdicts(self, verdict: repeats.Verdict, references: list[str]) -> None:
        ids = []
        for reference in references:
            try:
                ids.append(neighbours.find(self.workspace, reference).id)
            except (InvalidInput, NotFound) as error:
                self.report.flags.append(f"{error} It was left out of `{verdict}`.")
        repeats.note_verdicts(self.change, verdict, ids)

    def _recurred(self) -> dict[str, str]:
        """Return a wider reach for each one-off lesson whose error came up again in this session."""
        ids = activity.injected_for(self.db, self.span.session, "failure") if self.span else []
        found = (records.get(self.db, id) for id in ids)
        return {
            one.id: "topic" for one in found if one and (one.reach, one.tier, one.scope) == ("once", "warm", "project")
        }

    def _questions(self) -> None:
        for asked in self.plan.conflicts:
            disputed = self._get(asked.fact) if asked.fact else None
            rival = self._saying(asked.claim, besides=asked.fact) if disputed else None
            if any(self._is_the_persons_to_end(side) for side in (disputed, rival) if side):
                continue
            if disputed and rival:
                is_local = bool(disputed.branch or rival.branch)
            elif disputed:  # if its claim would have been this branch's fact, the question is this branch's too
                is_local = bool(disputed.branch) or (disputed.kind in ("fact", "decision") and disputed.project != USER)
            else:
                is_local = True
            on_branch = self.on_branch if is_local else {}
            package = disputed.package if disputed else self.facts.place.package
            record, is_new = conflicts.ask(
                self.change,
                asked.question,
                Scope(self.change.project, on_branch.get("branch", ""), package),
                fact=asked.fact,
                claim=asked.claim,
                rival=rival.id if rival else None,
                **on_branch,
            )
            self.report.tell("open" if is_new else "keep", record)
            if record not in self.report.conflicts:
                self.report.conflicts.append(record)

    def _saying(self, claim: str, besides: str | None) -> Record | None:
        """Return the fact that holds here in a claim's very words. It must end if the claim loses."""
        found = records.with_text(self.db, self.workspace.scopes, "fact", claim, self.change.at)
        return next(
            (one for one in found if one.text == claim and one.id != besides and self.facts.holds_here(one)), None
        )

    def _name_close_facts(self, written: list[Written]) -> None:
        """List the current facts that the new ones may have made wrong, unless the plan has dealt with them."""
        dealt_with = {*self.plan.confirm, *(asked.fact for asked in self.plan.conflicts)}
        for new in written:
            if not new.close or not self.facts.holds_here(new.record):
                continue
            for old in new.close:
                if old.id not in dealt_with and len(self.report.close) < _MOST_CLOSE and self.facts.holds_here(old):
                    dealt_with.add(old.id)
                    self.report.close.append(old)

    def _proposals(self) -> None:
        for rule in self.plan.rules:
            self._rule(rule)
        for skill in self.plan.skills:
            try:
                skills.check(self.workspace, skill.name, skill.description, skill.steps)
            except Refused as error:
                self.report.entries.append(Entry("refuse", "skill", skill.name, note=str(error)))
                continue
            record = review.propose_skill(self.change, skill.model_dump())
            self.report.tell("propose", record, f"{skill.name}: {skill.description}", skill.frequency)

    def _rule(self, rule: PlannedRule) -> None:
        """Propose a rule. One with a quote is told as a preference while it waits, unless it is only for some files."""
        check, stated = checked(rule.check, rule.text, self.report), None
        if not rule.paths and self.preferences.is_typed(rule.quote):
            stated = self.preferences.write(Preference(quote=rule.quote, text=rule.text, scope=rule.scope, check=check))
        record, is_new = review.propose_rule(
            self.change,
            rule.text,
            rule.why,
            rule.paths,
            user=rule.scope == "user",
            check=check,
            preference=stated if stated and stated.kind == preferences.KIND else None,
        )
        if is_new:
            self.report.tell("propose", record, rule.text)
        else:
            self.report.tell("keep", record, rule.text, record.status)

    def _narrative(self) -> None:
        """Write the branch's handoff, and one event in the journal."""
        plan, change = self.plan, self.change
        self._handoff()
        steps = [*plan.next, *(plan.forward or ()), *plan.after_merge]
        event = plan.model_dump(include={"summary", "evaluated", "acted", "extra"}) | {"forward": steps}
        record = documents.add_event(change, "session_save" if self.deliberate else "capture", event)
        self.report.tell("add", record, record.kind)
        self.report.event_id = None if self.report.dry_run else record.id
        self.report.forward = steps
        for name, value in plan.extra.items():
            self.report.entries.append(Entry("add", "extra", f"{name}: {documents.words(value)}"))

    def _handoff(self) -> None:
        plan, workspace = self.plan, self.workspace
        touched = [f"{entity.category}/{entity.name}" for entity in (*plan.entities, *plan.archive)]
        parts = {"summary": plan.summary or None, "forward": plan.forward, "warnings": plan.warnings}
        given = {
            name: part for name, part in (parts | {"entities_touched": touched or None}).items() if part is not None
        }
        added = {"forward": plan.next, "warnings": plan.warn, "after_merge": plan.after_merge}
        if not self.on_branch:  # no merge is to come
            added["forward"] = plan.next + added.pop("after_merge")
        closed = self._closed() if plan.close else set()
        if given or closed or any(added.values()):
            more = {name: value for name, value in self.on_branch.items() if name != "branch"}
            if not self.on_branch:
                more["work"] = self.facts.work(documents.words([plan.summary, *added.values(), plan.forward]))
            line_of_work, package = workspace.checkout.line_of_work, self.facts.place.package
            handoff = handoffs.update(workspace, self.change, line_of_work, package, given, added, closed, **more)
            self.report.tell("write", handoff, documents.HANDOFF)

    def _closed(self) -> set[str]:
        """Return the ids of the open steps and warnings that the plan closes."""
        lines = {line.id: line.words for handoff in handoffs.open_here(self.workspace) for line in handoff.lines}
        closed = set()
        for reference in self.plan.close:
            if id := next((id for id in (reference.strip("[]"), handoffs.id_of(reference)) if id in lines), None):
                closed.add(id)
                self.report.entries.append(Entry("close", "step or warning", str(lines[id])))
            else:
                self.report.flags.append(f"No open step or warning is {reference[:80]!r}. It was left out of `close`.")
        return closed

    def _changeable(self, id: str, holding_again: tuple[int, ...] = ()) -> Record | None:
        record = self._get(id)
        if record.has_ended and record.doc not in holding_again:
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
    return {id for conflict in found for id in (conflict.fact, conflict.rival) if id}
