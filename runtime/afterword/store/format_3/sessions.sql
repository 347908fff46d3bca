CREATE TABLE session_texts (
    session TEXT NOT NULL, kind TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (session, kind)
);
INSERT INTO session_texts
SELECT substr(name, instr(name, ':') + 1), substr(name, 1, instr(name, ':') - 1), value FROM notes
WHERE substr(name, 1, instr(name, ':') - 1) IN ('briefing', 'digest', 'shown', 'notice');

-- A token that shows that the person was asked about one call. None is carried over: the person is asked again.
CREATE TABLE proofs (token TEXT PRIMARY KEY, digest TEXT NOT NULL, issued_at REAL NOT NULL) WITHOUT ROWID;
-- What a hook adds to a tool call, where a dialog would show it among the arguments.
CREATE TABLE tool_calls (
    id TEXT PRIMARY KEY, session TEXT NOT NULL, proof TEXT NOT NULL, at REAL NOT NULL
) WITHOUT ROWID;

CREATE TABLE rate_limits (host TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;
INSERT INTO rate_limits SELECT substr(name, length('rate-limit:') + 1), value FROM notes WHERE name GLOB 'rate-limit:*';
