"""Records in words, for a terminal."""

from collections.abc import Mapping, Sequence

from afterword import Hit, Record, clock
from afterword.cli.frame import plain, print_table


def print_hits(
    hits: Sequence[Hit], empty: str, *, explain: bool = False, projects: Mapping[str, str] | None = None
) -> None:
    """`projects` are the names of those that the hits may be from. A column that would be empty is left out."""
    columns = {
        "id": [hit.record.short_id for hit in hits],
        "since": [clock.day(hit.record.valid_from) for hit in hits],
        "project": [projects.get(hit.record.project, "(all)") if projects else "" for hit in hits],
        "kind": [kind(hit.record) for hit in hits],
        "key": [key(hit.record) for hit in hits],
        "text": [told(hit, explain) for hit in hits],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    print_table(list(shown), zip(*shown.values(), strict=True), empty)


def key(record: Record) -> str:
    text = plain(record.key or "") if record.type == "fact" else ""
    return text if len(text) <= 32 else text[:31] + "…"


def kind(record: Record) -> str:
    return record.kind if record.type == "fact" else record.type


def where(record: Record) -> str:
    names = [f"{name} {value}" for name, value in record.holds_in.data.items() if record.type == "fact"]
    return f" ({plain(', '.join(names))})" if names else ""


def standing(record: Record) -> str:
    if record.retracted_at:
        return "undone"
    if record.status != "active" and (record.status, record.tier) != ("pending", "archive"):
        return record.status
    return "replaced" if record.tier == "archive" else "future" if record.valid_from > clock.now() + 1 else "current"


def told(hit: Hit, explain: bool) -> str:
    lines = [plain(hit.text)[:600]]
    if hit.record.why:
        lines.append(f"Why: {plain(hit.record.why)}")
    if author := hit.record.origin.get("author"):
        lines.append(f"By {plain(author)}")
    if hit.stale:
        lines.append(f"Stale: the code in {', '.join(hit.record.files)} has changed since. Verify it.")
    if hit.branch and hit.record.branch:
        lines.append(f"Only on the unmerged branch {hit.branch}." + f" Here: {hit.replaced}" * bool(hit.replaced))
    elif hit.branch:
        lines.append(
            f"Learned on the unmerged branch {hit.branch}." + f" It replaced: {hit.replaced}" * bool(hit.replaced)
        )
    if hit.record.scope == "user":
        lines.append("For every project.")
    if hit.package:
        lines.append(f"For the package {hit.package}.")
    if explain:
        shares = (
            f"{name} {share:.2f}" if isinstance(share, float) else f"{name} {share}"
            for name, share in hit.explain.items()
        )
        lines.append(f"Score {hit.score:.2f}: {', '.join(shares)}")
    return "\n".join(lines)
