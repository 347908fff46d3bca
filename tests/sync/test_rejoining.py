"""Projects that are split and joined again, on machines that hear of it at different times."""

import shutil
from contextlib import closing

import pytest

from afterword.projects import commands
from afterword.store import audiences, projects
from afterword.sync import joining
from afterword.text.hashing import remote_digest
from rig.fleet import Mixed, texts
from rig.machine import git, make_repository

FORK = "git.example.invalid/ann/shop"


@pytest.fixture
def mixed(machine):
    with closing(Mixed(machine.folder, machine.project)) as found:
        for name in ("laptop", "desktop"):
            found.fork(name).close()
        yield found


def split(opening):
    with opening("laptop") as side:
        return commands.split(side.workspace, side.workspace.checkout.root, teams={}, dry_run=False).changeset


def merge(source, target):
    with source("laptop") as one, target("laptop") as other:
        pair = [projects.get(one.workspace.db, side.workspace.project) for side in (one, other)]
        return commands.merge(one.workspace, *pair, teams={}, dry_run=False).changeset


def undo(mixed, changeset):
    with mixed.open("laptop") as shop:
        shop.undo(changeset)


def remember(opening, name, text, **options):
    with opening(name) as memory:
        return memory.remember(text, **options)


@pytest.mark.parametrize("leaving", ["fork", "open"])
@pytest.mark.parametrize("rejoin", ["undo", "merge the fork", "merge into the fork"])
def test_a_machine_that_hears_of_a_rejoin_late_gives_the_team_only_its_own(mixed, leaving, rejoin):
    tablet = mixed.home("tablet", "team/shop")
    mixed.fork("tablet").close()
    channel = joining.planned(tablet.workspace, "home", str(mixed.folder / "own"), manual=True)
    joining.add(tablet.workspace, channel, joining.key_of(mixed.laptop.workspace, "home"))
    remember(mixed.fork, "laptop", "The port is 4000.", key="port")
    mixed.settle()
    done = split(getattr(mixed, leaving))
    mixed.settle()
    if rejoin == "undo":
        undo(mixed, done)
    else:
        merge(*(mixed.fork, mixed.open)[:: 1 if rejoin == "merge the fork" else -1])
    mixed.laptop.sync(), mixed.desktop.sync()
    remember(mixed.fork, "tablet", "The fork has private-1.")
    remember(mixed.fork, "tablet", "The port is private-2.", key="port")
    remember(mixed.open, "tablet", "Learned apart.")
    mixed.settle()
    remember(mixed.fork, "tablet", "Learned together.")
    mixed.settle()
    assert "private-" not in mixed.on_the_channel() and remote_digest(FORK) not in mixed.on_the_channel()
    assert {"Learned apart.", "Learned together."} <= set(texts(mixed.bob))


@pytest.mark.parametrize("leaving", ["fork", "open"])
def test_after_a_rejoin_show_says_what_is_sent_and_sharing_releases_the_rest(machine, mixed, leaving):
    before = remember(mixed.open, "laptop", "Learned before.")
    done = split(getattr(mixed, leaving))
    forks, shops = remember(mixed.fork, "laptop", "From the fork."), remember(mixed.open, "laptop", "From the shop.")
    undo(mixed, done)
    mixed.settle()
    assert texts(mixed.bob) == ["From the shop.", "Learned before."]
    with mixed.open("laptop") as shop:
        shown = [audiences.described(shop.workspace.db, shop.get(one.id)) for one in (before, forks, shops)]
        assert shown == ["team", f"team of {FORK}", "team of git.example.invalid/team/shop"]
        for command, text in (("--json", f'"team of {FORK}"'), (None, f"the team of {FORK}")):
            home = str(shop.workspace.home.path)
            assert text in machine.afterword("show", forks.id, *filter(None, [command]), AFTERWORD_HOME=home).stdout
        shop.share_with_team(forks.id)
        assert audiences.described(shop.workspace.db, shop.get(forks.id)) == "team"
    mixed.settle()
    assert texts(mixed.bob) == ["From the fork.", "From the shop.", "Learned before."]


def test_sharing_releases_a_fact_of_the_project_that_the_teams_was_merged_into(mixed):
    mixed.settle()
    fact = remember(mixed.diary, "laptop", "From the diary.")
    merge(mixed.open, mixed.diary)
    with mixed.open("laptop") as shop:
        shop.share_with_team(fact.id)
    mixed.settle()
    assert texts(mixed.bob) == ["From the diary."]


def test_a_merge_that_is_undone_and_made_the_other_way_gives_the_team_nothing(mixed):
    remember(mixed.diary, "laptop", "The diary has private-1.")
    mixed.settle()
    done = merge(mixed.open, mixed.diary)
    mixed.settle()
    undo(mixed, done)
    mixed.settle()
    merge(mixed.diary, mixed.open)
    mixed.settle()
    assert "private-" not in mixed.on_the_channel()


def test_a_channel_follows_a_repository_that_was_renamed_and_then_split_off(mixed):
    mixed.settle()
    for name in ("laptop", "desktop"):
        git(mixed.folder / name, "config", "remote.origin.url", "https://git.example.invalid/crew/shop")
        mixed.open(name).close()
    split(mixed.open)
    remember(mixed.fork, "laptop", "The fork has private-1.")
    remember(mixed.open, "laptop", "From the shop.")
    mixed.settle()
    assert texts(mixed.bob) == ["From the shop."]


@pytest.mark.parametrize("then_merged", [False, True])
def test_two_machines_file_alike_after_splits_that_came_before_their_first_sync(mixed, then_merged):
    undo(mixed, split(mixed.open))
    split(mixed.open)
    remember(mixed.open, "desktop", "From the shop.")
    remember(mixed.fork, "desktop", "From the fork.")
    mixed.desktop.sync("home"), mixed.laptop.sync()
    if then_merged:
        merge(mixed.open, mixed.diary)
    mixed.settle()
    for name in ("laptop", "desktop"):
        with mixed.open(name) as shop, mixed.fork(name) as fork:
            assert (texts(shop), texts(fork)) == (["From the shop."], ["From the fork."])


def test_a_channel_does_not_follow_another_repository_that_is_cloned_in_its_folder(mixed):
    mixed.settle()
    shutil.rmtree(mixed.folder / "desktop")
    make_repository(mixed.folder / "desktop")
    git(mixed.folder / "desktop", "config", "remote.origin.url", "https://git.example.invalid/client/bank")
    mixed.bob.remember("The shop has a secret.")
    mixed.bob.sync()
    with mixed.open("desktop") as bank:
        bank.sync()
        assert texts(bank) == []
    assert texts(mixed.desktop) == ["The shop has a secret."]


def test_a_team_loses_nothing_when_a_repository_that_was_split_off_is_renamed(mixed):
    remember(mixed.open, "laptop", "From the shop.")
    split(mixed.open)
    mixed.settle()
    git(mixed.folder / "desktop", "config", "remote.origin.url", "https://git.example.invalid/crew/shop")
    mixed.settle()
    assert texts(mixed.bob) == ["From the shop."]


def test_a_fork_does_not_become_the_teams_repository_when_their_clone_is_gone(mixed):
    done = split(mixed.fork)
    remember(mixed.fork, "laptop", "The fork has private-1.")
    remember(mixed.open, "laptop", "From the shop.")
    undo(mixed, done)
    shutil.rmtree(mixed.folder / "desktop")
    mixed.settle()
    assert texts(mixed.bob) == ["From the shop."]


def test_renaming_projects_changes_no_audience(mixed):
    before = mixed.desktop.remember("Learned before.")
    for opening, name in ((mixed.diary, "Diary"), (mixed.open, "Shop")):
        with opening("desktop") as side:
            project = projects.get(side.workspace.db, side.workspace.project)
            commands.rename(side.workspace, project, name, dry_run=False)
    after = mixed.desktop.remember("Learned after.")
    assert [one.audience for one in (*mixed.desktop.share_with_team(before.id), after)] == [before.project] * 2
