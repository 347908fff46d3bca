"""The thresholds that a candidate must pass: for automatic recall, and for a search."""

from collections.abc import Collection, Mapping

from afterword.recall.ranking import Candidate, Signals

UNASKED = 0.34  # the cosine that a fact needs, less its credit for shared words
PER_RARE_WORD = 0.15
LONE_WORD = 0.05  # one shared word raises a cosine by itself, whatever the two texts are about
CROWD = 20  # in a big store some fact is always near, so it must also stand out from the one in this place
STAND_OUT = 0.1
CERTAIN = 0.55
WORDS_ALONE = 0.75  # with no cosine: rare words beyond chance, or two words and this much of the query
SHARE_ALONE = 0.6

RELATED = 0.12  # the cosine that a search asks of a record that shares no word
RELATED_TO_UNSEEN = 0.22  # the same, when no record holds any of the query's words
RELATED_TO_GIBBERISH = 0.35  # and when the model does not know them either


def unasked(found: Collection[Candidate]) -> dict[int, str]:
    """The facts that are worth an interruption, each with the reason."""
    cosines = sorted(one.cosine for one in found if one.cosine is not None)
    crowd = cosines[-CROWD] if len(cosines) >= CROWD else 0
    bar = min(max(UNASKED, crowd + STAND_OUT), CERTAIN)
    return {one.record.doc: reason for one in found if (reason := _reason(one, bar))}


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
    ]


def _reason(one: Candidate, bar: float) -> str:
    if one.names:
        return "identifier"
    if one.cosine is not None:
        credit = -LONE_WORD if len(one.terms) == 1 else PER_RARE_WORD * one.evidence
        return "meaning" if one.cosine + credit >= bar else ""
    return "keywords" if one.evidence >= WORDS_ALONE or (len(one.terms) > 1 and one.share >= SHARE_ALONE) else ""
