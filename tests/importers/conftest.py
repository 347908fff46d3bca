"""Writers of each source's files, in the layouts that the tools themselves use."""

import json
import re
import sqlite3
import uuid
from contextlib import closing

import pytest

from afterword import Memory
from afterword.importers import export, importing

AT, MILLISECONDS = "2025-03-14T09:30:00.000Z", 1741944600000
SIBYL = """
PRAGMA journal_mode = WAL;
CREATE TABLE entities (id, tenant_id, category, name, status, body, created_at, updated_at);
CREATE TABLE state_documents (tenant_id, document_key, body, updated_at);
CREATE TABLE journal_events (id, tenant_id, ts, evaluated, acted, forward, extra);
CREATE TABLE reference_documents (tenant_id, doc_key, body, metadata, updated_at);
CREATE TABLE archived_entities (id, tenant_id, original_entity_id, category, name, body, archived_at, archive_reason);
CREATE TABLE entity_relations (id, tenant_id, from_id, to_id, relation_type, metadata, created_at);
CREATE TABLE skill_proposals (id, tenant_id, created_at, proposed_slug, proposed_title, proposed_body, status);
"""
CLAUDE_MEM = """
PRAGMA journal_mode = WAL;
CREATE TABLE sdk_sessions (id INTEGER PRIMARY KEY, content_session_id, memory_session_id, project);
CREATE TABLE observations (id INTEGER PRIMARY KEY, memory_session_id, project, type, title, subtitle, narrative, text,
    facts, concepts, files_read, files_modified, merged_into_project, created_at, created_at_epoch);
CREATE TABLE session_summaries (id INTEGER PRIMARY KEY, memory_session_id, project, request, investigated, learned,
    completed, next_steps, notes, merged_into_project, created_at, created_at_epoch);
"""


class Sources:
    """The methods named for a source write one record for each text, in its usual place, and return the path."""

    def __init__(self, machine):
        self.machine = machine

    def file(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def database(self, path, schema, **tables):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as db, db:
            db.executescript(schema)
            for table, row in ((table, row) for table, rows in tables.items() for row in rows):
                values = [json.dumps(value) if isinstance(value, dict | list) else value for value in row.values()]
                db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", values)
        return path

    def claude_folder(self, folder=None):
        slug = re.sub("[^a-zA-Z0-9]", "-", str(folder or self.machine.project))
        return self.machine.user_home / ".claude/projects" / slug

    def row(self, text, type="user", **fields):
        place = {"sessionId": "s1", "cwd": str(self.machine.project), "timestamp": AT}
        id = str(uuid.uuid5(uuid.NAMESPACE_OID, str(text)))
        return {"type": type, "uuid": id, "message": {"role": type, "content": text}, **place, **fields}

    def transcript(self, *rows, name="s1", folder=None):
        text = "".join(row if isinstance(row, str) else json.dumps(row) + "\n" for row in rows)
        return self.file(self.claude_folder(folder) / f"{name}.jsonl", text)

    def rollout(self, *items, name="r1", **meta):
        """An item is a prompt, or a whole payload."""
        rows = [{"type": "session_meta", "payload": {"id": name, "cwd": str(self.machine.project), **meta}}]
        for item in items:
            prompt = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": item}]}
            rows.append(
                {"type": "response_item", "timestamp": AT, "payload": prompt if isinstance(item, str) else item}
            )
        path = self.machine.user_home / f".codex/sessions/2025/03/14/rollout-{name}.jsonl"
        return self.file(path, "".join(json.dumps(row) + "\n" for row in rows))

    def memory_file(self, name, text, session="", folder=None):
        header = f"---\nname: note\nmetadata:\n  type: project\n  originSessionId: {session}\n---\n"
        return self.file(self.claude_folder(folder) / "memory" / name, header + text)

    def sibyl_with(self, **tables):
        return self.database(self.machine.user_home / ".sibyl-memory/memory.db", SIBYL, **tables)

    def claude_mem_with(self, schema=CLAUDE_MEM, **tables):
        return self.database(self.machine.user_home / ".claude-mem/claude-mem.db", schema, **tables)

    # Each of these, with `bad`, also writes one bad row, and sets `bad_place` to the words that locate it.

    def transcripts(self, texts, bad=False):
        self.bad_place = "s1.jsonl, line 1"
        return self.transcript(*['{"type": "us\n'] * bad, *map(self.row, texts))

    def claude_memory(self, texts, bad=False):
        folder, self.bad_place = self.claude_folder() / "memory", "bad.md"
        for number, text in enumerate(texts):
            self.file(folder / f"note{number}.md", f"---\nname: note\ntype: project\n---\n{text}\n")
        if bad:
            self.file(folder / "bad.md", "Café".encode("cp1252"))
        return folder

    def instructions(self, texts, bad=False):
        self.bad_place = "AGENTS.md"
        self.file(self.machine.project / "CLAUDE.md", "".join(f"- {text}\n" for text in texts))
        if bad:
            self.file(self.machine.project / "AGENTS.md", "Café".encode("cp1252"))
        return self.machine.project

    def claude_mem(self, texts, bad=False):
        self.bad_place = "observations, id 1"
        rows = [{"title": " "}] * bad + [{"title": text} for text in texts]
        place = {"project": "project", "created_at_epoch": MILLISECONDS}
        return self.claude_mem_with(observations=[place | row for row in rows])

    def sibyl(self, texts, bad=False):
        self.bad_place = "entities, id e0"
        bodies = ["{torn"] * bad + [{"note": text} for text in texts]
        place = {"category": "topic", "updated_at": AT}
        return self.sibyl_with(
            entities=[place | {"id": f"e{n}", "name": f"n{n}", "body": b} for n, b in enumerate(bodies)]
        )

    def memory_bank(self, texts, bad=False):
        folder, self.bad_place = self.machine.project / "memory-bank", "bad.md"
        self.file(folder / "techContext.md", "# Tech Context\n\n" + "\n\n".join(texts))
        if bad:
            self.file(folder / "bad.md", "Café".encode("cp1252"))
        return folder

    def serena(self, texts, bad=False):
        folder, self.bad_place = self.machine.project / ".serena/memories", "bad.md"
        self.file(folder / "api/tech_stack.md", "# Notes\n\n" + "\n\n".join(texts))
        if bad:
            self.file(folder / "bad.md", "Café".encode("cp1252"))
        return folder

    def codex_memory(self, texts, bad=False):
        folder, self.bad_place = self.machine.user_home / ".codex/memories", "bad.md"
        group = f"# Task Group: Work\napplies_to: cwd={self.machine.project}; reuse_rule=any\n\n## Reusable knowledge\n"
        self.file(folder / "MEMORY.md", group + "".join(f"- {text} [Task 1]\n" for text in texts))
        return folder

    def mcp_memory(self, texts, bad=False):
        self.bad_place, path = "graph.jsonl, line 1", self.machine.folder / "graph.jsonl"
        server = {"command": "npx", "env": {"MEMORY_FILE_PATH": str(path)}}
        self.file(self.machine.project / ".mcp.json", json.dumps({"mcpServers": {"memory": server}}))
        entity = {"type": "entity", "name": "Shop", "entityType": "project", "observations": texts}
        return self.file(path, '{"type": "ent\n' * bad + json.dumps(entity))

    def jsonl(self, texts, bad=False):
        """The texts are put in afterwards, as an editor would, since a store would have redacted them."""
        self.bad_place, path = "export.jsonl, line 2", self.machine.folder / "export.jsonl"
        with Memory.open(self.machine.project, self.machine.folder / "elsewhere") as other, path.open("w") as file:
            for number in range(len(texts)):
                other.remember(f"Text{number}.")
            export.write(other.workspace, file)
        header, rest = path.read_text().split("\n", 1)
        rest = re.sub(r'"Text(\d+)\."', lambda found: json.dumps(texts[int(found[1])]), rest)
        return self.file(path, header + '\n{"line": "record"}' * bad + "\n" + rest)


@pytest.fixture
def sources(machine):
    return Sources(machine)


@pytest.fixture
def bring(memory):
    return lambda *arguments, **options: importing.run(memory.workspace, *arguments, **options)
