-- `Session` in sessions/state.py says what each column means.
ALTER TABLE sessions ADD COLUMN forked TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN cost REAL NOT NULL DEFAULT 0;
