import json
import re
import subprocess
import sys

import pytest

from rig.machine import ROOT

pytestmark = pytest.mark.slow

LESSON = "Kiln logs are kept in Celsius."


def turn(prompt, activity=2):
    files = [["Edit", "../../kiln/log.py"]] if activity > 2 else []
    return {"prompt": prompt, "reply": "Done.", "activity": activity, "files": files, "commands": []}


PROJECT = {
    "name": "kiln",
    "lessons": [
        {"text": "A label: temperatures are metric.", "first": "0.0", "repeats": ["0.1", "1.0"]},
        {"text": "A label: glazes are sorted.", "first": "0.1", "repeats": ["2.0"]},
    ],
    "conversations": [
        {"date": "2024-03-01", "turns": [turn("Keep the kiln logs in Celsius", 25), turn("Sort the glazes")]},
        {"date": "2024-03-02", "turns": [turn("Celsius, and to one decimal place", 25)]},
        {"date": "2024-03-02", "turns": [turn("I said to sort them")]},
    ],
}


@pytest.fixture
def run(tmp_path, way):
    (file := tmp_path / "data.json").write_text(json.dumps({"projects": [PROJECT]}))

    def run(work, *arguments, plan=None):
        command = [sys.executable, ROOT / "benchmarks/repeats.py", file, tmp_path / work, *arguments]
        if arguments[0] == "step":
            command += ["--model", "none", "--way", way] if plan is None else ["-"]
        done = subprocess.run(command, input=json.dumps(plan), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("way", ["fork"])
def test_the_end_of_a_conversation_is_captured_when_the_person_goes_idle(run):
    run("work", "step", "kiln")
    assert "## Capture 0.1.idle" in run("work", "step", "kiln", plan={})


@pytest.mark.parametrize("way", ["quiet", "hasty"])
def test_a_project_is_played_replayed_judged_and_scored(run, tmp_path):
    first = run("work", "step", "kiln")
    assert "USER: Keep the kiln logs in Celsius" in first
    assert first.count("logs in Celsius") == 1
    assert "## The tool memory_save" in first
    assert "Sort the glazes" not in first
    assert "A label" not in first
    assert "one more try" in run("work", "step", "kiln", plan={"facts": 7})

    second = run("work", "step", "kiln", plan={"facts": [{"text": LESSON, "kind": "decision"}]})
    assert "## Capture 1.0" in second
    assert "## The tool memory_save" not in second
    id = re.search(rf"\[(\w+)\].*{LESSON}", second)[1]
    better = {"text": "Kiln logs are in Celsius, to one decimal place.", "kind": "decision", "supersedes": [id]}
    assert "Finished, with 2 captures saved" in run("work", "step", "kiln", plan={"facts": [better]})
    assert "Finished, with 2 captures saved" in run("again", "step", "kiln", "--plans", tmp_path / "work")

    run("work", "sheets")
    run("again", "sheets")
    judge = tmp_path / "work/judge/kiln"
    sheet = (judge / "carries.md").read_text()
    assert sheet == (tmp_path / "again/judge/kiln/carries.md").read_text()
    assert id not in sheet
    assert "afterword" not in sheet.lower()

    carriers = [int(number) for number in re.findall(rf"(?m)^(\d+)\. .*{LESSON}", sheet)]
    (judge / "carries.json").write_text(json.dumps({"1": carriers, "2": []}))
    (judge / "own.json").write_text(json.dumps({"own": [1, 2], "wrong": [2]}))
    assert re.search(r"\| kiln \| 0.33 of 3 \| 0.50 of 2 \| \d+ \| 1 of 2 \|", run("work", "score"))
