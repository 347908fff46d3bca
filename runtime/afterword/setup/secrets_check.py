"""The check for secrets that were stored before they could be recognised."""

from afterword.privacy import stored_secrets
from afterword.store.database import Database

FIX = "`afterword doctor --erase-secrets` shows them, and erases them where they stand. Then change them."


def found(db: Database) -> str:
    """A sentence that names their kinds and never their values, or nothing."""
    stored = stored_secrets.find(db)
    secrets = {secret for _, some in stored.records for secret in some} | set(stored.logged)
    if not secrets:
        return ""
    kinds = sorted({secret.kind for secret in secrets})
    count = len({secret.text for secret in secrets})
    places = [f"{len(stored.records):,} record{'s' * (len(stored.records) > 1)}"] * bool(stored.records)
    places += ["stored prompts or commands"] * bool(stored.logged)
    return (
        f"{count:,} secret{'s are' if count > 1 else ' is'} in {' and '.join(places)}: "
        f"{', '.join(kinds[:5])}{', and more' * bool(kinds[5:])}."
    )
