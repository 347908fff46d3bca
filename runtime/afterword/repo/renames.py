"""Files that git has seen renamed."""

import re
from functools import cache

from afterword.repo.checkout import Checkout


class Renames:
    """It asks git each question once, so make one for each recall."""

    def __init__(self, checkout: Checkout) -> None:
        self._git = cache(checkout.git)

    def since(self, commit: str, path: str) -> str:
        """What a file is called now."""
        for old, new in self._listed(f"{commit}..HEAD"):
            path = new if old == path else path
        return path

    def old_names(self, paths: list[str]) -> list[str]:
        """What these files were called before recent renames. Facts are filed under the name that they were given."""
        names = set(paths)
        for old, new in reversed(self._listed("--max-count=30") if paths else []):
            if new in names:
                names.add(old)
        return sorted(names - set(paths))

    def _listed(self, commits: str) -> list[tuple[str, str]]:
        """In these commits and then in the index, earliest first."""
        listed = ("-M", "--name-status", "-z")
        committed = self._git("log", "--reverse", "--format=", *listed, commits, "--")
        staged = self._git("diff", "--cached", *listed, "--")
        return re.findall(r"(?:^|[\0\n])R\d+\0([^\0]+)\0([^\0]+)", f"{committed or ''}\0{staged or ''}")
