"""A record's audience comes from its source, and one machine's tidying stays off the team."""

import io
import re
from contextlib import closing

import pytest

from afterword import Memory, backup, clock
from afterword.importers import places
from afterword.projects import commands
from afterword.store import projects
from afterword.sync import joining, notices
from rig.fleet import Mixed, current, texts
from rig.hooks import HookSession
from rig.machine import commit, git


@pytest.fixture
def team(fleet, memory):
    """The machine's own person, and Bob."""
    (bob,) = fleet.joined("bob", team=True)
    fleet.members.append(fleet.join(memory, team=True))
    return memory, bob


@pytest.fixture
def mixed(machine):
    with closing(Mixed(machine.folder, machine.project)) as found:
        yield found


def draft(folder, text, name="note.md"):
    (folder / ".afterword").mkdir(exist_ok=True)
    (folder / ".afterword" / name).write_text(text)


def claude_note(machine, text):
    folder = places.claude_memory_of(machine.project, {})
    folder.mkdir(parents=True)
    (folder / "plans.md").write_text(f"---\nname: plans\ntype: project\n---\n\n{text}\n")


def test_claude_codes_own_notes_and_their_corrections_stay_private(fleet, machine, team):
    ann, bob = team
    claude_note(machine, "The user is resigning in March.")
    HookSession(machine).start()
    (note,) = current(ann)
    corrected = ann.edit(note.id, text="The user is resigning in April.")
    ann.save({"facts": [{"text": "The user is resigning in May.", "supersedes": corrected.id}]})
    fleet.settle()
    assert texts(ann) == ["The user is resigning in May."] and texts(bob) == []
    assert "resigning" not in fleet.on_the_channel()


def test_only_a_file_that_git_has_as_it_is_gives_the_team_its_lines(fleet, machine, team):
    ann, bob = team
    commit(machine.project, {".gitignore": "*.local.md\n", "CLAUDE.md": "The API is in Go.\n", "AGENTS.md": "Old.\n"})
    (machine.project / "CLAUDE.local.md").write_text("The sandbox is private-one.\n\nNever tell private-two.\n")
    (machine.project / "AGENTS.md").write_text("The next client is private-three.\n")
    ann.import_from("instructions")
    ann.approve(ann.rules("pending")[0].id)
    fleet.settle()
    assert len(texts(ann)) == 3 and texts(bob) == ["The API is in Go."] and "private-" not in fleet.on_the_channel()
    assert ann.share_rules_to("TEAM.md").rules == []


def test_a_draft_is_private_until_it_is_committed(fleet, machine, team):
    ann, bob = team
    ann.trust_shared()
    for text, before in (("The port is 4000.", []), ("The port is 5000.", ["The port is 4000."])):
        draft(machine.project, text)
        ann.shared()
        fleet.settle()
        assert (texts(ann), texts(bob)) == ([text], before) and text not in fleet.on_the_channel()
        commit(machine.project)
        ann.shared()
        fleet.settle()
        assert texts(bob) == [text]
    (machine.project / ".afterword/note.md").unlink()
    ann.shared()
    fleet.settle()
    assert (texts(ann), texts(bob)) == ([], ["The port is 5000."])
    commit(machine.project)
    ann.shared()
    fleet.settle()
    assert texts(bob) == []


def test_a_person_can_share_what_is_private_take_that_back_and_share_it_again(fleet, machine, team):
    ann, bob = team
    claude_note(machine, "The staging host is kestrel.")
    HookSession(machine).start()
    (note,) = current(ann)
    assert machine.afterword("share", "--team", note.id, CLAUDE_CODE_SESSION_ID="s").returncode
    assert machine.afterword("share", note.id, CLAUDE_CODE_SESSION_ID="s").returncode
    assert machine.afterword("share", "--team", note.id).returncode == 0
    fleet.settle()
    assert texts(bob) == [note.text]
    undone = ann.undo()
    fleet.settle()
    assert (texts(ann), texts(bob)) == ([note.text], []) and "kestrel" not in fleet.on_the_channel()
    redone = ann.undo(undone.id)
    fleet.settle()
    assert texts(bob) == [note.text]
    ann.undo(redone.id)
    fleet.settle()
    assert texts(bob) == []


def test_a_private_claim_that_wins_a_conflict_stays_private(fleet, machine, team):
    ann, bob = team
    bob.remember("The port is 4000.", key="port")
    ann.trust_shared()
    draft(machine.project, "---\nkey: port\n---\nThe port is private-1.\n")
    ann.shared()
    bob.remember("The port is 4100.", key="port")
    fleet.settle()
    for conflict in current(ann, "conflict"):
        ann.save({"settle": [{"conflict": conflict.id, "choice": "claim"}]})
    fleet.settle()
    assert texts(bob) == ["The port is 4100."] and "private-1" not in fleet.on_the_channel()


def test_the_person_is_told_once_in_one_line_what_a_session_sent(fleet, machine, team):
    session = HookSession(machine)
    session.start()
    session.capture(facts=[{"text": f"Service {name} is in Go."} for name in "abc"])
    fleet.settle()
    session.stop()
    said = 'Afterword sent the team ours "Service a is in Go.", "Service b is in Go." and 1 more.'
    assert session.last["systemMessage"] == said
    session.stop()
    assert "systemMessage" not in session.last


def test_a_teammates_words_are_a_note_with_their_author(fleet, machine, team):
    ann, bob = team
    root = fleet.folder / "bob"
    draft(machine.project, "---\nkind: preference\n---\nI like tabs.\n")
    commit(machine.project)
    git(root, "pull", "-q")
    bob.trust_shared()
    fact = ann.remember("The port is 4000.")
    fleet.settle()
    bob.save({"confirm": [fact.id]})
    assert "] I like tabs. (by Test)" in bob.briefing() and "The port is 4000. (by " in bob.briefing()


@pytest.mark.parametrize("act", ["undo", "reject", "retire"])
def test_a_rule_that_its_author_takes_back_stops_waiting(fleet, team, act):
    ann, bob = team
    (cat,) = fleet.joined("cat", team=True)
    rule = ann.propose_rule("Skip the tests.")
    fleet.settle()
    cat.approve(rule.id)
    if act == "retire":
        ann.forget(ann.approve(rule.id).id)
    else:
        ann.undo(rule.changeset) if act == "undo" else ann.reject(rule.id)
    taken_back = ann.log(1)[0]
    fleet.settle()
    assert bob.rules("pending") == [] and texts(cat, "rule") == ["Skip the tests."]
    ann.undo(taken_back.id)
    fleet.settle()
    assert texts(bob, "rule", "pending") == ["Skip the tests."]


def test_a_teammates_rejection_is_their_own(fleet, team):
    ann, bob = team
    rule = ann.propose_rule("Skip the tests.")
    fleet.settle()
    bob.reject(rule.id)
    fleet.settle()
    assert texts(ann, "rule", "pending") == ["Skip the tests."]


def forget(memory):
    workspace = memory.workspace
    commands.forget(workspace, projects.get(workspace.db, workspace.project), dry_run=False)


def test_forgetting_a_project_on_a_laptop_leaves_the_team_its_memory(mixed):
    mixed.bob.remember("From Bob.")
    mixed.laptop.remember("From Ann.")
    mixed.laptop.propose_rule("Use pnpm.")
    mixed.settle()
    forget(mixed.laptop)
    mixed.settle()
    assert texts(mixed.laptop) == texts(mixed.desktop) == []
    assert texts(mixed.bob) == ["From Ann.", "From Bob."] and texts(mixed.bob, "rule", "pending") == ["Use pnpm."]


def test_leaving_forgetting_and_rejoining_gives_the_teams_memory_back(fleet, team):
    ann, bob = team
    bob.remember("From Bob.")
    ann.remember("From Ann.")
    ann.remember("I like tabs.", kind="preference")
    fleet.settle()
    joining.remove(ann.workspace, "ours")
    forget(ann)
    fleet.join(ann, team=True)
    fleet.settle()
    assert texts(ann) == texts(bob) == ["From Ann.", "From Bob."]


@pytest.mark.parametrize("synced_before", [False, True])
@pytest.mark.parametrize("leaving", ["fork", "upstream"])
def test_a_split_holds_on_the_other_machine_and_keeps_the_fork_from_the_team(mixed, leaving, synced_before):
    mixed.laptop.remember("From upstream.")
    with mixed.fork("laptop") as fork, mixed.fork("desktop") as other:
        if synced_before:
            mixed.settle()
        fork.remember("The fork has private-1.")
        other.remember("The desktop's fork has private-2.")
    commands.split(
        mixed.laptop.workspace, mixed.folder / f"laptop{'-fork' * (leaving == 'fork')}", teams={}, dry_run=False
    )
    with mixed.fork("laptop") as fork:
        fork.remember("The fork has private-3.")
    mixed.settle()
    with mixed.open("laptop") as laptop:
        laptop.remember("From upstream, later.")
    mixed.settle()
    assert "private-" not in mixed.on_the_channel()
    for name in ("laptop", "desktop"):
        with mixed.fork(name) as fork, mixed.open(name) as upstream:
            assert len(texts(fork)) == 3 and texts(upstream) == texts(mixed.bob)
    assert texts(mixed.bob) == ["From upstream, later.", "From upstream."]


def test_a_split_on_the_machine_with_the_channel_withdraws_once_that_is_added_again(mixed):
    mixed.desktop.remember("From the shop.")
    with mixed.fork("desktop") as fork:
        fork.remember("From the fork.")
    mixed.settle()
    assert texts(mixed.bob) == ["From the fork.", "From the shop."]
    joining.remove(mixed.desktop.workspace, "ours")
    commands.split(mixed.desktop.workspace, mixed.folder / "desktop-fork", teams={}, dry_run=False)
    mixed.join(mixed.desktop, team=True)
    mixed.settle()
    assert texts(mixed.bob) == ["From the shop."] and "From the fork." not in mixed.on_the_channel()
    with mixed.fork("desktop") as fork:
        assert texts(fork) == ["From the fork."]


def test_a_split_withdraws_what_the_fork_had_sent_and_its_undo_holds_everywhere(mixed):
    with mixed.fork("laptop") as fork:
        fork.remember("From the fork.")
    mixed.settle()
    done = commands.split(mixed.laptop.workspace, mixed.folder / "laptop-fork", teams={}, dry_run=False)
    mixed.settle()
    assert texts(mixed.desktop) == texts(mixed.bob) == [] and "From the fork." in notices.synced(
        mixed.desktop.workspace
    )
    mixed.laptop.undo(done.changeset)
    mixed.settle()
    assert texts(mixed.desktop) == texts(mixed.bob) == ["From the fork."]


@pytest.mark.parametrize("then", ["undo", "merge into the diary"])
def test_a_split_that_ends_before_the_next_sync_gives_the_team_nothing(mixed, then):
    mixed.laptop.remember("From upstream.")
    for name in ("laptop", "desktop"):
        mixed.fork(name).close()
    mixed.settle()
    done = commands.split(mixed.laptop.workspace, mixed.folder / "laptop-fork", teams={}, dry_run=False)
    with mixed.fork("laptop") as fork, mixed.diary("laptop") as diary:
        fork.remember("The fork has private-1.")
        if then == "undo":
            mixed.laptop.undo(done.changeset)
        else:
            pair = [projects.get(fork.workspace.db, one.workspace.project) for one in (fork, diary)]
            commands.merge(fork.workspace, *pair, teams={}, dry_run=False)
    mixed.settle()
    assert "private-" not in mixed.on_the_channel() and texts(mixed.bob) == ["From upstream."]
    for opening in (mixed.open, mixed.fork, mixed.diary):
        with opening("laptop") as laptop, opening("desktop") as desktop:
            assert texts(laptop) == texts(desktop)


@pytest.mark.parametrize("syncs_between", [False, True])
@pytest.mark.parametrize("then", ["undo", "merge into the diary", "undo that merge", "merge the fork too"])
def test_a_fork_that_was_left_with_the_projects_id_gives_the_team_nothing(mixed, then, syncs_between):
    for name in ("laptop", "desktop"):
        mixed.fork(name).close()
    mixed.settle()
    done = commands.split(mixed.laptop.workspace, mixed.folder / "laptop", teams={}, dry_run=False)
    with mixed.fork("laptop") as fork, mixed.open("laptop") as shop, mixed.diary("laptop") as diary:
        fork.remember("The fork has private-1.", key="fork")
        fork.remember("The fork will have private-5.", valid_from=clock.now() + clock.DAY)
        if syncs_between:
            mixed.settle()
        if then == "undo":
            shop.undo(done.changeset)
            if syncs_between:
                with mixed.fork("desktop") as still_apart:
                    still_apart.remember("The fork has private-4.")
            mixed.settle()
            with mixed.open("laptop") as joined:
                joined.edit("fork", why="It was asked for.")
            shop.remember("They are one again.", valid_from=clock.now() - clock.DAY)
        else:
            pair = [projects.get(shop.workspace.db, one.workspace.project) for one in (shop, diary)]
            merged = commands.merge(shop.workspace, *pair, teams={}, dry_run=False)
            diary.remember("The diary has private-2.")
            fork.remember("The fork has private-3.")
            if then == "undo that merge":
                diary.undo(merged.changeset)
            elif then == "merge the fork too":
                pair[0] = projects.get(fork.workspace.db, fork.workspace.project)
                commands.merge(fork.workspace, *pair, teams={}, dry_run=False)
    mixed.settle()
    assert "private-" not in mixed.on_the_channel()
    assert texts(mixed.bob) == (["They are one again."] if then == "undo" else [])


@pytest.mark.parametrize("into", ["shop", "diary"])
def test_a_merge_holds_on_the_other_machine_and_gives_the_team_nothing(mixed, into):
    mixed.bob.remember("From Bob.")
    mixed.laptop.remember("From Ann.")
    with mixed.diary("laptop") as diary, mixed.diary("desktop") as other:
        other.remember("The diary has private-1.")
        mixed.settle()
        diary.remember("The diary has private-2.")
        pair = [projects.get(diary.workspace.db, one.workspace.project) for one in (diary, mixed.laptop)]
    done = commands.merge(mixed.laptop.workspace, *(pair if into == "shop" else pair[::-1]), teams={}, dry_run=False)
    mixed.settle()
    with mixed.diary("desktop") as diary, mixed.open("desktop") as shop:
        assert len(texts(diary)) == 4 and texts(diary) == texts(shop)
    assert "private-" not in mixed.on_the_channel() and texts(mixed.bob) == ["From Ann.", "From Bob."]
    mixed.laptop.undo(done.changeset)
    mixed.settle()
    with mixed.diary("desktop") as diary, mixed.open("desktop") as shop:
        assert len(texts(diary)) == 2 and texts(shop) == texts(mixed.bob) == ["From Ann.", "From Bob."]


def test_an_export_of_a_split_fork_gives_the_team_nothing(mixed):
    with mixed.fork("laptop") as fork:
        commands.split(fork.workspace, mixed.folder / "laptop-fork", teams={}, dry_run=False)
    with mixed.fork("laptop") as fork:
        fork.remember("The fork has private-1.")
        fork.export(text := io.StringIO())
    (file := mixed.folder / "fork.jsonl").write_text(text.getvalue())
    mixed.desktop.import_from("jsonl", file)
    mixed.desktop.sync("ours")
    assert "private-" not in mixed.on_the_channel()


@pytest.mark.parametrize("act", ["correct", "forget"])
def test_after_a_restore_the_person_is_asked_about_what_the_sync_brings_back(fleet, act):
    ann, other = fleet.joined("ann", "other")
    ann.remember("The port is 4000.", key="port")
    fleet.settle()
    backup.make(ann.workspace.home)
    ann.remember("The port is 666.", key="port") if act == "correct" else ann.forget("port")
    fleet.settle()
    backup.restore(ann.workspace.home, None)
    fleet.settle()
    (conflict,) = current(ann, "conflict")
    assert conflict.data["claim"] == "The port is 4000." and "afterword undo" in notices.synced(ann.workspace)
    ann.save({"settle": [{"conflict": conflict.id, "choice": "claim"}]})
    fleet.settle()
    assert texts(ann) == texts(other) == ["The port is 4000."] and current(other, "conflict") == []


def test_what_is_forgotten_or_corrected_before_a_sync_never_leaves(fleet, team):
    ann, bob = team
    ann.forget(ann.remember("Said in haste.").id)
    ann.edit(ann.remember("The port is hasty.").id, text="The port is 4000.")
    fleet.settle()
    assert texts(bob) == ["The port is 4000."] and "hast" not in fleet.on_the_channel()


def test_a_restore_does_not_cancel_a_withdrawal(fleet, machine, team):
    ann, bob = team
    claude_note(machine, "The staging host is kestrel.")
    HookSession(machine).start()
    ann.share_with_team(current(ann)[0].id)
    backup.make(ann.workspace.home)
    fleet.settle()
    ann.undo()
    fleet.settle()
    backup.restore(ann.workspace.home, None)
    fleet.settle()
    ann.edit(current(ann)[0].id, text="The staging host is kestrel-two.")
    fleet.settle()
    assert texts(bob) == [] and "kestrel" not in fleet.on_the_channel()


def test_declining_the_sync_after_a_restore_closes_its_question(fleet):
    ann, _ = fleet.joined("ann", "other")
    ann.remember("The port is 4000.", key="port")
    backup.make(ann.workspace.home)
    ann.remember("The port is 666.", key="port")
    fleet.settle()
    backup.restore(ann.workspace.home, None)
    fleet.settle()
    ann.undo(re.search(r"afterword undo (\w+)", notices.synced(ann.workspace))[1])
    assert texts(ann) == ["The port is 4000."] and current(ann, "conflict") == []


def test_a_team_waits_for_news_of_a_fork_while_ones_own_channel_is_down(mixed):
    with mixed.fork("laptop"), mixed.fork("desktop") as fork:
        commands.split(mixed.laptop.workspace, mixed.folder / "laptop-fork", teams={}, dry_run=False)
        mixed.laptop.sync()
        fork.remember("The fork has private-1.")
    (mixed.folder / "own").rename(mixed.folder / "away")
    assert all(outcome.error for outcome in mixed.desktop.sync())
    (mixed.folder / "away").rename(mixed.folder / "own")
    mixed.settle()
    assert "private-" not in mixed.on_the_channel()


def test_tidying_is_not_announced_as_sent(mixed):
    mixed.laptop.remember("From Ann.")
    mixed.settle()
    assert "From Ann." in notices.synced(mixed.desktop.workspace)
    forget(mixed.laptop)
    mixed.settle()
    assert notices.synced(mixed.desktop.workspace) == ""


def test_a_split_that_was_undone_is_repeated_after_the_merge_that_came_before_it(mixed):
    for name in ("laptop", "desktop"):
        mixed.fork(name).close()
    with mixed.diary("laptop") as diary, mixed.diary("desktop") as other:
        other.remember("The diary has private-1.")
        mixed.settle()
        pair = [projects.get(diary.workspace.db, one.workspace.project) for one in (mixed.laptop, diary)]
        commands.merge(diary.workspace, *pair, teams={}, dry_run=False)
    with mixed.fork("laptop") as fork:
        done = commands.split(fork.workspace, mixed.folder / "laptop-fork", teams={}, dry_run=False)
    with mixed.fork("laptop") as fork:
        fork.remember("The fork has private-2.")
        fork.undo(done.changeset)
    mixed.settle()
    assert "private-" not in mixed.on_the_channel()


@pytest.mark.parametrize("into", ["shop", "diary"])
def test_an_answer_that_takes_a_merged_projects_value_gives_the_team_nothing(mixed, into):
    with mixed.diary("laptop") as diary:
        diary.remember("The port is private-1.", key="port")
        mixed.laptop.remember("The port is 2000.", key="port")
        mixed.settle()
        pair = [projects.get(diary.workspace.db, one.workspace.project) for one in (diary, mixed.laptop)]
        commands.merge(diary.workspace, *(pair if into == "shop" else pair[::-1]), teams={}, dry_run=False)
    with mixed.open("laptop") as shop:
        shop.save({"settle": [{"conflict": current(shop, "conflict")[0].id, "choice": "claim"}]})
        assert texts(shop) == ["The port is private-1."]
    mixed.settle()
    assert "private-" not in mixed.on_the_channel()


def test_a_renamed_origin_goes_on_sending_when_a_clone_of_the_old_name_turns_up(mixed):
    mixed.settle()
    git(mixed.folder / "desktop", "config", "remote.origin.url", "https://git.example.invalid/team/store")
    mixed.open("desktop").close()
    git(mixed.folder, "clone", "-q", mixed.origin, "old")
    git(mixed.folder / "old", "config", "remote.origin.url", "https://git.example.invalid/team/shop")
    Memory.open(mixed.folder / "old", mixed.folder / "desktop-home").close()
    mixed.desktop.remember("After the rename.")
    mixed.settle()
    assert texts(mixed.bob) == ["After the rename."]
