import random
from collections import Counter

import pytest

from afterword.sleep import facts


@pytest.mark.parametrize("seed", range(5))
def test_the_index_finds_what_comparing_every_pair_does(seed, monkeypatch):
    monkeypatch.setattr(facts, "MOST_HOLDERS", 40)
    chance, words = random.Random(seed), "abcdefghijklmnopqrstuvwxyz"
    sets = [set(chance.choices(words, [0.8**n for n in range(26)], k=chance.randint(0, 20))) for _ in range(200)]
    holders = Counter(word for one in sets for word in one)

    def are_near(one, other):
        return len(one & other) >= 0.6 * len(one | other) and any(holders[word] <= 40 for word in one & other)

    expected = [[at for at, other in enumerate(sets) if are_near(one, other)] for one in sets]
    assert list(map(facts.Overlaps(sets).near, range(200))) == expected
    assert sum(len(near) > 1 for near in expected) > 20
