"""Checks: data on a rule, by which a program can tell that an act breaks it.

Importing this is cheap. The shell's parser and the pattern engine are loaded when a check first needs them.
"""

from afterword.checks.acts import Act, act_in, added_text
from afterword.checks.check import Check
from afterword.checks.judging import check_of, judge, unfinished

__all__ = ["Act", "Check", "act_in", "added_text", "check_of", "judge", "unfinished"]
