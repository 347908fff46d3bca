"""Which folders share a memory, and changing that."""

import shutil

import pytest

from afterword.setup import doctor
from rig.hooks import HookSession
from rig.machine import commit, git, make_repository


def facts(machine, folder):
    with machine.memory(folder) as memory:
        assert doctor.keyword_fault(memory.workspace.db) == ""
        found = sorted(hit.text for hit in memory.list_records())
        assert all(text in [hit.text for hit in memory.recall(text)] for text in found)
        return found


def learn(machine, folder, text, **more):
    with machine.memory(folder) as memory:
        return memory.remember(text, **more)


def done(machine, *arguments, **options):
    result = machine.afterword(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def clones(machine):
    for name in "ab":
        git(machine.folder, "clone", "-q", machine.project, name)
        git(machine.folder / name, "remote", "set-url", "origin", "git@example.invalid:us/starter")
        HookSession(machine, folder=machine.folder / name).start()
    return machine.folder / "a", machine.folder / "b"


@pytest.mark.parametrize("opened_first", [0, 1])
def test_clones_of_a_starter_part_when_their_origins_do_and_an_undo_stands(machine, clones, opened_first):
    a, b = clones
    learn(machine, a, "The client is Acme.", key="client")
    learn(machine, b, "The client is Bolt.", key="client")
    HookSession(machine, folder=a).capture(facts=[{"text": "Acme pays monthly."}])
    for folder in clones:
        git(folder, "remote", "set-url", "origin", f"git@example.invalid:us/client-{folder.name}")
    told = HookSession(machine, folder=clones[opened_first]).start()["systemMessage"]
    assert "parted b from a" in told
    assert (facts(machine, a), facts(machine, b)) == (
        ["Acme pays monthly.", "The client is Acme."],
        ["The client is Bolt."],
    )
    assert "Acme" not in HookSession(machine, folder=b).start()["additionalContext"]
    learn(machine, b, "Bolt pays yearly.")
    done(machine, "undo", told.split()[-1], cwd=b)
    assert facts(machine, a) == facts(machine, b) == ["Acme pays monthly.", "Bolt pays yearly.", "The client is Bolt."]


def test_a_fork_or_a_lone_clone_with_a_new_origin_keeps_its_memory(machine, clones):
    a, b = clones
    learn(machine, a, "It is a starter.")
    git(b, "remote", "set-url", "origin", "git@example.invalid:me/starter")
    assert facts(machine, b) == ["It is a starter."]
    shutil.rmtree(b)
    git(a, "remote", "set-url", "origin", "git@example.invalid:us/renamed")
    assert facts(machine, a) == ["It is a starter."]


def test_a_clone_can_be_split_off_by_hand(machine, clones):
    a, b = clones
    learn(machine, a, "Of the first.")
    learn(machine, b, "Of the second.")
    assert "Of the second." in done(machine, "projects", "split", "--dry-run", cwd=b)
    assert len(facts(machine, b)) == 2
    done(machine, "projects", "split", cwd=b)
    assert (facts(machine, a), facts(machine, b)) == (["Of the first."], ["Of the second."])
    assert "no other folder" in machine.afterword("projects", "split", cwd=b).stderr


def test_a_merge_keeps_ids_asks_about_clashes_and_can_be_undone_and_redone(machine):
    old, new = make_repository(machine.folder / "old"), machine.project
    kept = learn(machine, old, "The queue is on Redis.")
    learn(machine, old, "The port is 3000.", key="port")
    learn(machine, new, "The port is 4000.", key="port")
    assert "They differ on port" in done(machine, "projects", "merge", "old", "--dry-run")
    assert machine.afterword("projects", "merge", "old", CODEX_THREAD_ID="1").returncode == 1
    assert facts(machine, new) == ["The port is 4000."]
    done(machine, "projects", "merge", "OLD", "project")
    joined = ["The port is 4000.", "The queue is on Redis."]
    assert facts(machine, old) == facts(machine, new) == joined
    assert machine.json("show", kept.id)[0]["text"] == kept.text
    assert "The port is 3000." in done(machine, "brief")
    assert [one["name"] for one in machine.json("projects", "list")] == ["project"]
    undone = machine.json("undo")[0]["id"]
    assert (facts(machine, old), facts(machine, new)) == (["The port is 3000.", kept.text], ["The port is 4000."])
    done(machine, "undo", undone)
    assert facts(machine, old) == joined


def test_a_plain_folder_that_moved_gets_its_memory_and_settings_back_under_any_name(machine):
    (before := machine.folder / "notes").mkdir()
    learn(machine, before, "These are my notes.")
    done(machine, "config", "capture.enabled", "false", "--here", cwd=before)
    done(machine, "projects", "rename", "My notes", cwd=before)
    after = before.rename(machine.folder / "moved")
    assert "no folder" in done(machine, "projects", cwd=after)
    done(machine, "projects", "move", "my notes", cwd=after)
    assert facts(machine, after) == ["These are my notes."]
    assert machine.json("config", "capture.enabled", cwd=after) == {"capture.enabled": False}
    assert [one["name"] for one in machine.json("projects", "list", cwd=after)] == ["My notes"]
    done(machine, "undo", cwd=after)
    assert facts(machine, after) == []


def test_a_forgotten_project_is_archived_and_comes_back(machine):
    other = make_repository(machine.folder / "other")
    learn(machine, other, "The queue is on Redis.")
    done(machine, "projects", "forget", other)
    assert (facts(machine, other), len(machine.json("projects", "list"))) == ([], 1)
    done(machine, "undo")
    assert facts(machine, other) == ["The queue is on Redis."]


@pytest.mark.parametrize("nesting", ["parent folder", "submodule"])
def test_what_an_enclosing_project_knows_of_a_path_is_known_inside_it(machine, nesting):
    outer = machine.project if nesting == "submodule" else machine.folder / "work"
    source = make_repository(machine.folder / "source" if nesting == "submodule" else outer / "api")
    commit(source, {"retry.py": "LIMIT = 3\n"})
    if nesting == "submodule":
        git(outer, "submodule", "add", "-q", source, "api")
    planned = [  # a fact about the inner repository alone would be stored there
        {"text": "Retries stop at LIMIT.", "kind": "decision", "key": "retries", "files": ["api/retry.py", "plan.md"]},
        {"text": "Zorblatt wrote api/retry.py in a hurry."},
        {"text": "The site calls api/v1/users."},
    ]
    HookSession(machine, folder=outer).capture(facts=planned)
    inside = HookSession(machine, folder=outer / "api")
    told = inside.start()["additionalContext"]
    assert "Retries stop at LIMIT." in told and "Zorblatt" in told
    assert machine.json("show", "retries", cwd=outer / "api")[0]["files"] == ["retry.py"]
    assert "STALE" not in told and "v1/users" not in told
    learn(machine, outer, "Retries never stop.", key="retries")
    with machine.memory(outer) as memory:
        memory.purge(memory.recall("Zorblatt")[0].id)
    assert facts(machine, outer / "api") == ["Retries never stop."]
    done(machine, "forget", "retries", cwd=outer / "api")
    learn(machine, outer, "Unrelated.")
    assert facts(machine, outer / "api") == []
    assert "Retries never stop." in facts(machine, outer)


def test_a_bare_undo_leaves_a_parting_and_a_later_clone_of_the_starter_starts_empty(machine, clones):
    a, b = clones
    learn(machine, a, "The client is Acme.")
    learn(machine, b, "A mistake.")
    for folder in clones:
        git(folder, "remote", "set-url", "origin", f"git@example.invalid:us/client-{folder.name}")
    done(machine, "undo", cwd=b)
    assert (facts(machine, a), facts(machine, b)) == (["The client is Acme."], [])
    git(machine.folder, "clone", "-q", machine.project, "c")
    git(machine.folder / "c", "remote", "set-url", "origin", "git@example.invalid:us/starter")
    shutil.rmtree(a)
    assert facts(machine, machine.folder / "c") == []


@pytest.mark.parametrize("way_back", [["undo"], ["projects", "split"]])
def test_going_back_on_a_merge_gives_each_folder_its_own(machine, way_back):
    old, new = make_repository(machine.folder / "old"), machine.project
    learn(machine, old, "Prices are in euros.", key="currency")
    learn(machine, new, "Prices are in dollars.", key="currency")
    merged = machine.json("projects", "merge", "old")["changeset"]
    learn(machine, old, "Acme pays monthly.")
    done(machine, *way_back, *[merged] * (way_back == ["undo"]))
    assert (facts(machine, old), facts(machine, new)) == (
        ["Acme pays monthly.", "Prices are in euros."],
        ["Prices are in dollars."],
    )
    assert "euros" not in done(machine, "brief")


def test_rearrangements_are_undone_in_order(machine):
    learn(machine, make_repository(machine.folder / "old"), "The queue is on Redis.")
    renamed = machine.json("projects", "rename", "shop")["changeset"]
    done(machine, "projects", "merge", "old")
    assert "Undo that first" in machine.afterword("undo", renamed).stderr
    done(machine, "undo")
    done(machine, "undo", renamed)


def test_an_enclosing_projects_fact_stays_out_of_other_clones(machine):
    library = make_repository(machine.folder / "library")
    git(machine.project, "submodule", "add", "-q", library, "lib")
    learn(machine, machine.project, "We patch it for Acme.", files=["lib/notes.txt"])
    assert [facts(machine, folder) for folder in (machine.project / "lib", library)] == [["We patch it for Acme."], []]


@pytest.mark.parametrize("then", ["merged", "left apart"])
def test_a_purge_follows_its_project_into_a_merge(machine, then):
    old, new = make_repository(machine.folder / "old"), machine.project
    (old / "CLAUDE.md").write_text("# Notes\n\n- The quokka service listens on port 4000.\n")
    (new / "CLAUDE.md").write_text("# Services\n\n- The quokka service listens on port 4000.\n")
    with machine.memory(old) as memory:
        memory.import_from("instructions")
        memory.purge(memory.list_records()[0].id)
    if then == "merged":
        learn(machine, new, "The queue is on Redis.")
        done(machine, "projects", "merge", "old")
    done(machine, "import", "instructions")
    assert any("quokka" in text for text in facts(machine, new)) == (then == "left apart")


def notice(machine, folder):
    return HookSession(machine, folder=folder).start().get("systemMessage", "")


def test_clones_part_when_both_get_one_new_name_under_different_owners(machine, clones):
    for folder in clones:
        learn(machine, folder, f"The client is {folder.name}.")
    for folder in clones:
        git(folder, "remote", "set-url", "origin", f"git@example.invalid:client-{folder.name}/website")
    assert "parted b from a" in notice(machine, clones[1])
    assert [facts(machine, folder) for folder in clones] == [["The client is a."], ["The client is b."]]


@pytest.mark.parametrize("has_upstream", [True, False])
def test_what_may_be_no_fork_is_pointed_out_once(machine, clones, has_upstream):
    git(clones[1], "remote", "set-url", "origin", "git@example.invalid:them/starter")
    if has_upstream:
        git(clones[1], "remote", "add", "upstream", "https://example.invalid/us/starter.git")
    assert ["projects split" in notice(machine, clones[1]) for _ in "12"] == [not has_upstream, False]


def test_clones_that_parted_in_the_middle_of_a_rename_are_offered_a_merge(machine, clones):
    learn(machine, clones[0], "It is a starter.")
    for folder in clones:
        git(folder, "remote", "set-url", "origin", "git@example.invalid:us/renamed")
        told = notice(machine, folder)
    done(machine, *told.partition("To join them: afterword ")[2].split()[:3], cwd=clones[1])
    assert facts(machine, clones[0]) == facts(machine, clones[1]) == ["It is a starter."]


def test_a_fork_stays_with_its_upstream_when_both_are_renamed(machine, clones):
    learn(machine, clones[0], "It is a starter.")
    git(clones[0], "remote", "set-url", "origin", "git@example.invalid:us/renamed")
    git(clones[1], "remote", "set-url", "origin", "git@example.invalid:me/renamed")
    git(clones[1], "remote", "add", "upstream", "git@example.invalid:us/renamed")
    assert [facts(machine, folder) for folder in clones] == [["It is a starter."]] * 2


@pytest.mark.parametrize("purged_at", [0, 2])
def test_a_purge_does_not_follow_a_merge_that_was_undone(machine, purged_at):
    old, new = make_repository(machine.folder / "old"), machine.project
    for folder in (old, new):
        (folder / "CLAUDE.md").write_text(f"# Notes\n\n## {folder.name}\n- The quokka service listens on port 4000.\n")
        learn(machine, folder, f"This is {folder.name}.")
    steps = [("projects", "merge", "old"), ("undo",)]
    steps.insert(purged_at, "purge")
    for step in steps:
        if step == "purge":
            with machine.memory(old) as memory:
                memory.purge(memory.remember("The quokka service listens on port 4000.").id)
        else:
            done(machine, *step)
    done(machine, "import", "instructions")
    assert any("quokka" in text for text in facts(machine, new))
