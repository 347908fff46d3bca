"""The lines that a patch changes, for finding the same work under another commit. Only their hashes are kept."""

from collections.abc import Container, Iterable, Iterator

from afterword.repo.sighting import Lines
from afterword.text.hashing import short_hash

# For `git diff` and `git log`, whatever the user's settings.
OPTIONS = ("-p", "-U0", "--no-renames", "--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix", "--full-index")
UNNAMED = "#"


def unnamed(path: str) -> str:
    """Return what stands for a file that is in no commit. Its name may be private, and records are sent to others."""
    return UNNAMED + short_hash(path, 6)


def read(patch: str, only: Container[str] | None = None) -> dict[str, set[str]]:
    """Return the hashes of the changed lines, by file. A file with no text, such as an image, counts by its content."""
    found: dict[str, set[str]] = {}
    for file, header, hunks in _sections(patch):
        if only is not None and file not in only and unnamed(file) not in only:
            continue
        changed = [line for line in hunks.split("\n") if line.startswith(("+", "-")) and line[1:].strip()]
        changed = changed or [line.partition("..")[2][:40] for line in header.split("\n") if line.startswith("index ")]
        found.setdefault(file, set()).update(hashed(changed))
    return found


def additions(patch: str) -> Iterator[tuple[str, str]]:
    """Yield the file and the added text of each change that adds any."""
    for file, _, hunks in _sections(patch):
        if added := [line[1:] for line in hunks.split("\n") if line.startswith("+")]:
            yield file, "\n".join(added)


def _sections(patch: str) -> Iterator[tuple[str, str, str]]:
    """Yield each file's name, header and hunks."""
    for section in f"\n{patch}".split("\ndiff --git ")[1:]:
        names, _, rest = section.partition("\n")
        header, _, hunks = f"\n{rest}".partition("\n@@")
        yield names[: len(names) // 2], header, hunks


def hashed(lines: Iterable[str]) -> set[str]:
    """Hash lines without their spacing. Each starts with its sign, which stays readable."""
    return {line[0] + short_hash("".join(line[1:].split()), 4) for line in lines}


def sample(change: dict[str, set[str]], most_files: int = 40, most_lines: int = 12) -> Lines:
    """Return a bounded part of a change. A line that only moved is left out, since another diff may not show it."""
    found: Lines = {}
    for path in sorted(change, key=lambda path: short_hash(path, 64)):
        lines = change[path]
        net = {line for line in lines if not {f"+{line[1:]}", f"-{line[1:]}"} <= lines} or lines
        if net and not path.startswith('"') and len(found) < most_files:
            found[path] = sorted(net, key=lambda line: line[1:])[:most_lines]
    return found
