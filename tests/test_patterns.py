"""Regular expressions must mean the same on every supported Python."""

import re

from rig.machine import ROOT


def test_no_group_is_repeated_possessively():
    """Before 3.11.5, as on Debian 12, such a group matches wrongly. An atomic group around the repeat does not."""
    found = [
        f"{file.name}: {line.strip()}"
        for file in (ROOT / "runtime").rglob("*.py")
        for line in file.read_text(encoding="utf-8").splitlines()
        if re.search(r"(?<!\\)\)(?:[*+?]|\{+\d*,\d*\}+)\+", line)
    ]
    assert found == []
