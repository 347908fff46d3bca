"""Writing each kind of record: facts, documents, priorities, conflicts, rules and skills."""
