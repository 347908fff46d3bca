"""Handoffs through the real hooks: lines that close one by one, and end with their branch."""

import re

import pytest

from afterword.clock import DAY
from afterword.write import handoffs
from rig.hooks import HookSession
from rig.machine import commit, git
from rig.story import WARNING, merge


def started(machine, folder=None):
    session = HookSession(machine, folder=folder)
    session.briefing = session.start().get("additionalContext", "")
    return session


def open_lines(machine, folder=None):
    """The next steps and warnings that a new session is told."""
    briefing = started(machine, folder).briefing
    sections = re.findall(r"## (?:Where|Warnings).*\n((?:[^#\n<].*\n)*)", briefing)
    return re.findall(r"(?m)^- (.*)", "".join(sections))


def test_a_capture_is_shown_every_open_line_and_closes_them_by_id(machine, memory):
    steps = [f"Port module {number}" for number in range(20)]
    memory.save({"forward": steps, "warnings": ["Staging is down"]})
    session = started(machine)
    session.work()
    span = session.stop()
    ids = {text: id for id, text in re.findall(r"- \[(\w+)\] (?:Next|Warning): (.*)", session.brief(span))}
    assert list(ids) == [*steps, "Staging is down"]
    reply = session.call("memory_save", span=span, next=["Tag it"], close=[ids[steps[0]], "staging is down", "abc123"])
    assert "No open step or warning is 'abc123'" in reply.text
    body = memory.get_state("session").body
    assert (body["forward"], body["warnings"]) == (["Tag it", *steps[1:]], [])


def test_each_line_expires_by_its_own_age_even_if_it_is_copied(machine, memory, clock):
    memory.save({"forward": ["Copied"], "warn": ["Said again"]})
    clock.advance(days=10)
    memory.save({"forward": ["Copied", "New"], "warn": ["Said again"]})
    clock.advance(days=5)
    assert open_lines(machine) == ["Next: New", "Said again"]


def test_a_branch_closes_what_it_inherited_and_the_trunk_follows_at_the_merge(machine, memory):
    root = machine.project
    memory.save({"next": ["Fix the help"], "warn": ["Do not release", "Staging is down"]})
    git(root, "switch", "-qc", "fix")
    commit(root, {"help.py": "fixed\n"})
    memory.save({"next": ["Open a PR"], "after_merge": ["Migrate"], "close": ["Do not release", "Fix the help"]})
    assert open_lines(machine) == ["After the merge: Migrate", "Next: Open a PR", "Staging is down (from main)"]
    memory.save({"warnings": []})
    assert open_lines(machine) == ["After the merge: Migrate", "Next: Open a PR"]
    git(root, "switch", "-q", "main")
    assert open_lines(machine) == ["Next: Fix the help", "Do not release", "Staging is down"]
    git(root, "merge", "-q", "fix")
    assert open_lines(machine) == ["Next: Migrate", "Staging is down"]
    assert "since then, 1 commit)" in memory.briefing()
    memory.undo(memory.get_state("session").changeset)
    assert open_lines(machine) == ["Next: Fix the help", "Do not release", "Staging is down"]


def test_a_briefing_says_what_came_after_the_handoff(machine, memory):
    memory.save({"summary": "The export is half done."})
    assert "since" not in started(machine).briefing.partition("left off")[2].splitlines()[0]
    session = started(machine)
    session.prompt("Finish the invoice export, please")
    session.tool("Edit", file_path=str(machine.project / "export.py"))
    session.work(5)
    answer = {"role": "assistant", "content": [{"type": "text", "text": "The export works now, and its tests pass."}]}
    session.write_transcript({"type": "assistant", "message": answer})
    for number in range(3):
        commit(machine.project, {"export.py": f"{number}\n"})
    session.send("SessionEnd", reason="other")
    briefing = started(machine).briefing
    assert "; since then, 3 commits and a session that was not captured)\n" in briefing
    assert "Last outcome since: The export works now, and its tests pass.\n" in briefing


def test_a_worktree_hears_once_of_its_siblings_warning_about_a_file(machine, memory):
    git(machine.project, "worktree", "add", "-q", "-b", "rewrite", other := machine.folder / "rewrite")
    started(machine, other).capture(warn=["Leave export.py alone, it is being rewritten.", "Nothing in db/ is final"])
    session = started(machine)

    def touch(path):
        return re.findall(r"(?m)^- (.*)", session.tool("Read", file_path=str(machine.project / path)))

    assert touch("billing/reexport.py") == []
    assert touch("billing/export.py") == [
        "A warning from the worktree on rewrite: Leave export.py alone, it is being rewritten."
    ]
    assert touch("billing/export.py") == []
    git(machine.project, "worktree", "remove", other)
    assert touch("db/schema.sql") == []


def test_a_merged_worktrees_warning_is_no_longer_passed_on(machine, memory):
    git(machine.project, "worktree", "add", "-q", "-b", "rewrite", other := machine.folder / "rewrite")
    commit(other, {"export.py": "rows = []\n"})
    started(machine, other).capture(warn=["Leave export.py alone"])
    git(machine.project, "merge", "-q", "rewrite")
    assert started(machine).tool("Read", file_path=str(machine.project / "export.py")) == ""


def test_the_lists_of_an_earlier_releases_handoff_keep_their_dates(machine, memory, clock):
    body = {"summary": "Half done.", "forward": ["Old step"], "warnings": ["Newer warning"]}
    with memory.workspace.change("state").applying() as change:
        handoffs.put(change, "main", "", body, since={"forward": change.at - 10 * DAY})
    memory.save({"next": ["New step"]})
    assert open_lines(machine) == ["Next: New step", "Next: Old step", "Newer warning"]
    clock.advance(days=5)
    assert open_lines(machine) == ["Next: New step", "Newer warning"]


def test_a_trunks_warning_that_a_worktree_has_closed_stays_closed_there(machine, memory):
    memory.save({"warn": ["Leave export.py alone"]})
    git(machine.project, "worktree", "add", "-q", "-b", "rewrite", other := machine.folder / "rewrite")
    session = started(machine, other)
    session.capture(close=["Leave export.py alone"])
    assert session.tool("Read", file_path=str(other / "export.py")) == ""


def test_a_replaced_decision_is_recalled_when_a_prompt_proposes_it_again(machine, memory):
    memory.remember("Jobs are queued in Redis.", key="queue", kind="decision")
    later = memory.remember("Jobs are queued in Postgres.", key="queue", kind="decision")
    session = started(machine)
    assert "Redis" not in session.prompt("Why are so many jobs queued?")
    assert "in Redis. Now: Jobs are queued in Postgres." in session.prompt("Shall we add Redis?")
    memory.forget(later.id)
    assert "Redis" not in started(machine).prompt("Shall we add Redis?")


def test_a_rejected_approach_is_recalled_when_a_prompt_proposes_it_again(machine, memory):
    weighed = "Streaming from the request: rejected, the proxy cuts it at 30 s"
    memory.save({"evaluated": [weighed, "A cron job: rejected, too slow"]})
    session = started(machine)
    assert "Weighed" not in session.prompt("Add a header to the request, and rename the job")
    assert re.findall("Weighed on .*?: (.*)", session.prompt("Could we just stream it from the request?")) == [weighed]
    assert "Weighed" not in session.prompt("Could we just stream it from the request?")


def test_a_release_line_keeps_its_handoff_and_hands_over_its_steps_once(machine, memory):
    root = machine.project
    memory.save({"next": ["Write the notes"]})
    git(root, "switch", "-qc", "stable")
    commit(root, {"client.py": "TIMEOUT_SECONDS = 45\n"})
    memory.save({"next": ["Tag 1.4.1"], "warn": ["Only bug fixes"], "after_merge": ["Port the test"]})
    git(root, "switch", "-q", "main")
    git(root, "merge", "-q", "stable")
    assert open_lines(machine) == ["Next: Port the test", "Next: Write the notes"]
    memory.save({"close": ["Port the test"]})
    git(root, "switch", "-q", "stable")
    assert open_lines(machine) == ["Next: Tag 1.4.1", "Only bug fixes"]
    git(root, "switch", "-q", "main")
    assert open_lines(machine) == ["Next: Write the notes"]


def test_a_landing_counts_only_while_its_work_is_here(machine, memory):
    root = machine.project
    memory.save({"next": ["Add GraphQL"], "warn": ["Do not expose /gql"]})
    git(root, "switch", "-qc", "big")
    commit(root, {"gql.py": "schema = build_schema(all_types)\n"})
    memory.save({"close": ["Add GraphQL", "Do not expose /gql"], "after_merge": ["Enable the flag"]})
    git(root, "switch", "-q", "main")
    git(root, "merge", "-q", "big")
    assert open_lines(machine) == ["Next: Enable the flag"]
    git(root, "reset", "-q", "--hard", "HEAD~")
    memory.save({"next": ["Fix the logo"]})
    assert open_lines(machine) == ["Next: Fix the logo", "Next: Add GraphQL", "Do not expose /gql"]
    git(root, "merge", "-q", "big")
    assert open_lines(machine) == ["Next: Enable the flag", "Next: Fix the logo"]


@pytest.mark.parametrize("how", ["fast-forward", "merge", "squash"])
def test_a_handoff_returns_when_its_merge_is_reset_away(machine, story, how):
    story.begin()
    story.edit()
    commit(story.root)
    story.save()
    before = open_lines(machine)
    assert "Next: Document the new options" in before
    for _ in range(2):
        story.git("switch", "-q", "main")
        start = story.git("rev-parse", "HEAD")
        merge(story, how)
        assert open_lines(machine) == [f"Next: {WARNING}"]
        story.git("switch", "-q", "feature")
        assert "Next: Document the new options" not in open_lines(machine)
        story.git("branch", "-f", "main", start)
        assert open_lines(machine) == before
        story.git("switch", "-q", "main")
        assert open_lines(machine) == []


def test_only_the_lines_that_were_written_with_reverted_work_are_marked(machine, memory):
    memory.save({"warn": ["Staging is down"]})
    commit(machine.project, {"export.py": "rows = to_parquet(rows)\n"})
    memory.save({"summary": "The export writes parquet.", "next": ["Tell BI"]})
    git(machine.project, "revert", "--no-edit", "HEAD")
    mark = "[Written with work that has been taken back here]"
    assert open_lines(machine) == [f"Next: {mark} Tell BI", "Staging is down"]
    assert f"Summary: {mark} The export" in memory.briefing()
    memory.save({"summary": "Back to CSV.", "close": ["Tell BI"]})
    assert mark not in memory.briefing()


def test_a_closed_line_stays_closed_when_a_purge_takes_some_of_its_words(machine, memory):
    memory.save({"warn": ["Do not email Zorbatek", "Zorbatek pays late"]})
    git(machine.project, "switch", "-qc", "mail")
    memory.save({"close": ["Do not email Zorbatek"]})
    memory.purge_words("Zorbatek")
    (line,) = open_lines(machine)
    assert line.endswith(" pays late (from main)") and "Zorbatek" not in line


def test_a_release_line_that_is_named_a_trunk_keeps_what_does_not_ship(machine, memory):
    memory.configure({"branches.trunks": ["main", "stable"]})
    memory.remember("The next release is 2.0.0.", key="release")
    git(machine.project, "switch", "-qc", "stable")
    commit(machine.project, {"client.py": "TIMEOUT_SECONDS = 45\n"})
    memory.save({"facts": [{"text": "The next release is 1.4.1.", "key": "release", "ships": False}]})
    git(machine.project, "switch", "-q", "main")
    git(machine.project, "merge", "-q", "stable")
    assert re.findall(r"release is (\S+)", memory.briefing()) == ["2.0.0."]
    git(machine.project, "switch", "-q", "stable")
    assert re.findall(r"release is (\S+)", memory.briefing()) == ["1.4.1."]


def test_one_word_of_a_replaced_decision_does_not_bring_it_back(machine, memory):
    memory.remember("Invoices are rendered nightly by the report worker.", kind="decision", key="invoices")
    memory.remember("Invoices are rendered nightly by the billing worker.", kind="decision", key="invoices")
    session = HookSession(machine)
    session.start()
    assert "An earlier decision" not in session.prompt(
        "Can you report which tests are slow, and then fix the flaky ones?"
    )
    assert "An earlier decision" in session.prompt("Let's have the report worker render the invoices.")
