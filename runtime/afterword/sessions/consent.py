"""Proof that a person, and not an agent, is behind an approval.

This guards against mistakes and injected text. It does not stop a hostile program that runs as the user.
"""

import json
import os
from collections.abc import Mapping
from typing import Any

from afterword import clock, environment
from afterword.errors import Refused
from afterword.host_specs import SESSION_VARIABLES
from afterword.sessions.guard import PROOF_ARGUMENT, SESSION_ARGUMENT
from afterword.sessions.spans import within
from afterword.sessions.state import write_unless_held
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.text.hashing import short_hash


def in_agent_shell() -> bool:
    """Say whether an agent may be behind this call. In a hook one always may, and only the event can show a person."""
    if environment.of_hook.get() is not None or environment.is_agents(os.environ):
        return True
    # Claude Code's editor extensions set this in the person's own terminal too. An agent's shell has no terminal.
    return bool(os.environ.get("CLAUDECODE")) and not any(map(os.isatty, (0, 1, 2)))


def shell_session() -> str:
    """Return the id of the session whose agent started this process, if the host says."""
    for name in SESSION_VARIABLES:
        if session := os.environ.get(name):
            return session
    return ""


def require_person(doing: str) -> None:
    if in_agent_shell():
        raise Refused(f"Only a person can {doing}, and this is an agent's shell. Run it in a terminal of your own.")


def screened(record: Record) -> Record:
    """Hide what nobody has approved from an agent, which reads its shell's output."""
    if record.status in ("pending", "rejected") and in_agent_shell():
        return record.with_data({})._replace(text="(shown only to a person)")
    return record


def issue(db: Database, tool: str, arguments: Mapping[str, Any]) -> str:
    """Make a token that is good once and for this exact call. Issue it only together with a question to the person."""
    token = os.urandom(12).hex()
    db.execute("INSERT INTO proofs VALUES (?, ?, ?)", [token, _digest(tool, arguments), clock.now()])
    return token


def redeem(db: Database, token: object, tool: str, arguments: Mapping[str, Any]) -> bool:
    """Use a token up, and say whether it was good for this call."""
    if not isinstance(token, str):
        return False
    with db.transaction():
        rows = db.rows("SELECT digest, issued_at FROM proofs WHERE token = ?", [token])
        db.execute("DELETE FROM proofs WHERE token = ?", [token])
    if not rows:
        return False
    digest, issued_at = rows[0]
    return digest == _digest(tool, arguments) and within(issued_at, clock.DAY, clock.now())


def leave_for_call(db: Database, call: str, added: Mapping[str, str]) -> bool:
    """Keep the arguments that a hook adds to a tool call for the server to take, and return whether they were kept."""
    row = [call, added[SESSION_ARGUMENT], added.get(PROOF_ARGUMENT, ""), clock.now()]
    return write_unless_held(db, "INSERT OR REPLACE INTO tool_calls VALUES (?, ?, ?, ?)", row)


def take_for_call(db: Database, call: str) -> dict[str, str]:
    """Return the arguments that a hook left for a call, if any. They are given once."""
    rows = db.rows("SELECT session, proof FROM tool_calls WHERE id = ?", [call])
    if not rows or not db.execute("DELETE FROM tool_calls WHERE id = ?", [call]):
        return {}
    session, proof = rows[0]
    if not proof:
        return {SESSION_ARGUMENT: session}
    return {SESSION_ARGUMENT: session, PROOF_ARGUMENT: proof}


def prune(db: Database) -> int:
    """Delete the tokens and the arguments that are over a day old, and return how many there were."""
    before = clock.now() - clock.DAY
    proofs = db.execute("DELETE FROM proofs WHERE issued_at < ?", [before])
    return proofs + db.execute("DELETE FROM tool_calls WHERE at < ?", [before])


def _digest(tool: str, arguments: Mapping[str, Any]) -> str:
    return short_hash(json.dumps([tool, arguments], sort_keys=True), 32)
