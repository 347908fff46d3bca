"""Several homes, each with a clone of one repository, and a channel between them."""

import json

from afterword import Memory
from afterword.store import records
from afterword.sync import entries, joining, transports
from rig.machine import git, make_repository


class Fleet:
    def __init__(self, folder, origin, location=None):
        self.folder, self.origin, self.location = folder, origin, location or str(folder / "channel")
        self.members, self.key = [], None

    def home(self, name, remote=None):
        git(self.folder, "clone", "-q", self.origin, name)
        if remote:
            git(self.folder / name, "config", "remote.origin.url", f"https://git.example.invalid/{remote}")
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

    def on_the_channel(self):
        """All that can be read there with the key, as one text."""
        with transports.connect(self.location, self.members[0].workspace.home) as channel:
            stored = [(device, *blob) for device in channel.heads() for blob in channel.read(device, 0)]
        return json.dumps([entries.opened(self.key, *one) for one in stored])

    def close(self):
        for memory in self.members:
            memory.close()


class Mixed(Fleet):
    """Ann's laptop has her own channel, her desktop that and the team's, and Bob the team's."""

    def __init__(self, folder, origin):
        super().__init__(folder, origin)
        self.laptop, self.desktop, self.bob = (self.home(name, "team/shop") for name in ("laptop", "desktop", "bob"))
        for memory in (self.desktop, self.bob):
            self.join(memory, team=True)
        key = None
        for memory in (self.laptop, self.desktop):
            joining.add(
                memory.workspace, joining.planned(memory.workspace, "home", str(folder / "own"), manual=True), key
            )
            key = joining.key_of(memory.workspace, "home")

    def open(self, name):
        return Memory.open(self.folder / name, self.folder / f"{name}-home")

    def fork(self, name):
        """Ann's own fork of the team's repository, on one of her machines."""
        return self._beside(name, "fork", "ann/shop", lambda path: git(self.folder, "clone", "-q", self.origin, path))

    def diary(self, name):
        """A repository that has nothing to do with the team's."""
        return self._beside(name, "diary", "ann/diary", make_repository)

    def _beside(self, name, what, remote, make):
        if not (path := self.folder / f"{name}-{what}").exists():
            make(path)
            git(path, "config", "remote.origin.url", f"https://git.example.invalid/{remote}")
        return Memory.open(path, self.folder / f"{name}-home")


def current(memory, type="fact", status="active"):
    return records.current(memory.workspace.db, memory.workspace.project, type, status=status)


def texts(memory, type="fact", status="active"):
    return sorted(record.text for record in current(memory, type, status))


def priorities(memory):
    found = memory.get_state("priorities")
    return [item["title"] for item in found.body["items"]] if found else []
