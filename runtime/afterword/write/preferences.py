"""The list of preferences: what the person said about how they want things done, and making one a rule.

A preference is a fact of the kind `preference`. `preference_writer` adds to the list.
"""

from collections.abc import Sequence
from typing import Literal

from afterword import clock
from afterword.errors import Refused
from afterword.scope import visibility
from afterword.scope.visibility import Place
from afterword.store import records
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import USER, Record
from afterword.write import review

KIND = "preference"
Offer = Literal["rule", "everywhere"]
_HALF_LIFE = 90 * clock.DAY
_ALIKE = 0.6  # of the words in either text


def listed(db: Database, place: Place) -> list[Record]:
    """Return the preferences that hold in a place, by how often and how lately they were said."""
    everywhere = visibility.current(db, USER, "fact", place, kind=KIND)
    said_everywhere = {records.digest(preference.text) for preference in everywhere}
    here = visibility.current(db, place.project, "fact", place, kind=KIND)
    return _ranked([*everywhere, *(one for one in here if records.digest(one.text) not in said_everywhere)])


def of_other_projects(db: Database, project: str, limit: int = -1) -> list[Record]:
    """Return what the person has said in their other projects, in the same order."""
    others = db.column("SELECT id FROM projects WHERE id NOT IN (?, '')", [project])
    found = (one for other in others for one in records.current(db, other, "fact", kind=KIND))
    ranked = _ranked([one for one in found if one.quote and not one.from_enclosing])
    return ranked if limit < 0 else ranked[:limit]


def _ranked(found: Sequence[Record]) -> list[Record]:
    """Sort by the times said, each of which counts for less with age. The order stays the same as time passes."""
    latest = max((times_said(one)[-1] for one in found), default=0)

    def rank(preference: Record) -> tuple[float, int]:
        weight = sum(0.5 ** ((latest - at) / _HALF_LIFE) for at in times_said(preference))
        return weight if preference.quote else weight / 2, preference.doc

    return sorted(found, key=rank, reverse=True)


def times_said(preference: Record) -> list[float]:
    """Return when it was said, earliest first. One from an older store was said once, when it was stored."""
    return preference.said or [preference.valid_from]


def ids_of(preference: Record) -> list[str]:
    """Return its id, and those of the lines that it rewords or joins."""
    return [preference.id, *preference.sources]


def rules_from(db: Database, preference: Record) -> list[Record]:
    """Return the rules, in any state, that were proposed from a preference or from its earlier wordings."""
    ids = ids_of(preference)
    clause = f"""WHERE project IN (?, '') AND type = 'rule' AND retracted_at IS NULL AND NOT withdrawn
                 AND EXISTS (SELECT 1 FROM json_each(r.sources) WHERE value IN ({records.marks(ids)})) ORDER BY doc"""
    return records.select(db, clause, [preference.project, *ids])


def propose_as_rule(change: Change, preference: Record, *, paths: Sequence[str] = (), why: str = "") -> Record:
    """Return the rule that says what a preference does, which waits for approval if it is new.

    Approving it archives the preference, and rejecting it leaves the preference as it is.
    """
    if preference.kind != KIND or preference.has_ended:
        raise Refused(f"{preference.short_id} is not a current preference.")
    rule, _ = review.propose_rule(
        change,
        preference.text,
        why or preference.why,
        list(paths),
        user=preference.project == USER,
        check=preference.check,
        preference=preference,
    )
    return rule


def is_due_as_rule(db: Database, preference: Record) -> bool:
    """Say whether to offer it as a rule: it was said twice or has a check, and no rule was proposed or declined."""
    is_firm = bool(preference.check or (preference.quote and len(preference.said) > 1))
    return is_firm and "rule" not in preference.declined and not rules_from(db, preference)


def due_for_every_project(db: Database, place: Place) -> list[Record]:
    """Return this project's preferences that seem to have been said in another too. A likeness only has that asked."""
    from afterword.text import likeness

    def gist(record: Record) -> frozenset[str]:
        return likeness.gist(likeness.words(record.text))

    own = [one for one in listed(db, place) if one.project != USER and one.quote and "everywhere" not in one.declined]
    others = [gist(one) for one in of_other_projects(db, place.project)] if own else []
    return [one for one in own if one.meant_for == "user" or any(_are_alike(gist(one), other) for other in others)]


def _are_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    return bool(one) and len(one & other) >= _ALIKE * len(one | other)


def decline(change: Change, preference: Record, offer: Offer) -> Record:
    """Turn an offer down for good. The preference stays."""
    meant_for = "" if offer == "everywhere" else preference.meant_for
    declined = sorted({*preference.declined, offer})
    return change.restate(preference, "updated", declined=declined, meant_for=meant_for or None)


def withdraw_offers(change: Change, preference: Record) -> None:
    """Stop offering as a rule what has been dropped or overruled."""
    for rule in rules_from(change.db, preference):
        if rule.status == "pending" and rule.is_current:
            change.restate(rule, "withdrew", withdrawn=True, valid_to=max(change.at, rule.valid_from))
