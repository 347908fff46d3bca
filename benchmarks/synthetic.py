"""A seeded store of any size. Words follow Zipf's law, so that queries meet both common and rare terms."""

import itertools
import random

_COMMON = """the a to of in is for on with and api service invoice queue worker database cache test deploy config user
request error timeout retry migration index token session build release schema client server job payment
webhook""".split()  # noqa: SIM905
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_KINDS = ("fact", "fact", "decision", "lesson", "preference")


class Writer:
    def __init__(self, seed=0):
        self.random = random.Random(seed)
        invented = random.Random(0)
        self.words = _COMMON + ["".join(invented.choices(_SYLLABLES, k=invented.randint(2, 4))) for _ in range(30_000)]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self.words) + 1)))

    def sentence(self, words=16):
        return " ".join(self.random.choices(self.words, cum_weights=self._weights, k=words)).capitalize() + "."


def fill(memory, count, seed=0):
    """Add `count` facts to the project, in changesets of 1,000. A tenth describe files."""
    writer = Writer(seed)
    for start in range(0, count, 1000):
        with memory.workspace.change("import").applying(durable=False) as change:
            for number in range(start, min(count, start + 1000)):
                data = {"files": [f"src/module{number % 700}.py"]} if number % 10 == 0 else {}
                change.add("fact", writer.sentence(), kind=writer.random.choice(_KINDS), data=data)
