"""How the signals about each candidate become one score. Nothing here reads the store."""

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
NEARBY_WORDS = 0.5  # of the score of the query's words that are not in a turn but in those around it
NEIGHBOURS = (0.4, 0.2)  # of the lead of the turns one and two away
SESSION = 0.2  # of the lead of the best other turn in the session
AUTHOR = 0.2
DATE = 0.3
STALE = 0.7  # what is left of a stale fact's score
ELSEWHERE = 0.7  # and of one that holds only on another branch
TOLD_WITHIN = 7 * DAY  # what happened in a period is often recorded a little after it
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

    @property
    def share(self) -> float:
        return sum(self.terms.values())


Signals = dict[str, float]
Around = Mapping[int, tuple[list[int], list[int]]]


def alone(candidates: Iterable[Candidate]) -> dict[int, Signals]:
    """Each candidate's own signals, by `doc`."""
    candidates = list(candidates)
    best_share = max((one.share for one in candidates), default=0) or 1
    best_cosine = max((one.cosine for one in candidates if one.cosine is not None), default=None)
    scored = {}
    for one in candidates:
        signals = {"keywords": KEYWORDS * one.share + EVIDENCE * one.evidence, "identifier": NAME * bool(one.names)}
        if one.cosine is not None:
            signals["meaning"] = max(one.cosine, 0)
        elif best_cosine is not None:  # as near in meaning as in words, so that awaiting an embedding costs nothing
            signals["assumed meaning"] = max(best_cosine, 0) * one.share / best_share
        else:
            signals["keywords"] += (1 - KEYWORDS) * one.share
        scored[one.record.doc] = signals
    return scored


def in_context(
    found: Mapping[int, Candidate], around: Around, authors: Collection[str], period: tuple[float, float] | None
) -> dict[int, Signals]:
    """With what the turns around an episode, the authors that the query names and its dates add."""
    scored = alone(found.values())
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
