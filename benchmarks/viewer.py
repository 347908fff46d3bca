"""How long the viewer's pages take over HTTP in a large store, with search by keywords.

python benchmarks/viewer.py [RECORDS]
"""

import http.client
import os
import statistics
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path

import measure

import synthetic
from afterword import Memory, clock
from afterword.sessions import activity, deliveries, state
from afterword.viewer.app import Viewer
from rig.machine import commit, make_repository

RUNS = 9


def fill(memory, folder, count):
    """Facts, a year of sessions with their injections, a handoff with a version for each, and an inbox."""
    db, writer, now = memory.workspace.db, synthetic.Writer(1), clock.now()
    sessions = count // 50
    synthetic.fill(memory, count - sessions)
    ids = [hit.id for hit in memory.recall("invoice", limit=30)]
    handoff = None
    with memory.workspace.change("capture").applying(durable=False) as change:
        for number in range(sessions):
            at = now - (sessions - number) * 365 * clock.DAY / sessions
            session = state.Session(f"s{number}", "claude-code", change.project, str(folder), at, at, at + 600)
            state.put(db, session)
            state.put_span(db, state.Span(session.id, session.id, change.project, "auto", "saved", 0, at, 0))
            activity.note(db, session, "prompt", writer.sentence())
            with state.noting() as noted:
                activity.note_injection(db, session, "briefing", [("", 900), *((id, 0) for id in ids)])
            sent = deliveries.Delivery(session.id, at, "startup", "", "", 900, noted)
            deliveries.note(db, session, sent, "\n".join(writer.sentence() for _ in ids))
            if handoff:
                change.close(handoff, at)
            handoff = change.add("state", writer.sentence(), key="release", valid_from=at)
    commit(folder, {f"code{number}.py": "LIMIT = 1\n" for number in range(40)})
    facts = [{"text": f"LIMIT in code{number}.py is 1.", "files": [f"code{number}.py"]} for number in range(40)]
    memory.save({"facts": facts, "rules": [{"text": writer.sentence()} for _ in range(10)]})
    commit(folder, {f"code{number}.py": "LIMIT = 2\n" for number in range(10)})
    return ids[0], handoff.id


def fetch(host, address):
    connection = http.client.HTTPConnection(host)
    connection.request("GET", address)
    reply = connection.getresponse()
    assert reply.status == 200 and reply.read(), address
    connection.close()


def main(count):
    os.environ["AFTERWORD_RECALL_MODEL"] = "none"
    with tempfile.TemporaryDirectory() as scratch:
        folder = make_repository(Path(scratch, "project"))
        with Memory.open(folder, Path(scratch, "home")) as memory:
            fact, handoff = fill(memory, folder, count)
            viewer = Viewer(memory.workspace)
            server = threading.Thread(target=viewer.run, daemon=True)
            server.start()
            host, token = viewer.url.removeprefix("http://").split("/?")
            pages = {
                "overview": "/?",
                "overview, a year": "/?days=365&",
                "inbox": "/inbox?",
                "preferences": "/preferences?",
                "one session's facts": "/memory?session=s0&",
                "erase, the preview": f"/erase?id={fact}&",
                "newest": "/memory?",
                "newest, page 200": "/memory?page=200&",
                "as was true": "/memory?on=today&",
                "as was believed": "/memory?on=today&sense=believed&",
                "search": "/memory?q=invoice+queue+timeout&",
                "search on a branch": "/memory?q=invoice&branch=main&",
                "stale": "/memory?stale=1&",
                "a fact": f"/records/{fact}?",
                f"a record with {count // 50:,} versions": f"/records/{handoff}?",
                "sessions": "/sessions?",
                "a session": "/sessions/s0?",
                "changes": "/changes?",
                "a changeset of 1,000": f"/changes/{memory.get(fact).changeset}?",
                "briefing": "/briefing?",
            }
            bare = measure.bare_start()
            print(f"{count:,} records on {measure.hardware()}. A bare start is {bare * 1000:.0f} ms.\n")
            print(f"| Page | Median of {RUNS}, ms | Bare starts |\n|---|---|---|")
            for name, path in pages.items():
                took = statistics.median(measure.seconds(partial(fetch, host, path + token)) for _ in range(RUNS))
                print(f"| {name} | {took * 1000:.0f} | {took / bare:.1f} |", flush=True)
            viewer.stop()
            server.join()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
