-- Each time that a hook gave a model some text. `Delivery` in sessions/activity.py says what each column means.
CREATE TABLE deliveries (
    session TEXT NOT NULL,
    at REAL NOT NULL,
    occasion TEXT NOT NULL,
    subagent TEXT NOT NULL,
    span TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    noted TEXT NOT NULL
);
CREATE INDEX deliveries_by_session ON deliveries (session, at);
-- An earlier release logged which records it gave, and not the text. A reader that is a number is no subagent.
INSERT INTO deliveries
SELECT session, at, '', CASE WHEN reader GLOB '*[^0-9]*' THEN reader ELSE '' END, '', sum(tokens), '[]'
FROM injections GROUP BY session, at, reader HAVING sum(tokens);

CREATE INDEX changesets_by_session ON changesets (json_extract(origin, '$.session'));
