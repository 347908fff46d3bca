"""What release 0.2, which had no audiences, stored and sent. Its own code does that here."""

import subprocess
import sys
import textwrap
from contextlib import closing

import pytest

from afterword import Memory
from afterword.importers import places
from afterword.projects import commands
from afterword.store import projects
from afterword.sync import joining, notices
from rig.fleet import Fleet, current, texts
from rig.machine import ROOT, commit, git, make_repository

RELEASE = "b0184cf"
PRELUDE = """
from afterword import Memory
from afterword.facade import arranging
from afterword.store import projects
from afterword.sync import joining

def home(name, folder=None):
    return Memory.open(folder or name, f"{name}-home")

def join(name, memories, **options):
    key = None
    for memory in memories:
        joining.add(memory.workspace, joining.planned(memory.workspace, name, name, manual=True, **options), key)
        key = joining.key_of(memory.workspace, name)

def settle(*memories):
    for memory in memories * 2:
        memory.sync()
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(
        f"git -c safe.directory=* archive {RELEASE} | tar -x -C '{folder}'", shell=True, cwd=ROOT, check=True
    )
    return folder


class Earlier(Fleet):
    def __init__(self, machine, release):
        super().__init__(machine.folder, machine.project, str(machine.folder / "ours"))
        self.machine, self.release = machine, release

    def clone(self, *names, remote="team/shop"):
        for name in names:
            git(self.folder, "clone", "-q", self.origin, name)
            git(self.folder / name, "config", "user.name", name.title())
            git(self.folder / name, "config", "remote.origin.url", f"https://git.example.invalid/{remote}")

    def run(self, code):
        path, code = str(self.release / "runtime"), PRELUDE + textwrap.dedent(code)
        done = self.machine.run(sys.executable, "-c", code, cwd=self.folder, PYTHONPATH=path)
        assert done.returncode == 0, done.stderr

    def upgraded(self, name, folder=None):
        self.members.append(memory := Memory.open(self.folder / (folder or name), self.folder / f"{name}-home"))
        return memory


@pytest.fixture
def earlier(machine, release):
    commit(machine.project, {"CLAUDE.md": "The API is in Go.\n", ".afterword/queue.md": "The queue is Redis.\n"})
    with closing(Earlier(machine, release)) as found:
        found.clone("ann", "bob")
        (found.folder / "ann/CLAUDE.local.md").write_text("The sandbox is kestrel-one.\n")
        yield found


@pytest.mark.parametrize("first", ["ann", "bob"])
def test_what_private_sources_sent_is_withdrawn_and_the_person_told(earlier, first):
    (earlier.folder / "ann/.afterword/draft.md").write_text("We may drop kestrel.\n")
    (notes := places.claude_memory_of(earlier.folder / "ann", {})).mkdir(parents=True)
    (notes / "plans.md").write_text("The user is resigning for kestrel.\n")
    earlier.run("""
        ann, bob = home("ann"), home("bob")
        join("ours", (ann, bob), team=True)
        ann.import_from("instructions"), ann.import_from("claude-memory"), ann.trust_shared()
        ann.edit(ann.recall("sandbox")[0].id, text="The sandbox is kestrel-two.")
        settle(ann, bob)
        assert len(bob.list_records()) == 5
    """)
    ann, bob = earlier.upgraded("ann"), earlier.upgraded("bob")
    earlier.key = joining.key_of(ann.workspace, "ours")
    (ann if first == "ann" else bob).sync()
    earlier.settle()
    assert len(texts(ann)) == 5 and texts(bob) == ["The API is in Go.", "The queue is Redis."]
    assert "kestrel" not in earlier.on_the_channel() and b"kestrel" not in bob.workspace.home.database.read_bytes()
    told = notices.synced(ann.workspace).partition("withdrew")[2]
    assert all(words in told for words in ("resigning", "kestrel-two", "from CLAUDE.local.md", "may drop"))
    assert sorted(fact.text for fact in current(ann) if fact.audience) == texts(bob)

    ann.share_with_team(ann.recall("sandbox")[0].id)
    earlier.settle()
    assert len(texts(bob)) == 3
    ann.undo()
    earlier.settle()
    assert len(texts(bob)) == 2


@pytest.mark.parametrize("team", [False, True])
def test_a_later_device_gets_an_earlier_entry_that_a_purge_has_rewritten(earlier, team):
    earlier.run(f"""
        ann = home("ann")
        ann.remember("Deploy through the Zanzibar gateway.")
        join("ours", (ann,), team={team})
        settle(ann)
    """)
    ann = earlier.upgraded("ann")
    earlier.key = joining.key_of(ann.workspace, "ours")
    ann.purge_words("Zanzibar")
    earlier.settle()
    bob = earlier.join(earlier.upgraded("bob"), team=team)
    earlier.settle()
    assert texts(bob) == ["Deploy through the ████████ gateway."]
    assert current(bob)[0].audience == bob.workspace.project


def test_a_committed_fact_stays_with_the_team_when_its_checkout_has_moved(earlier):
    earlier.run("""
        ann, bob = home("ann"), home("bob")
        join("ours", (ann, bob), team=True)
        ann.import_from("instructions")
        settle(ann, bob)
    """)
    (earlier.folder / "ann").rename(earlier.folder / "moved")
    earlier.upgraded("ann", "project"), (bob := earlier.upgraded("bob"))
    earlier.upgraded("ann", "moved")
    earlier.settle()
    assert texts(bob) == ["The API is in Go."]


@pytest.mark.parametrize("way", ["export", "channel", "merge"])
def test_what_is_private_stays_so_however_it_arrives(earlier, way):
    make_repository(earlier.folder / "diary")
    earlier.run(f"""
        old = home("old", "ann")
        old.import_from("instructions")
        old.edit(old.recall("sandbox")[0].id, text="The sandbox is kestrel-two.")
        old.remember("The port is 3000.", key="port"), old.remember("The port is 4000.", key="port")
        old.export(open("old.jsonl", "w", buffering=1))
        join("own", (old, home("ann")))
        old.sync()
        if {way == "merge"}:
            (diary := home("old", "diary")).remember("The diary has kestrel.")
            pair = (projects.get(old.workspace.db, one.workspace.project) for one in (diary, old))
            arranging.merge(old.workspace, *pair, dry_run=False)
    """)
    ann, bob = earlier.upgraded("old" if way == "merge" else "ann", "ann"), earlier.upgraded("bob")
    if way == "export":
        joining.remove(ann.workspace, "own")
        ann.import_from("jsonl", earlier.folder / "old.jsonl")
    earlier.join(ann, team=True), earlier.join(bob, team=True)
    earlier.settle()
    assert "The sandbox is kestrel-two." in texts(ann) and "kestrel" not in earlier.on_the_channel()
    assert texts(bob) == ["The port is 4000."]


def test_a_fork_that_was_split_off_earlier_is_split_everywhere_and_withdrawn(earlier):
    earlier.clone("laptop")
    earlier.clone("fork", remote="ann/shop")
    earlier.run("""
        laptop, ann, bob = home("laptop"), home("ann"), home("bob")
        join("ours", (ann, bob), team=True), join("own", (laptop, ann))
        laptop.remember("The port is 4000.")
        home("laptop", "fork"), arranging.split(laptop.workspace, "fork", dry_run=False)
        home("laptop", "fork").remember("The fork has kestrel.")
        settle(laptop, ann, bob)
        assert len(bob.list_records()) == 2
    """)
    *_, ann, bob = map(earlier.upgraded, ("laptop", "ann", "bob"))
    earlier.settle()
    assert texts(ann) == texts(bob) == ["The port is 4000."]


def test_a_fork_that_kept_the_id_at_an_earlier_split_gives_the_team_nothing_once_joined(earlier):
    earlier.clone("laptop")
    earlier.clone("fork", remote="ann/shop")
    earlier.run("""
        laptop = home("laptop")
        home("laptop", "fork"), arranging.split(laptop.workspace, "laptop", dry_run=False)
        home("laptop", "fork").remember("The fork has kestrel.")
        home("laptop").remember("The port is 4000.")
    """)
    laptop = earlier.upgraded("laptop")
    db, own = laptop.workspace.db, laptop.workspace.project
    (fork,) = (one for one in projects.every(db) if one.id != own)
    commands.merge(laptop.workspace, projects.get(db, own), fork, teams={}, dry_run=False)
    earlier.join(earlier.upgraded("laptop"), team=True)
    bob = earlier.join(earlier.upgraded("bob"), team=True)
    earlier.settle()
    assert texts(bob) == ["The port is 4000."]
