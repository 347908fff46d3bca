"""Markdown notes that other agents keep: memory banks, and Serena's and Codex's memories. Nothing in them is a rule."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from afterword import clock
from afterword.errors import InvalidInput, require
from afterword.importers import markdown, places
from afterword.importers.job import Item, Job
from afterword.importers.statements import Statement, statements
from afterword.store import USER
from afterword.switch import opted_out

# The work of the day is soon out of date, and an overview says what the code does. No briefing has either.
_COLD = re.compile(
    r"activecontext|progress|tasks|currenttask|(?:project)?brief|product(?:context)?$|context$"
    r"|(?:session|checkpoint)(?:\d|summary|$)|(?:project|codebase)?(?:overview|structure)"
)
# What a template says of the file itself below its title, and the log of the file's updates.
_PREAMBLE = re.compile(
    r"""(?imx) ^[ *_]*(?: It\ is\ optional,.*
    | This\ (?:file|document)\ (?:record|track|document|provide|outline|describe|contain)s\b[^\d`\n]* )$"""
)
_UPDATES = re.compile(r"(?im)^.{0,30}\bLog of updates made\b.*(?:\n\d{4}-\d\d-\d\d [\d:]+ - .*)*")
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
            files += sorted(folder.rglob("*.[mM][dD]")) if is_notes else [folder]
    within = job.path.resolve() if job.path else job.workspace.checkout.root
    for file in job.each([file for file in files if not file.is_dir()]):
        with job.reading(str(file)):
            is_users = file.is_relative_to(places.serenas_own())
            require(
                is_users or file.resolve().is_relative_to(within), "it links out of the project. Name it to import it"
            )
            document, name = markdown.load(file), re.sub("[_ -]", "", file.stem.lower())
            top, heading, rest = _UPDATES.sub("", document.body).partition("\n## ")
            document = document._replace(body=_PREAMBLE.sub("", top) + heading + rest)
            place = "" if is_users else job.workspace.checkout.relative(str(file.absolute()))
            item = job.item_for(file, USER if is_users else job.workspace.project, place)
            yield item
            if name in ("decisionlog", "decisions"):
                item, said = item._replace(kind="decision"), _decisions(statements(document, "log"))
            else:
                item = item._replace(status="cold" if _COLD.match(name) else "active")
                said = statements(document, "notes", title_is_subject=job.result.source == "serena")
            yield from (one.as_fact(item)._replace(also=(), at=_date(one) or item.at) for one in said)


def read_codex(job: Job, paths: list[Path]) -> Iterator[Item]:
    """Read Codex's `MEMORY.md`. Each group of tasks names its folder, lists its conversations, and draws lessons."""
    for path in job.each(paths):
        file = path / "MEMORY.md" if path.is_dir() else path
        with job.reading(str(file)):
            document = markdown.load(file)
            for group in re.split(r"(?m)^(?=# Task Group)", document.body):
                if group.strip() and (project := _project_of(job, group)):
                    item = job.item_for(file, project)
                    body = re.sub(r"(?m)^(?:scope|applies_to):.*|(?: ?\[Task \d[^\]\n]*\])+", "", group)
                    for one in statements(document._replace(body=body)):
                        if not any(re.match(r"Task \d", over) for over in one.headings):
                            kind = "lesson" if "Failures" in one.heading else "fact"
                            yield one.as_fact(item)._replace(text=one.bare, kind=kind)
                document = document._replace(first_line=document.first_line + group.count("\n"))


def _project_of(job: Job, group: str) -> str | None:
    """Return the project of one of Codex's groups, unless any of its conversations is to stay out."""
    named = re.findall(r"cwd=`?(~?/[^`;,)\n]*?)(?: (?:and|or|plus) |\s*[`;,)\n])", group)
    folders, ids = list(map(os.path.expanduser, named)), re.findall(r"thread_id=([\w-]+)", group)
    dates = re.findall(r"updated_at=(\d{4}-\d\d-\d\dT[\d:.+Z-]+)", group)
    times: list[float | None] = [clock.parse(date) for date in dates] or [None]
    if (
        any(job.switch_at(folder).keeps_out(at) for folder in folders for at in times)
        or any(opted_out(job.db.home, id) for id in ids)
        or any(session.was_paused_at(None) for session in map(job.session, ids) if session)
    ):
        job.result.left_out["written while memory was paused or off"] += 1
    elif folders:
        return job.placing.project_at(folders[0]) if not job.only_here or job.placing.is_here(folders[0]) else None
    elif job.path and "cwd=" not in group:
        return job.workspace.project
    else:
        job.result.left_out["groups of notes that name no folder on this machine"] += 1
    return None


def _decisions(said: Iterable[Statement]) -> Iterator[Statement]:
    """Join each decision of a log with its rationale and its other parts, which have headings of their own."""
    entry: defaultdict[str, list[Statement]] = defaultdict(list)
    last, added_in = None, 0
    for one in said:
        part, decided = _part(one.heading) or "decision", entry.get("decision", [])
        goes_on = last is not None and one.section == last.section
        goes_on_a_list = last is not None and one.is_item and last.is_item
        # A dated paragraph that is about no decision so far was added at the end, under whatever heading came last.
        is_dated = _stamp(one) not in ("", *map(_stamp, decided)) and _part(one.heading) != "decision"
        is_added = is_dated and (not any(one.bare for one in decided) or (goes_on and not goes_on_a_list))
        if is_added and part != "decision":
            added_in = one.section
        if one.section == added_in:
            part = "decision"
        if is_added or (last and not goes_on and (part in entry or _has_new_title(one, last, part))):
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


def _date(one: Statement) -> float | None:
    """Return the time that a statement or its title begins with, if there is such a day."""
    found = _STAMP.match(one.bare) or _STAMP.match(one.text)
    with suppress(InvalidInput):
        return max(0, clock.parse(found[1])) if found else None
    return None


def _has_new_title(one: Statement, last: Statement, part: str) -> bool:
    """Say whether a statement is under another entry's title. A part may stand beside its title, and not below it."""
    titles, before = ([over for over in some.headings if not _part(over)] for some in (one, last))
    return titles != (before if part == "decision" and before else before[: len(titles)])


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
    parts = [[one for one in some if one.bare] for some in entry.values()]
    for some in filter(None, parts):
        for at, one in enumerate(some):
            if (stamp := _stamp(one)) and stamps.count(stamp) == 1:
                shares[stamps.index(stamp)].append(one)
            elif len(some) == len(shares):
                shares[at].append(one)
            else:
                is_list = False
    if not is_list:
        shares = [decided + [one for some in parts for one in some]]
    for first, *rest in filter(None, shares):
        label = [first.heading] if first not in decided and first.heading not in _titles(first) else []
        lines = [": ".join(filter(None, [*_titles(first), *label, first.bare]))]
        for before, one in pairwise([first, *rest]):
            lines.append(one.bare if one.section == before.section else f"{one.heading}: {one.bare}")
        if first.bare or rest or len(lines[0].split()) > 2:  # a word or two over nothing are a template's heading
            yield first._replace(text="\n".join(lines).strip())


def _titles(one: Statement) -> list[str]:
    """Return the headings that say what a decision is about, and not those that name the log or a part."""
    return [over for over in one.headings if not (_PART.fullmatch(over.partition("(")[0]) or _LOG.fullmatch(over))]
