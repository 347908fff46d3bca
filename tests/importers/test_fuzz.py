"""Seeded damage to each kind of source. An import may skip or refuse it, and what it lets in must be usable."""

import contextlib
import io
import json
import os
import random
import sqlite3

import pytest

from afterword import AfterwordError, Memory
from afterword.importers import importing
from afterword.store import records
from rig import long_runs
from rig.plans import PLAN

ROUNDS = int(os.environ.get("AFTERWORD_FUZZ_EXAMPLES", 150)) // 6
ODD = [None, 0, -1, 1e300, True, "", "\0", "[", "../x", "9999-99-99", [], [[]], [1], {}, {"a": None}, [{"path": 1}]]


def mutated(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.85:
        place = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if isinstance(value, dict) and value.get("data") and chance.random() < 0.5:
            place = "data"
        value[place] = mutated(value[place], chance)
        return value
    return chance.choice(ODD)


def damage(file, chance):
    content = file.read_bytes()
    if content.startswith(b"SQLite"):
        with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as db:
            for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                column, odd = chance.choice(db.execute(f"PRAGMA table_info({table})").fetchall())[1], chance.choice(ODD)
                with contextlib.suppress(sqlite3.Error):
                    db.execute(
                        f"UPDATE {table} SET {column} = ?", [json.dumps(odd) if isinstance(odd, dict | list) else odd]
                    )
    elif file.suffix == ".jsonl":
        first, *rest = (json.loads(line) for line in content.splitlines() if line.strip())
        file.write_text("\n".join(json.dumps(row) for row in (first, *(mutated(row, chance) for row in rest))))
    else:
        at = chance.randrange(len(content) + 1)
        file.write_bytes(
            content[:at] + chance.choice([b"\xff", b"\n---\n", b": [", b"\0", b"&a [*a]", b"```"]) + content[at:]
        )


def use(memory):
    memory.briefing()
    for hit in memory.recall("quokka export billing port", 50, tiers=records.TIERS, types=records.TYPES):
        json.dumps([record.to_dict() for record in memory.history(hit.id)])
    memory.save({"summary": "Later.", "priorities": [{"title": "Later"}]}, dry_run=True)
    for format in ("jsonl", "markdown"):
        memory.export(io.StringIO(), format)
    assert memory.workspace.home.problem() == ""


@pytest.mark.parametrize("seeds", long_runs.first(1, [range(3), range(3, ROUNDS)]))
@pytest.mark.parametrize("source", importing.SOURCES)
def test_a_damaged_source(machine, memory, sources, source, seeds):
    if source == "jsonl":
        fact = memory.remember("The port is 8123.", files=["notes.txt"], cues=["where"])
        memory.save(PLAN | {"conflicts": [{"fact": fact.id, "claim": "It is 4000.", "question": "Which port?"}]})
        memory.approve(memory.rules("pending")[0].id)
        with (path := machine.folder / "export.jsonl").open("w") as file:
            memory.export(file)
    else:
        path = getattr(sources, source.replace("-", "_"))(["The quokka listens on 4000.", "Never skip the quokka."])
    originals = {file: file.read_bytes() for file in ([path] if path.is_file() else path.rglob("*")) if file.is_file()}
    assert originals
    for seed in seeds:
        for file, content in originals.items():
            file.write_bytes(content)
            damage(file, random.Random(seed))
        with Memory.open(machine.project, machine.folder / f"home{seed}") as target:
            with contextlib.suppress(AfterwordError):
                target.import_from(source, path, trust=source == "jsonl")
            use(target)
