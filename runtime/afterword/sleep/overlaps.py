"""Which of many sets of words have most of their words in common, without comparing every pair."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain

SHARED_WORDS = 0.6  # of those in either set
MOST_HOLDERS = 200  # two sets must share a word that no more than this many have


class Overlaps:
    """Two sets that share enough must share one of the few rarest words of each, so only those are indexed."""

    def __init__(self, sets: Iterable[Iterable[str]]) -> None:
        self._sets = [list(map(sys.intern, words)) for words in sets]
        self._counts = Counter(chain.from_iterable(self._sets))
        rank = {word: at for at, word in enumerate(sorted(self._counts, key=self._counts.__getitem__))}
        self._holders: dict[str, list[int]] = defaultdict(list)
        for at, words in enumerate(self._sets):
            words.sort(key=rank.__getitem__)
            for word in self._rarest(words):
                self._holders[word].append(at)

    def near(self, at: int) -> list[int]:
        """The positions of the sets that are like this one, in order. Its own is among them, if any is."""
        sets, own = self._sets, set(self._sets[at])
        return sorted(
            other
            for other in set().union(*map(self._holders.__getitem__, self._rarest(sets[at])))
            if (shared := len(own.intersection(sets[other]))) >= SHARED_WORDS * (len(own) + len(sets[other]) - shared)
        )

    def _rarest(self, words: list[str]) -> list[str]:
        may_lack = len(words) - math.ceil(SHARED_WORDS * len(words))
        return [word for word in words[: may_lack + 1] if self._counts[word] <= MOST_HOLDERS]
