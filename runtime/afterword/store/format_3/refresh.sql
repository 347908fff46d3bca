-- Projects

-- The folders that a project had before its present one, earliest first by rowid.
CREATE TABLE earlier_folders (project TEXT NOT NULL, folder TEXT NOT NULL, UNIQUE (project, folder));
INSERT OR IGNORE INTO earlier_folders
    SELECT substr(name, 9), item.value FROM notes, json_each(notes.value) AS item
    WHERE name GLOB 'folders:*' ORDER BY name, item.key;

-- What tells a folder without git after a move: its inode, and the digests of the names of some of its entries.
CREATE TABLE plain_folders (project TEXT PRIMARY KEY, inode TEXT NOT NULL, entries TEXT NOT NULL);

-- The names of the origins whose clones the person wants in one project.
CREATE TABLE kept_together (project TEXT, remote_name TEXT, PRIMARY KEY (project, remote_name)) WITHOUT ROWID;
INSERT OR IGNORE INTO kept_together
    SELECT substr(name, 10), item.value FROM notes, json_each(notes.value) AS item WHERE name GLOB 'together:*';

-- What a changeset that rearranged projects needs for its undo: each project as it was, and the ids of what moved.
CREATE TABLE regrouped_projects (
    changeset TEXT NOT NULL, project TEXT NOT NULL, name TEXT NOT NULL, folders TEXT NOT NULL, marks TEXT NOT NULL,
    UNIQUE (changeset, project)
);
INSERT OR IGNORE INTO regrouped_projects
    SELECT substr(name, 11), json_extract(item.value, '$.id'), json_extract(item.value, '$.name'),
        json_extract(item.value, '$.folders'), json_extract(item.value, '$.marks')
    FROM notes, json_each(notes.value, '$.before') AS item WHERE name GLOB 'regrouped:*' ORDER BY name, item.key;
CREATE TABLE project_moves (
    changeset TEXT PRIMARY KEY, source TEXT NOT NULL, target TEXT NOT NULL,
    versions TEXT NOT NULL, changesets TEXT NOT NULL, sessions TEXT NOT NULL
);
INSERT INTO project_moves
    SELECT substr(name, 11), json_extract(value, '$.move[0]'), json_extract(value, '$.move[1]'),
        json_extract(value, '$.move[2]'), json_extract(value, '$.move[3]'), json_extract(value, '$.move[4]')
    FROM notes WHERE name GLOB 'regrouped:*' AND json_type(value, '$.move') = 'array';

-- The latest changeset of an enclosing project whose facts were copied, and the path from its root to this project's.
CREATE TABLE enclosures (
    project TEXT, outer_project TEXT, path TEXT NOT NULL, changeset TEXT NOT NULL, PRIMARY KEY (project, outer_project)
) WITHOUT ROWID;
INSERT INTO enclosures
    SELECT projects.id, substr(notes.name, length(projects.id) + 11), json_extract(value, '$[0]'),
        ifnull(json_extract(value, '$[1]'), '')
    FROM projects JOIN notes ON instr(notes.name, 'enclosed:' || projects.id || ':') = 1;

-- Branches

-- The saves that format 1 made on branches, until they are sorted out. Format 2 may have sorted some.
CREATE TABLE format_one_saves (project TEXT, changeset TEXT, PRIMARY KEY (project, changeset)) WITHOUT ROWID;
INSERT INTO format_one_saves
    SELECT project, id FROM changesets AS save
    WHERE kind IN ('capture', 'save') AND json_extract(origin, '$.scoped') IS NULL
        AND json_extract(origin, '$.branch') != ''
        AND seq > ifnull((SELECT CAST(value AS INTEGER) FROM notes WHERE name = 'sorted:' || save.project), 0)
        AND NOT EXISTS (
            SELECT 1 FROM notes, json_each(notes.value) AS item JOIN changesets AS done ON done.id = item.value
            WHERE notes.name = 'sorted:' || save.project || ':done' AND done.seq >= save.seq
                AND json_extract(done.origin, '$.branch') = json_extract(save.origin, '$.branch')
        );
DROP INDEX IF EXISTS unscoped_saves;

-- Shared files. A clone is known by its disk mark, and a file by the digest of its name.

CREATE TABLE trusted_clones (project TEXT, clone TEXT, PRIMARY KEY (project, clone)) WITHOUT ROWID;
INSERT OR IGNORE INTO trusted_clones
    SELECT substr(name, 13), item.value FROM notes, json_each(notes.value) AS item WHERE name GLOB 'share-trust:*';

-- The columns are the fields of `sharing.ledger.Ledger`, which is read and written whole.
CREATE TABLE share_ledgers (
    project TEXT NOT NULL, clone TEXT NOT NULL, commits TEXT NOT NULL, committed TEXT NOT NULL, edited TEXT NOT NULL,
    layers TEXT NOT NULL, written TEXT NOT NULL, PRIMARY KEY (project, clone)
);
INSERT INTO share_ledgers
    SELECT projects.id, substr(notes.name, length(projects.id) + 15), json_extract(value, '$.commits'),
        json_extract(value, '$.committed'), json_extract(value, '$.edited'), json_extract(value, '$.layers'),
        json_extract(value, '$.written')
    FROM projects JOIN notes ON instr(notes.name, 'share-ledger:' || projects.id || ':') = 1;

-- The clones whose files the person has been invited to trust.
INSERT INTO told SELECT projects.id, 'shared files', substr(notes.name, length(projects.id) + 13)
    FROM projects JOIN notes ON instr(notes.name, 'share-told:' || projects.id || ':') = 1
    WHERE json_extract(value, '$[0]');

-- Claude Code's own memory

-- One row. From that time on, a Claude Code session that we never saw had Afterword off.
CREATE TABLE claude_memory_watch (since REAL NOT NULL);
INSERT INTO claude_memory_watch SELECT CAST(value AS REAL) FROM notes WHERE name = 'claude-memory:since';

-- A file goes by the digest of its name. `facts` are the ids of its facts, and `listed` those that the host loads.
CREATE TABLE claude_memory_files (
    project TEXT, folder TEXT, file TEXT, stamp TEXT NOT NULL, is_withheld INTEGER NOT NULL, facts TEXT NOT NULL,
    listed TEXT NOT NULL, PRIMARY KEY (project, folder, file)
) WITHOUT ROWID;
INSERT INTO claude_memory_files
    SELECT projects.id, substr(notes.name, length(projects.id) + 16), file.key, file.value,
        file.key IN (SELECT value FROM json_each(notes.value, '$.withheld')),
        ifnull(json_extract(notes.value, '$.facts."' || file.key || '"'), '[]'),
        (SELECT json_group_array(value) FROM json_each(notes.value, '$.facts."' || file.key || '"')
            WHERE value IN (SELECT value FROM json_each(notes.value, '$.listed')))
    FROM projects JOIN notes ON instr(notes.name, 'claude-memory:' || projects.id || ':') = 1,
        json_each(notes.value, '$.stamps') AS file;
