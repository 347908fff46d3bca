"""Seeded runs of one person's two machines and a teammate's, with splits, merges, forgets and restores.

PYTHONPATH=tests:runtime python -m rig.mixed_chaos RUNS [FIRST_SEED]
"""

import random
import sys
from collections import Counter
from contextlib import closing, suppress

from afterword import backup
from afterword.cli.projects import _teams
from afterword.errors import AfterwordError
from afterword.projects import commands
from afterword.store import projects
from afterword.text.redaction import redact
from rig import chaos
from rig.fleet import Mixed, current, texts

VERBS = {"learn": 4, "hear": 2, "prefer": 1, "import_notes": 2, "draft": 2, "in_fork": 3, "in_diary": 3, "correct": 3}
VERBS |= {"answer": 2, "split": 2, "merge": 1, "unarrange": 1, "forget_project": 1, "back_up": 1, "restore": 1}
VERBS |= {"sync": 10}
ANNS = ("laptop", "desktop")


class Run:
    """Whatever is private has the word "Secret", and whatever is the team's has "Public".

    A value right after "Secret" is redacted. That makes private facts duplicates, so every other run keeps them apart.
    """

    def __init__(self, folder, origin, seed):
        self.chance, self.fleet = random.Random(seed), Mixed(folder, origin)
        self.bobs, self.arrangements, self.done = set(), [], Counter()
        self.filler = " plan" if seed % 2 else ""

    def play(self, steps=40):
        with closing(self.fleet):
            for _ in range(steps):
                (verb,) = self.chance.choices(list(VERBS), list(VERBS.values()))
                with suppress(AfterwordError, IndexError):  # it was refused, or there was nothing to choose from
                    getattr(self, verb)(self.chance.choice(ANNS))
                    self.done[verb] += 1
                assert "Secret" not in self.fleet.on_the_channel(), f"A private word left after {verb}."
            self.fleet.settle()
            self.check()
        return self.done

    def words(self, label):
        text = f"{label}{self.filler} w{self.chance.randrange(10**9)} holds."
        assert redact(text).startswith(text if self.filler else label), "Redaction hides what the checks look for."
        return text

    def is_apart(self, name, other):
        with self.fleet.open(name) as shop:
            return other.workspace.project != shop.workspace.project

    def learn(self, name):
        with self.fleet.open(name) as shop:
            shop.remember(self.words("Public"), key=self.chance.choice(["a", "b", None]))

    def hear(self, name):
        self.bobs.add(self.fleet.bob.remember(self.words("Public")).text)

    def prefer(self, name):
        with self.fleet.open(name) as shop:
            shop.remember(self.words("Secret"), kind="preference", key=self.chance.choice("ab"))

    def import_notes(self, name):
        (self.fleet.folder / name / "CLAUDE.local.md").write_text(f"{self.words('Secret')}\n\nNever tell Secret.\n")
        with self.fleet.open(name) as shop:
            shop.import_from("instructions")

    def draft(self, name):
        (folder := self.fleet.folder / name / ".afterword").mkdir(exist_ok=True)
        (folder / "note.md").write_text(f"---\nkey: {self.chance.choice('ab')}\n---\n{self.words('Secret')}\n")
        with self.fleet.open(name) as shop:
            shop.trust_shared()

    def in_fork(self, name):
        """Until it is split off, a fork is the team's project."""
        with self.fleet.fork(name) as fork:
            fork.remember(self.words("Secret" if self.is_apart(name, fork) else "Public"))

    def in_diary(self, name):
        with self.fleet.diary(name) as diary:
            if self.is_apart(name, diary):
                diary.remember(self.words("Secret"), key=self.chance.choice(["a", None]))

    def correct(self, name):
        with self.fleet.open(name) as shop:
            fact = self.chance.choice([one for one in current(shop) if one.text not in self.bobs])
            shop.remember(self.words(fact.text.split()[0]), supersedes=fact.id)

    def answer(self, name):
        with self.fleet.open(name) as shop:
            conflict = self.chance.choice(current(shop, "conflict"))
            choice = self.chance.choice(["stored", "claim", "both"])
            shop.save({"settle": [{"conflict": conflict.id, "choice": choice}]})

    def split(self, name):
        """Split off the fork, or the team's own repository, which leaves the fork with the project's id."""
        self.fleet.fork(name).close()
        with self.chance.choice([self.fleet.fork, self.fleet.open])(name) as side:
            workspace = side.workspace
            done = commands.split(workspace, workspace.checkout.root, teams=_teams(workspace), dry_run=False)
        self.arrangements.append((name, done.changeset))

    def merge(self, name):
        with self.fleet.open(name) as shop, self.chance.choice([self.fleet.diary, self.fleet.fork])(name) as other:
            pair = [projects.get(shop.workspace.db, one.workspace.project) for one in (shop, other)]
            self.chance.shuffle(pair)
            self.arrangements.append(
                (name, commands.merge(shop.workspace, *pair, teams=_teams(shop.workspace), dry_run=False).changeset)
            )

    def unarrange(self, _):
        name, changeset = self.arrangements.pop()
        with self.fleet.open(name) as shop:
            shop.undo(changeset)

    def forget_project(self, name):
        with self.fleet.open(name) as shop:
            commands.forget(shop.workspace, projects.get(shop.workspace.db, shop.workspace.project), dry_run=False)

    def back_up(self, name):
        backup.make(getattr(self.fleet, name).workspace.home)

    def restore(self, name):
        backup.restore(getattr(self.fleet, name).workspace.home, None)

    def sync(self, _):
        for outcome in self.chance.choice(self.fleet.members).sync():
            assert not outcome.error, outcome.error

    def check(self):
        bobs_home = self.fleet.bob.workspace.home.path
        held = b"".join(file.read_bytes() for file in bobs_home.rglob("*") if file.is_file())
        assert b"Secret" not in held and "Secret" not in self.fleet.on_the_channel(), "A private word reached the team."
        assert self.bobs <= set(texts(self.fleet.bob)), "The teammate has lost a fact."
        for opening in (self.fleet.open, self.fleet.fork, self.fleet.diary):
            with opening("laptop") as laptop, opening("desktop") as desktop:
                assert texts(laptop) == texts(desktop), f"They disagree on {set(texts(laptop)) ^ set(texts(desktop))}"


if __name__ == "__main__":
    sys.exit(chaos.main(*map(int, sys.argv[1:]), run=Run))
