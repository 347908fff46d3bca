"""Rebuilding the indexes for a person, who should hear if the model could not be had."""

from afterword.api import Memory
from afterword.index import maintenance


def reindex(memory: Memory) -> str:
    """Returns why no record was embedded, if that is so and a model is set."""
    return maintenance.reindex(memory.workspace)
