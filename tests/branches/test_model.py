"""Random branches, merges, saves and undos, against a small model of what holds where."""

import os
import random
import re

import pytest

from afterword import Memory, Refused
from rig import long_runs
from rig.machine import commit, git

KEYS = ("alpha", "beta", "gamma")
SEEDS = int(os.environ.get("AFTERWORD_BRANCH_SEEDS", "6"))


class Model:
    """Each line of work is a list of standing saves. A save maps keys to values, and None retires the value seen."""

    def __init__(self):
        self.lines = {"main": []}
        self.unmerged = {}  # whether each branch has a commit that main lacks

    def holds(self, line):
        trunk = self._fold({}, self.lines["main"])
        return trunk if line == "main" else self._fold(trunk, self.lines[line])

    @staticmethod
    def _fold(values, saves):
        values, own = dict(values), set()
        for _, key, value, retired in saves:
            if value:
                values[key] = value
            elif values.get(key) == retired or key in own:
                values.pop(key, None)
            own.add(key)
        return values


@pytest.mark.parametrize("seed", long_runs.first(2, range(SEEDS)))
def test_memory_agrees_with_the_model(machine, memory, seed):
    rng, model, root, line = random.Random(seed), Model(), machine.project, "main"
    names = (f"branch-{number}" for number in range(99))
    for step in range(24):
        others = [name for name in model.lines if name != "main"]
        action = rng.choice(
            ["save"] * 4
            + ["retire", "undo", "undo", "commit", "commit", "cut", "cut", "switch", "merge", "merge", "drop"]
        )
        if action == "save":
            key, value = rng.choice(KEYS), f"v{step}"
            saved = memory.save({"summary": "Work.", "facts": [{"text": f"{key} is {value}", "key": key}]})
            model.lines[line].append((saved.changeset, key, value, None))
        elif action == "retire" and (values := model.holds(line)):
            key = rng.choice(sorted(values))
            if line == "main" or all(save[1] != key for save in model.lines[line]):
                model.lines[line].append((memory.save({"retire": [key]}).changeset, key, None, values[key]))
        elif action == "undo" and (saves := [save for save in model.lines[line] if save[0]]):
            save = rng.choice(saves)
            later = model.lines[line][model.lines[line].index(save) + 1 :]
            try:
                memory.undo(save[0])
            except Refused:
                assert any(other[1] == save[1] for other in later), "only a later change to its key blocks an undo"
            else:
                model.lines[line].remove(save)
        elif action == "commit":
            commit(root, {f"{step}.txt": f"Step {step}\n"})
            model.unmerged[line] = True
        elif action == "cut":
            git(root, "switch", "-qc", line := next(names), "main")
            model.lines[line] = []
        elif action == "switch":
            git(root, "switch", "-q", line := rng.choice(sorted(model.lines)))
        elif action in ("merge", "drop") and others:
            name = rng.choice(others)
            git(root, "switch", "-q", line := "main")
            if action == "merge" and model.unmerged.get(name):
                how = rng.choice(
                    [["merge", "--no-edit"], ["merge", "--no-ff", "--no-edit"], ["merge", "--squash"], None]
                )
                git(root, *([*how, name] if how else ["cherry-pick", f"main..{name}"]))
                commit(root)
                before, after = model.holds("main"), model.holds(name)
                changed = {key for _, key, value, _ in model.lines[name] if value or before.get(key) != after.get(key)}
                model.lines["main"] += [(None, key, after.get(key), before.get(key)) for key in sorted(changed)]
            git(root, "branch", "-D", name)
            del model.lines[name]
        facts = memory.briefing().partition("## Facts")[2]
        assert sorted(re.findall(r"(\w+) is (v\d+)", facts)) == sorted(model.holds(line).items()), (step, action, line)


class Graph:
    """Commits, each of which makes some changes or takes one back. A change gives one key a new value."""

    def __init__(self):
        self.lines = {"main": []}  # the (change, whether it is made) of each commit, earliest first
        self.values = {}  # of each change: its key and its value

    def standing(self, line):
        last = {change: is_made for commit in self.lines[line] for change, is_made in commit}
        return sorted(change for change, is_made in last.items() if is_made)

    def holds(self, line):
        return dict(self.values[change] for change in self.standing(line))


@pytest.mark.parametrize("seed", long_runs.first(2, range(SEEDS)))
def test_what_holds_follows_gits_history_on_two_machines(machine, memory, seed):
    """Main, short branches and a lasting one each change code and say so. A second machine pulls main and imports."""
    rng, graph, root = random.Random(seed), Graph(), machine.project
    git(machine.folder, "clone", "-q", root, clone := machine.folder / "clone")
    git(root, "branch", "stable")
    main, stable_release = graph.lines["main"], None

    def work(step, key, **fact):
        (root / f"{step}.txt").write_text(f"Step {step}\n")
        if rng.random() < 0.5:
            commit(root)
        memory.save({"facts": [{"text": f"{key} is v{step}", "key": key, "files": [f"{step}.txt"], **fact}]})
        if git(root, "status", "--porcelain"):
            commit(root)
        graph.values[step] = key, f"v{step}"
        return [(step, True)]

    def told(reader):
        return dict(re.findall(r"(?m)^- \[\w+\] (\w+) is (v\d+)(?: \(\d+.txt\))?$", reader.briefing()))

    for step in range(10):
        action = rng.choice(["work", "work", "branch", "branch", "stable", "revert", "revert", "reset", "sync"])
        if action == "work":
            main.append(work(step, rng.choice(KEYS)))
        elif action == "branch":
            git(root, "switch", "-qc", "fix")
            made = work(step, rng.choice(KEYS), ships=True)
            git(root, "switch", "-q", "main")
            if how := rng.choice([["merge", "--ff-only"], ["merge", "--squash"], ["cherry-pick"], None]):
                git(root, *how, "fix")
                if "--squash" in how:
                    commit(root)
                main.append(made)
            git(root, "branch", "-D", "fix")
        elif action == "stable":
            git(root, "switch", "-q", "stable")
            work(step, "alpha", ships=False)
            stable_release = f"v{step}"
            git(root, "switch", "-q", "main")
            git(root, "merge", "--no-ff", "--no-edit", "stable")
            main.append([])
        elif action == "revert" and (back := [at for at in range(len(main)) if _can_revert(main, at)]):
            at = rng.choice(back)
            git(root, "revert", "--no-edit", f"HEAD~{len(main) - 1 - at}")
            main.append([(change, not is_made) for change, is_made in main[at]])
        elif action == "reset" and main:
            git(root, "reset", "--hard", "HEAD~")
            main.pop()
        assert told(memory) == graph.holds("main"), (step, action)
        if action == "sync" or step == 9:
            git(clone, "fetch", "-q")
            git(clone, "reset", "--hard", "origin/main")
            with (file := machine.folder / "all.jsonl").open("w") as opened:
                memory.export(opened)
            with Memory.open(clone, machine.folder / "second") as second:
                second.import_from("jsonl", file)
                there = told(second)
            # It cannot tell work that was reset before it fetched from work that is yet to come, and marks both.
            assert there.items() <= graph.holds("main").items(), step
            latest = {graph.values[change][0]: change for commit in main for change, _ in commit}
            assert all(key in there for key in graph.holds("main") if _is_last(graph, key, latest[key])), step
    git(root, "switch", "-q", "stable")
    assert told(memory).get("alpha") == stable_release


def _can_revert(commits, at):
    """Say whether a commit is the last to have touched its change."""
    return commits[at] and all(not later or later[0][0] != commits[at][0][0] for later in commits[at + 1 :])


def _is_last(graph, key, change):
    """Say whether a change stands, and nothing was ever saved under its key afterwards."""
    return change in graph.standing("main") and change == max(
        one for one in graph.values if graph.values[one][0] == key
    )
