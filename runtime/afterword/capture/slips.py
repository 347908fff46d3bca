"""Likely slips in a plan's wording. They are flagged and never refused, because these are guesses."""

import re
from collections.abc import Iterator

from afterword.capture.documents import words
from afterword.capture.plan import Plan

_VERBS = frozenset(
    re.findall(
        r"\w+",
        """add adjust agree announce answer apply approve archive ask assign audit avoid await back backfill benchmark
        book bring build bump call cancel change check choose clean clear close collect commit compare compile complete
        configure confirm connect consider contact continue convert copy cover cut debug decide define delete deploy
        design disable discuss do document draft drop edit email enable enforce ensure expand explain explore export
        expose extend extract fetch figure file fill find finish fix flip follow get give go handle harden hook
        implement import improve increase inspect install invite keep land launch learn let limit lint list load log
        look lower make mark measure meet merge message monitor move open patch pay pick pin ping plan point polish port
        post prepare process profile promote propose prove prune publish pull push put raise reach read rebase record
        reduce refactor refresh release remind remove rename renew repair replace reply report reproduce request
        research resolve restore resume retire retry revert review revisit revoke roll run save scale schedule search
        send set settle share ship sign sketch sort speed split start stop submit support swap switch sync tag take talk
        tell test tidy tighten trace track triage try tune turn unblock upgrade upload use wait watch wire work
        write""",
    )
)
_NOT_VERBS = frozenset(
    re.findall(r"\w+", "a an the this that these those it we i you they there our my maybe perhaps need should todo")
)
_AFTER_A_VERB = ("the", "a", "an", "our", "it", "all", "whether", "up", "out")
_AFTER_A_SUBJECT = ("is", "are", "was", "needs", "should", "must", "has", "still", "pending")
_VOLATILE = re.compile(
    r"""(?ix) [$€£¥]\ ?\d[\d,.]{0,20}[km]?
    | \b\d[\d,.]{0,20}\ ?(?:usdc?|eur|gbp|eth|btc|dollars|euros)\b
    | \b(?:balance|price|revenue|mrr|count|total)\b[\ :=]{1,3}(?:(?:is|was|of|at|now)\ ){0,2}\d[\d,.]{0,20}
    | (?<![\w.])(?<!port\ )(?<!version\ )\d[\d,]{0,20}\ (?:\w{1,12}\ )?
      (?:users|customers|followers|subscribers|stars|downloads|rows|tests|issues|tickets|orders|signups)\b"""
)


def find(plan: Plan) -> Iterator[str]:
    for step in plan.forward or ():
        if not _starts_with_verb(step):
            yield f"The next step {step[:80]!r} should start with a verb."
    texts = [plan.summary, *(fact.text for fact in plan.facts), *(plan.forward or ())]
    texts += [words(body) for body in (*(entity.body for entity in plan.entities), *plan.state.values())]
    for text in texts[:200]:
        if found := _VOLATILE.search(text[:4000].replace("_", " ")):
            yield f"{found[0].rstrip('.,')!r} looks like a snapshot of a volatile value. Store where to look it up."


def _starts_with_verb(step: str) -> bool:
    first, second = [*re.findall(r"[^\W\d_]+", step[:200].lower().removeprefix("re-")), "", ""][:2]
    if not first.isascii():
        return True  # only English is judged
    if first in _NOT_VERBS or second in _AFTER_A_SUBJECT:
        return False
    if first in _VERBS or first.removeprefix("re") in _VERBS or first.endswith(("ize", "ise", "ify", "ate")):
        return True
    return second in _AFTER_A_VERB and not first.endswith(("ing", "ed"))
