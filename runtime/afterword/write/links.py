"""Linking a fact to the code that it describes."""

import os
from collections.abc import Iterable
from typing import Any

from afterword.repo import fingerprints
from afterword.repo.checkout import Checkout


def take(checkout: Checkout, text: str, files: Iterable[str]) -> dict[str, Any]:
    """The data that links a text to files. It reads them, so call it before taking the write lock where you can."""
    paths = list(dict.fromkeys(checkout.relative(file) for file in files))
    code = [taken for path in paths if (taken := fingerprints.take(checkout, path, text))]
    if not code:
        return {"files": paths} if paths else {}
    uncommitted = checkout.line_of_work not in ("", checkout.default_branch) and checkout.git(
        "--literal-pathspecs", "status", "--porcelain", "--", *(taken["path"] for taken in code)
    )
    return {"files": paths, "code": code, "uncommitted": bool(uncommitted)}


def missing(checkout: Checkout, paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not os.path.lexists(checkout.root / path)]
