"""How the signals about a candidate become one score, and the thresholds that it must pass."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from afterword.clock import DAY
from afterword.recall.query import tells_of_trouble
from afterword.store.records import Record
from afterword.text.languages import ENGLISH, is_small_talk, language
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


class Candidate:
    """A record that may match a query.

    `terms` maps the query's terms that it holds to their shares of the query. `cosine` is None until it is embedded.
    `evidence` counts the rare words that it shares with the query beyond chance, and `names` are rare identifiers.
    """

    def __init__(
        self, record: Record, terms: dict[str, float], evidence: float, names: list[str], cosine: float | None
    ) -> None:
        self.record, self.terms, self.evidence, self.names, self.cosine = record, terms, evidence, names, cosine
        self.share = sum(terms.values())
        self.is_quoted = False  # the query holds this lesson's error


Signals = dict[str, float]
Around = Mapping[int, tuple[list[int], list[int]]]


def alone(candidates: Iterable[Candidate], *, balanced: bool = False) -> dict[int, Signals]:
    """Return each candidate's own signals, by `doc`.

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
        if spread:
            signals = {"keywords": BALANCE * weight * one.share, "identifier": NAME / 3 if one.names else 0}
        else:
            signals = {
                "keywords": KEYWORDS * one.share + EVIDENCE * one.evidence,
                "identifier": NAME if one.names else 0,
            }
        signals["quoted"] = QUOTE if one.is_quoted else 0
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
    """Return each candidate's signals, with those for the turns around it, its author and its date."""
    scored = alone(found.values(), balanced=balanced)
    _add_conversation(scored, {doc: one for doc, one in found.items() if one.record.type == "episode"}, around)
    names = {term for author in authors for term in terms(author)}
    for doc, one in found.items():
        record = one.record
        is_theirs = record.kind in authors if record.type == "episode" else not names.isdisjoint(one.terms)
        scored[doc]["author"] = AUTHOR if is_theirs else 0
        if period and period[0] <= record.valid_from < period[1] + TOLD_WITHIN:
            scored[doc]["date"] = DATE if record.valid_from < period[1] else DATE / 2
    return scored


def _add_conversation(scored: dict[int, Signals], turns: Mapping[int, Candidate], around: Around) -> None:
    """Let turns lend each other words and score, since an answer seldom repeats the words of its question."""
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


UNASKED = 0.34  # the cosine that a fact needs, less its credit for shared words
PER_RARE_WORD = 0.15
LONE_WORD = 0.05  # one shared word raises a cosine by itself, whatever the two texts are about
CROWD = 20  # in a big store some fact is always near, so it must also stand out from the one in this place
STAND_OUT = 0.1
CERTAIN = 0.55
WORDS_ALONE = 0.75  # with no cosine: rare words beyond chance, or two words and this much of the query
SHARE_ALONE = 0.6

# A prompt that one fact passes for is about the project, and so is a long one that shares this much with a fact.
TOPICAL_WORDS = 4
TOPICAL = 0.27
TOPICAL_WORDS_ALONE, TOPICAL_SHARE = 2, 0.1
SUBJECT_WORDS, SUBJECT_SHARE = 3, 0.2  # the words of a subject with many facts are not rare
WORTH_A_PLACE = 0.15  # the cosine that a fact then needs, if it shares under two words
LESSER = "the task"
OF_THE_BEST = 0.5  # the share of the best score that it needs too, unless the prompt is long
PLAINLY = 0.5  # and that an earlier conversation needs, with some rare words or two of them alone

RELATED = 0.12  # the cosine that a search asks of a record that shares no word
RELATED_TO_UNSEEN = 0.22  # the same, when no record holds any of the query's words
RELATED_TO_GIBBERISH = 0.35  # and when the model does not know them either


def unasked(found: Collection[Candidate]) -> dict[int, str]:
    """Return the facts that are worth an interruption, each with the reason."""
    cosines = sorted(one.cosine for one in found if one.cosine is not None)
    crowd = cosines[-CROWD] if len(cosines) >= CROWD else 0
    bar = min(max(UNASKED, crowd + STAND_OUT), CERTAIN)
    return {one.record.doc: reason for one in found if (reason := _reason(one, bar))}


def for_a_task(found: Collection[Candidate]) -> dict[int, str]:
    """Return the sure matches and, once a prompt is about the project, the lesser ones that are no one-offs."""
    reasons = unasked(found)
    if not reasons and not any(map(_is_topical, found)):
        return {}
    lesser = (
        one
        for one in found
        if len(one.terms) > 1 or (one.cosine or 0) >= WORTH_A_PLACE or (one.terms and one.cosine is None)
    )
    return {one.record.doc: LESSER for one in lesser if one.record.reach != "once"} | reasons


def plainly_fits(one: Candidate) -> bool:
    if one.cosine is None:
        return one.evidence >= 2 * WORDS_ALONE or (len(one.terms) > 2 and one.share >= SHARE_ALONE)
    return bool(one.names) or (len(one.terms) > 1 and one.cosine + PER_RARE_WORD * min(one.evidence, 1) >= PLAINLY)


def _is_topical(one: Candidate) -> bool:
    if one.cosine is not None:
        return len(one.terms) >= TOPICAL_WORDS and one.cosine >= TOPICAL
    if len(one.terms) >= TOPICAL_WORDS and one.evidence > 0:
        return True
    if len(one.terms) >= SUBJECT_WORDS and one.share >= SUBJECT_SHARE:
        return True
    # English soon has a model to go by. Other languages may never, and their words are poorly stemmed or cut in pairs.
    is_enough = len(one.terms) >= TOPICAL_WORDS or (
        len(one.terms) >= TOPICAL_WORDS_ALONE and one.share >= TOPICAL_SHARE
    )
    return is_enough and language(one.record.text[:600]) != ENGLISH


def searched(found: Mapping[int, Candidate], scored: Mapping[int, Signals], *, is_gibberish: bool) -> list[int]:
    """Return the candidates that a search shows. Every query has nearest neighbours, so nonsense needs a floor."""
    floor = RELATED
    if not any(one.terms for one in found.values()):
        floor = RELATED_TO_GIBBERISH if is_gibberish else RELATED_TO_UNSEEN
    direct = {doc for doc, one in found.items() if one.terms or (one.cosine or 0) >= floor or scored[doc].get("date")}
    sessions = {one.record.key for one in found.values() if one.terms and one.record.type == "episode"}
    return [
        doc
        for doc, one in found.items()
        if doc in direct or (scored[doc].get("neighbours") and one.record.key in sessions)
        if one.terms or one.record.type != "episode" or not is_small_talk(one.record.text)
    ]


def _reason(one: Candidate, bar: float) -> str:
    if one.is_quoted:
        return "its error"
    if one.names:
        return "identifier"
    if one.cosine is None:
        is_enough = one.evidence >= WORDS_ALONE or (len(one.terms) > 1 and one.share >= SHARE_ALONE)
        return "keywords" if is_enough else ""
    if one.record.reach == "once" and len(one.terms) <= 1 and one.cosine < CERTAIN:
        return ""
    credit = -LONE_WORD if len(one.terms) == 1 else PER_RARE_WORD * one.evidence
    return "meaning" if one.cosine + credit >= bar else ""


_QUOTED = r"""["]([^"]{12,300})"|(?<!\w)'([^']{12,300})'(?!\w)|“([^”]{12,300})”|«([^»]{12,300})»|「([^」]{12,300})」"""
_IN_BACKTICKS = r"`([^`]{12,300})`"
_QUOTATION_MARKS = frozenset("\"'“«「`")
_RUN = 6  # words in a row are a quotation by themselves


class Log:
    """A paste or a command's output, in which a lesson's error is looked for."""

    def __init__(self, text: str) -> None:
        self._text, self._all = text, _joined(text)

    @cached_property
    def _troubles(self) -> str:
        """Finding these lines compiles long patterns, so a run is first looked for in the whole text."""
        return _joined("\n".join(filter(tells_of_trouble, dict.fromkeys(self._text.splitlines()))))

    def has_quote_of(self, lesson: str) -> bool:
        if _QUOTATION_MARKS.isdisjoint(lesson):  # which spares compiling the patterns
            return False
        quotes = ["".join(found) for found in re.findall(_QUOTED, lesson[:2000])]
        quotes += filter(tells_of_trouble, re.findall(_IN_BACKTICKS, lesson[:2000]))
        runs = (run for run in map(_joined, quotes) if len(run.split()) > 1)
        return any(run in self._all and (len(run.split()) >= _RUN or run in self._troubles) for run in runs)

    def has_words_of(self, lesson: str) -> bool:
        """Return whether it has a run of a lesson's words, for an error that is not in quotation marks."""
        said = _joined(lesson[:600]).split()
        runs = (f" {' '.join(said[at : at + _RUN])} " for at in range(len(said) - _RUN + 1))
        return any(run in self._all and run in self._troubles for run in runs)


def _joined(text: str) -> str:
    """Return a text's words, with numbers as 0: line numbers, ports and times differ from one run to the next."""
    words = re.findall(r"[^\W_]+", re.sub(r"\b\d+\b", "0", text.casefold()))
    return f" {' '.join(words)} "
