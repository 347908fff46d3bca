-- `Session` in sessions/state.py says what each column means.
CREATE TABLE new_sessions (
    id TEXT PRIMARY KEY,
    host TEXT NOT NULL,
    project TEXT NOT NULL,
    folder TEXT NOT NULL,
    started_at REAL NOT NULL,
    seen_at REAL NOT NULL,
    ended_at REAL,
    began_at REAL NOT NULL,
    awaits_lineage INTEGER NOT NULL,
    transcript TEXT NOT NULL,
    host_pid INTEGER NOT NULL,
    headless INTEGER NOT NULL,
    paused_at REAL,
    pauses TEXT NOT NULL,
    compactions INTEGER NOT NULL,
    activity INTEGER NOT NULL,
    tally_read INTEGER NOT NULL,
    offered_upto INTEGER NOT NULL,
    saved_upto INTEGER NOT NULL,
    saved_at REAL NOT NULL,
    saved_offset INTEGER NOT NULL,
    deliberate_at REAL NOT NULL,
    last_offer_at REAL,
    retry INTEGER NOT NULL,
    deferrals INTEGER NOT NULL,
    span TEXT NOT NULL,
    guard TEXT NOT NULL,
    guard_at REAL NOT NULL,
    previewing INTEGER NOT NULL,
    package TEXT,
    branches TEXT NOT NULL,
    prompted_at REAL NOT NULL,
    synced_at REAL NOT NULL,
    covered_at REAL,
    direct TEXT NOT NULL,
    completed TEXT NOT NULL,
    announced TEXT NOT NULL,
    noticed TEXT NOT NULL,
    forked TEXT NOT NULL,
    cost REAL NOT NULL
);
INSERT INTO new_sessions SELECT
    id, host, project, folder, started_at, seen_at, ended_at,
    ifnull(json_extract(state, '$.began_at'), 0),
    ifnull(json_extract(state, '$.awaits_lineage'), 0),
    ifnull(json_extract(state, '$.transcript'), ''),
    ifnull(json_extract(state, '$.host_pid'), 0),
    ifnull(json_extract(state, '$.headless'), 0),
    json_extract(state, '$.paused_at'),
    ifnull(json_extract(state, '$.pauses'), '[]'),
    ifnull(json_extract(state, '$.compactions'), 0),
    ifnull(json_extract(state, '$.activity'), 0),
    ifnull(json_extract(state, '$.tally_read'), 0),
    ifnull(json_extract(state, '$.offered_upto'), 0),
    ifnull(json_extract(state, '$.saved_upto'), 0),
    ifnull(json_extract(state, '$.saved_at'), 0),
    ifnull(json_extract(state, '$.saved_offset'), 0),
    ifnull(json_extract(state, '$.deliberate_at'), 0),
    json_extract(state, '$.last_offer_at'),
    ifnull(json_extract(state, '$.retry'), 0),
    ifnull(json_extract(state, '$.deferrals'), 0),
    ifnull(json_extract(state, '$.span'), ''),
    ifnull(json_extract(state, '$.guard'), ''),
    ifnull(json_extract(state, '$.guard_at'), 0),
    ifnull(json_extract(state, '$.previewing'), 0),
    json_extract(state, '$.package'),
    ifnull(json_extract(state, '$.branches'), '[]'),
    ifnull(json_extract(state, '$.prompted_at'), 0),
    ifnull(json_extract(state, '$.synced_at'), 0),
    json_extract(state, '$.covered_at'),
    ifnull(json_extract(state, '$.direct'), ''),
    ifnull(json_extract(state, '$.completed'), ''),
    ifnull(json_extract(state, '$.announced'), ''),
    '', '', 0
FROM sessions;
DROP TABLE sessions;
ALTER TABLE new_sessions RENAME TO sessions;
CREATE INDEX sessions_by_project ON sessions (project, started_at);
CREATE INDEX open_sessions ON sessions (seen_at) WHERE ended_at IS NULL;

-- How much of the log of purges and pauses, which lies beside the store, has had its pauses written here. One row.
CREATE TABLE pause_log (bytes_stored INTEGER NOT NULL);
INSERT INTO pause_log VALUES (0);

CREATE TABLE session_texts (
    session TEXT NOT NULL, kind TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (session, kind)
);
INSERT INTO session_texts
SELECT substr(name, instr(name, ':') + 1), substr(name, 1, instr(name, ':') - 1), value FROM notes
WHERE substr(name, 1, instr(name, ':') - 1) IN ('briefing', 'digest', 'notice');

-- A token that shows that the person was asked about one call. None is carried over: the person is asked again.
CREATE TABLE proofs (token TEXT PRIMARY KEY, digest TEXT NOT NULL, issued_at REAL NOT NULL) WITHOUT ROWID;
-- What a hook adds to a tool call, where a dialog would show it among the arguments.
CREATE TABLE tool_calls (
    id TEXT PRIMARY KEY, session TEXT NOT NULL, proof TEXT NOT NULL, at REAL NOT NULL
) WITHOUT ROWID;

CREATE TABLE rate_limits (host TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;
INSERT INTO rate_limits SELECT substr(name, length('rate-limit:') + 1), value FROM notes WHERE name GLOB 'rate-limit:*';
