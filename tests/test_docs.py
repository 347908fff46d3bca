"""The docs agree with the code."""

import re
import runpy
import sys

import pytest

from afterword import Memory
from rig.machine import ROOT, commit

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_generated_pages_have_not_drifted():
    for file, text in runpy.run_path(ROOT / "docs/reference.py")["pages"]().items():
        assert file.read_text(encoding="utf-8") == text, "Run docs/reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_names_every_method_and_its_example_runs(machine):
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    methods = {name for name in dir(Memory) if not name.startswith("_")} - {"open", "close"}
    assert [name for name in methods if f"`{name}`" not in text] == []
    example = re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]
    done = machine.run(sys.executable, "-c", example, PYTHONPATH=str(ROOT / "runtime"))
    assert "Next: Update the proxy" in done.stdout, done.stderr


def test_the_example_in_the_capture_skill_is_a_valid_plan(machine):
    example = re.search(r"```json\n(.*?)```", (ROOT / "skills/capture-work/SKILL.md").read_text(), re.DOTALL)[1]
    commit(machine.project, {"billing/export.py": ""})
    assert machine.json("save", "-", input=example)["flags"] == []
