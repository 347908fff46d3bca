"""Two weeks of work through the real hooks, after which a briefing has no false or dead line."""

import re

import pytest

from rig.hooks import HookSession
from rig.machine import commit, git


def captured(machine, **plan):
    """Start a session, and capture its work."""
    session = HookSession(machine)
    session.start()
    session.prompt("Carry on")
    reply = session.call("memory_save", span=session.stop(), **plan)
    assert not reply.is_error, reply.text
    session.stop(".", continued=True)


def told(machine):
    briefing = HookSession(machine).start()["additionalContext"]
    return sorted(re.findall(r"(?m)^(?:- (?:\[\w+\] )?|Summary: )(.*)", briefing))


def fact(key, text, **more):
    return {"key": key, "text": text, "reach": "core", **more}


def merge(root, name, how):
    git(root, "switch", "-q", "main")
    commit(root, {"NEWS": f"Before {name}\n"})
    if how == "squash":
        git(root, "merge", "-q", "--squash", name)
        commit(root, message=f"Squash {name}")
    elif how == "rebase":
        git(root, "rebase", "-q", "main", name)
        git(root, "switch", "-q", "main")
        git(root, "merge", "-q", "--ff-only", name)
    else:
        git(root, "merge", "-q", "--no-edit", name)
    git(root, "branch", "-qD", name)


@pytest.mark.slow
def test_a_dozen_merged_branches_a_maintenance_branch_and_a_reversal(machine, memory, clock):
    root = machine.project
    (machine.home / "config.toml").write_text("[capture]\nthreshold = 1\n")
    facts = [fact("release", "The next release is 8.5.0."), fact("pager", "Long output goes through less.")]
    captured(machine, summary="Planned 8.5.", next=["Fix the short help"], warn=["Do not release yet"], facts=facts)
    git(root, "switch", "-qc", "stable")
    commit(root, {"VERSION": "8.4.3\n"})
    facts = [fact("release", "The next release is 8.4.3.", ships=False)]
    captured(machine, summary="Began 8.4.3.", next=["Tag 8.4.3"], warn=["Only fixes go here"], facts=facts)

    special = {
        1: {"close": ["Fix the short help"]},
        3: {"after_merge": ["Run the migration"]},
        5: {"close": ["Run the migration", "Do not release yet"]},
        7: {"facts": [fact("pager", "Long output goes through our own pager.", ships=True)]},
        11: {"after_merge": ["Rebuild the docs"]},
    }
    for day in range(12):
        clock.advance(days=1)
        name, how = f"work-{day}", ("merge", "squash", "rebase")[day % 3]
        git(root, "switch", "-qc", name, "main")
        commit(root, {f"part{day}.py": f"def part{day}():\n    return {day}\n"})
        plan = {"summary": f"{name} waits for review.", "facts": [fact("parts", f"The last part is number {day}.")]}
        plan |= {"next": [f"Open a PR for {name}"], "warn": [f"Do not format {name} yet"]} | special.get(day, {})
        captured(machine, **plan)
        merge(root, name, how)
        if day == 7:
            pager = git(root, "rev-parse", "HEAD").strip()
        if day == 8:
            git(root, "merge", "-q", "--no-edit", "stable")
        if day == 9:
            git(root, "revert", "--no-edit", pager)

    clock.advance(days=1)
    assert told(machine) == [
        "Long output goes through less.",
        "Next: Rebuild the docs",
        "Planned 8.5.",
        "The last part is number 11.",
        "The next release is 8.5.0.",
        "stable (2027-01-03): Began 8.4.3.",
    ]
    assert re.search(r"left off \(.*; since then, \d\d commits\)", memory.briefing())
    git(root, "switch", "-q", "stable")
    on_stable = " ".join(told(machine))
    assert ("8.4.3." in on_stable, "8.5.0" in on_stable, "work-" in on_stable) == (True, False, False)
