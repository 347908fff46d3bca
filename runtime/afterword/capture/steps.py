"""Next steps that look done, going by the commits, edits and commands since they were written."""

from collections.abc import Sequence
from typing import Any

from afterword.text.languages import content
from afterword.text.stems import stem

_ENOUGH = 0.6  # of a step's words
_FEWEST = 2


def looking_done(steps: Sequence[Any], since: Sequence[str]) -> dict[str, str]:
    """Each such step, with what suggests it."""
    done = {text: _stems(text) for text in since}
    found = {}
    for step in map(str, steps):
        wanted = _stems(step)
        best = max(done, key=lambda text: len(wanted & done[text]), default=None)
        if best is not None and len(wanted & done[best]) >= max(_FEWEST, _ENOUGH * len(wanted)):
            found[step] = best
    return found


def _stems(text: str) -> set[str]:
    return {stem(term) for term in content(text[:300])}
