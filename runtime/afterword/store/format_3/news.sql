-- These notes are named untold:CHANGESET:PROJECT, and hold the project.
INSERT OR IGNORE INTO news (project, kind, channel, subject)
SELECT json_extract(value, '$'), 'unseen', '', substr(name, 8, instr(substr(name, 8), ':') - 1)
FROM notes WHERE name GLOB 'untold:*';

-- What the person has been told once, and is not told again.
CREATE TABLE told (
    project TEXT NOT NULL, topic TEXT NOT NULL, subject TEXT NOT NULL, PRIMARY KEY (project, topic, subject)
) WITHOUT ROWID;
INSERT INTO told SELECT substr(name, length('offered:') + 1), 'imports', '' FROM notes WHERE name GLOB 'offered:*';
INSERT OR IGNORE INTO told
SELECT substr(name, length('doubts:') + 1), 'clones', doubt.value
FROM notes, json_each(notes.value) AS doubt WHERE name GLOB 'doubts:*';
INSERT INTO told
SELECT project, 'set aside', seq FROM notes JOIN records ON project = substr(name, length('set aside:') + 1)
WHERE name GLOB 'set aside:*' AND type = 'fact' AND branch != '' AND retracted_at IS NULL
    AND seq <= CAST(notes.value AS INTEGER);

-- When a sync or a review last changed memory under the open sessions. It has one row at most.
CREATE TABLE last_arrival (id INTEGER PRIMARY KEY CHECK (id = 1), at REAL NOT NULL);
INSERT INTO last_arrival SELECT 1, value FROM notes WHERE name = 'sync:arrived';
