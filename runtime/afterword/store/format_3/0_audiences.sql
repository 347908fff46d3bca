-- Which teams may be sent the record, as store/audiences.py describes. It is empty for what is the person's alone.
ALTER TABLE records ADD COLUMN audience TEXT NOT NULL DEFAULT '';

-- The writer of each log on a channel. A claim's subject is a version's id or a name.
CREATE TABLE devices (
    channel TEXT, id TEXT, key TEXT NOT NULL, name TEXT NOT NULL, vouches TEXT NOT NULL,
    sealed_with TEXT NOT NULL, shown TEXT NOT NULL, PRIMARY KEY (channel, id)
) WITHOUT ROWID;
CREATE TABLE claims (
    channel TEXT, subject TEXT, device TEXT, round INTEGER NOT NULL, PRIMARY KEY (channel, subject, device)
) WITHOUT ROWID;
CREATE TABLE purge_requests (
    channel TEXT NOT NULL, version TEXT NOT NULL, spans TEXT NOT NULL, device TEXT NOT NULL,
    tombstone TEXT NOT NULL, is_granted INTEGER NOT NULL DEFAULT 0, UNIQUE (channel, version, spans, device)
);

-- Each merge and split of a project, and the ids that other stores know a project by.
CREATE TABLE arrangements (
    changeset TEXT PRIMARY KEY, project TEXT NOT NULL, clock REAL NOT NULL, merged_into TEXT NOT NULL,
    split_from TEXT NOT NULL, marks TEXT NOT NULL
);
CREATE TABLE project_aliases (alias TEXT PRIMARY KEY, project TEXT NOT NULL);

ALTER TABLE tombstones ADD COLUMN withdrawn INTEGER NOT NULL DEFAULT 0;
CREATE TABLE withdrawals (channel TEXT, version TEXT, PRIMARY KEY (channel, version)) WITHOUT ROWID;

CREATE TABLE news (
    project TEXT NOT NULL, kind TEXT NOT NULL, channel TEXT NOT NULL, subject TEXT NOT NULL,
    UNIQUE (project, kind, channel, subject)
);

-- How far this store's rows have been turned into decisions, and its decisions resolved into rows. It has one row.
CREATE TABLE merge_progress (
    journaled_row INTEGER, journaled_undo INTEGER NOT NULL, resolved INTEGER NOT NULL, clock REAL NOT NULL
);
INSERT INTO merge_progress VALUES (
    (SELECT value FROM notes WHERE name = 'journal:row'),
    ifnull((SELECT value FROM notes WHERE name = 'journal:undo'), 0),
    ifnull((SELECT value FROM notes WHERE name = 'decisions:resolved'), 0),
    ifnull((SELECT json_extract(value, '$') FROM notes WHERE name = 'decisions:clock'), 0)
);
-- The versions that are to be resolved again, or that are contested and may need a question.
CREATE TABLE merge_queue (stage TEXT, version TEXT, PRIMARY KEY (stage, version)) WITHOUT ROWID;
INSERT OR IGNORE INTO merge_queue SELECT substr(name, 11), version.value FROM notes, json_each(notes.value) AS version
    WHERE name IN ('decisions:unresolved', 'decisions:contested');

-- `read` has each device's last entry, and `arrangements_sent` each merge's or split's clock.
CREATE TABLE channel_progress (
    channel TEXT PRIMARY KEY, read TEXT NOT NULL, arrangements_sent TEXT NOT NULL, sent INTEGER NOT NULL,
    purges_sent INTEGER NOT NULL, purges_rewritten INTEGER NOT NULL, round INTEGER NOT NULL, mended_for TEXT NOT NULL,
    worked_at REAL, error TEXT NOT NULL, is_offline INTEGER NOT NULL
);
INSERT INTO channel_progress SELECT
    substr(name, 6), json_extract(value, '$.read'), '{}', json_extract(value, '$.sent'),
    json_extract(value, '$.purges_sent'), json_extract(value, '$.purges_rewritten'), 0, '',
    json_extract(value, '$.worked_at'), json_extract(value, '$.error'), json_extract(value, '$.is_offline')
    FROM notes WHERE name GLOB 'sync:*' AND json_type(value, '$.read') = 'object';

-- Earlier formats had no audiences. What they stored gets one here.
CREATE TEMP TABLE moves AS SELECT
    id, seq, at, json_extract(value, '$.move[0]') AS source, json_extract(value, '$.move[1]') AS target,
    json_extract(value, '$.move[2]') AS versions, json_extract(value, '$.before') AS before
    FROM notes JOIN changesets ON name = 'regrouped:' || id WHERE json_type(value, '$.move') = 'array';
CREATE TEMP TABLE marks_before AS SELECT moves.seq, json_extract(one.value, '$.id') AS project, mark.value AS mark
    FROM moves, json_each(moves.before) AS one, json_each(one.value, '$.marks') AS mark;
INSERT INTO arrangements SELECT id, project, at, merged_into, split_from, marks FROM (
    SELECT seq, id, target AS project, at, '' AS merged_into, source AS split_from, '[]' AS marks FROM moves
    WHERE target NOT IN (SELECT project FROM marks_before WHERE seq = moves.seq)
    UNION ALL
    SELECT seq, id, source, at, target, '', (
        SELECT json_group_array(json(mark)) FROM marks_before WHERE seq = moves.seq AND project = source
        AND mark NOT IN (SELECT mark FROM marks_before WHERE seq = moves.seq AND project = target)
    ) FROM moves WHERE target IN (SELECT project FROM marks_before WHERE seq = moves.seq)
) ORDER BY seq;

UPDATE records SET kind = 'fact' WHERE kind = 'preference' AND json_type(data, '$.shared') = 'text';
UPDATE records SET audience = project
    WHERE type IN ('fact', 'rule') AND kind != 'preference' AND json_type(data, '$.from_enclosing') IS NULL;

-- What came by a merge of projects is the other project's, unless the team has it already.
CREATE TEMP TABLE merged (version TEXT PRIMARY KEY, source TEXT);
INSERT OR IGNORE INTO merged SELECT version.value, source FROM moves, json_each(versions) AS version
    WHERE source NOT IN (SELECT project FROM project_marks) ORDER BY seq;
UPDATE records SET audience = (SELECT source FROM merged WHERE version = records.id)
    WHERE audience != '' AND id IN (SELECT version FROM merged EXCEPT SELECT version FROM team_versions);

-- Whatever was learned, imported or read from a file that is not known to be committed is private, like its corrections.
WITH RECURSIVE committed (id) AS (
    SELECT json_extract(link.value, '$[1]')
    FROM notes, json_each(notes.value, '$.layers') AS layer, json_each(layer.value) AS link
    WHERE name GLOB 'share-ledger:*'
    AND json_extract(link.value, '$[0]') IN (SELECT value FROM json_each(notes.value, '$.committed'))
), private (id) AS (
    SELECT id FROM records WHERE seq = doc AND audience != '' AND id NOT IN committed AND (
        json_extract(origin, '$.source') != 'jsonl' OR changeset IN (SELECT id FROM changesets WHERE kind = 'learn'))
    UNION
    SELECT heir.id FROM private JOIN records AS heir ON heir.supersedes = private.id
    WHERE heir.seq = heir.doc AND json_extract(heir.origin, '$.source') IS NULL
)
UPDATE records SET audience = '' WHERE id IN private;
UPDATE records SET audience = '' WHERE type = 'rule' AND EXISTS (
    SELECT 1 FROM json_each(records.data, '$.sources') JOIN records AS lesson ON lesson.id = value WHERE lesson.audience = '');

-- Only this store knows which facts were learned, so it tells the person's other machines with a decision.
INSERT OR IGNORE INTO decisions (version, changeset, step, clock, verb, data, applied_in, via)
    SELECT version, changeset, 1000002, clock, 'patch', '{"audience": ""}', '', '' FROM decisions
    WHERE verb = 'add' AND changeset IN (SELECT id FROM changesets WHERE kind = 'learn');
UPDATE decisions SET data = json_set(data, '$.private', json('true')) WHERE verb = 'patch' AND (
    changeset IN (SELECT id FROM changesets WHERE kind IN ('import', 'enclosing', 'projects', 'parting'))
    OR json_extract(data, '$.notes.reason') = 'Its project was forgotten');

DROP TABLE moves;
DROP TABLE marks_before;
DROP TABLE merged;
