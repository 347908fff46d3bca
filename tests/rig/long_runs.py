"""Seeded runs, of which the usual tests play the first few."""

import pytest


def first(count, values):
    """Return parameters for all the values. Those after the first few are marked `slow`."""
    return [pytest.param(value, marks=[pytest.mark.slow] if at >= count else []) for at, value in enumerate(values)]
