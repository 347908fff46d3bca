"""Several homes, each with a clone of one repository, and a channel between them."""

from afterword import Memory
from afterword.store import records
from afterword.sync import joining
from rig.machine import git


class Fleet:
    def __init__(self, folder, origin, location=None):
        self.folder, self.origin, self.location = folder, origin, location or str(folder / "channel")
        self.members, self.key = [], None

    def home(self, name):
        git(self.folder, "clone", "-q", self.origin, name)
        git(self.folder / name, "config", "user.name", name.title())
        self.members.append(Memory.open(self.folder / name, self.folder / f"{name}-home"))
        return self.members[-1]

    def join(self, memory, **options):
        channel = joining.planned(memory.workspace, "ours", self.location, **{"manual": True} | options)
        joining.add(memory.workspace, channel, self.key)
        self.key = joining.key_of(memory.workspace, "ours")
        return memory

    def joined(self, *names, **options):
        return [self.join(self.home(name), **options) for name in names]

    def settle(self):
        """Sync until nobody has anything to send. Returns the number of rounds."""
        for rounds in range(1, 9):
            outcomes = [outcome for memory in self.members for outcome in memory.sync()]
            assert [outcome.error for outcome in outcomes if outcome.error] == []
            if not any(outcome.sent or outcome.received for outcome in outcomes):
                return rounds
        raise AssertionError("The devices keep sending to each other.")

    def close(self):
        for memory in self.members:
            memory.close()


def current(memory, type="fact", status="active"):
    return records.current(memory.workspace.db, memory.workspace.project, type, status=status)


def texts(memory, type="fact", status="active"):
    return sorted(record.text for record in current(memory, type, status))


def priorities(memory):
    found = memory.get_state("priorities")
    return [item["title"] for item in found.body["items"]] if found else []
