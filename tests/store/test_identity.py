"""A project is its repository."""

import shutil

import pytest

from afterword import Refused
from rig.machine import commit, git, make_repository


def knows(machine, folder):
    with machine.memory(folder) as memory:
        return [hit.text for hit in memory.recall("port")]


def teach(machine, folder, **options):
    with machine.memory(folder) as memory:
        return memory.remember("The port is 3000.", **options)


@pytest.mark.parametrize("make", [make_repository, lambda folder: folder.mkdir(parents=True) or folder])
def test_two_folders_with_one_name_are_two_projects(machine, make):
    teach(machine, make(machine.folder / "a" / "app"))
    assert knows(machine, make(machine.folder / "b" / "app")) == []


def test_subfolders_worktrees_and_clones_share_a_memory(machine):
    teach(machine, machine.project)
    (machine.project / "src").mkdir()
    git(machine.project, "worktree", "add", "-q", machine.folder / "tree")
    git(machine.folder, "clone", "-q", machine.project, "copy")
    for name in ("project/src", "tree", "copy"):
        assert knows(machine, machine.folder / name) == ["The port is 3000."]


def test_memory_follows_a_folder_through_init_a_move_a_first_commit_and_a_remote(machine):
    folder = machine.folder / "young"
    folder.mkdir()
    teach(machine, folder)
    git(folder, "init", "-q")
    assert knows(machine, folder)
    folder = folder.rename(machine.folder / "moved")
    assert knows(machine, folder)
    commit(folder)
    git(folder, "remote", "add", "origin", "https://me:hunter2pass@git.example.invalid/team/app.git")
    assert knows(machine, folder)
    shallow = make_repository(machine.folder / "shallow")
    git(shallow, "remote", "add", "origin", "git@git.example.invalid:Team/app")
    assert knows(machine, shallow)
    assert b"hunter2pass" not in machine.stored_bytes()


def test_a_new_repository_in_an_old_ones_place_starts_empty(machine):
    teach(machine, machine.project)
    shutil.rmtree(machine.project)
    machine.project.mkdir()
    git(machine.project, "init", "-q")
    commit(machine.project, {"other.txt": "Another thing."})
    assert knows(machine, machine.project) == []


def test_two_projects_cloned_from_one_template_are_apart(machine):
    for name in ("shop", "blog"):
        git(machine.folder, "clone", "-q", machine.project, name)
        git(machine.folder / name, "remote", "set-url", "origin", f"git@git.example.invalid:team/{name}.git")
    teach(machine, machine.folder / "shop")
    assert knows(machine, machine.folder / "blog") == []


def test_every_project_sees_the_users_scope_and_may_override_it_by_key(machine):
    other = make_repository(machine.folder / "other")
    teach(machine, machine.project, scope="user", key="port")
    assert knows(machine, other) == ["The port is 3000."]
    with machine.memory(other) as memory:
        memory.remember("The port is 4000.", key="port")
        assert "3000" not in memory.briefing()
    assert knows(machine, machine.project) == ["The port is 3000."]


def test_only_a_person_widens_a_fact(machine, memory, monkeypatch):
    fact, other = teach(machine, machine.project), make_repository(machine.folder / "other")
    with monkeypatch.context() as patched, pytest.raises(Refused):
        patched.setenv("CLAUDECODE", "1")
        memory.widen(fact.id)
    memory.widen(fact.id)
    assert knows(machine, other) == knows(machine, machine.project) == ["The port is 3000."]
