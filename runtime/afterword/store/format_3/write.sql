-- The files that an approved skill was written to. One whose content has another digest has been edited since.
CREATE TABLE skill_files (
    skill TEXT NOT NULL, path TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (skill, path)
) WITHOUT ROWID;
INSERT INTO skill_files
SELECT substr(notes.name, length('skill-files:') + 1), file.key, file.value
FROM notes, json_each(notes.value) AS file WHERE notes.name GLOB 'skill-files:*';

-- The stale facts that a capture has been asked about, each with a mark of its code at the time.
CREATE TABLE stale_questions (
    project TEXT NOT NULL, fact TEXT NOT NULL, code TEXT NOT NULL, PRIMARY KEY (project, fact)
) WITHOUT ROWID;
INSERT OR REPLACE INTO stale_questions
SELECT substr(notes.name, length('asked:') + 1), json_extract(pair.value, '$[0]'), json_extract(pair.value, '$[1]')
FROM notes, json_each(notes.value) AS pair WHERE notes.name GLOB 'asked:*';

-- What each run of /afterword:learn was given. `read` and `loaded` are JSON lists.
CREATE TABLE learning_runs (
    span TEXT PRIMARY KEY, project TEXT NOT NULL, read TEXT NOT NULL, loaded TEXT NOT NULL, newest REAL,
    has_more INTEGER NOT NULL, is_saved INTEGER NOT NULL DEFAULT 0, changeset TEXT
);
INSERT INTO learning_runs
SELECT substr(name, length('learning:') + 1), json_extract(value, '$.project'), json_extract(value, '$.read'),
       json_extract(value, '$.loaded'), json_extract(value, '$.newest'), json_extract(value, '$.has_more'),
       json_type(value, '$.changeset') IS NOT NULL, json_extract(value, '$.changeset')
FROM notes WHERE name GLOB 'learning:*';

-- Each project's last whole pass of the sleep cycle, and its last pass of upkeep alone, with its activity at the time.
CREATE TABLE sleep_passes (
    project TEXT NOT NULL, is_whole INTEGER NOT NULL, began_at REAL NOT NULL,
    last_session_at REAL, last_edit_at REAL, last_changeset INTEGER, PRIMARY KEY (project, is_whole)
) WITHOUT ROWID;
INSERT INTO sleep_passes
SELECT substr(name, instr(name, ':') + 1), name GLOB 'sleep:*', json_extract(value, '$[0]'),
       json_extract(value, '$[1][0]'), json_extract(value, '$[1][1]'), json_extract(value, '$[1][2]')
FROM notes WHERE name GLOB 'sleep:*' OR name GLOB 'upkeep:*';

-- Each agent's newest fact that distillation has seen.
CREATE TABLE sleep_watermarks (
    project TEXT NOT NULL, agent TEXT NOT NULL, doc INTEGER NOT NULL, PRIMARY KEY (project, agent)
) WITHOUT ROWID;
INSERT INTO sleep_watermarks
SELECT substr(notes.name, length('watermarks:') + 1), mark.key, mark.value
FROM notes, json_each(notes.value) AS mark WHERE notes.name GLOB 'watermarks:*';

-- Earlier formats told a record that went with its file from one that a person ended only by the reason's words.
UPDATE records SET data = json_set(data, '$.source_gone', json('true'))
WHERE status IN ('archived', 'rejected') AND json_extract(data, '$.reason') IN (
    'It is no longer in Claude Code''s memory.', 'Its file in .afterword/ was changed or deleted'
);
UPDATE decisions SET data = json_set(data, '$.notes.source_gone', json('true'))
WHERE json_extract(data, '$.notes.reason') IN (
    'It is no longer in Claude Code''s memory.', 'Its file in .afterword/ was changed or deleted'
);
