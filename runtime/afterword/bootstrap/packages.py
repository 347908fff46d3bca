"""Which packages a plugin's own runtime holds, and which of them Afterword can work without."""

import re
import tomllib
from collections.abc import Collection
from pathlib import Path

SDK = "claude-agent-sdk"  # it carries a copy of Claude Code, so `extras` fetches it only for a feature that needs it
FOR_MEANING = ("onnxruntime", "tokenizers")
FOR_SPEED = ("numkong", "usearch")  # usearch depends on numkong
FOR_COMMANDS = ("tree-sitter", "tree-sitter-bash")  # there is no wheel for Alpine on ARM
GROUPS = (FOR_MEANING, FOR_COMMANDS, FOR_SPEED)  # the greatest loss first
OPTIONAL = FOR_MEANING + FOR_COMMANDS + FOR_SPEED
PREFERRED_PYTHON = "3.13"  # it has the most wheels on the most platforms. `scripts/python.sh` names it too


def name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def declared(root: Path, extra: str = "") -> list[str]:
    """List the project's dependencies, or those of one extra."""
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return sorted(project["optional-dependencies"][extra] if extra else project["dependencies"])


def of_runtime(root: Path, extra: str = "") -> list[str]:
    """List what a runtime needs.

    A marker tells pip where an optional package had no wheel at the release. A set-up tries for itself, so it drops it.
    """
    needed = [one.partition(";")[0] if name(one) in OPTIONAL else one for one in declared(root)]
    if extra:
        return sorted(needed + declared(root, extra))
    return sorted(without(needed, [SDK]))


def without(needed: list[str], names: Collection[str]) -> list[str]:
    return [one for one in needed if name(one) not in names]


def size_of_loss(left_out: Collection[str]) -> tuple[bool, ...]:
    """Return a key that sorts a smaller loss first. Search by meaning counts for more than its speed."""
    return tuple(not set(group).isdisjoint(left_out) for group in GROUPS)


def loss(left_out: Collection[str]) -> str:
    """Say in a sentence what doing without these packages means."""
    lost = [group for group in GROUPS if set(group) & set(left_out)]
    effects = []
    if FOR_MEANING in lost:
        effects.append("search is by keywords only")
    elif FOR_SPEED in lost:
        effects.append("search by meaning is slower in a large store")
    if FOR_COMMANDS in lost:
        effects.append("no rule can stop a shell command")
    missing, effect = " and ".join(group[0] for group in lost), ", and ".join(effects)
    return f"Afterword runs without {missing}, for want of a wheel for this machine's Python, so {effect}."
