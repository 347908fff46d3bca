"""Work in more than one repository: moves, visits, links, and subfolders of a folder without git."""

import pytest

from afterword import switch
from afterword.errors import Refused
from afterword.home import Home
from afterword.projects import commands
from afterword.sessions.claude_code_folders import slug
from afterword.write import repeats
from rig import rules
from rig.hooks import HookSession
from rig.machine import git, make_repository

PAGES = "The orders endpoint pages with an opaque cursor."
BUTTONS = "Buttons come from the design system."


@pytest.fixture
def api(machine, memory):
    memory.remember(BUTTONS)
    folder = make_repository(machine.folder / "work" / "api")
    with machine.memory(folder) as theirs:
        theirs.remember(PAGES, key="paging")
        rules.approve(theirs)
    return folder


def facts(machine, folder):
    with machine.memory(folder) as memory:
        return sorted(hit.text for hit in memory.list_records())


def filed_under(session, folder):
    """Do what Claude Code does at a start or a `/cd`."""
    session.folder, session.transcript = folder, session.machine.folder / slug(folder) / f"{session.id}.jsonl"
    return session


def verdict(session, command):
    answer = session.send("PreToolUse", tool_name="Bash", tool_input={"command": command})
    return answer.get("permissionDecision", "pass")


def test_the_persons_cd_moves_the_session_and_the_agents_does_not(machine, api):
    session = filed_under(HookSession(machine), machine.project)
    session.start()
    session.folder = make_repository(machine.project / "vendor" / "lib")
    session.tool("Read", file_path="notes.txt")
    session.call("memory_remember", text="We patch the library.", files=[str(session.folder / "notes.txt")])
    assert verdict(session, "npm install") == "pass"

    told = filed_under(session, api).prompt("carry on")
    assert PAGES in told and rules.PNPM in told and f"moved here from {machine.project}" in told
    assert PAGES not in session.prompt("and on")
    assert verdict(session, "npm install") == "deny"
    session.folder = machine.project  # the agent looks back
    session.capture(
        facts=[{"text": "The API is in Go."}, {"text": "The site is blue.", "files": [str(machine.project)]}]
    )
    assert facts(machine, api) == ["The API is in Go.", PAGES]
    assert facts(machine, machine.project) == [BUTTONS, "The site is blue.", "We patch the library."]


def test_a_preference_that_is_captured_after_a_move_stays_where_it_was_said(machine, api):
    session = filed_under(HookSession(machine), machine.project)
    session.start()
    session.prompt("In this repo, always indent with tabs")
    filed_under(session, api).prompt("Here, always run gofmt")
    said = [{"text": "Use tabs.", "quote": "always indent with tabs"}, {"text": "Run gofmt.", "quote": "run gofmt"}]
    session.capture(preferences=said)
    assert (facts(machine, machine.project), facts(machine, api)) == ([BUTTONS, "Use tabs."], ["Run gofmt.", PAGES])


def test_a_visited_repositorys_lesson_comes_with_its_error(machine, session, api):
    with machine.memory(api) as theirs:
        theirs.remember('On "ENOSPC inotify watch limit", set WATCH=0.', kind="lesson", reach="once")
    assert "WATCH" not in session.tool("Read", file_path=str(api / "notes.txt"))
    call = {"tool_name": "Bash", "tool_input": {"command": f"make -C {api}"}}
    told = session.send("PostToolUseFailure", **call, error="ENOSPC inotify watch limit reached")["additionalContext"]
    assert "(from the project api)" in told and "WATCH=0" in told


def test_a_session_moved_to_a_folder_that_is_off_stays_off_wherever_the_agent_goes(machine, api):
    switch.turn(Home(machine.home), api, off=True)
    session = filed_under(HookSession(machine), machine.project)
    session.start()
    assert filed_under(session, api).prompt("the quokka plan") == ""
    session.folder = machine.project
    session.prompt("more of the quokka plan")
    assert b"quokka" not in machine.stored_bytes()


@pytest.mark.parametrize("start", ["above", "beside"])
def test_a_repository_is_introduced_once_and_its_checks_hold_inside_it(machine, api, start):
    with machine.memory(api) as theirs:
        for number in range(60):
            theirs.remember(f"Queue number {number} drains into the warehouse table called events_{number}.")
        theirs.remember(PAGES, key="paging", reach="core")
    session = HookSession(machine, folder=api.parent if start == "above" else machine.project)
    assert PAGES not in session.start().get("additionalContext", "")
    told = session.tool("Read", file_path=str(api / "notes.txt"))
    assert "is the project api" in told and rules.PNPM in told and PAGES in told and len(told) < 2600
    assert session.tool("Read", file_path=str(api / "notes.txt")) == ""
    assert [verdict(session, line) for line in ("npm install", f"cd {api} && npm install")] == ["pass", "deny"]
    session.command("allow")
    assert verdict(session, f"cd {api} && npm install") == "pass"


def test_another_repositorys_checks_stop_the_first_edit_there_unless_it_is_off(machine, api):
    with machine.memory(api) as theirs:
        rules.approve(theirs, "Leave no TODO.", rules.NO_TODO)
    git(api, "worktree", "add", "-q", "-b", "spike", spike := machine.folder / "spike")
    session = HookSession(machine, in_process=False)
    session.start()

    def write(folder):
        call = {"file_path": f"{folder}/plan.txt", "content": "TODO"}
        return session.send("PreToolUse", tool_name="Write", tool_input=call).get("permissionDecision", "pass")

    assert [write(folder) for folder in (machine.project, "../work/api", spike)] == ["pass", "deny", "deny"]
    switch.turn(Home(machine.home), api, off=True)
    assert write(api) == "pass"


def test_two_repositories_of_one_name_are_both_introduced(machine, session, api):
    with machine.memory(namesake := make_repository(machine.folder / "old" / "api")) as theirs:
        theirs.remember("It speaks SOAP.")
    assert PAGES in session.tool("Read", file_path=str(api / "notes.txt"))
    assert "SOAP" in session.tool("Read", file_path=str(namesake / "notes.txt"))


def test_one_save_reaches_two_projects_on_their_own_branches_and_one_undo_takes_it_back(machine, memory, session, api):
    git(api, "switch", "-qc", "kafka")
    session.tool("Edit", file_path=str(api / "notes.txt"))
    with machine.memory(api) as theirs:
        paging = theirs.get("paging")
        planned = [
            {"text": "The API listens on 8123.", "key": "port", "files": [str(api / "notes.txt")]},
            {"text": "The site listens on 80.", "key": "port"},
            {"text": "Orders page by offset.", "supersedes": [paging.short_id]},
        ]
        session.capture(summary="Ports.", facts=planned)
        port = theirs.get("port")
        assert (port.files, port.branch, port.origin["branch"]) == (["notes.txt"], "kafka", "kafka")
        assert port.audience == theirs.workspace.project
        assert (memory.get("port").text, memory.get("port").branch) == ("The site listens on 80.", "")
        assert theirs.get("paging").text == "Orders page by offset."
        memory.undo(memory.log()[0].id)
    assert (facts(machine, api), facts(machine, machine.project)) == ([PAGES], [BUTTONS])


def test_nothing_is_told_or_kept_of_a_repository_that_is_off(machine, session, api):
    switch.turn(Home(machine.home), api, off=True)
    assert session.tool("Edit", file_path=str(api / "quokka.txt")) == ""
    reply = session.capture(
        facts=[{"text": "The quokka is here.", "files": [str(api / "notes.txt")]}, {"text": "Ours."}]
    )
    assert "Afterword is off in" in reply.text
    assert facts(machine, machine.project) == [BUTTONS, "Ours."]
    assert b"quokka" not in machine.stored_bytes()


def link(memory, name="api", is_linked=True):
    return commands.link(memory.workspace, commands.find(memory.workspace, name), is_linked=is_linked, dry_run=False)


def found(memory):
    return [(hit.text, hit.project) for hit in memory.recall("orders cursor")]


def test_a_linked_projects_facts_are_labelled_and_only_read(machine, memory, session, api):
    assert found(memory) == []
    link(memory)
    assert found(memory) == [(PAGES, "api")]
    assert f"(from the project api) {PAGES}" in session.prompt("how does the orders endpoint page with its cursor?")
    assert '"from_project": "api"' in session.call("memory_search", query="orders cursor").text
    assert "From the project api." in machine.afterword("recall", "orders cursor").stdout
    id = memory.recall("orders cursor")[0].id
    reply = session.capture(facts=[{"text": PAGES}, {"text": "By offset.", "supersedes": [id]}], retire=[id])
    assert reply.text.count("Left out") == 3
    with pytest.raises(Refused):
        memory.remember("By offset.", supersedes=id)
    assert (facts(machine, api), facts(machine, machine.project)) == ([PAGES], [BUTTONS])
    with machine.memory(api) as theirs:
        assert theirs.recall("buttons") == []
    switch.turn(Home(machine.home), api, off=True)
    assert found(memory) == []


def test_a_link_follows_rearrangements_and_undo(machine, memory, api):
    workspace = memory.workspace
    link(memory)
    commands.rename(workspace, commands.find(workspace, "api"), "back", dry_run=False)
    assert found(memory) == [(PAGES, "back")]
    with machine.memory(make_repository(machine.folder / "mono")) as mono:
        mono.remember("It has everything.")
    both = (commands.find(workspace, name) for name in ("back", "mono"))
    commands.merge(workspace, *both, teams={}, dry_run=False)
    assert found(memory) == [(PAGES, "mono")]
    memory.undo()
    assert [one.links for one in commands.listed(workspace) if one.is_here] == [["back"]]
    commands.forget(workspace, commands.find(workspace, "back"), dry_run=False)
    assert found(memory) == []
    memory.undo()
    link(memory, "back", is_linked=False)
    assert found(memory) == []
    memory.undo()
    assert found(memory) == [(PAGES, "back")]


def test_a_subfolder_shares_a_plain_folders_memory_until_it_is_split_off(machine):
    (drafts := machine.folder / "book" / "drafts").mkdir(parents=True)
    (drafts / "one.md").write_text("Once.\n")
    assert facts(machine, drafts) == []
    with machine.memory(drafts.parent) as book:
        book.remember("It is a novel.")
    with machine.memory(drafts) as inside:
        assert inside.remember("It opens well.", files=["one.md"]).files == ["drafts/one.md"]
        assert facts(machine, drafts.parent) == facts(machine, drafts) == ["It is a novel.", "It opens well."]
        done = commands.split(inside.workspace, str(drafts), teams={}, dry_run=False)
    assert "It is a novel." not in facts(machine, drafts)
    with machine.memory(drafts) as inside:
        inside.undo(done.changeset)
    assert "It is a novel." in facts(machine, drafts)


def test_a_home_folder_keeps_its_memory_to_itself(machine):
    (taxes := machine.user_home / "taxes").mkdir()
    with machine.memory(machine.user_home) as home:
        home.remember("The shell is zsh.")
    assert facts(machine, taxes) == []


@pytest.mark.parametrize("is_on", [True, False])
def test_a_subagent_is_told_of_its_task_and_its_files_and_its_parent_is_not(machine, memory, session, is_on):
    memory.workspace.configure({"recall.for_subagents": is_on}, project_only=False)
    memory.remember(PAGES)
    memory.remember("Page the orders endpoint by cursor.", kind="preference")
    memory.remember("The port is fixed by the firewall.", kind="decision", files=["notes.txt"])
    task = {"description": "Look", "prompt": "Check how the orders endpoint pages with its cursor"}
    changed = session.send("PreToolUse", tool_name="Agent", tool_input=task, tool_use_id="call").get(
        "updatedInput", task
    )
    assert changed["prompt"].startswith(task["prompt"]) and (PAGES in changed["prompt"]) == is_on
    assert "by cursor" in session.send("SubagentStart", agent_id="a1")["additionalContext"]
    assert "by cursor" not in changed["prompt"]
    read = {"agent_id": "a1", "tool_name": "Read", "tool_input": {"file_path": "notes.txt"}}
    assert ("firewall" in session.send("PreToolUse", **read).get("additionalContext", "")) == is_on
    assert session.send("PostToolUse", **read) == session.send("PreToolUse", **read) == {}
    assert "firewall" in session.tool("Read", file_path="notes.txt")


def test_a_session_that_ends_during_a_long_write_reports_no_problem(machine, memory, session):
    with memory.workspace.db.transaction():
        assert session.send("SessionEnd", reason="other") == {}
    assert not (machine.home / "problem").exists()


def test_a_visited_projects_fact_is_in_its_log_and_can_be_judged_and_forgotten(machine, session, api):
    session.tool("Read", file_path=str(api / "notes.txt"))
    session.capture(facts=[{"text": "The API is in Go.", "files": [str(api / "notes.txt")]}])
    with machine.memory(api) as theirs:
        (fact,) = (hit.record for hit in theirs.list_records() if "Go" in hit.text)
        assert theirs.log()[0].id == fact.changeset
        assert "left out" not in session.call("memory_save", summary="Checked.", wrong=[fact.short_id]).text
        assert repeats.verdicts(theirs.workspace.db, fact.project, "wrong") == {fact.id: 1}
    session.call("memory_forget", id=[fact.short_id])
    assert facts(machine, api) == [PAGES]
