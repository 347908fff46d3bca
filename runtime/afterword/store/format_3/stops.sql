-- Each time that a rule's check met an act, or that the person let one through. It holds no words.
-- `outcome` is stopped, asked, allowed once or allowed for the session.
-- `act` is a short hash, by which the same act is known when the agent insists.
-- `call` is the host's id of the tool call that the person was asked about, until that call has run.
-- `is_open` marks an allowance that can still let an act through.
CREATE TABLE stops (
    rule TEXT NOT NULL,
    session TEXT NOT NULL,
    project TEXT NOT NULL,
    at REAL NOT NULL,
    outcome TEXT NOT NULL,
    act TEXT NOT NULL DEFAULT '',
    call TEXT NOT NULL DEFAULT '',
    is_open INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX stops_by_session ON stops (session, at);
CREATE INDEX stops_by_project ON stops (project, at);

-- The checks on finishing that a session has set off with an edit, and has yet to satisfy.
CREATE TABLE owed_checks (session TEXT NOT NULL, rule TEXT NOT NULL, PRIMARY KEY (session, rule)) WITHOUT ROWID;
