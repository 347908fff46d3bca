"""The thresholds that a candidate must pass: for automatic recall, and for a search."""

from collections.abc import Collection, Mapping

from afterword.recall.ranking import Candidate, Signals
from afterword.text.languages import ENGLISH, is_small_talk, language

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
    """The facts that are worth an interruption, each with the reason."""
    cosines = sorted(one.cosine for one in found if one.cosine is not None)
    crowd = cosines[-CROWD] if len(cosines) >= CROWD else 0
    bar = min(max(UNASKED, crowd + STAND_OUT), CERTAIN)
    return {one.record.doc: reason for one in found if (reason := _reason(one, bar))}


def for_a_task(found: Collection[Candidate]) -> dict[int, str]:
    """Once a prompt is about the project, lesser matches are worth their tokens too. A one-off is not."""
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
    """Every query has nearest neighbours, so without this, nonsense would find something."""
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
    if one.cosine is not None:
        credit = -LONE_WORD if len(one.terms) == 1 else PER_RARE_WORD * one.evidence
        is_close = one.cosine + credit >= bar and (
            len(one.terms) > 1 or one.cosine >= CERTAIN or one.record.reach != "once"
        )
        return "meaning" if is_close else ""
    return "keywords" if one.evidence >= WORDS_ALONE or (len(one.terms) > 1 and one.share >= SHARE_ALONE) else ""
