"""Random branches, merges, saves and undos, against a small model of what holds where."""

import os
import random
import re

import pytest

from afterword import Refused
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


@pytest.mark.parametrize("seed", range(SEEDS))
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
