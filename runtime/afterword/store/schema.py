"""The database's format, as the migrations that build it. A released one never changes; a new format adds one.

A migration runs after a backup, inside the transaction that records it. A process of an earlier release that is still
running has its writes refused from then on. A new one also raises `database.FORMAT`.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from afterword.errors import StoreError
from afterword.store import column_list, keywords, marks, records
from afterword.store.connection import Connection
from afterword.text.hashing import name_digest, remote_digest


def first(db: Connection) -> None:
    db.execute_script(
        """
        CREATE TABLE migrations (version INTEGER PRIMARY KEY, name TEXT NOT NULL, applied_at REAL NOT NULL);

        -- Number 0, with the empty id, is the user's own scope.
        CREATE TABLE projects (
            number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, folder TEXT NOT NULL
        );
        INSERT INTO projects VALUES (0, '', 'user', '');
        CREATE TABLE project_marks (
            kind TEXT NOT NULL, mark TEXT NOT NULL, project TEXT NOT NULL, PRIMARY KEY (kind, mark, project)
        ) WITHOUT ROWID;
        CREATE INDEX marks_by_project ON project_marks (project);

        CREATE TABLE changesets (
            seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, project TEXT NOT NULL,
            kind TEXT NOT NULL, text TEXT NOT NULL, at REAL NOT NULL, origin TEXT NOT NULL,
            fingerprint TEXT, undoes TEXT, undone_by TEXT
        );
        CREATE INDEX changesets_by_project ON changesets (project, seq);
        CREATE INDEX changesets_by_fingerprint ON changesets (fingerprint) WHERE fingerprint IS NOT NULL;

        -- A row is one belief about one version of a record. Only its two retraction columns are ever updated.
        -- The rows of a version share its id, its text and `doc`, the number by which the indexes know it.
        CREATE TABLE records (
            seq INTEGER PRIMARY KEY AUTOINCREMENT, doc INTEGER NOT NULL, id TEXT NOT NULL,
            project TEXT NOT NULL, type TEXT NOT NULL, kind TEXT NOT NULL, key TEXT, status TEXT NOT NULL,
            valid_from REAL NOT NULL, valid_to REAL NOT NULL, recorded_at REAL NOT NULL, retracted_at REAL,
            changeset TEXT NOT NULL, retracted_by TEXT, supersedes TEXT, digest TEXT,
            text TEXT NOT NULL, data TEXT NOT NULL, origin TEXT NOT NULL
        );
        CREATE INDEX records_by_id ON records (id);
        CREATE INDEX records_by_doc ON records (doc);
        CREATE INDEX records_by_changeset ON records (changeset);
        CREATE INDEX records_by_retraction ON records (retracted_by) WHERE retracted_by IS NOT NULL;
        CREATE INDEX records_by_predecessor ON records (supersedes) WHERE supersedes IS NOT NULL;
        CREATE INDEX records_by_key ON records (project, type, key, valid_to, valid_from) WHERE key IS NOT NULL;
        CREATE INDEX believed_by_type ON records (project, type, status, valid_to, valid_from)
            WHERE retracted_at IS NULL;
        CREATE INDEX believed_by_kind ON records (project, type, kind, status, valid_to, valid_from)
            WHERE retracted_at IS NULL;
        CREATE INDEX believed_by_digest ON records (digest, valid_to) WHERE retracted_at IS NULL AND digest IS NOT NULL;
        CREATE INDEX versions_by_time ON records (project, valid_from) WHERE seq = doc;
        CREATE INDEX episodes_in_order ON records (project, key) WHERE seq = doc AND type = 'episode';

        CREATE TABLE record_files (
            project TEXT NOT NULL, path TEXT NOT NULL, doc INTEGER NOT NULL, PRIMARY KEY (project, path, doc)
        ) WITHOUT ROWID;
        CREATE VIRTUAL TABLE keywords USING fts5(terms, content='', detail=none, columnsize=0, tokenize='porter ascii');
        CREATE TABLE shelves (shelf INTEGER PRIMARY KEY, docs INTEGER NOT NULL, characters INTEGER NOT NULL);

        CREATE TABLE sessions (
            id TEXT PRIMARY KEY, host TEXT NOT NULL, project TEXT NOT NULL, folder TEXT NOT NULL,
            started_at REAL NOT NULL, seen_at REAL NOT NULL, ended_at REAL, state TEXT NOT NULL
        );
        CREATE INDEX sessions_by_project ON sessions (project, started_at);
        CREATE INDEX open_sessions ON sessions (seen_at) WHERE ended_at IS NULL;
        CREATE TABLE spans (
            token TEXT PRIMARY KEY, session TEXT NOT NULL, project TEXT NOT NULL, kind TEXT NOT NULL,
            status TEXT NOT NULL, upto INTEGER NOT NULL, offered_at REAL NOT NULL, transcript_offset INTEGER NOT NULL,
            changeset TEXT, input_tokens INTEGER NOT NULL, cached_tokens INTEGER NOT NULL,
            output_tokens INTEGER NOT NULL
        );
        CREATE INDEX spans_by_time ON spans (offered_at);
        CREATE INDEX spans_by_session ON spans (session, offered_at);
        CREATE INDEX open_spans ON spans (kind, offered_at) WHERE status = 'offered';
        CREATE TABLE activity (
            session TEXT NOT NULL, project TEXT NOT NULL, at REAL NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL
        );
        CREATE INDEX activity_by_session ON activity (session, kind, at);
        CREATE INDEX activity_by_project ON activity (project, kind, at);
        -- `reader` names one context window: a session between two compactions, or one of its subagents.
        CREATE TABLE injections (
            session TEXT NOT NULL, reader TEXT NOT NULL, project TEXT NOT NULL, at REAL NOT NULL,
            reason TEXT NOT NULL, record TEXT NOT NULL, tokens INTEGER NOT NULL
        );
        CREATE INDEX injections_by_reader ON injections (session, reader);
        CREATE INDEX injections_by_record ON injections (record, at);
        CREATE INDEX injections_by_time ON injections (at);
        CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
        """
    )


def scopes_and_reach(db: Connection) -> None:
    db.execute_script(
        """
        -- Where a record holds is kept in its data, which every release carries over when it restates a row.
        ALTER TABLE records ADD COLUMN branch TEXT GENERATED ALWAYS AS (
            CASE WHEN type IN ('fact', 'conflict', 'state') THEN ifnull(json_extract(data, '$.branch'), '') ELSE '' END
        );
        ALTER TABLE records ADD COLUMN package TEXT GENERATED ALWAYS AS (
            CASE WHEN type IN ('fact', 'conflict', 'state') THEN ifnull(json_extract(data, '$.package'), '') ELSE '' END
        );
        CREATE INDEX records_on_branches ON records (project, valid_to) WHERE branch != '';
        CREATE INDEX core_facts ON records (project, valid_to, valid_from)
            WHERE type = 'fact' AND retracted_at IS NULL AND json_extract(data, '$.reach') = 'core';
        CREATE INDEX held_facts ON records (project, valid_to)
            WHERE type = 'fact' AND retracted_at IS NULL AND json_extract(data, '$.meant_for') = 'user';
        CREATE INDEX unscoped_saves ON changesets (project, seq)
            WHERE kind IN ('capture', 'save') AND json_extract(origin, '$.scoped') IS NULL;
        CREATE TABLE branches (id TEXT PRIMARY KEY, project TEXT NOT NULL, state TEXT NOT NULL);
        CREATE INDEX branches_by_project ON branches (project);

        -- What each changeset, here or on another machine, decided about a version. Empty until the first merge.
        -- `applied_in` is the local changeset that brought it, and `via` the channel that it came by.
        CREATE TABLE decisions (
            seq INTEGER PRIMARY KEY AUTOINCREMENT, version TEXT NOT NULL, changeset TEXT NOT NULL,
            step INTEGER NOT NULL, clock REAL NOT NULL, verb TEXT NOT NULL, data TEXT NOT NULL,
            applied_in TEXT NOT NULL, via TEXT NOT NULL, UNIQUE (version, changeset, step)
        );
        CREATE INDEX decisions_by_changeset ON decisions (applied_in);
        -- For finding an entry that two stores imported. A source may give thousands of them one time.
        CREATE INDEX entries_by_words ON records (valid_from, length(text), substr(text, -16))
            WHERE seq = doc AND type IN ('event', 'episode');
        CREATE TABLE tombstones (
            seq INTEGER PRIMARY KEY AUTOINCREMENT, version TEXT NOT NULL, project TEXT NOT NULL,
            words TEXT NOT NULL, key TEXT NOT NULL, clock REAL NOT NULL, spans TEXT NOT NULL, UNIQUE (version, spans)
        );
        CREATE INDEX tombstones_by_words ON tombstones (words);
        CREATE TABLE team_versions (channel TEXT, version TEXT, PRIMARY KEY (channel, version)) WITHOUT ROWID;
        """
    )
    with suppress(StoreError):  # a damaged index must not keep the store shut. Its rebuild does this too
        keywords.tune(db)


def audiences(db: Connection) -> None:
    """Run each feature's script, in the order of their names. They see the records with their `data`, as it was."""
    _replace_file_names(db)
    for script in sorted(Path(__file__).with_name("format_3").glob("*.sql")):
        db.execute_script(script.read_text(encoding="utf-8"))
    db.execute("DROP TABLE notes")
    _give_details_columns(db)
    _give_sides(db)


def _give_sides(db: Connection) -> None:
    """Keep what each side of a standing split holds from the other side's team, should the two be joined again."""
    sql = "SELECT mark FROM project_marks WHERE kind = 'remote' AND project = ?"
    standing = "project IN (SELECT project FROM project_marks) AND split_from IN (SELECT project FROM project_marks)"
    for pair in db.rows(f"SELECT DISTINCT project, split_from FROM arrangements WHERE {standing}"):
        for project, other in (pair, pair[::-1]):
            ours, theirs = set(db.column(sql, [project])), set(db.column(sql, [other]))
            sides = "".join(f" {'+' if one in ours else '-'}{remote_digest(one)}" for one in sorted(ours ^ theirs))
            clause = "WHERE project = ?2 AND audience GLOB ?2 || '*'"
            db.execute(f"UPDATE records SET audience = audience || ?1 {clause}", [sides, project])


def reindex_format_one(db: Connection) -> None:
    """Rebuild the keyword index of a store that had format 1, once its records have the present columns."""
    # Format 1 cut words at their marks, and did not stem Cyrillic. Only text in these characters is indexed as it was.
    changed = "*[^\u0001-\u024f\u2010-\u2027\u2190-\u21ff\u3000-\u3029\u3041-\u3096\u30a0-\u30ff\u4e00-\u9fff]*"
    sql = """SELECT 1 FROM records
             WHERE text GLOB ?1 OR key GLOB ?1 OR why GLOB ?1 OR files GLOB ?1 OR cues GLOB ?1 LIMIT 1"""
    if db.value(sql, [changed]):
        keywords.rebuild(db)


def _replace_file_names(db: Connection) -> None:
    """Put digests in place of the names of shared files and of Claude Code's memory files, which format 2 kept."""

    def replaced(value: Any) -> Any:
        if isinstance(value, dict):
            return {replaced(name): replaced(item) for name, item in value.items()}
        if isinstance(value, list):
            return [replaced(item) for item in value]
        if isinstance(value, str) and value.lower().endswith(".md"):
            return name_digest(value)
        return value

    sql = "SELECT name, value FROM notes WHERE name GLOB 'share-ledger:*' OR name GLOB 'claude-memory:*'"
    for name, value in db.rows(sql):
        db.execute("UPDATE notes SET value = ? WHERE name = ?", [json.dumps(replaced(json.loads(value))), name])


def _give_details_columns(db: Connection) -> None:
    """Build the table of records again, with a column for each detail that was in its `data`."""
    db.execute_script("DROP INDEX core_facts;\nDROP INDEX held_facts;")
    indexes = db.column("SELECT sql FROM sqlite_master WHERE type = 'index' AND tbl_name = 'records'")
    db.execute_script(
        """
        ALTER TABLE records RENAME TO old_records;
        -- A row is one belief about one version of a record. Only a retraction or a purge updates it.
        -- The rows of a version share its id, its text and `doc`, the number by which the indexes know it.
        -- `Record` says what the columns mean. Lists, mappings and `body` are JSON, and NULL when they are empty.
        CREATE TABLE records (
            seq INTEGER PRIMARY KEY AUTOINCREMENT, doc INTEGER NOT NULL, id TEXT NOT NULL,
            project TEXT NOT NULL, type TEXT NOT NULL, kind TEXT NOT NULL, key TEXT, status TEXT NOT NULL,
            valid_from REAL NOT NULL, valid_to REAL NOT NULL, recorded_at REAL NOT NULL, retracted_at REAL,
            changeset TEXT NOT NULL, retracted_by TEXT, supersedes TEXT, digest TEXT,
            audience TEXT NOT NULL DEFAULT '',

            branch TEXT NOT NULL DEFAULT '', package TEXT NOT NULL DEFAULT '', hides TEXT,
            uncommitted INTEGER NOT NULL DEFAULT 0, landed INTEGER NOT NULL DEFAULT 0,
            work TEXT, ships TEXT NOT NULL DEFAULT '',
            set_aside TEXT NOT NULL DEFAULT '', meant_for TEXT NOT NULL DEFAULT '',
            from_enclosing TEXT NOT NULL DEFAULT '', ended_there INTEGER NOT NULL DEFAULT 0,
            reach TEXT NOT NULL DEFAULT '',

            text TEXT NOT NULL, origin TEXT NOT NULL, extra TEXT,

            why TEXT NOT NULL DEFAULT '', files TEXT, cues TEXT, code TEXT, code_on_branches TEXT, paths TEXT,
            withdrawn INTEGER NOT NULL DEFAULT 0,

            quote TEXT NOT NULL DEFAULT '', said TEXT, is_mistake INTEGER NOT NULL DEFAULT 0, "check" TEXT,

            sources TEXT, loaded_by TEXT, shared TEXT NOT NULL DEFAULT '', shared_on_branch INTEGER NOT NULL DEFAULT 0,
            written_at REAL NOT NULL DEFAULT 0, source_gone INTEGER NOT NULL DEFAULT 0,

            reason TEXT NOT NULL DEFAULT '', replaced_by TEXT NOT NULL DEFAULT '',
            merged_into TEXT NOT NULL DEFAULT '', digested_in TEXT NOT NULL DEFAULT '',

            name TEXT NOT NULL DEFAULT '', category TEXT NOT NULL DEFAULT '', body TEXT,
            created_at REAL NOT NULL DEFAULT 0, since TEXT, tracking TEXT,

            fact TEXT NOT NULL DEFAULT '', first_fact TEXT NOT NULL DEFAULT '', claim TEXT NOT NULL DEFAULT '',
            rival TEXT NOT NULL DEFAULT '', claim_of TEXT NOT NULL DEFAULT '', restored INTEGER NOT NULL DEFAULT 0,
            answer TEXT NOT NULL DEFAULT '',

            description TEXT NOT NULL DEFAULT '', triggers TEXT, parameters TEXT, steps TEXT, safety TEXT,
            example TEXT NOT NULL DEFAULT '', frequency TEXT NOT NULL DEFAULT ''
        );
        -- The number of a purged row is never used again.
        INSERT INTO sqlite_sequence SELECT 'records', seq FROM sqlite_sequence WHERE name = 'old_records';
        """
    )
    unchanged = ", ".join(records.COLUMNS[: records.COLUMNS.index("origin")])
    select = f"SELECT {unchanged}, origin, audience, data, digest FROM old_records WHERE seq > ? ORDER BY seq LIMIT 500"
    columns = [*records.COLUMNS, "digest"]
    insert = f"INSERT INTO records ({column_list(columns)}) VALUES ({marks(columns)})"
    done = 0
    while page := db.rows(select, [done]):
        rows = []
        for *fields, origin, audience, data, digest in page:
            record = records.Record(*[*fields, json.loads(origin), audience]).with_data(json.loads(data))
            rows.append([*records.to_row(record), digest])
        db.execute_many(insert, rows)
        done = page[-1][0]
    db.execute("DROP TABLE old_records")
    for index in indexes:
        db.execute(index)
    db.execute_script(
        """
        CREATE INDEX facts_of_core_reach ON records (project, valid_to, valid_from)
            WHERE type = 'fact' AND retracted_at IS NULL AND reach = 'core';
        CREATE INDEX records_with_work ON records (project, seq) WHERE work IS NOT NULL AND retracted_at IS NULL;
        CREATE INDEX facts_meant_for_the_user ON records (project, valid_to)
            WHERE type = 'fact' AND retracted_at IS NULL AND meant_for = 'user';
        CREATE INDEX vouched_preferences ON records (project, valid_to)
            WHERE kind = 'preference' AND (quote != '' OR is_mistake) AND retracted_at IS NULL;
        """
    )


MIGRATIONS: list[Callable[[Connection], None]] = [first, scopes_and_reach, audiences]
