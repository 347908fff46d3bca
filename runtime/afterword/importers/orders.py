"""Whether a statement in an instruction file is an order, by its English words. Pure."""

import re

STEP = re.compile(r"(?i)[\W_]*(?:step|schritt|paso|passo|étape|шаг|步骤|ステップ) ?\d")
NAMES_A_TASK = re.compile(r"(?i)\W*(?:how to|to|steps?|\w+ing(?= (?:an?|the|new)\b))\b")
NEGATIVE = re.compile(r"(?i)\b(?:not|no|never|don['’]?ts?|avoid|forbidden|prohibited|bad|anti-?patterns?|deprecated)\b")
_LONGEST_RULE = 2000
# Each of these is also a noun or an adjective that a sentence may begin with: "Read replicas lag", "Test data".
_ALSO_NOUNS = (
    "call|check|commit|document|format|handle|import|log|make|mock|name|place|push|read|return|set|start|stop|test"
    "|update|write"
)
_VERBS = "add|ask|avoid|be|create|ensure|follow|include|keep|leave|prefer|put|remove|treat|use|validate|wrap"
_OBJECT = r"(?:the|a|an|all|every|each|any|with|your|to|it|them|only|sure|before|after|early|often|in)\b|`"
_FINITE = r"(?:is|are|was|were|has|have|lives?|goes|go|comes?|means?|\w+ed (?:in|by|at))\b"
_OPENING = re.compile(
    rf"""(?ix)
      (?:please|do\ not|don['’]t|you\ (?:must|should|may\ not|never|always|need\ to))\b
    | (?:always|never)\ (?!\w*(?:[^su\W]s|[^e\W]ed)\b(?<!embed)|on\b|null\b|true\b|false\b|empty\b|an?\b|the\b)
    | only\ (?:{_VERBS}|{_ALSO_NOUNS}|run|edit|change)\ (?!(?:\w+\ )?{_FINITE})
    | (?:{_VERBS})\ (?!of\b|cases?\b|(?:\w+\ ){{0,2}}{_FINITE}(?<!\ to\ have))
    | (?:{_ALSO_NOUNS})\ (?:{_OBJECT})
    | (?:run|write)\ .*\b(?:before|after|first|every|whenever)\b
    """
)
# The first two words are the subject of a verb that follows: "Log in uses OAuth", "Add to cart calls the API".
_NAMES_A_THING = re.compile(
    rf"""(?ix) (?!use\ |prefer|avoid)(?:{_VERBS}|{_ALSO_NOUNS})\ (?!the\b|an?\b|all\b|to\b)
    (?: \w+\ (?:use|return|need|require|take|close|open|expire|fail|send|call|work|happen|run|last)s\ \w
      | \w+s\ (?:use|return|need|require|take|expire|fail|last|arrive|belong)\ \w )
    | (?:{_VERBS}|{_ALSO_NOUNS})\ (?!the\b|an?\b|all\b)(?:to\ )?\w+\ \w+[^su\W]s\ (?:an?|the)\ (?!same\b)"""
)
# What stands under these was done, turned down, put off or only shown. As a rule it would be untrue.
_NOT_IN_FORCE = re.compile(
    r"""(?ix) ^\W*(?:good[ -])?examples?\W*$
    | ^\W*(?:bad|wrong|incorrect|anti-?patterns?|history|done|completed|planned|future|ideas|next\ steps)\b
    | \b(?:rejected|abandoned|alternatives|tried|(?:did|does)(?:n['’]t|\ not)\ work|failed\ (?:approaches|attempts)
    | to-?dos?(?!\ (?:app|comment))|roadmap|backlog|wishlist|changelog$
    | (?:recent|latest|past)\ (?:changes|updates|work))\b"""
)
# Under these, "Use floats for money" is what not to do, and "Never use floats" is still an order.
_LISTS_FAULTS = re.compile(r"(?i)\b(?:deprecated|mistakes)\b")
_DESCRIBES = re.compile(rf"(?i)(?:\w+ ){{1,4}}{_FINITE}")
_NAMES_CODE = re.compile(r"[^\s:]*\w[./_(][^\s:]*: ")  # a label such as `auth.py:`, before what that does
_FORBIDS = re.compile(r"(?i)(?:please|do not|don['’]t|never|always|only|you|avoid|keep)\b")
_BANS = re.compile(r"(?i)do not|don['’]t|never")
_DUTY = re.compile(r"(?i)\b(?:must|shall|should (?:always|never|not)|shouldn['’]t)\b")
# What may come before the verb: a label, or a condition.
_LEAD = re.compile(r"(?i)[^:`]{1,40}: |(?:when|whenever|if|before|after|for|in|unless|while)\b[^,]{1,120}, ")
_COMMANDING_HEADING = re.compile(
    r"(?i)\W*(?:do not|don['’]?ts?|never|(?:things|what) to avoid|avoid|forbidden|prohibited|always|dos?\W*$)(?![\w-])"
)
# "Use `make test` to run the tests" says how a thing is done.
_SAYS_HOW = re.compile(r"(?i)use (?:the )?(?:`[^`]+`|\S+)(?: \w+)? to (?!(?:the|an?|avoid|ensure|prevent|keep)\b)")
_POINTS_ELSEWHERE = re.compile(r"(?i)\b(?:these|(?:the|as|\w+ed|\w+s) (?:above|below)(?! \w)|the following)\b")
_ASIDE = re.compile(r"""(?i)`[^`]*`|"[^"]*"|\b(?:that|which|who) (?:must|shall|should)""")


def is_order(words: str, *headings: str, is_item: bool = True) -> bool:
    """Say whether a statement is an order, by its first sentence, in English.

    An order further on comes with a fact, which should not wait for approval.
    """
    if len(words) > _LONGEST_RULE or words.startswith(("```", "|")) or any(map(_NOT_IN_FORCE.search, headings)):
        return False
    first, *rest = re.split(r"(?<=[.!?])\s|\n", re.sub(r"\*+|(?<!\w)_+|_+(?!\w)", "", words))
    first = re.sub(r"^[^\w`]+", "", first)
    if first.endswith("?") or re.match(r"(?i)(?:for )?example\b|e\.g\b", first):
        return False
    if any(map(_LISTS_FAULTS.search, headings)) and not _BANS.match(first):
        return False
    heading = headings[-1] if headings else ""
    if is_item and _COMMANDING_HEADING.match(heading) and not (len(heading.split()) > 2 and _DESCRIBES.match(words)):
        return True
    if re.match(r"\d+[.)] ", words) or STEP.match(words):  # a procedure says how a thing is done
        return False
    if not rest and _POINTS_ELSEWHERE.search(first) and ": " not in first and not _BANS.match(first):
        return False
    if _DUTY.search(_ASIDE.sub("", first)):
        return True
    order = _order_in(first)
    described = sum(len(one) for one in rest if one[:1].isalpha() and not _order_in(one) and not _DUTY.search(one))
    return bool(order) and (bool(_FORBIDS.match(order)) or described <= 2 * len(first))


def _order_in(sentence: str) -> str:
    """Return a sentence's order from its verb on, or an empty string."""
    lead = _LEAD.match(sentence)
    starts = [sentence, sentence[lead.end() :]] if lead else [sentence]
    if _NAMES_CODE.match(sentence) and not _FORBIDS.match(starts[-1]):
        return ""
    for start in starts:
        if _OPENING.match(start) and not (_NAMES_A_THING.match(start) or _SAYS_HOW.match(start)):
            return start
    return ""
