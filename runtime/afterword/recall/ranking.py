"""How the signals about each candidate become one score. Nothing here reads the store."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from afterword.clock import DAY
from afterword.store.records import Record
from afterword.store.terms import terms

# Scores are on the scale of a cosine.
KEYWORDS = 0.4  # for a record that holds the whole query
NAME = 0.3  # for one that holds an identifier from the query which few others hold
NEIGHBOURS = (0.5, 0.25)  # of the lead of the turns one and two away
SESSION = 0.3  # of the lead of the session's best turn
AUTHOR = 0.15
DATE = 0.3
STALE = 0.7  # what is left of a stale fact's score
TOLD_WITHIN = 7 * DAY  # what happened in a period is often recorded a little after it


class Candidate(NamedTuple):
    """`share` is how much of the query's keyword weight it holds. `cosine` is None if it has no embedding yet."""

    record: Record
    terms: list[str]
    share: float
    names: list[str]
    cosine: float | None


Signals = dict[str, float]
Around = Mapping[int, tuple[list[int], list[int]]]


def alone(candidates: Iterable[Candidate]) -> dict[int, Signals]:
    """Each candidate's own signals, by `doc`."""
    candidates = list(candidates)
    best_share = max((candidate.share for candidate in candidates), default=0) or 1
    cosines = [candidate.cosine for candidate in candidates if candidate.cosine is not None]
    scored = {}
    for record, _, share, names, cosine in candidates:
        signals = {"keywords": KEYWORDS * share, "identifier": NAME * bool(names)}
        if cosine is not None:
            signals["meaning"] = max(cosine, 0)
        else:  # taken to be as near in meaning as it is in words, so that waiting for an embedding costs nothing
            signals["meaning assumed" if cosines else "keywords"] = (
                max(*cosines, 0) * share / best_share if cosines else share
            )
        scored[record.doc] = signals
    return scored


def in_context(
    candidates: Mapping[int, Candidate], around: Around, asked: Iterable[str], period: tuple[float, float] | None
) -> dict[int, Signals]:
    """With what the turns around an episode, its author and any record's date add."""
    scored, asked = alone(candidates.values()), set(asked)
    episodes = {doc: found.record for doc, found in candidates.items() if found.record.type == "episode"}
    own = {doc: sum(scored[doc].values()) for doc in episodes}
    usual = sorted(own.values())[len(own) // 2] if len(own) > 20 else 0
    lead = {doc: max(score - usual, 0) for doc, score in own.items()}
    for doc, sides in around.items():
        for side in sides:
            for other, weight in zip(side, NEIGHBOURS, strict=False):
                if other in episodes:
                    scored[other]["neighbours"] = max(scored[other].get("neighbours", 0), weight * lead[doc])
    best: defaultdict[str | None, float] = defaultdict(float)
    for doc, episode in episodes.items():
        best[episode.key] = max(best[episode.key], lead[doc]) if episode.key else 0
    named = {author for author in {episode.kind for episode in episodes.values()} if asked.intersection(terms(author))}
    for doc, episode in episodes.items():
        scored[doc] |= {"session": SESSION * best[episode.key], "author": AUTHOR * (episode.kind in named)}
    if period:
        start, end = period
        for doc, candidate in candidates.items():
            at = candidate.record.valid_from
            scored[doc]["date"] = DATE if start <= at < end else DATE / 2 if end <= at < end + TOLD_WITHIN else 0
    return scored
