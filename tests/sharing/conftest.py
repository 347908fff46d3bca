import pytest

from afterword import Memory
from afterword.scope import location, visibility
from afterword.store import records
from rig.machine import commit, git


class Person:
    """A clone, and a home of its own."""

    def __init__(self, folder, name, remote):
        self.root, self.home = folder / name, folder / f"{name}-home"
        git(folder, "clone", "-q", remote, self.root)
        self.git("config", "user.name", name.title())
        self.memory = Memory.open(self.root, self.home)

    def git(self, *arguments):
        return git(self.root, *arguments)

    def write(self, name, content):
        file = self.root / ".afterword" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def commit(self):
        commit(self.root)

    def push(self):
        self.commit()
        self.git("push", "-q", "origin", "HEAD")

    def pull(self):
        self.git("pull", "-q", "--no-rebase", "--no-edit")

    def facts(self, at=None):
        """What holds after a briefing."""
        with Memory.open(at or self.root, self.home) as memory:
            memory.briefing()
            workspace = memory.workspace
            found = visibility.current(workspace.db, workspace.project, "fact", place=location.place(workspace))
            assert records.current(workspace.db, workspace.project, "conflict") == []
        return sorted(record.text for record in found)

    def rules(self):
        self.memory.briefing()
        return [[rule.text for rule in self.memory.rules(status)] for status in ("active", "pending")]


@pytest.fixture
def join(machine):
    remote, people = machine.folder / "remote.git", []
    git(machine.folder, "clone", "-q", "--bare", machine.project, remote)

    def clone(name):
        people.append(Person(machine.folder, name, remote))
        return people[-1]

    yield clone
    for person in people:
        person.memory.close()


@pytest.fixture
def ann(join):
    return join("ann")


@pytest.fixture
def bob(join):
    person = join("bob")
    person.memory.trust_shared()
    return person
