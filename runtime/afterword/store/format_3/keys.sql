-- Finds a key's other spellings. The expression is `records.plain_key_sql`.
CREATE INDEX records_by_plain_key
    ON records (project, type, lower(replace(replace(key, '_', '-'), ' ', '-')), valid_to, valid_from, key)
    WHERE key IS NOT NULL;
