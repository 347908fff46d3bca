"""Whether a fact is worth the interruption when nobody asked for it."""

from afterword.recall.ranking import Candidate


def reason(candidate: Candidate) -> str:
    """Why it may be shown, or nothing."""
    if candidate.names:
        return "names " + candidate.names[0]
    if len(candidate.terms) >= 2 and candidate.share >= 0.4:
        return "shares its words"
    return ""
