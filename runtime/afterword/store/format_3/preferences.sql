-- Each time that the person had to say a preference again, and whether that session had been told it by then.
-- A row counts for the project of its changeset, and only while that has not been undone.
CREATE TABLE repeats (
    preference TEXT NOT NULL, at REAL NOT NULL, session TEXT NOT NULL, was_told INTEGER NOT NULL,
    changeset TEXT NOT NULL
);

-- The notes that a capture's model said it had used, or had found wrong. `verdict` is used or wrong.
CREATE TABLE verdicts (
    record TEXT NOT NULL, session TEXT NOT NULL, verdict TEXT NOT NULL, at REAL NOT NULL, changeset TEXT NOT NULL,
    PRIMARY KEY (record, session, verdict)
) WITHOUT ROWID;

-- The other sessions whose prompts a capture was shown, each with the time of the last of those prompts.
CREATE TABLE shown_prompts (
    span TEXT NOT NULL, session TEXT NOT NULL, upto REAL NOT NULL, PRIMARY KEY (span, session)
) WITHOUT ROWID;
