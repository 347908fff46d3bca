-- The latest of teammates' corrections that the person has been told of, as a changeset's number.
CREATE TABLE corrections_told (project TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO corrections_told
SELECT substr(name, length('sync:told:') + 1), CAST(value AS INTEGER) FROM notes WHERE name GLOB 'sync:told:*';
