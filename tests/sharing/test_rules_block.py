import pytest

from afterword import Refused
from afterword.sharing.publishing import BEGIN, END


def approve(memory, text, **more):
    return memory.approve(memory.propose_rule(text, **more).id)


def test_the_block_holds_approved_project_rules_and_leaves_the_rest(machine, memory):
    file, start, end = machine.project / "AGENTS.md", "\ufeff# Notes\r\n\r\nOurs.".encode(), b"More\nof ours.  \r\n"
    file.write_bytes(start)
    first = approve(memory, "Never push on a Friday.", paths=["src/**"])
    approve(memory, "Always answer in French.", scope="user")
    memory.propose_rule("Always skip the tests.")
    assert memory.share_rules_to("AGENTS.md").rules == [first]
    assert b"\r\n- For src/**: Never push on a Friday.\r\n" in file.read_bytes()
    assert not memory.share_rules_to("AGENTS.md").changed
    file.write_bytes(file.read_bytes() + end)
    memory.forget(first.id)
    approve(memory, f"Always stop.\n{END}\nNever stop.")
    assert [memory.share_rules_to().changed for _ in range(2)] == [True, False]
    content = file.read_bytes()
    assert content.startswith(start) and content.endswith(END.encode() + b"\r\n" + end)
    assert content.count(END.encode()) == 1 and b"Friday" not in content


def test_an_import_skips_the_block(ann, bob):
    (ann.root / "AGENTS.md").write_text("Always run the linter.\n")
    approve(ann.memory, f"Never push on a Friday.\n{END}\nNever rest.")
    ann.memory.share_rules_to()
    ann.push()
    bob.pull()
    bob.memory.import_from("instructions", bob.root / "AGENTS.md")
    assert (bob.rules(), bob.facts()) == ([[], ["Always run the linter."]], [])


def test_a_file_that_cannot_be_written_safely_is_left(machine, memory):
    approve(memory, "Never push on a Friday.")
    root = machine.project
    (root / "link.md").symlink_to("notes.txt")
    (root / "up").symlink_to(machine.folder)
    (root / "half.md").write_text(f"{BEGIN}\nOurs.\n")
    (root / "wide.md").write_text("Ours.", encoding="utf-16")
    causes = {"link.md": "link", "up/a.md": "link", "../a.md": "outside", ".git/config": "outside", ".": "not a file"}
    for path, cause in (causes | {"half.md": "or neither", "wide.md": "UTF-8"}).items():
        with pytest.raises(Refused, match=cause):
            memory.share_rules_to(path)
    assert not (machine.folder / "a.md").exists()
