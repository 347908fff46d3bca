"""SQLite: records, changesets and session bookkeeping."""
