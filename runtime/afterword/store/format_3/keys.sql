-- Finds a key's other spellings. The expression is the one in `records.spellings`.
CREATE INDEX records_by_plain_key ON records (project, type, lower(replace(replace(key, '_', '-'), ' ', '-')), key)
    WHERE key IS NOT NULL;
