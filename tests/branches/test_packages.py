"""A package of a monorepo is a scope for keys and handoffs."""

import pytest

from rig.hooks import HookSession
from rig.machine import commit


@pytest.fixture
def packages(machine):
    commit(
        machine.project, {"web/package.json": "{}", "web/src/app.js": "", "billing/pyproject.toml": "", "docs/a": ""}
    )
    with machine.memory(machine.project / "web/src") as web, machine.memory(machine.project / "billing") as billing:
        for memory, port, runner in ((web, 5173, "vitest"), (billing, 8000, "pytest")):
            facts = [{"text": f"The dev port is {port}.", "key": "dev-port"}, {"text": f"Tests run with {runner}."}]
            report = memory.save({"summary": f"Set up {runner}.", "forward": [f"Open {port}"], "facts": facts})
            assert (report.close, report.conflicts) == ([], [])
        yield web, billing


def test_each_package_has_its_own_keys_facts_and_handoff(packages):
    web, billing = packages
    assert (web.get("dev-port").text, billing.get("dev-port").text) == (
        "The dev port is 5173.",
        "The dev port is 8000.",
    )
    assert [word in web.briefing() for word in ("5173", "vitest", "8000", "pytest", "only in")] == [1, 1, 0, 0, 0]
    assert billing.get_state("session").body["forward"] == ["Open 8000"]
    assert [hit.text for hit in web.relevant("What is the dev port?")] == ["The dev port is 5173."]
    assert [record.text for record in web.history("dev-port")] == ["The dev port is 5173."]


def test_outside_a_package_its_facts_are_labelled(packages, memory):
    web, _ = packages
    assert "(only in web/) Tests run with vitest." in memory.briefing()
    assert "billing/ on main" in memory.briefing()
    found = {hit.text: hit.package for hit in web.recall("dev port", types=["fact"])}
    assert found == {"The dev port is 5173.": None, "The dev port is 8000.": "billing"}


def test_a_package_shadows_the_project_and_shares_its_warnings(packages, memory, machine):
    web, _ = packages
    memory.save({"warnings": ["Releases are frozen"], "facts": [{"text": "The dev port is 80.", "key": "dev-port"}]})
    assert "Releases are frozen" in web.briefing() and "port is 80." not in web.briefing()
    with machine.memory(machine.project / "docs") as docs:
        assert docs.get("dev-port").text == "The dev port is 80."


def test_a_correction_stays_where_its_fact_holds(packages, memory):
    web, billing = packages
    assert web.remember("The dev port is 5174.", key="dev-port").package == "web"
    assert web.remember("Releases are on Fridays.", key="release").package == ""
    web.save({"facts": [{"text": "Releases are on Mondays.", "supersedes": "release"}]})
    assert (billing.get("release").text, billing.get("dev-port").text) == (
        "Releases are on Mondays.",
        "The dev port is 8000.",
    )


def test_a_session_belongs_to_the_package_that_it_began_in(packages, machine, memory):
    session = HookSession(machine)
    session.start()
    session.folder = machine.project / "web"
    session.capture(summary="Worked across the repository.")
    assert "Where main left off" in memory.briefing()
