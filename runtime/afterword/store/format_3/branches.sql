-- A branch that memory was saved on, and the last sighting of it.
ALTER TABLE branches RENAME TO branches_as_json;
CREATE TABLE branches (
    id TEXT PRIMARY KEY, project TEXT NOT NULL, name TEXT NOT NULL, repository TEXT NOT NULL, folder TEXT NOT NULL,
    landed_on TEXT NOT NULL, landed_at REAL NOT NULL, gone_at REAL, checked TEXT NOT NULL, is_slow INTEGER NOT NULL,
    created_at INTEGER NOT NULL, start TEXT NOT NULL, parent TEXT NOT NULL, tip TEXT NOT NULL, work TEXT NOT NULL
);
INSERT INTO branches
    SELECT id, project, json_extract(state, '$.name'),
        ifnull(json_extract(state, '$.repository'), ''), ifnull(json_extract(state, '$.folder'), ''),
        ifnull(json_extract(state, '$.landed_on'), ''), ifnull(json_extract(state, '$.landed_at'), 0),
        json_extract(state, '$.gone_at'),
        ifnull(json_extract(state, '$.checked'), ''), ifnull(json_extract(state, '$.is_slow'), 0),
        json_extract(state, '$.seen.created_at'), json_extract(state, '$.seen.start'),
        json_extract(state, '$.seen.parent'), json_extract(state, '$.seen.tip'), json_extract(state, '$.seen.work')
    FROM branches_as_json ORDER BY rowid;
DROP TABLE branches_as_json;
CREATE INDEX branches_by_project ON branches (project, name);

-- The last comparison of a project's records with each worktree. The columns are those of `scope.comparison`.
CREATE TABLE comparisons (
    project TEXT NOT NULL, git_dir TEXT NOT NULL, stamp TEXT NOT NULL, index_stamp TEXT NOT NULL, head TEXT NOT NULL,
    seq INTEGER NOT NULL, standings TEXT NOT NULL, renames TEXT NOT NULL, UNIQUE (project, git_dir)
);

-- The instruction files that were imported, each with its time and size when it was last read.
CREATE TABLE instruction_files (project TEXT, name TEXT, stamp TEXT NOT NULL, PRIMARY KEY (project, name)) WITHOUT ROWID;
INSERT OR IGNORE INTO instruction_files
    SELECT project, json_extract(origin, '$.file'), '' FROM records
    WHERE type = 'fact' AND json_extract(origin, '$.source') = 'instructions'
        AND json_array_length(data, '$.loaded_by') > 0 AND json_extract(origin, '$.file') IS NOT NULL
        AND (project != '' OR json_extract(origin, '$.file') GLOB '~*');
