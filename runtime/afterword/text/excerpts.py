"""Keeping a long prompt within bounds. What a person adds to a paste comes before it or after it."""

from afterword.text.redaction import redact, without_private

WHOLE_PROMPT = 32_000  # characters. A longer one loses its middle
_GAP = "\n[…]\n"


def whole_prompt(text: str) -> str:
    """Redact a prompt, and keep all of it or both its ends. More is redacted than is kept, so no secret is split."""
    text = without_private(text).strip()
    if len(text) <= WHOLE_PROMPT * 3 // 2:
        return both_ends(redact(text).strip(), WHOLE_PROMPT)
    read = WHOLE_PROMPT * 3 // 4
    start, end = redact(text[:read]), redact(text[-read:])
    return start[: len(start) * 2 // 3] + _GAP + end[len(end) // 3 + len(_GAP) :]


def both_ends(text: str, most: int) -> str:
    """Cut the middle out of a text that has more than this many characters."""
    if len(text) <= most:
        return text
    half = (most - len(_GAP)) // 2
    return text[:half] + _GAP + text[-half:]
