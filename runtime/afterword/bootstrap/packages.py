"""Which packages a plugin's own runtime holds, and which of them Afterword can work without."""

import re
import tomllib
from collections.abc import Collection
from pathlib import Path

SDK = "claude-agent-sdk"  # it carries a copy of Claude Code, so `extras` fetches it only for a feature that needs it
FOR_MEANING = ("onnxruntime", "tokenizers")
FOR_SPEED = ("numkong", "usearch")  # usearch depends on numkong
# What to leave out where there are no wheels, from the least loss to the most.
OMISSIONS = ((), FOR_SPEED, FOR_MEANING, FOR_MEANING + FOR_SPEED)


def name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def declared(root: Path, extra: str = "") -> list[str]:
    """The project's dependencies, or those of one extra."""
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return sorted(project["optional-dependencies"][extra] if extra else project["dependencies"])


def of_runtime(root: Path, extra: str = "") -> list[str]:
    """Markers tell pip where a package had no wheel at the release. A set-up tries for itself, so it drops them."""
    needed = [one.partition(";")[0] if name(one) in OMISSIONS[-1] else one for one in declared(root)]
    return sorted(needed + declared(root, extra) if extra else (one for one in needed if name(one) != SDK))


def without(needed: list[str], names: Collection[str]) -> list[str]:
    """Those most likely to have no wheel come first, so that pip gives up before it has downloaded the rest."""
    kept = [one for one in needed if name(one) not in names]
    return sorted(kept, key=lambda one: name(one) not in OMISSIONS[-1])


def loss(left_out: Collection[str]) -> str:
    """What doing without these means, in a sentence."""
    missing = " and ".join(group[0] for group in (FOR_MEANING, FOR_SPEED) if set(group) & set(left_out))
    effect = "is by keywords only" if set(FOR_MEANING) & set(left_out) else "by meaning is slower in a large store"
    return f"Afterword runs without {missing}, for want of a wheel for this machine's Python, so search {effect}."
