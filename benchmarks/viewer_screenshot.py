"""Makes docs/viewer.png, from an invented project whose month of history goes through the real hooks.

Its token counts are invented too. It needs `chromium` on the PATH. Run it outside any agent's shell.
"""

import os
import random
import shutil
import tempfile
import threading
import time
from pathlib import Path

import measure
from playwright.sync_api import sync_playwright

from afterword import clock as wall_clock
from afterword.sessions import state
from afterword.viewer.app import Viewer
from rig.fleet import Fleet
from rig.hooks import HookSession
from rig.machine import Machine, commit, git

SKILL = {
    "name": "rotate-webhook-secret",
    "description": "Rotates the webhook secret. Use when it leaks or expires.",
    "parameters": {"env": "staging or production"},
    "steps": ["Create the new secret", "Deploy with both accepted", "Revoke the old one"],
    "safety": ["Revoke only after deliveries succeed"],
    "frequency": "quarterly",
}
_WORK = [
    ("Why does the invoice export time out?", "decision", "Invoice export runs on the exports queue."),
    ("Add retries to the webhook sender", "fact", "Webhooks retry five times, doubling the wait from 30 s."),
    ("The tax tests fail only in CI", "lesson", "CI runs in UTC, so tax tests must pin their time zone."),
    ("Move refunds to the new ledger", "decision", "A refund is a negative ledger entry, never an edit."),
    ("Speed up the customer search", "fact", "Customer search uses a trigram index on name and email."),
    ("Staging deploys hang on the migration", "lesson", "Create indexes concurrently, or the deploy locks invoices."),
    ("Round the totals in one place", "decision", "Amounts are integers of the smallest currency unit."),
    ("Set up the PDF renderer locally", "fact", "The PDF renderer needs the Noto fonts for non-Latin names."),
]
_AREAS = ["dunning", "credit note", "payout", "coupon", "receipt", "subscription", "statement", "audit log"]
_CHORES = [
    "The {} job runs nightly, after the ledger closes.",
    "The {} table is partitioned by month.",
    "The {} endpoint needs an idempotency key.",
    "The {} tests use the frozen clock fixture.",
    "Finance signs off on changes to the {} template.",
    "The {} worker holds an advisory lock for each customer.",
    "The {} report reads from the replica.",
    "The {} events are kept for seven years.",
]


def fill(machine, memory, clock):
    dice = random.Random(4)
    chores = [chore.format(area) for area in _AREAS for chore in _CHORES]
    dice.shuffle(chores)
    commit(machine.project, {"billing/export.py": "BATCH_SIZE = 500\n"})
    clock.advance(days=-29)
    memory.approve(memory.propose_rule("Run the linter before every commit.").id)
    for day in range(29):
        if day in (0, 9, 21):
            port = {0: 3000, 9: 4000, 21: 8080}[day]
            memory.remember(f"The API listens on port {port}.", key="api-port", why="The proxy expects it there.")
        tomorrow = clock.now() + 86400
        for _ in range(dice.choice([1, 2, 2, 3, 4]) if day % 7 < 5 else 0):
            _session(machine, memory, clock, dice, [chores.pop() for _ in range(min(len(chores), dice.randint(0, 2)))])
        clock.advance(seconds=tomorrow - clock.now())
    _teamwork(machine, memory, clock)
    last = HookSession(machine)
    last.start()
    last.prompt("Add the export button to the invoices page")
    last.prompt("No, use pnpm here. npm rewrites the lock file every time.")
    last.capture(
        summary="Added the export button, and moved the export to a worker.",
        forward=["Add a retry test for the export task"],
        warnings=["Staging has no exports queue yet"],
        entities=[{"category": "project", "name": "billing", "body": {"status": "active", "owner": "Payments"}}],
        priorities=[{"title": "Ship the invoice export", "rank": 1}, {"title": "Retire the legacy PDFs", "rank": 2}],
        rules=[{"text": "Use pnpm, not npm.", "why": "npm rewrites the lock file.", "paths": ["web/**"]}],
        skills=[SKILL],
        conflicts=[{"fact": "api-port", "claim": "The API listens on port 9000.", "question": "Is it 8080 or 9000?"}],
    )
    _count_tokens(memory, last, dice)
    commit(machine.project, {"billing/export.py": "PAGE = 2000\n"})


def _teamwork(machine, memory, clock):
    """Facts from a teammate, through a real channel, and from a branch that is not merged yet."""
    fleet = Fleet(machine.folder, machine.project)
    fleet.members.append(fleet.join(memory, team=True))
    (teammate,) = fleet.joined("ann", team=True)
    memory.remember("Export reads BATCH_SIZE = 500 invoices at a time.", files=["billing/export.py"], reach="topic")
    teammate.remember("When the PDF job dies with exit code 137, give its worker 2 GB.", kind="lesson", reach="once")
    teammate.remember("Run the tests with `make test`, which starts PostgreSQL first.", key="tests", reach="core")
    teammate.approve(teammate.propose_rule("Never edit a migration that has shipped.").id)
    fleet.settle()
    teammate.close()
    clock.advance(seconds=600)
    git(machine.project, "switch", "-qc", "stream-exports")
    commit(machine.project, {"billing/stream.py": "CHUNK = 64\n"})
    streamed = {"text": "Exports are streamed as CSV, and never held in memory.", "kind": "decision"}
    memory.save({"facts": [streamed | {"why": "The largest customer has two million invoices."}]})
    git(machine.project, "switch", "-q", "main")


def _session(machine, memory, clock, dice, chores):
    prompt, kind, text = dice.choice(_WORK)
    session = HookSession(machine)
    session.start()
    session.prompt(prompt)
    tally = machine.home / "live" / f"{session.id}.tally"
    tally.parent.mkdir(exist_ok=True)
    tally.write_text("o" * 20)
    span = session.stop()
    if dice.random() < 0.9:
        session.call(
            "memory_save",
            span=span,
            summary=text,
            facts=[{"text": text, "kind": kind}, *({"text": chore} for chore in chores)],
        )
    session.stop(".", continued=True)
    clock.advance(seconds=dice.randint(600, 2400))
    session.send("SessionEnd")
    _count_tokens(memory, session, dice)


def _count_tokens(memory, session, dice):
    for span in state.spans_of(memory.workspace.db, session.id):
        if span.kind == "auto":
            usage = dice.randint(900, 2400), dice.randint(6000, 14000), dice.randint(250, 700)
            state.set_usage(memory.workspace.db, span.token, *usage)


class Clock:
    def __init__(self):
        self.timestamp = time.time()

    def now(self):
        self.timestamp += 0.001
        return self.timestamp

    def advance(self, seconds=0, days=0):
        self.timestamp += seconds + days * 86400


def photograph(url):
    quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": 1260, "height": 864}, device_scale_factor=1.5)
        page.goto(url.replace("/?", "/memory?"))
        page.screenshot(path=measure.ROOT / "docs" / "viewer.png")


def main():
    clock = Clock()
    wall_clock.now = clock.now
    with tempfile.TemporaryDirectory() as scratch:
        machine = Machine(Path(scratch), measure.ROOT)
        machine.project = machine.project.rename(Path(scratch, "billing"))
        os.environ.update(HOME=str(machine.user_home), AFTERWORD_RECALL_MODEL="none")
        with machine.memory() as memory:
            fill(machine, memory, clock)
            viewer = Viewer(memory.workspace)
            threading.Thread(target=viewer.run, daemon=True).start()
            photograph(viewer.url)


if __name__ == "__main__":
    main()
