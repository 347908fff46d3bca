"""The list of preferences: what the person said about how they want things done, and making one a rule.

A preference is a fact of the kind `preference`. `preference_writer` adds to the list.
"""

from collections.abc import Collection, Sequence

from afterword import clock
from afterword.errors import Refused
from afterword.scope import visibility
from afterword.scope.visibility import Place
from afterword.store import USER, marks, projects, records
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.switch import Switch

KIND = "preference"
_HALF_LIFE = 90 * clock.DAY


def listed(db: Database, place: Place, *, latest: int = -1) -> list[Record]:
    """Return the preferences that hold in a place, by how often and how lately they were said.

    With `latest`, each scope gives only that many of its latest, and as many of those that were said more than once.
    """
    everywhere = _of_scope(db, USER, place, latest)
    said_everywhere = {records.digest(preference.text) for preference in everywhere}
    here = _of_scope(db, place.project, place, latest)
    if said_everywhere:
        here = [one for one in here if records.digest(one.text) not in said_everywhere]
    return _ranked([*everywhere, *here])


def _of_scope(db: Database, project: str, place: Place, latest: int) -> list[Record]:
    found = visibility.current(db, project, "fact", place, kind=KIND, limit=latest)
    if len(found) != latest:
        return found
    condition, values = visibility.told_in(place, ("fact",)).sql(db.now())
    said_again = records.vouched_preferences(
        db, project, (f"json_array_length(said) > 1 AND {condition}", values), latest
    )
    return list({one.id: one for one in (*found, *said_again)}.values())


def of_other_projects(db: Database, project: str) -> list[Record]:
    """Return what the person has said in their other projects where memory is on."""
    others = [one for one in projects.every(db) if one.id not in (project, USER)]
    still_on = [one for one in others if not (one.folder and Switch(db.home, one.folder).off_by())]
    found = (one for other in still_on for one in records.current(db, other.id, "fact", kind=KIND))
    return [one for one in found if one.quote and not one.from_enclosing]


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
    """Return the rules, in any state, that were proposed from a preference or from its earlier versions."""
    ids = ids_of(preference)
    scopes = {USER, preference.project, *(one.project for id in preference.sources if (one := records.get(db, id)))}
    clause = f"""WHERE project IN ({marks([*scopes])}) AND type = 'rule' AND retracted_at IS NULL
                 AND NOT withdrawn
                 AND EXISTS (SELECT 1 FROM json_each(r.sources) WHERE value IN ({marks(ids)})) ORDER BY doc"""
    return records.select(db, clause, [*scopes, *ids])


def propose_as_rule(change: Change, preference: Record, *, paths: Sequence[str] = ()) -> Record:
    """Return the rule that says what a preference does, which waits for approval if it is new.

    Approving it archives the preference, and rejecting it leaves the preference as it is.
    """
    from afterword.write import review  # a session's start only lists preferences

    if preference.kind != KIND or preference.has_ended:
        raise Refused(f"{preference.short_id} is not a current preference.")
    rule, _ = review.propose_rule(
        change,
        preference.text,
        preference.why,
        list(paths),
        user=preference.project == USER,
        check=preference.check,
        preference=preference,
    )
    withdraw_offers(change, preference, besides=[rule.id])
    return rule


def offer_as_rule(change: Change, preference: Record) -> Record | None:
    """Propose one that was said twice or has a check, unless the person has turned that down. Return a new offer."""
    earlier = rules_from(change.db, preference)
    is_due = bool(preference.check or earlier or (preference.quote and len(preference.said) > 1))
    if not is_due or any(rule.status in ("rejected", "archived") for rule in earlier):
        return None
    rule = propose_as_rule(change, preference, paths=earlier[-1].paths if earlier else ())
    return rule if rule.status == "pending" and rule.id not in {one.id for one in earlier} else None


def move_offer(change: Change, old: Record, new: Record) -> None:
    """Have a waiting offer follow its preference to a new version, whose words or scope may differ."""
    if old.kind == KIND and (waiting := _offers(change.db, old)):
        moved = [propose_as_rule(change, new, paths=waiting[-1].paths).id] if new.kind == KIND else []
        withdraw_offers(change, old, besides=moved)


def _offers(db: Database, preference: Record) -> list[Record]:
    return [rule for rule in rules_from(db, preference) if rule.status == "pending" and rule.is_current]


def withdraw_offers(change: Change, preference: Record, besides: Collection[str] = ()) -> None:
    """Stop offering as a rule what has been dropped, overruled or reworded."""
    for rule in _offers(change.db, preference):
        if rule.id not in besides:
            withdraw(change, rule)


def withdraw(change: Change, rule: Record) -> None:
    """Stop a rule from waiting. Unlike one that the person rejected, it may be proposed again."""
    change.restate(rule, "withdrew", withdrawn=True, valid_to=max(change.at, rule.valid_from))
