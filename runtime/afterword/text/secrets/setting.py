"""What stands around a word that may be a secret."""

import re
from typing import NamedTuple

from afterword.text.secrets import REDACTED, word_set
from afterword.text.secrets.looks import look

_REACH = 160
TERM = r"(?a)(?<!\S)--?[A-Za-z][\w-]*+|[A-Za-z](?:[\w.@-]*\w)?|[^\x00-\x7f]++"
LINKS = word_set("is are was be now its it's s try tried use using used with enter type send or ist est es é è это")
# What follows these is a place, a person or a version.
PLACING = word_set("in at on for by of from into under since via after before than as see near between against to")
USERS = word_set("admin administrator root sa superuser postgres elastic guest demo user username email login")


class Setting(NamedTuple):
    """What stands around a word."""

    lead: str  # its line up to it, less the quote that opens it
    terms: list[str]  # the names and words that lead up to it, from the line above if its own says little
    tail: str  # the rest of its line
    is_quoted: bool
    is_alone: bool  # it has the line to itself
    label: str  # the name that it is given directly, by a sign or as a flag

    @property
    def is_argument(self) -> bool:
        return self.is_quoted and self.lead.rstrip().endswith(("(", ","))


def around(text: str, start: int, end: int) -> Setting:
    above, _, lead = text[max(0, start - 3 * _REACH) : start].replace("\\n", "\n").rpartition("\n")
    tail = text[end : end + _REACH].partition("\n")[0]
    is_quoted = lead.endswith(("'", '"', "`")) and tail.lstrip("\\")[:1] == lead[-1]
    lead = lead[-_REACH:-10] + re.sub(r"""(?:(?<!\w)[brf@N])?\\*['"`]$|\*\*$""", "", lead[-10:])
    is_alone = not any(map(str.isalnum, lead + tail))
    said = re.sub(r"\([^()]*+\)(?=:| is )", "", _heading(above, lead, is_alone) + " " + lead)  # less an aside
    terms = [term for term in re.findall(TERM, said.replace(REDACTED, " ")) if len(term) < 20 or not look(term)]
    return Setting(lead, terms[-16:], tail.lstrip("\\'\"`*"), is_quoted, is_alone, _label(lead))


def _heading(above: str, lead: str, is_alone: bool) -> str:
    """Return the line that introduces this one: the block that it is in, or the command or prompt it answers."""
    indent = len(lead) - len(lead.lstrip())
    for line in reversed(above.split("\n")):
        said = line.strip()
        if not any(map(str.isalpha, said)) or said.startswith("```"):
            continue
        if is_alone and not look(said.strip("-*,'\"` ")) and REDACTED not in said[:14]:
            return said[-_REACH:]
        if not is_alone and len(line) - len(line.lstrip()) < indent:
            return said if len(said) < 60 and said.endswith((":", "{", "[", "(")) else ""
        if not is_alone and not indent:
            return said if said.startswith("expect ") else ""
    return ""


def _label(lead: str) -> str:
    found = re.search(r"""(?<![\w.-])([\w.-]++)\\?["'\]*]{0,2} ?(?:=>?|:=?) {0,20}$|(?<!\S)(--[\w-]++) $""", lead[-80:])
    return (found[1] or found[2]) if found else ""
