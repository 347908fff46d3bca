"""Writes the fixture for the current format. Run it once for each new format, and never for a released one."""

import json
import os
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parents[1] / "runtime"), str(HERE.parent)]

from afterword.store import records, schema  # noqa: E402
from rig.hooks import HookSession  # noqa: E402
from rig.machine import ROOT, Machine, git  # noqa: E402
from rig.plans import PLAN  # noqa: E402

REMOTE = "https://git.example.invalid/team/billing.git"
FROZEN = (*records.COLUMNS[: records.COLUMNS.index("extra")], "data")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.clear()
        os.environ |= {"PATH": os.defpath, "HOME": scratch, "AFTERWORD_RECALL_MODEL": "none"}
        machine = Machine(Path(scratch), ROOT)
        git(machine.project, "remote", "add", "origin", REMOTE)
        with machine.memory() as memory:
            memory.remember("The port is 3000.", key="port", valid_from="2025-01-01T00:00Z")
            port = memory.remember("The port is 8123.", key="port", valid_from="2025-06-01T00:00Z", files=["notes.txt"])
            memory.remember("Zoë prefers 用户 docs.", kind="preference", scope="user")
            memory.record("Let's move the export.", session="s1", at="2025-03-01T09:00Z")
            memory.forget(memory.remember("The old host is alpha.").id, "Retired")
            memory.undo(memory.remember("This was undone.").changeset)
            session = HookSession(machine)
            session.start()
            session.capture(**PLAN, conflicts=[{"fact": port.id, "claim": "The port is 4000.", "question": "Which?"}])
            git(machine.project, "switch", "-qc", "side")
            memory.save({"facts": [{"text": "The side branch has a flag of its own.", "key": "flag"}]})
            memory.undo(memory.save({"retire": ["port"]}).changeset)
            git(machine.project, "switch", "-q", "main")
            memory.approve(memory.rules("pending")[0].id)
            db, stem = memory.workspace.db, HERE / str(len(schema.MIGRATIONS))
            db.execute("UPDATE projects SET folder = '/home/dev/billing' WHERE number")
            db.execute("UPDATE sessions SET folder = '/home/dev/billing', transcript = ''")
            db.execute("UPDATE branches SET folder = '/home/dev/billing/.git'")
            db.execute("DELETE FROM project_marks WHERE kind = 'disk'")
            db.copy_to(stem.with_suffix(".db"))
            found = records.select(db, "ORDER BY seq")
            rows = [json.dumps({name: getattr(record, name) for name in FROZEN}) for record in found]
            stem.with_suffix(".rows.jsonl").write_text("\n".join(rows) + "\n")
            with stem.with_suffix(".export.jsonl").open("w", encoding="utf-8") as file:
                memory.export(file)


if __name__ == "__main__":
    main()
