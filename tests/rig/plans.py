"""Sample plans."""

SKILL = {
    "name": "rotate-webhook-secret",
    "description": "Rotates the webhook secret. Use when it leaks or expires.",
    "triggers": ["rotate the webhook secret"],
    "parameters": {"env": "staging or production"},
    "steps": ["Create the new secret", "Deploy with both accepted", "Revoke the old one"],
    "safety": ["Revoke only after deliveries succeed"],
    "example": "/rotate-webhook-secret staging",
    "frequency": "quarterly",
}
PLAN = {
    "summary": "Moved invoice export to a worker.",
    "evaluated": ["Streaming from the request: rejected, the proxy cuts it at 30 s"],
    "acted": ["Added the export_invoices task"],
    "forward": ["Add a retry test for the export task"],
    "warnings": ["Staging has no export queue yet"],
    "extra": {"mood": "calm"},
    "facts": [
        {
            "text": "Invoice export runs on the exports queue.",
            "kind": "decision",
            "why": "The proxy cuts requests at 30 s.",
            "key": "invoice-export",
            "supersedes": None,
            "files": ["billing/export.py"],
            "scope": "project",
            "valid_from": None,
        }
    ],
    "entities": [{"category": "project", "name": "billing", "body": {"status": "active"}}],
    "priorities": [{"title": "Ship the export", "rank": 1, "status": "open", "entity": "project/billing"}],
    "state": {"release": {"next": "2.4"}},
    "rules": [{"text": "Use pnpm, not npm.", "why": "Asked for twice.", "paths": ["web/**"]}],
    "skills": [SKILL],
}


def rows(memory):
    """Everything in the store that is memory, as opposed to bookkeeping."""
    db = memory.workspace.db
    return db.rows("SELECT * FROM records"), db.rows("SELECT * FROM changesets")
