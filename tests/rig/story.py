"""A branch that disagrees with main, and the ways to merge it."""

from rig.machine import commit, git

OURS, ARGPARSE = "Options are parsed by our own OptionParser.", "Options are parsed by argparse."
FLAG, WARNING = "The --legacy flag keeps the old output.", "Run the migration before deploying"


class Story:
    """Main knows two facts. A branch replaces one, retires the other, and leaves a step for after the merge."""

    def __init__(self, machine, memory):
        self.machine, self.memory, self.root = machine, memory, machine.project
        commit(self.root, {"cli.py": "class OptionParser:\n    pass\n"})
        memory.remember(OURS, key="parser")
        self.flag = memory.remember(FLAG)
        self.plan = {
            "summary": "Swapped the library.",
            "forward": ["Document the new options"],
            "after_merge": [WARNING],
            "facts": [{"text": ARGPARSE, "key": "parser", "kind": "decision"}],
            "retire": [self.flag.id],
        }

    def git(self, *arguments, at=None):
        return git(at or self.root, *arguments)

    def begin(self, name="feature", *, worktree=False):
        if not worktree:
            self.git("switch", "-qc", name)
            return self.root
        self.git("worktree", "add", "-q", "-b", name, folder := self.machine.folder / name)
        return folder

    def edit(self, at=None):
        ((at or self.root) / "cli.py").write_text("import argparse\nparser = argparse.ArgumentParser()\n")

    def save(self, at=None, **plan):
        with self.machine.memory(at) as memory:
            return memory.save(plan or self.plan)

    def delete(self, name="feature"):
        if (folder := self.machine.folder / name).exists():
            self.git("worktree", "remove", "--force", folder)
        self.git("branch", "-D", name)

    def told(self, at=None):
        """Which side of the story a briefing tells. It fails on a mixture."""
        with self.machine.memory(at) as memory:
            text = memory.briefing()
            assert [hit.text for hit in memory.relevant("How are options parsed?")] == [memory.get("parser").text]
        assert "unmerged" not in text and "STALE" not in text
        sides = {(True, True, False, False): "main's", (False, False, True, True): "the branch's"}
        return sides.get(tuple(part in text for part in (OURS, FLAG, ARGPARSE, WARNING)), text)


def merge(story, how, name="feature", at=None):
    if how != "fast-forward":
        commit(at or story.root, {"other.txt": f"Main has moved on before {name}.\n"})
    if how == "squash":
        story.git("merge", "-q", "--squash", name, at=at)
        commit(at or story.root, message="Use another parser (#12)")
    elif how == "rebase":
        story.git("cherry-pick", f"HEAD..{name}", at=at)
    else:
        story.git("merge", "-q", "--no-edit", name, at=at)
