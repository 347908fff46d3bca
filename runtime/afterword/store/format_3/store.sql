-- What the store knows about itself. It has one row.
CREATE TABLE store_state (
    -- It changes at a restore. After one, `doc` numbers are used again, so what was derived from the old ones is void.
    generation TEXT NOT NULL DEFAULT '',
    -- When it was last restored, and how far it went then.
    restored_at REAL, restored_changeset INTEGER, restored_row INTEGER,
    -- The day of the last daily backup, and the last changeset in it.
    backup_day TEXT, backup_changeset INTEGER,
    -- The last tombstone that has been acted on, and whether that purge has yet to clear the files.
    erased_tombstone INTEGER NOT NULL DEFAULT 0, is_purge_unfinished INTEGER NOT NULL DEFAULT 0,
    -- The release that last searched for secrets and found none, and the last row that it read.
    secrets_release TEXT NOT NULL DEFAULT '', secrets_row INTEGER NOT NULL DEFAULT 0
);
INSERT INTO store_state DEFAULT VALUES;
UPDATE store_state SET
    generation = ifnull((SELECT json_extract(value, '$') FROM notes WHERE name = 'generation'), ''),
    (backup_day, backup_changeset) = (
        SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM notes WHERE name = 'backup'),
    erased_tombstone = ifnull((SELECT value FROM notes WHERE name = 'tombstones:erased'), 0),
    is_purge_unfinished = EXISTS (SELECT 1 FROM notes WHERE name = 'tombstones:unfinished');

-- The versions whose vectors are still to be dropped, after a purge or a move to another project.
CREATE TABLE vectors_to_drop (doc INTEGER PRIMARY KEY);
INSERT OR IGNORE INTO vectors_to_drop
SELECT doc.value FROM notes, json_each(notes.value) AS doc WHERE name = 'tombstones:unfinished';

-- Format 1 kept a note for each purged version.
INSERT OR IGNORE INTO tombstones (version, project, words, key, clock, spans)
SELECT substr(name, length('purged:') + 1), '', '', '', 0, '' FROM notes WHERE name GLOB 'purged:*';
