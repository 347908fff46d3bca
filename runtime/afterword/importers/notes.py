"""Markdown notes that other agents keep: memory banks, and Serena's and Codex's memories. Nothing in them is a rule."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from afterword.errors import require
from afterword.importers import markdown, places
from afterword.importers.job import Item, Job
from afterword.importers.statements import Statement, says_nothing, statements
from afterword.sessions.opting_out import opted_out
from afterword.store.records import USER

# The work of the day is soon out of date, and an overview says what the code does. No briefing has either.
_COLD = re.compile(
    r"activecontext|progress|tasks|currenttask|projectbrief|productcontext|(?:session|checkpoint)(?:\d|summary|$)"
    r"|(?:project|codebase)?(?:overview|structure)"
)
# A template's lines about the file itself, with the log of its updates below them, and its blanks.
_TEMPLATE = re.compile(
    r"""(?imx) ^[ *_]*(?: It\ is\ optional,.* | .{0,30}\bLog\ of\ updates\ made\b.* | .{0,12}YYYY-MM-DD\ HH:MM:SS.*
    | This\ (?:file|document)\ (?:record|track|document|provide|outline|describe|contain)s\b[^\d`\n]* )$
    (?:\n\d{4}-\d\d-\d\d\ [\d:]+\ -\ .*)*"""
)
# The parts of a recorded decision, as headings or labels.
_PART = re.compile(
    r"""(?ix) \W*(decisions?|context|status|rationale|reason(?:s|ing)?|implementation|details|implications|consequences
    |impact|alternatives|options) (?:[ /](?:details|notes|considered))? [ *_]* (?:$|[:(]|-\ )"""
)
_LOG = re.compile(r"(?i).*\bdecision(?:s| log)")
_STAMP = re.compile(r"\W*(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?)")


def read(job: Job, paths: list[Path]) -> Iterator[Item]:
    """Read a memory bank's or Serena's folders."""
    files = []
    for path in paths:
        inside = [one for one in places.SOURCES[job.result.source].usual(path) if one.is_relative_to(path)]
        for folder in inside or [path]:
            is_notes = folder.is_dir() and not (folder / ".git").exists()  # a project's Markdown is documentation
            files += [(folder, file) for file in (sorted(folder.rglob("*.[mM][dD]")) if is_notes else [folder])]
    for folder, file in job.each(files):
        if file.is_dir():
            continue
        with job.reading(str(file)):
            is_users = file.is_relative_to(places.serenas_own())
            is_inside = job.path or is_users or file.resolve().is_relative_to(folder.parent)
            require(is_inside, "it links out of the project. Name it to import it")
            document, name = markdown.load(file), re.sub("[_ -]", "", file.stem.lower())
            document = document._replace(body=_TEMPLATE.sub("", document.body))
            if name in ("decisionlog", "decisions"):
                kind, said = "decision", _decisions(statements(document, labels_are_headings=False))
            else:
                is_serena = job.result.source == "serena"
                kind, said = "fact", statements(document, title_is_subject=is_serena, whole_lists=True)
            for item in _items(job, file, USER if is_users else job.workspace.project, said):
                yield item._replace(kind=kind, status="cold" if _COLD.match(name) else "active")


def read_codex(job: Job, paths: list[Path]) -> Iterator[Item]:
    """Read Codex's `MEMORY.md`. Each group of tasks names its folder, lists its conversations, and draws lessons."""
    for path in job.each(paths):
        file = path / "MEMORY.md" if path.is_dir() else path
        with job.reading(str(file)):
            document = markdown.load(file)
            for group in re.finditer(r"(?s)(?:(?!\n# Task Group).)+\n?", document.body):
                if project := _project_of(job, group[0]):
                    body = re.sub(r"(?m)^(?:scope|applies_to):.*|(?: ?\[Task \d[^\]\n]*\])+", "", group[0])
                    line = document.first_line + document.body.count("\n", 0, group.start())
                    said = statements(document._replace(body=body, first_line=line))
                    drawn = (one for one in said if not any(re.match(r"Task \d", over) for over in one.headings))
                    for item in _items(job, file, project, (one._replace(text=one.bare) for one in drawn)):
                        yield item._replace(kind="lesson" if "Failures" in str(item.data["cues"]) else "fact")


def _project_of(job: Job, group: str) -> str | None:
    """Return the project of one of Codex's groups, unless the group is to stay out."""
    for id in re.findall(r"thread_id=([\w-]+)", group):
        if opted_out(job.db.home, id) or ((session := job.session(id)) and session.was_paused_at(None)):
            job.result.left_out["written while memory was paused or off"] += 1
            return None
    named = re.search(r"cwd=`?(~?/[^`;,)\n]*?)(?: (?:and|or|plus) |\s*[`;,)\n])", group)
    if named:
        folder = os.path.expanduser(named[1])
        return job.placing.project_at(folder) if not job.only_here or job.placing.is_here(folder) else None
    if job.path and "cwd=" not in group:
        return job.workspace.project
    job.result.left_out["groups of notes that name no folder on this machine"] += 1
    return None


def _items(job: Job, file: Path, project: str, said: Iterable[Statement]) -> Iterator[Item]:
    item = Item("", project, project, "fact", "", at=file.stat().st_mtime, origin={"file": file.name})
    item = item._replace(is_committed=job.is_committed(file, project))
    for one in said:
        if not says_nothing(one.bare):
            cues = [one.heading] if one.heading else []
            yield item._replace(place=f"{file}, line {one.line}", text=one.text, data={"cues": cues})


def _decisions(said: Iterable[Statement]) -> Iterator[Statement]:
    """Join each decision of a log with its rationale and its other parts, which have headings of their own."""
    entry: defaultdict[str, list[Statement]] = defaultdict(list)
    last, added_in = None, 0
    for one in (one for one in said if not says_nothing(one.bare)):
        part, decided = _part(one.heading) or "decision", entry.get("decision", [])
        goes_on = last is not None and one.section == last.section
        # A dated paragraph that is about no decision so far was added at the end, under whatever heading came last.
        is_dated = _stamp(one) not in ("", *map(_stamp, decided)) and _part(one.heading) != "decision"
        is_added = is_dated and (not decided or (last is not None and goes_on and not (one.is_item and last.is_item)))
        if is_added and part != "decision":
            added_in = one.section
        if one.section == added_in:
            part = "decision"
        if is_added or (last and not goes_on and (part in entry or _has_new_title(one, last))):
            yield from _joined(entry)
            entry.clear()
        entry[part].append(last := one)
    yield from _joined(entry)


def _part(heading: str) -> str:
    found = _PART.match(heading)
    return found[1].lower().removesuffix("s") if found else ""


def _stamp(one: Statement) -> str:
    found = _STAMP.match(one.bare)
    return found[1] if found else ""


def _has_new_title(one: Statement, last: Statement) -> bool:
    titles, before = ([over for over in some.headings if not _part(over)] for some in (one, last))
    return titles != before[: len(titles)]


def _joined(entry: dict[str, list[Statement]]) -> Iterator[Statement]:
    """Yield an entry as one statement, or one for each decision if its parts match those by date or item for item."""
    decided = entry.pop("decision", [])
    is_dated = bool(decided and _stamp(decided[0]))
    is_list = is_dated or all(one.is_item if entry else not _titles(one) for one in decided)
    shares: list[list[Statement]] = []
    for one in decided:
        if _stamp(one) or not is_dated:
            shares.append([])
        shares[-1].append(one)
    stamps = [_stamp(share[0]) for share in shares]
    for some in entry.values():
        for at, one in enumerate(some):
            if (stamp := _stamp(one)) and stamps.count(stamp) == 1:
                shares[stamps.index(stamp)].append(one)
            elif len(some) == len(shares):
                shares[at].append(one)
            else:
                is_list = False
    if not is_list:
        shares = [decided + [one for some in entry.values() for one in some]]
    for share in shares:
        lines = [": ".join([*_titles(share[0]), share[0].bare])]
        for before, one in pairwise(share):
            lines.append(one.bare if one.section == before.section else f"{one.heading}: {one.bare}")
        yield share[0]._replace(text="\n".join(lines))


def _titles(one: Statement) -> list[str]:
    """Return the headings that say what a decision is about, and not those that name the log or a part."""
    return [over for over in one.headings if not (_PART.fullmatch(over.partition("(")[0]) or _LOG.fullmatch(over))]
