"""A check does nothing until the person approves it, and they see what it would do first."""

import json
from contextlib import closing

import pytest

from afterword.checks import Act, judge, trial
from afterword.errors import InvalidInput
from afterword.write import review
from rig.fleet import Fleet
from rig.machine import git

RULE = "Use pnpm, not npm."
NPM = {"command": r"^npm\b", "breaks": "npm install", "fine": "pnpm install"}
WIDER = NPM | {"command": r"^np[mx]\b"}


def stopped(memory):
    return [line for line in ("npm test", "npx tsc") if judge(Act("command", line), memory.rules())]


def log(memory, *entries):
    workspace = memory.workspace
    rows = [("s", workspace.project, at, kind, text) for at, (kind, text) in enumerate(entries)]
    with workspace.db.transaction():
        workspace.db.execute_many("INSERT INTO activity (session, project, at, kind, text) VALUES (?,?,?,?,?)", rows)


@pytest.fixture
def fleet(machine):
    with closing(Fleet(machine.folder, machine.project)) as found:
        yield found


def test_an_edited_check_waits_and_the_approved_one_holds_meanwhile(memory):
    rule = memory.propose_rule(RULE, check=NPM)
    assert stopped(memory) == []
    memory.approve(rule.id)
    edited = memory.revise(rule.id, check=WIDER)
    edited = memory.revise(edited.id, why="It is faster.")
    assert (edited.status, stopped(memory)) == ("pending", ["npm test"])
    memory.approve(edited.id)
    assert (len(memory.rules()), stopped(memory)) == (1, ["npm test", "npx tsc"])
    memory.undo()
    assert stopped(memory) == ["npm test"]
    assert (memory.revise(rule.id, check=None).status, stopped(memory)) == ("active", [])


def test_a_check_that_redaction_would_spoil_is_refused(memory):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    with pytest.raises(InvalidInput, match="looks like a secret"):
        memory.propose_rule("No tokens.", check={"path": "*", "adds": "ghp_", "breaks": token, "fine": "a"})


def test_whoever_approves_sees_the_trial(memory):
    log(memory, *[("command", "ls")] * 1466, *[("command", f"cd web && npm run {n}") for n in range(4)])
    rule = memory.propose_rule(RULE, check=NPM)
    question = review.question(memory.workspace, "memory_review", {"approve": [rule.id]})
    assert "shell commands that start with the pattern `^npm\\b`" in question
    assert "would have stopped 4 of your last 1,470 commands" in question
    assert question.count("cd web") == 3 and "npm run 0" not in question and "Careful" not in question


def test_a_trial_counts_what_its_check_watches(memory):
    first = [("prompt", "Fix a"), ("read", ".env"), ("edit", "a.py"), ("command", "pytest"), ("command", "cat .env")]
    log(memory, *first, ("prompt", "Why?"), ("read", "a.py"), ("prompt", "Fix b"), ("edit", "b.py"))
    env = memory.propose_rule("Keep out of it.", check={"read": ".env", "breaks": ".env", "fine": "a"})
    assert trial.of(memory.workspace, env) == ("reads", 3, 2, ["cat .env", ".env"])
    tested = memory.propose_rule("Test.", check={"after": "*.py", "run": "pytest", "breaks": "a.py", "fine": "pytest"})
    assert trial.of(memory.workspace, tested) == ("turns with edits", 2, 1, ["Fix b"])


def test_rules_add_and_test(machine):
    run = machine.afterword
    assert "no recent commands" in run("rules", "add", RULE, "--check", json.dumps(NPM)).stdout
    assert RULE in run("rules", "test", "cd web && CI=1 npm test").stdout
    assert run("rules", "test", "echo npm test").stdout == "No check stops it.\n"
    dist = {"path": "dist", "breaks": "dist/a", "fine": "a"}
    [rule] = machine.json("rules", "add", "Leave dist alone.", "--pending", "--check", json.dumps(dist))
    assert machine.json("rules", "test", "--write", "dist/b")["stopped_by"] == []
    assert machine.json("rules", "test", "--write", "dist/b", "--rule", rule["id"])["stopped_by"] == [rule["id"]]
    assert "dist" not in run("rules", "test", "--rule", rule["id"], CLAUDECODE="1").stdout
    assert "It is not JSON" in run("rules", "add", "A.", "--check", "{").stderr
    assert "needs `breaks`" in run("rules", "add", "A.", "--check", '{"read": "a"}').stderr


def test_one_undo_takes_back_an_added_rule(machine, memory):
    assert "is active" in machine.afterword("rules", "add", RULE).stdout
    memory.undo()
    assert memory.rules("active") + memory.rules("pending") == []


def test_an_alarming_check_is_not_activated_unasked(machine, memory):
    log(memory, *[("command", "ls")] * 8, *[("command", "npm test")] * 2)
    said = machine.afterword("rules", "add", RULE, "--check", json.dumps(NPM)).stdout
    assert "Careful: " in said and "20% of them" in said and "is pending" in said


def test_a_teammates_check_waits_and_so_does_their_change_to_it(fleet):
    ann, bob = fleet.joined("ann", "bob", team=True)
    rule = ann.approve(ann.propose_rule(RULE, check=NPM).id)
    fleet.settle()
    assert stopped(bob) == []
    bob.approve(rule.id)
    assert stopped(bob) == ["npm test"]
    with ann.workspace.change("edit").applying() as change:
        change.restate(ann.get(rule.id), "updated", check=WIDER)
    fleet.settle()
    assert "npx tsc" not in stopped(bob)


@pytest.mark.parametrize("check", [NPM | {"command": "("}, {"command": {"a": []}}])
def test_a_teammates_faulty_check_stops_nothing(fleet, check):
    ann, bob = fleet.joined("ann", "bob", team=True)
    with ann.workspace.change("rule").applying() as change:
        rule = change.add("rule", RULE, status="pending", check=check)
    ann.approve(rule.id)
    fleet.settle()
    question = review.review_question(bob.workspace, [bob.get(rule.id)])
    assert "will stop nothing" in question
    bob.approve(rule.id)
    assert stopped(bob) == []


def test_an_approved_check_reaches_the_persons_other_machine(fleet):
    desk, laptop = fleet.joined("desk", "laptop")
    rule = desk.approve(desk.propose_rule(RULE, check=NPM).id)
    edited = desk.revise(rule.id, check=WIDER)
    fleet.settle()
    assert stopped(laptop) == ["npm test"]
    laptop.approve(edited.id)
    fleet.settle()
    assert (len(desk.rules()), stopped(desk)) == (1, ["npm test", "npx tsc"])


def test_an_imported_check_waits(machine, memory):
    memory.approve(memory.propose_rule(RULE, check=NPM).id)
    file, other = machine.folder / "export.jsonl", {"AFTERWORD_HOME": str(machine.folder / "other")}
    file.write_text(machine.afterword("export").stdout)
    assert not machine.afterword("import", "jsonl", file, **other).returncode
    [rule] = machine.json("rules", "list", **other)
    assert (rule["status"], rule["check"]) == ("pending", NPM)


def test_a_check_on_added_text_is_tried_on_what_git_has(machine, memory):
    rule = memory.propose_rule("No any.", check={"path": "*.ts", "adds": ": any", "breaks": "a: any", "fine": "a: B"})
    before = trial.of(memory.workspace, rule).total
    (machine.project / "a.ts").write_text("let a: any\n"), (machine.project / "b.ts").write_text("let b: B\n")
    git(machine.project, "add", "."), git(machine.project, "commit", "-qm", "Add two")
    (machine.project / "a.ts").write_text("let a: any\nlet c: C\n")
    assert trial.of(memory.workspace, rule) == ("changes to a file", before + 3, 1, ["a.ts"])


@pytest.mark.parametrize("where", ["../beside", ".claude/worktrees/inside"])
def test_a_file_is_named_from_the_checkout_that_holds_it(machine, memory, where):
    generated = {"path": "src/gen/**", "breaks": "src/gen/a", "fine": "a"}
    memory.approve(memory.propose_rule("Leave generated code alone.", check=generated).id)
    asked = [(f"echo > {where}/src/gen/a",), (f"cd {where}/src; tee gen/a",), ("--write", f"{where}/src/gen/a")]
    assert not machine.json("rules", "test", *asked[0])["stopped_by"]
    git(machine.project, "worktree", "add", "-q", "--detach", where)
    assert all(machine.json("rules", "test", *one)["stopped_by"] for one in asked)


def test_what_is_said_of_a_rule_is_what_happened(machine, memory):
    rule = memory.approve(memory.propose_rule(RULE, check=NPM).id)
    machine.afterword("rules", "retire", rule.id)
    assert "restored 1 rule" in machine.afterword("undo").stdout
    machine.afterword("off")
    answer = machine.afterword("rules", "test", "npm test")
    assert "Stopped" not in answer.stdout and " off " in answer.stderr
