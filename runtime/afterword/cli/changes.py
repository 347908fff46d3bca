"""Commands that list changesets and take them back."""

from typing import TYPE_CHECKING

import click

from afterword import NotFound, clock, rendering
from afterword.cli import describing
from afterword.cli.completion import complete_id
from afterword.cli.frame import json_option, main, print_json, print_table, say, with_memory
from afterword.facade import SHORT_ID
from afterword.sessions.consent import screened

if TYPE_CHECKING:
    from afterword.facade.changes import Detail
    from afterword.memory import Memory


@main.command()
@click.argument("id", required=False, shell_complete=complete_id)
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
@json_option
@with_memory
def log(memory: "Memory", id: str | None, limit: int, as_json: bool) -> None:
    """List changesets, latest first: all, or those that touched one record. A changeset's id shows what it wrote."""
    from afterword.facade import changes

    workspace = memory.workspace
    if id is None:
        found = [(change, changes.main_record(workspace, change)) for change in memory.log(limit)]
    else:
        try:
            found = list(changes.about(workspace, memory.history(id), limit))
        except NotFound as no_record:
            try:
                _print_one(changes.detail(workspace, id, 1000), as_json)
            except NotFound:
                raise no_record from None
            return
    if as_json:
        print_json([change.to_dict() for change, _ in found])
        return
    rows = []
    for change, about in found:
        words = f" · {rendering.line(screened(about).text, 80)}" if about else ""
        what = change.text + " (undone)" * bool(change.undone_by) + words
        rows.append((change.id[:SHORT_ID], clock.minute(change.at), change.kind, what))
    print_table(("id", "when", "kind", "what"), rows, "Nothing has been written yet.")


def _print_one(detail: "Detail", as_json: bool) -> None:
    change, written = detail.change, [screened(record) for record in (*detail.written, *detail.removed)]
    if as_json:
        print_json([change.to_dict() | {"records": [record.to_dict() for record in written]}])
        return
    say([f"{change.id[:SHORT_ID]}, {clock.minute(change.at)}, {change.kind}: {change.text}", ""])
    rows = [
        (
            r.short_id,
            describing.kind(r),
            describing.key(r),
            "replaced" if r.valid_to and r.status == "active" else r.status,
            rendering.line(r.text, 300),
        )
        for r in written
    ]
    print_table(("id", "kind", "key", "left as", "text"), rows, "Its records have been purged.")


@main.command()
@click.argument("changeset", required=False)
@json_option
@with_memory
def undo(memory: "Memory", changeset: str | None, as_json: bool) -> None:
    """Take back a changeset, by default your own latest, and never an automatic one."""
    done = memory.undo(changeset)
    if as_json:
        print_json([done.to_dict()])
    else:
        again = f"afterword undo {done.id[:SHORT_ID]}"
        if done.is_redo:
            click.echo(f"{done.text[0].upper()}{done.text[1:]}. To take it back: {again}")
        else:
            from afterword.facade import changes

            undone = changes.detail(memory.workspace, str(done.undoes), 0).change
            about = changes.main_record(memory.workspace, undone)
            words = f" · {rendering.line(screened(about).text, 80)}" if about else ""
            say([f"Undid {undone.id[:SHORT_ID]} ({undone.kind}): {undone.text}{words}"])
            click.echo(f"To redo: {again}")
    say(memory.notices, err=as_json)
