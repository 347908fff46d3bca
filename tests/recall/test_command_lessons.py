"""A lesson about a command comes with its result."""

import pytest

from afterword.recall import command_lessons
from rig.hooks import HookSession
from rig.machine import git

LESSON = "`make firmware` without BOARD=rev2 builds for the old board."


@pytest.mark.parametrize(
    ("lesson", "line", "is_named"),
    [
        (LESSON, "make firmware", True),
        (LESSON, "cd board && V=1 make -j4 firmware | tail", True),
        (LESSON, "make test", False),
        (LESSON, "make firmware-docs", False),
        (LESSON, 'git commit -m "make firmware faster"', False),
        (LESSON, "echo 'make firmware", False),
        (LESSON.replace("`", ""), "make firmware", True),
        ("Run `make firmware BOARD=rev2`, or it builds for the old board.", "make firmware", True),
        ("`./flash.sh` erases the calibration.", "./flash.sh /dev/ttyUSB0", True),
        ("`npm run seed` wipes the local data.", "npm run build", False),
        ("Clear the cache to make sure of a clean build.", "make", False),
    ],
)
def test_a_lesson_must_name_the_command_that_ran(memory, lesson, line, is_named):
    memory.remember(lesson, kind="lesson")
    assert bool(command_lessons.about(memory.workspace, line)) is is_named


def test_it_comes_once_with_a_command_that_succeeds_and_stops_nothing(session, memory):
    memory.remember(LESSON, kind="lesson")
    assert session.may("Bash") == "pass"
    assert "old board" in session.tool("Bash", command="make firmware")
    assert session.tool("Bash", command="make firmware") == ""


def test_the_setting_turns_it_off(session, memory):
    memory.remember(LESSON, kind="lesson")
    memory.configure({"recall.on_command": False})
    assert session.tool("Bash", command="make firmware") == ""


def test_another_branchs_lesson_stays_there(machine, memory):
    git(machine.project, "switch", "-qc", "side")
    memory.remember(LESSON, kind="lesson", scope="branch")
    git(machine.project, "switch", "-q", "main")
    assert HookSession(machine).tool("Bash", command="make firmware") == ""


def test_an_approved_plan_is_searched_like_a_prompt(session, memory):
    memory.remember("The zebra_queue drains at midnight.")
    assert "midnight" in session.prompt("Implement the following plan:\n\n# Drain zebra_queue sooner")
