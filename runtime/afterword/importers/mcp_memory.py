"""The graph of the MCP reference memory server. Each observation and each relation becomes a fact."""

import json
from collections.abc import Iterator
from pathlib import Path

from afterword import transcripts
from afterword.errors import require
from afterword.importers.job import Item, Job
from afterword.limits import Row, dig
from afterword.text import encoding


def read(job: Job, paths: list[Path]) -> Iterator[Item]:
    project = job.workspace.project
    files = [file for path in paths for file in (sorted(path.glob("memory.json*")) if path.is_dir() else [path])]
    for file in job.each(files):
        with job.reading(str(file)):
            item = Item("", project, project, "fact", "", "fact", at=file.stat().st_mtime)
            for row in _rows(job, file):
                place = f"{file}, {dig(row, 'type')} {dig(row, 'name') or dig(row, 'from')}"
                with job.reading(place):
                    yield from (item._replace(place=place, text=text) for text in _statements(row))


def _rows(job: Job, file: Path) -> Iterator[Row]:
    """Yield a graph's entities and relations.

    The server writes one object on each line. What `read_graph` answers is one object with two lists.
    """
    require(file.is_file(), "it is not an ordinary file")
    with file.open("rb") as opened:
        is_indented = encoding.decode(opened.readline(100)).strip() == "{"
    bad, has_rows = dict[int, str](), False
    if is_indented:
        require(file.stat().st_size <= transcripts.ROW_LIMIT, "it is over the limit of 16 MiB")
        rows = iter([json.loads(file.read_bytes())])
    else:
        rows = transcripts.read(file, on_bad=bad.__setitem__)
    for row in rows:
        has_rows = True
        yield row
        for type, name in (("entity", "entities"), ("relation", "relations")):
            yield from (one | {"type": type} for one in dig(row, name, kind=list) if isinstance(one, dict))
    job.skip_lines(file, bad, "" if has_rows else "it is no graph: no line is a JSON object")


def _statements(row: Row) -> list[str]:
    if row.get("type") == "relation":
        parts = [dig(row, "from"), dig(row, "relationType").replace("_", " "), dig(row, "to")]
        require(all(parts), "it lacks from, to or relationType")
        return [" ".join(parts)]
    if row.get("type") != "entity":
        return []
    name, kind = dig(row, "name").strip(), dig(row, "entityType").strip()
    require(name, "it has no name")
    subject = f"{name} ({kind})" if kind else name
    observed = [one.strip() for one in dig(row, "observations", kind=list) if isinstance(one, str) and one.strip()]
    return [f"{subject}: {observation}" for observation in observed] or [subject]
