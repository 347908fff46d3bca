"""Writing other tools' items, so that a second run adds nothing and what was forgotten stays so.

What came from a Markdown file is kept in step with it. A team hears of an edit once it is committed."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from afterword import clock, limits
from afterword.errors import require
from afterword.importers import instruction_watch, instructions
from afterword.importers.job import OFF, Imported, Item, Job
from afterword.privacy import tombstones
from afterword.sessions import consent
from afterword.store import USER, audiences, changes, decisions, exchange, records
from afterword.store.changes import Change
from afterword.store.records import FOREVER, Record, Scope
from afterword.text.hashing import short_hash
from afterword.text.redaction import redact, redact_value
from afterword.write import facts, review
from afterword.write.facts import Source
from afterword.write.reconcile import Draft, Neighbours, Repeat, reconcile

_IN_THE_REPOSITORY = ("instructions", "memory-bank", "serena")  # these hold no conversation, whenever they were edited
_REWRITTEN = (*_IN_THE_REPOSITORY, "codex-memory")  # sources whose lines have no identity but their words
_LAST_TIME = 2e11  # within the calendar, which a time in the wrong unit is not


def write_all(job: Job, change: Change, items: Iterable[Item]) -> None:
    files: dict[tuple[str, str], Item] = {}  # an item of each file, by its project and name
    said: defaultdict[tuple[str, str], list[Item]] = defaultdict(list)  # by the project and id of a record for them

    def write(item: Item) -> None:
        ids = _write(job, change, item) if item.text else ()
        if job.result.source in _REWRITTEN:
            files[item.project, item.origin["file"]] = item
            for id in ids:
                said[item.project, id].append(item)

    changes.apply_in_batches(change, _cleaned(job, items), write)
    if files and job.result.source == instruction_watch.SOURCE:  # a line that one file has lost may stand in another
        aside = Job(job.workspace, Imported(job.result.source))
        for item in _cleaned(aside, instructions.read_followed(aside)):
            is_elsewhere = item.text and (item.project, item.origin["file"]) not in files
            for record in _with_its_words(job, item) if is_elsewhere else ():
                if (record.project, record.origin.get("file")) in files:
                    said[item.project, record.id].append(item)
    if files:
        _follow_edits(job, change, files, said)


def _cleaned(job: Job, items: Iterable[Item]) -> Iterator[Item]:
    """Check and redact items, so that each is compared as it is stored and its id is no hash of a secret."""
    for item in items:
        if why := _why_left_out(job, item):
            if item.text:
                job.result.left_out[why] += 1
            continue
        with job.reading(item.place):
            for part in (item.text, dict(item.data), [item.kind, item.key, dict(item.origin)]):
                limits.check_json(part, "it")
            require(item.at is None or 0 <= item.at < _LAST_TIME, "its time is out of range")
            text, also = redact(item.text).strip(), tuple(map(redact, item.also))
            key, data = item.key and redact(item.key), redact_value(dict(item.data))
            yield item._replace(text=text, also=also, key=key, data=data)


def _why_left_out(job: Job, item: Item) -> str:
    session = job.session(item.origin.get("session", ""))
    if session and session.was_paused_at(item.at):
        return "from paused sessions"
    if job.keeps_out(item.project, None if job.result.source in _IN_THE_REPOSITORY else item.at):
        return OFF
    if item.awaits_merge:
        return "from files that differ from the trunk's. Import them once this branch is merged"
    return ""


def _write(job: Job, change: Change, item: Item) -> set[str]:
    """Write an item unless it is known, and return the ids of the records that stand for it, or once did."""
    db = change.db
    key = None if item.type == "episode" else item.key  # a fork's copy of a turn is the same turn
    id, held = _unspent(job, item, _id_of(job, item._replace(key=key)))
    stranded = held if held and _is_stranded(job, held, item) else None
    if stranded:
        id, held = _unspent(job, item, _id(id, item.project))
    at = min(clock.now(), change.at if item.at is None else item.at)
    timeline, alike = [], []
    if key and item.status != "archived":
        timeline = records.slot(db, item.project, item.type, key)
        if item.type == "fact":
            timeline = [one for one in timeline if one.holds_in == Scope(item.project)]
        is_known = not _is_news(job, item, at, [one for one in timeline if not _is_gone(one)])
        if held and not is_known:  # the source has gone back to an earlier value
            id, held = _unspent(job, item, _id(id, item.at))
            is_known = held is not None
        if item.type == "fact" and not is_known:
            is_known = _stays_out(job, item, timeline)
    else:
        alike = _with_its_words(job, item)
        duplicates = [one for one in alike if not _is_gone(one)]
        _note_hosts(job, change, item, duplicates)
        is_known = bool(duplicates or held)

    ids = {id, *(one.id for one in alike)}
    if is_known or tombstones.has(db, id) or _was_purged(job, item):
        job.result.known += 1
        return ids
    new = Draft(
        item.text,
        Scope(item.project),
        at,
        key=item.key,
        kind=item.kind,
        id=id,
        audience=audiences.of_project(db, item.project) if item.is_committed else "",
        origin={"source": job.result.source} | {name: value for name, value in item.origin.items() if value},
        details=item.data,
    )
    if (item.type, item.status) == ("fact", "active"):
        is_new = facts.put_fact(change, new, Source("import")).is_new
    else:
        is_new = _put_record(change, item, new, timeline)
    if not is_new:
        job.result.known += 1
        return ids
    if stranded:
        change.archive(stranded, "Its project was found.")
    job.count(item.project, item.type, item.status)
    return ids


def _unspent(job: Job, item: Item, id: str) -> tuple[str, Record | None]:
    """Return the first of an item's ids that is free or holds it, with any record that has it.

    An id is never used twice, because other stores and the indexes go on knowing what became of it the first time.
    """
    while last := decisions.last_row(job.db, id):
        if last.retracted_at is None and not _is_gone(last) and last.paths == item.data.get("paths", []):
            break
        was_undone_elsewhere = last.retracted_at is not None and last.project != item.project
        id = _id(id, item.project if was_undone_elsewhere else last.valid_to)
    return id, last


def _put_record(change: Change, item: Item, new: Draft, timeline: list[Record]) -> bool:
    """Write anything but a current fact at its place among its key's versions, and return whether it was new."""
    decided = reconcile(new, Neighbours(timeline), "import")
    if isinstance(decided, Repeat):
        return False
    for before in decided.replaced:
        change.close(before, new.at)
    text = item.text
    if item.type == "episode":
        text = tombstones.without_purged_facts(change.db, item.project, text, item.at or 0)
    change.add(
        item.type,
        text,
        kind=item.kind,
        key=item.key,
        data=item.data,
        project=item.project,
        status=item.status,
        valid_from=new.at,
        valid_to=new.at if item.status == "archived" else decided.valid_to,
        supersedes=decided.replaced[0].id if decided.replaced else None,
        id=new.id,
        origin=new.origin,
        audience=new.audience,
    )
    return True


def _id_of(job: Job, item: Item) -> str:
    indexed = [item.text, item.key, *(item.data.get(name) for name in ("why", "files", "cues"))]
    return _id(job.result.source, item.identity, item.type, indexed)


def _was_purged(job: Job, item: Item) -> bool:
    """Say whether an item was purged under another id. Version 0.1 kept only ids, and took more lines for rules."""
    if item.type == "fact" and any(tombstones.of_words(job.db, item.project, text) for text in item.wordings):
        return True
    as_rule = item._replace(type="rule", data={"why": f"From {item.origin.get('file')}."})
    earlier = (one._replace(text=text) for text in item.also for one in (item, as_rule))
    return any(tombstones.has(job.db, _id_of(job, one)) for one in earlier)


def _is_stranded(job: Job, held: Record, item: Item) -> bool:
    """Say whether an earlier import filed an item under a folder that was gone, and this one knows better."""
    if held.project == item.project or not held.is_current:
        return False
    return not job.placing.has_folder(held.project) and job.placing.has_folder(item.project)


def _is_gone(record: Record) -> bool:
    return record.source_gone and (record.status == "archived" or record.withdrawn)


def _stays_out(job: Job, item: Item, timeline: list[Record]) -> bool:
    """Say whether the person forgot or purged a file's fact, or a new file only repeats one, as after a rename.

    An edited file still says most of what was forgotten, so it stays out too.
    """
    if timeline and timeline[-1].status == "archived" and not _is_gone(timeline[-1]):
        return True
    if (item.project, records.digest(item.key or "")) in job.purged_keys:
        return True
    is_new_file = all(map(_is_gone, timeline))
    alike = _facts_saying(job, item) if is_new_file else []
    return bool(alike) and not _is_gone(alike[-1])


def _is_news(job: Job, item: Item, at: float, timeline: list[Record]) -> bool:
    """Say whether the words are new to their key, or the source itself replaced them and has now gone back."""
    if item.type == "skill":
        return not timeline
    same = [version for version in timeline if version.text == item.text]
    if not same:
        return True
    latest = timeline[-1]
    is_sources_own = latest.origin.get("source") == job.result.source and latest.text != item.text
    is_later = item.at is not None and at > latest.valid_from
    return is_sources_own and is_later and all(version.status != "archived" for version in (*same, latest))


def _with_its_words(job: Job, item: Item) -> list[Record]:
    """Return the records, in any state, that have an item's words. A rule's own file may change what it is for."""
    if item.type == "fact":
        return [fact for text in item.wordings for fact in _facts_saying(job, item._replace(text=text))]
    if item.type != "rule":
        return []
    paths, file = item.data["paths"], item.origin.get("file")
    rules = (rule for text in item.wordings for rule in review.rules_saying(job.db, item.project, text, paths))
    return [rule for rule in rules if rule.paths == paths or rule.has_ended or rule.origin.get("file") != file]


def _note_hosts(job: Job, change: Change, item: Item, duplicates: list[Record]) -> None:
    """Let the records that have an item's words learn which hosts load them from its file."""
    for duplicate in {one.id: one for one in duplicates}.values():
        if (duplicate.type, duplicate.status) == ("rule", "active") and consent.in_agent_shell():
            continue  # an agent could write the file, import it and remove it, and the rule would go unbriefed
        hosts = sorted({*duplicate.loaded_by, *item.data.get("loaded_by", ())})
        if duplicate.project == item.project and duplicate.is_current and hosts != duplicate.loaded_by:
            change.restate(duplicate, "updated", loaded_by=hosts)
            if duplicate.changeset != change.id:
                job.result.changed += 1


def _facts_saying(job: Job, item: Item) -> list[Record]:
    """Return the facts that have ever had an item's words, except on a branch. The earliest is first."""
    found = records.with_text(job.db, (item.project, USER), "fact", item.text, -FOREVER)
    return [fact for fact in found if not fact.branch]


def _id(*parts: object) -> str:
    return short_hash(json.dumps(parts, default=str), 8)


_FROM_THE_SOURCE = """WHERE project = ? AND type IN ('fact', 'rule') AND retracted_at IS NULL
                      AND (json_extract(origin, '$.source') = ? OR id IN (SELECT value FROM json_each(?)))"""


def _follow_edits(
    job: Job, change: Change, files: Mapping[tuple[str, str], Item], said: Mapping[tuple[str, str], list[Item]]
) -> None:
    """Compare the records with the `files` that were read. `said` has the lines that each record stands for."""
    source, ids, read = job.result.source, json.dumps([id for _, id in said]), dict(files)
    for (project, name), file in files.items():
        if job.path is None and (project == USER or source != instruction_watch.SOURCE):
            read.setdefault((project, os.path.basename(name)), file)  # earlier versions kept no folder
    with change.applying():
        for project in {project for project, _ in files}:
            for record in records.select(job.db, _FROM_THE_SOURCE, [project, source, ids]):
                is_sources_own = record.origin.get("source") == source
                own_file = read.get((project, record.origin.get("file", ""))) if is_sources_own else None
                if lines := said.get((project, record.id)):
                    job.result.changed += record.is_current and _keep(change, record, lines, own_file is not None)
                elif own_file and _may_end(change, record, own_file):
                    job.result.ended += _end(change, record, own_file)
    for project, name in files if source == instruction_watch.SOURCE else ():
        instruction_watch.note(job.workspace, project, name)


def _keep(change: Change, record: Record, lines: list[Item], was_read: bool) -> bool:
    """Tie a record to the file that now says it, and share it if that is committed. Return whether it changed."""
    before, committed = record, [line for line in lines if line.is_committed]
    has_moved = was_read and all(line.origin["file"] != record.origin["file"] for line in lines)
    is_teammates_copy = committed and "author" in record.origin and "source" not in record.origin
    if has_moved or is_teammates_copy:
        origin = {"source": change.origin["source"], **(committed or lines)[0].origin}
        record = change.restate(record, "updated", origin=record.origin | origin)
    # The heading that it had in a private file must not leave with it.
    if was_read and not record.audience and any(line.data.get("cues", []) == record.cues for line in committed):
        record = change.restate(record, "shared", audience=audiences.of_project(change.db, record.project))
    return record is not before


def _may_end(change: Change, record: Record, file: Item) -> bool:
    """Say whether a file speaks for a record. Another machine may have read a newer one, or one of its own."""
    first = changes.get(change.db, exchange.rows_of(change.db, record.id)[0].changeset)
    was_read_here = first is not None and first.origin.get("source") == change.origin["source"]
    return was_read_here or (bool(record.audience) and file.edited_at >= record.valid_from)


def _end(change: Change, record: Record, file: Item) -> bool:
    """End a fact or a waiting rule that its file no longer says. Return whether it changed."""
    if record.source_gone and record.uncommitted and record.audience and file.is_committed:
        status = "pending" if record.type == "rule" else "active"  # so that it ends again, now for the team too
        ending = dict.fromkeys(("valid_to", "source_gone", "withdrawn", "reason"))
        record = change.restate(record, "updated", status=status, **ending)
    if not record.is_current or (record.type, record.status) == ("rule", "active"):
        return False
    gone = record.changed(source_gone=True, uncommitted=None if file.is_committed else True)
    if record.type == "rule":  # it only stops waiting. A rejection would keep its words out for good
        change.restate(gone, "took back", valid_to=change.at, withdrawn=True)
    else:
        change.archive(gone, f"{file.origin['file']} no longer says it.")
    return True
