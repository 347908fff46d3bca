"""Which project each source's records go to, and the offer of what one project could bring in."""

import os
import shutil
import subprocess
import sys

import pytest

from afterword.importers import conversations, importing, offering, transcripts
from afterword.repo.checkout import Checkout
from afterword.store import projects, records
from rig.hooks import HookSession
from rig.machine import commit, git, make_repository
from rig.terminal import Terminal

REMOTE = "git@example.com:acme/shop.git"


def held(machine, folder=None, type="episode"):
    with machine.memory(folder) as memory:
        return sorted(one.text for one in records.current(memory.workspace.db, memory.workspace.project, type))


def talk(sources, text, folder, *more, **fields):
    row = sources.row(text, cwd=str(folder), sessionId=text, **fields)
    return sources.transcript(row, *more, name=text, folder=folder)


def status_at(folder, repository):
    status = f"Status:\n(clean)\n\nRecent commits:\n{git(repository, 'log', '-1', '--oneline')}"
    return {"type": "attachment", "cwd": str(folder), "attachment": {"context": {"gitStatus": status}}}


@pytest.fixture
def shop(machine):
    git(machine.project, "remote", "add", "origin", REMOTE)
    return machine.project


def test_folder_that_is_gone_is_placed_by_what_its_conversations_say(machine, shop, bring, sources):
    gone = machine.folder / "gone"
    commit(shop, message="Made here")
    git(shop, "worktree", "add", "-q", gone / "deleted")
    shutil.rmtree(gone)
    sources.rollout("codex", cwd=str(gone / "a"), git={"repository_url": "https://me:pw@example.com/Acme/shop"})
    talk(sources, "beside-codex", gone / "a")
    talk(sources, "pull", gone / "b", {"type": "pr-link", "prUrl": "https://example.com/acme/shop/pull/7"})
    tree = {"originalCwd": str(shop), "worktreePath": str(gone / "c")}
    talk(sources, "worktree", gone / "c", {"type": "worktree-state", "worktreeSession": tree})
    talk(sources, "commit", gone / "d", status_at(gone / "d", shop))
    talk(sources, "deleted", gone / "deleted/src")
    talk(sources, "stranger", gone / "project")
    ours = ["beside-codex", "codex", "commit", "deleted", "pull", "worktree"]
    assert sorted(one.session for one in conversations.held_here(Checkout(shop))[0]) == sorted(
        {*ours, "r1"} - {"codex"}
    )
    assert bring("transcripts").unplaced == [str(gone / "project")]
    assert held(machine) == ours


def test_removed_worktree_is_known_by_any_session_that_was_seen_there(machine, bring, sources):
    git(machine.project, "worktree", "add", "-q", tree := machine.folder / "tree")
    (session := HookSession(machine, folder=tree)).start()
    git(machine.project, "worktree", "remove", tree)
    for name in (session.id, "earlier"):
        talk(sources, name, tree)
    assert bring("transcripts", only_here=True).projects == {"project": 2}


def test_commit_that_a_starters_clones_share_places_nothing(machine, sources):
    commit(machine.project, message="The starter's")
    git(machine.folder, "clone", "-q", machine.project, clone := machine.folder / "client-b")
    talk(sources, "client-a", gone := machine.folder / "client-a", status_at(gone, clone))
    assert machine.json("import", "transcripts", cwd=clone)["unplaced"] == [str(gone)]
    assert held(machine, clone) == []


def test_remote_that_is_not_known_yet_is_found_by_a_later_clone(machine, bring, sources):
    for name in "ab":
        sources.rollout(name, name=name, cwd=str(machine.folder / name), git={"repository_url": REMOTE})
    bring("transcripts")
    git(clone := make_repository(machine.folder / "clone"), "remote", "add", "origin", REMOTE)
    assert (held(machine, clone), held(machine)) == (["a", "b"], [])


@pytest.mark.parametrize("name", ["{}/old/shop", "{}/old/shop/", "{}/old", "shop"])
def test_map_moves_what_an_earlier_import_could_not_place(machine, memory, bring, sources, name):
    talk(sources, "moved", old := machine.folder / "old/shop")
    assert f"--map {old}=FOLDER" in machine.afterword("import", "transcripts").stdout
    mapping = {name.format(machine.folder): machine.project, "typo": machine.project}
    assert (bring("transcripts", mapping=mapping).unused_mappings, held(machine)) == (["typo"], ["moved"])
    assert [bring("transcripts", mapping=again).changeset for again in (mapping, {})] == [None, None]
    memory.undo()
    assert held(machine) == []


@pytest.mark.parametrize("source", importing.SOURCES)
def test_map_works_for_every_source(machine, memory, bring, sources, source):
    path = getattr(sources, source.replace("-", "_"))(["The quokka is a queue."])
    other = make_repository(machine.folder / "other")
    assert bring(source, path, mapping={"project": other}).projects == {"other": 1}
    with machine.memory(other) as theirs:
        (hit,) = theirs.recall("quokka")
    assert (hit.record.is_loaded_by("claude-code"), memory.recall("quokka")) == (False, [])


@pytest.mark.parametrize("named", ["memory", ".", "memory/a.md"])
def test_memory_folder_that_is_named_after_a_move_goes_to_this_project(machine, bring, sources, named):
    talk(sources, "s1", old := machine.folder / "old")
    bring("transcripts")
    sources.file(sources.claude_folder(old) / "memory/a.md", "From before the move.")
    assert "with this folder as PATH" in bring("claude-memory").skipped[0].cause
    assert bring("claude-memory", sources.claude_folder(old) / named).projects == {"project": 1}


@pytest.fixture
def clients(machine, sources):
    first, second = (make_repository(machine.folder / "work" / name) for name in ("甲店", "乙店"))
    for name, folder in (("first", first), ("second", second)):
        talk(sources, name, folder)
        sources.memory_file(f"{name}.md", f"About the {name}.", session=name, folder=folder)
    sources.memory_file("unsigned.md", "About either.", folder=first)
    return first, second


def test_projects_that_share_a_claude_folder_get_their_own_memories(machine, clients):
    first, second = clients
    (question,) = machine.json("import", "claude-memory", cwd=first)["skipped"]
    assert all(name in question["cause"] for name in ("甲店", "乙店"))
    assert [held(machine, one, "fact") for one in clients] == [["About the first."], ["About the second."]]
    assert machine.json("import", "claude-memory", question["place"], cwd=second)["projects"] == {"乙店": 1}
    assert machine.json("import", "claude-memory", cwd=first)["skipped"] == []
    assert [[one.session for one in conversations.held_here(Checkout(folder))[0]] for folder in clients] == [
        ["first"],
        ["second"],
    ]


def test_other_project_counts_even_when_its_transcripts_have_expired(machine, sources, clients):
    (sources.claude_folder(clients[0]) / "second.jsonl").unlink()
    assert len(machine.json("import", "claude-memory", "--here", cwd=clients[0])["skipped"]) == 2
    assert held(machine, clients[0], "fact") == ["About the first."]


def test_person_at_a_terminal_is_asked(machine, clients):
    terminal = Terminal([*machine.command, "import", "claude-memory"], machine.env, clients[0], ready="Its number")
    try:
        number = next(line.split(".")[0].strip() for line in terminal.screen.split("\n") if "乙" in line)
        terminal.press(number + "\r")
        assert terminal.ended()
    finally:
        terminal.kill()
    assert held(machine, clients[1], "fact") == ["About either.", "About the second."]


def test_claude_mems_worktrees_go_to_their_repository(machine, bring, sources):
    names = ("project/feature-x", "project", "shop/fix", "other/project")
    sources.claude_mem_with(observations=[{"project": name, "title": f"In {name}"} for name in names])
    result = bring("claude-mem")
    assert (result.projects, "--map shop=FOLDER" in str(result.left_out)) == ({"project": 2}, True)
    assert bring("claude-mem", mapping={"shop": machine.project}).projects == {"project": 1}


def test_claude_mem_knows_a_renamed_project_by_its_folder(machine, bring, sources):
    sources.claude_mem_with(observations=[{"project": name, "title": f"In {name}"} for name in ("project/x", "other")])
    machine.afterword("projects", "rename", "Shop API")
    assert bring("claude-mem").projects == {"Shop API": 1}


def test_offer_counts_this_projects_own_and_each_command_imports_just_that(machine, memory, sources):
    other = make_repository(machine.folder / "project-two")
    git(machine.project, "worktree", "add", "-q", tree := machine.folder / "tree")
    (inside := machine.project / "api").mkdir()
    for at, (name, folder) in enumerate({"old": machine.project, "tree": tree, "new": inside, "other": other}.items()):
        os.utime(talk(sources, name, folder), (1e9 + at, 1e9 + at))
    talk(sources, "script", machine.project, entrypoint="sdk-py")
    sources.rollout("codex")
    sources.rollout("elsewhere", name="r2", cwd=str(other))
    sources.memory_file("a.md", "Elsewhere.", folder=other)
    for write in (sources.instructions, sources.claude_memory, sources.memory_bank):
        write([f"Of {write.__name__}."])
    found = offering.findings(Checkout(inside), seconds=60)
    assert [one.what for one in found] == [
        "3 Claude Code conversations",
        "1 Codex conversation",
        "1 instruction file",
        "a Cline memory bank",
    ]
    assert [one.session for one in conversations.held_here(Checkout(tree))[0]] == ["r1", "new", "tree", "old"]
    for command in {one.command for one in found}:
        assert list(machine.json(*command.split()[1:])["projects"]) == ["project"]
    assert (held(machine), len(projects.every(memory.workspace.db))) == (["codex", "new", "old", "tree"], 1)


def test_offer_imports_nothing_heavy_and_opens_no_store(machine, sources):
    sources.transcripts(["Hello."])
    code = """import sys; sys.path.insert(0, sys.argv[1]); from afterword.repo.checkout import Checkout
from afterword.importers import offering
found = offering.findings(Checkout("."), seconds=60)
print(len(found), {"yaml", "markdown_it", "pydantic", "numpy", "click"} & set(sys.modules))"""
    runtime = machine.plugin / "runtime"
    done = subprocess.run(
        [sys.executable, "-c", code, runtime], cwd=machine.project, env=machine.env, capture_output=True
    )
    assert (done.stdout, machine.home.exists()) == (b"1 set()\n", False)


def test_turns_for_a_caller_are_redacted_and_end_at_a_pause(machine, memory, sources, session):
    session.command("pause")
    rows = [
        ("The key is ghp_" + "a1B2" * 9, "user", {}),
        ("Noted.", "assistant", {}),
        ("Personal.", "user", {"timestamp": None}),
    ]
    sources.transcript(*(sources.row(text, type, **more) for text, type, more in rows), name=session.id)
    (conversation,) = conversations.held_here(Checkout(machine.project))[0]
    turns = [(turn.author, turn.text) for turn in transcripts.turns_to_learn_from(memory.workspace.db, conversation)]
    assert turns == [("user", "The key is [redacted]"), ("assistant", "Noted.")]
