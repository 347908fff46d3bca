"""Facts linked to code, and to branches."""

import pytest

from rig.machine import commit, git

CODE = """\
import os

MAX_RETRIES = 3
TIMEOUT = 30


def send_invoice(invoice):
    for _ in range(MAX_RETRIES):
        post(invoice)


def other():
    return 1
"""


@pytest.fixture
def project(machine):
    commit(machine.project, {"billing/send.py": CODE})
    return machine.project


def edit(project, old, new):
    file = project / "billing/send.py"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new), newline="")


@pytest.mark.parametrize(
    ("fact", "old", "new", "stale"),
    [
        ("MAX_RETRIES is 3 for invoices.", "MAX_RETRIES = 3", "MAX_RETRIES = 5", True),
        ("MAX_RETRIES is 3 for invoices.", "MAX_RETRIES", "ATTEMPTS", True),
        ("MAX_RETRIES is 3 for invoices.", "TIMEOUT = 30", "TIMEOUT = 60", False),
        ("MAX_RETRIES is 3 for invoices.", "import os", "import os\nimport sys\n", False),
        ("MAX_RETRIES is 3 for invoices.", "\n", "\r\n", False),
        ("The invoice TIMEOUT is 30.", "TIMEOUT = 30", "TIMEOUT = 60", True),
        ("The invoice TIMEOUT is 30.", "return 1", "return 2", False),
        ("send_invoice posts each invoice.", "post(invoice)", "queue(invoice)", True),
        ("send_invoice posts each invoice.", "return 1", "return 2", False),
        ("This sends each invoice to the API.", "return 1", "return 2", True),
    ],
)
def test_only_a_change_to_the_described_code_makes_a_fact_stale(memory, project, fact, old, new, stale):
    memory.remember(fact, files=[project / "billing/send.py"])
    assert not memory.recall("invoice")[0].stale
    edit(project, old, new)
    assert memory.recall("invoice")[0].stale == stale
    assert (fact not in memory.briefing()) == stale


def test_a_rename_is_followed_and_a_deletion_is_stale(memory, project, session):
    memory.remember("MAX_RETRIES is 3 for invoices.", kind="lesson", files=["billing/send.py"])
    git(project, "mv", "billing/send.py", "billing/post.py")
    assert not memory.recall("invoices")[0].stale
    commit(project)
    assert not memory.recall("invoices")[0].stale
    assert "MAX_RETRIES is 3" in session.tool("Read", file_path=str(project / "billing/post.py"))
    (project / "billing/post.py").unlink()
    assert memory.recall("invoices")[0].stale


def test_the_next_capture_that_touches_the_file_is_asked_and_can_confirm(memory, project, session):
    fact = memory.remember("send_invoice retries each invoice.", files=["billing/send.py"])
    edit(project, "post(invoice)", "post(invoice, quiet=True)")
    session.tool("Edit", file_path=str(project / "billing/send.py"))
    session.work()
    span = session.stop()
    brief = session.brief(span)
    assert '"confirm": ["ID"]' in brief
    assert f"has changed\n- [{fact.short_id}]" in brief
    session.call("memory_save", span=span, confirm=[fact.short_id])
    assert [(hit.id, hit.stale) for hit in memory.recall("invoice")] == [(fact.id, False)]


@pytest.mark.parametrize("committed_first", [True, False])
def test_a_branchs_fact_is_labelled_elsewhere_until_a_squash_merge_brings_its_code(memory, project, committed_first):
    memory.remember("MAX_RETRIES is 3.", key="retries", files=["billing/send.py"])
    git(project, "switch", "-qc", "patient")
    edit(project, "MAX_RETRIES = 3", "MAX_RETRIES = 9")
    if committed_first:
        commit(project)
    memory.remember("MAX_RETRIES is 9.", key="retries", files=["billing/send.py"])
    commit(project)
    assert memory.recall("MAX_RETRIES")[0].branch is None
    git(project, "switch", "-q", "main")
    (hit,) = memory.recall("MAX_RETRIES")
    assert (hit.branch, hit.replaced, hit.stale) == ("patient", "MAX_RETRIES is 3.", False)
    assert "unmerged branch patient. It replaced: MAX_RETRIES is 3." in memory.briefing()
    git(project, "merge", "--squash", "patient")
    commit(project)
    git(project, "branch", "-D", "patient")
    (hit,) = memory.recall("MAX_RETRIES")
    assert (hit.branch, hit.stale) == (None, False)


def test_a_fact_with_no_files_loses_its_label_at_the_merge(memory, project):
    git(project, "switch", "-qc", "queue")
    commit(project)
    memory.remember("Invoices go through a queue.")
    git(project, "switch", "-q", "main")
    assert memory.recall("queue")[0].branch == "queue"
    git(project, "merge", "-q", "queue")
    assert memory.recall("queue")[0].branch is None
