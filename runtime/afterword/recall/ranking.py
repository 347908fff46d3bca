"""How the signals about each candidate become one score. Nothing here reads the store."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from afterword.clock import DAY
from afterword.store.records import Record
from afterword.text.terms import terms

# Scores are on the scale of a cosine.
KEYWORDS = 0.4  # for a record that holds the whole query
EVIDENCE = 0.05  # for each rare word that it shares with the query beyond chance
NAME = 0.3  # for an identifier from the query that few other records hold
BALANCE = 0.5  # in a long query: of the cosines' deviation, for each deviation of the keyword scores
QUOTE = 1.0  # for a lesson whose very error is in the query
NEARBY_WORDS = 0.5  # of the score of the query's words that are not in a turn but in those around it
NEIGHBOURS = (0.4, 0.2)  # of the lead of the turns one and two away
SESSION = 0.2  # of the lead of the best other turn in the session
AUTHOR = 0.2
DATE = 0.3
STALE = 0.7  # what is left of a stale fact's score
ELSEWHERE = 0.7  # and of one that holds only on another branch
TOLD_WITHIN = 7 * DAY  # what happened in a period is often recorded a little after it
_ENOUGH_TO_BALANCE = 10
LEADERS = 20  # a turn's lead is over the turn in this place


class Candidate(NamedTuple):
    """`terms` maps the query's terms that it holds to their shares of the query. `cosine` is None until it is embedded.

    `evidence` counts the rare words that it shares with the query beyond chance, and `names` are rare identifiers.
    """

    record: Record
    terms: dict[str, float]
    evidence: float
    names: list[str]
    cosine: float | None
    is_quoted: bool = False

    @property
    def share(self) -> float:
        return sum(self.terms.values())


Signals = dict[str, float]
Around = Mapping[int, tuple[list[int], list[int]]]


def alone(candidates: Iterable[Candidate], *, balanced: bool = False) -> dict[int, Signals]:
    """Each candidate's own signals, by `doc`.

    No record holds much of a long query. So `balanced` weighs keywords by how they spread among the candidates, and
    makes less of an identifier, which may merely appear in a paste.
    """
    candidates = list(candidates)
    cosines = [one.cosine for one in candidates if one.cosine is not None]
    spread = _deviation([one.share for one in candidates]) if balanced and len(cosines) >= _ENOUGH_TO_BALANCE else 0
    weight = _deviation(cosines) / spread if spread else 0
    best_share = max((one.share for one in candidates), default=0) or 1
    best_cosine = max(cosines, default=None)
    scored = {}
    for one in candidates:
        signals = {"keywords": KEYWORDS * one.share + EVIDENCE * one.evidence, "identifier": NAME * bool(one.names)}
        if spread:
            signals = {"keywords": BALANCE * weight * one.share, "identifier": signals["identifier"] / 3}
        signals["quoted"] = QUOTE * one.is_quoted
        if one.cosine is not None:
            signals["meaning"] = max(one.cosine, 0)
        elif best_cosine is not None:  # as near in meaning as in words, so that awaiting an embedding costs nothing
            signals["assumed meaning"] = max(best_cosine, 0) * one.share / best_share
        else:
            signals["keywords"] += (1 - KEYWORDS) * one.share
        scored[one.record.doc] = signals
    return scored


def _deviation(values: list[float]) -> float:
    mean = sum(values) / len(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / len(values))


def in_context(
    found: Mapping[int, Candidate],
    around: Around,
    authors: Collection[str],
    period: tuple[float, float] | None,
    *,
    balanced: bool,
) -> dict[int, Signals]:
    """With what the turns around an episode, the authors that the query names and its dates add."""
    scored = alone(found.values(), balanced=balanced)
    _add_conversation(scored, {doc: one for doc, one in found.items() if one.record.type == "episode"}, around)
    names = {term for author in authors for term in terms(author)}
    for doc, (record, held, *_) in found.items():
        is_theirs = record.kind in authors if record.type == "episode" else not names.isdisjoint(held)
        scored[doc]["author"] = AUTHOR * is_theirs
        if period and period[0] <= record.valid_from < period[1] + TOLD_WITHIN:
            scored[doc]["date"] = DATE if record.valid_from < period[1] else DATE / 2
    return scored


def _add_conversation(scored: dict[int, Signals], turns: Mapping[int, Candidate], around: Around) -> None:
    """An answer seldom repeats the words of its question, so turns lend each other words and score."""
    own = {doc: sum(scored[doc].values()) for doc in turns}
    usual = sorted(own.values())[-LEADERS] if len(own) >= LEADERS else 0
    lead = {doc: max(score - usual, 0) for doc, score in own.items()}
    lent: defaultdict[int, float] = defaultdict(float)
    nearby: defaultdict[int, dict[str, float]] = defaultdict(dict)
    for doc, (before, after) in around.items():
        for side in (before, after):
            for other, weight in zip(side, NEIGHBOURS, strict=False):
                lent[other] = max(lent[other], weight * lead[doc])
        for other in filter(turns.__contains__, (*before, *after[:1])):
            nearby[doc] |= turns[other].terms
        for other in (*before[:1], *after):
            nearby[other] |= turns[doc].terms
    sessions: defaultdict[str | None, list[int]] = defaultdict(list)
    for doc in sorted(turns, key=lead.__getitem__, reverse=True):
        sessions[turns[doc].record.key].append(doc)
    for doc, turn in turns.items():
        words = sum(share for term, share in nearby[doc].items() if term not in turn.terms)
        scale = KEYWORDS if turn.cosine is not None else 1
        borrowed = lent[doc], NEARBY_WORDS * scale * words
        # With no word of its own, a turn must stay behind the one that it borrows from.
        scored[doc]["neighbours"] = sum(borrowed) if turn.terms else max(borrowed)
        others = (lead[other] for other in sessions[turn.record.key] if other != doc and turn.record.key)
        scored[doc]["session"] = SESSION * next(others, 0)
