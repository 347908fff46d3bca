"""Telling a person what there is to bring in."""

from collections.abc import Collection
from pathlib import Path

from afterword import rendering
from afterword.home import Home
from afterword.importers import conversations, places, survey
from afterword.repo.checkout import Checkout

MOST_TOKENS = 15_000  # of material, in one turn
_FEWEST_COMMITS = 10


def offer(home: Home, checkout: Checkout, host: str, seconds: float = 0.3, imported: Collection[str] = ()) -> str:
    """Word the offer.

    It leaves out the sources that were `imported`, and Claude Code's memory files, which are picked up unasked.
    """
    found = [one for one in survey.found(checkout, seconds) if one.source not in ("claude-memory", *imported)]
    if host and any(one.source == "instructions" for one in found):
        from afterword.importers import project_files

        has_others = any(not is_loaded for _, is_loaded in project_files.instructions(checkout, host))
        found = [one for one in found if has_others or one.source != "instructions"]
    commits = int(checkout.git("rev-list", "--count", "--max-count=1000", "HEAD", seconds=seconds) or 0)
    if commits < _FEWEST_COMMITS:
        commits = 0
    if not (found or commits):
        return ""
    return rendering.render(home, "notices/found.md", found=found, commits=commits, host=host, tokens=MOST_TOKENS)


def for_the_machine(home: Home) -> str:
    held = sum(len(conversations.files_in(folder)) for folder in places.USUAL["transcripts"](Path.home()))
    others = [source for source in ("claude-mem", "sibyl") if places.USUAL[source](Path.home())]
    return rendering.render(home, "notices/found-here.md", conversations=held, others=others)
