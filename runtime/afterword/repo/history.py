"""A repository's branches at one moment, and whether one's work has reached another.

The lines are hashed, so no code reaches the store.

A branch's own log goes when it is deleted. The log of each worktree's HEAD, and that of a trunk, still speak of it.
"""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from afterword.repo import fingerprints
from afterword.repo.checkout import DETACHED, Checkout, is_commit, is_named_trunk
from afterword.repo.sighting import Lines, Sighting
from afterword.text.hashing import short_hash

# For `git diff` and `git log`, whatever the user's settings.
OPTIONS = ("-p", "-U0", "--no-renames", "--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix", "--full-index")
_MOST_FILES = 40
_MOST_LINES = 12  # of each


def read(patch: str) -> dict[str, set[str]]:
    """A file with no line of text to show, such as an image, counts by its content's hash."""
    found: dict[str, set[str]] = {}
    for section in f"\n{patch}".split("\ndiff --git ")[1:]:
        names, _, rest = section.partition("\n")
        header, _, hunks = f"\n{rest}".partition("\n@@")
        changed = [line for line in hunks.split("\n") if line.startswith(("+", "-")) and line[1:].strip()]
        changed = changed or [line.partition("..")[2][:40] for line in header.split("\n") if line.startswith("index ")]
        found.setdefault(names[: len(names) // 2], set()).update(hashed(changed))
    return found


def hashed(lines: Iterable[str]) -> set[str]:
    """Each line starts with its sign, which stays readable."""
    return {line[0] + short_hash("".join(line[1:].split()), 4) for line in lines}


def sample(change: dict[str, set[str]]) -> Lines:
    """A bounded part of a change. A line that only moved is left out, since another diff may not show it."""
    found: Lines = {}
    for path in sorted(change, key=lambda path: short_hash(path, 64)):
        lines = change[path]
        net = {line for line in lines if not {f"+{line[1:]}", f"-{line[1:]}"} <= lines} or lines
        if net and not path.startswith('"') and len(found) < _MOST_FILES:
            found[path] = sorted(net, key=lambda line: line[1:])[:_MOST_LINES]
    return found


def share(lines: Lines, within: dict[str, set[str]]) -> float:
    """How much of a change another one holds."""
    held = [line in within.get(path, ()) for path, some in lines.items() for line in some]
    return sum(held) / len(held) if held else 0.0


FORMAT = "%gD %H %gs"  # with `--date=unix`
_MAKES_A_COMMIT = re.compile(r"commit(?! \(merge\))|cherry-pick|revert|am:")


class Entry(NamedTuple):
    at: int
    commit: str
    message: str


class Stay(NamedTuple):
    """A stretch for which a worktree was on one branch. If it was detached, `name` is the commit that it left."""

    name: str
    entries: list[Entry]
    then: str  # what was checked out next
    until: int


class Creation(NamedTuple):
    at: int = 0
    commit: str = ""
    parent: str = ""  # the branch that it was cut from, if the log says


class Reflog:
    def __init__(self, listing: str) -> None:
        self._logs: dict[str, list[Entry]] = defaultdict(list)  # earliest first
        for ref, at, commit, message in reversed(re.findall(r"(?m)^(\S+)@\{(\d+)\} (\w+) ?(.*)$", listing)):
            self._logs[ref].append(Entry(int(at), commit, message))
        self._stays: list[Stay] = []
        for entries in (entries for ref, entries in self._logs.items() if ref.endswith("HEAD")):
            since = 0
            for place, entry in enumerate(entries):
                if moved := re.fullmatch(r"checkout: moving from (\S+) to (.+)", entry.message):
                    self._stays.append(Stay(moved[1], entries[since:place], moved[2], entry.at))
                    since = place
        self._stays.sort(key=lambda stay: stay.until)

    def positions(self, name: str) -> list[str]:
        """The commits that a branch which exists has been at."""
        return [entry.commit for entry in self._of(name)]

    def last_moved(self, name: str) -> int:
        return max((entry.at for entry in self._of(name)), default=0)

    def creation(self, name: str) -> Creation:
        """Of a branch that exists. It is empty if the log is off or has expired."""
        first = next(iter(self._of(name)), None)
        if first is None or not first.message.startswith("branch: Created from "):
            return Creation()
        parent = first.message.removeprefix("branch: Created from ").removeprefix("refs/heads/")
        if parent == "HEAD":
            names = {name, *(old for old, new, _ in self._renames() if new == name)}
            cuts = (stay.name for stay in self._stays if stay.then in names and 0 <= stay.until - first.at <= 1)
            parent = next((cut for cut in cuts if cut != name), "")
        return Creation(first.at, first.commit, parent)

    def made_on(self, name: str) -> list[str]:
        """The commits made on a branch that exists, earliest first."""
        return _made(self._of(name))

    def made_before_deletion(self, name: str, since: int, start: str) -> list[str]:
        """The same for one that is gone, and that was created at that time and commit."""
        stays = (stay for stay in self._stays if stay.name == name and stay.until >= since)
        made = [commit for stay in stays for commit in _made(stay.entries) if commit not in self.positions(name)]
        merges = [
            entry.commit
            for ref, entries in self._logs.items()
            for before, entry in pairwise(entries)
            if ref.startswith("refs/heads/") and entry.at >= since and entry.message.startswith(f"merge {name}: ")
            if before.commit != entry.commit != start
        ]
        return made or merges

    def was_reset(self, name: str) -> bool:
        logs = [self._of(name), *(stay.entries for stay in self._stays if stay.name == name)]
        moves = (after for log in logs for before, after in pairwise(log) if before.commit != after.commit)
        return any(entry.message.startswith(("reset:", "branch: Reset")) for entry in moves)

    def detached_at(self, commit: str) -> Stay | None:
        """The latest stretch, since ended, in which a detached HEAD was at this commit."""
        stays = (stay for stay in reversed(self._stays) if re.fullmatch("[0-9a-f]{40,64}", stay.name))
        return next((stay for stay in stays if any(entry.commit == commit for entry in stay.entries)), None)

    def new_name(self, name: str, since: int) -> str:
        """What a branch has been renamed to since then, if anything."""
        latest = name
        for old, new, at in self._renames():
            latest = new if old == latest and at >= since else latest
        return "" if latest == name else latest

    def _of(self, name: str) -> list[Entry]:
        return self._logs.get(f"refs/heads/{name}", [])

    def _renames(self) -> list[tuple[str, str, int]]:
        pattern = re.compile(r"(?i)branch: renamed refs/heads/(\S+) to refs/heads/(\S+)")
        found = ((pattern.fullmatch(entry.message), entry.at) for log in self._logs.values() for entry in log)
        return sorted(dict.fromkeys((match[1], match[2], at) for match, at in found if match), key=lambda one: one[2])


def _made(entries: list[Entry]) -> list[str]:
    return [entry.commit for entry in entries if _MAKES_A_COMMIT.match(entry.message)]


def made_during(stay: Stay) -> list[str]:
    return _made(stay.entries)


SOME = 0.001  # a share of a change's lines: any at all
_MOST_LOG_ENTRIES = 4000
_MOST_COMMITS = 5000
_MOST_NEW_FILES = 20
_MOST_SAVES = 20


class Unknown(Exception):
    """Git failed or ran out of time, which is proof of nothing."""


class History:
    """It asks git each question once, and for no longer than `seconds` in all. Any of them may raise `Unknown`."""

    def __init__(self, checkout: Checkout, trunk_patterns: Sequence[str], seconds: float = 5.0) -> None:
        self.checkout, self._patterns = checkout, trunk_patterns
        self._deadline = time.monotonic() + seconds
        self._maybe = cache(self._run)

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    # Refs

    @cached_property
    def _refs(self) -> list[list[str]]:
        listed = self._git("for-each-ref", "--format=%(objectname) %(refname) %(symref)", "refs/heads", "refs/remotes")
        return [line.split(" ") for line in listed.splitlines()]

    @cached_property
    def local(self) -> dict[str, str]:
        """Each local branch's tip."""
        return {ref.split("/", 2)[2]: commit for commit, ref, *_ in self._refs if ref.startswith("refs/heads/")}

    @cached_property
    def _remote_refs(self) -> list[list[str]]:
        """Of the remotes that the project lives at. A deploy target's `main`, or a colleague's, is no trunk of ours."""
        found = [row for row in self._refs if row[1].startswith("refs/remotes/") and row[1].count("/") > 2]
        if (remotes := {row[1].split("/")[2] for row in found}) - {"origin", "upstream"}:
            tracked = self._git("for-each-ref", "--format=%(upstream:remotename)", "refs/heads").split()
            remotes &= {"origin", "upstream", *tracked}
        return [row for row in found if row[1].split("/")[2] in remotes]

    @cached_property
    def _tips(self) -> dict[str, list[str]]:
        tips = {name: [commit] for name, commit in self.local.items()}
        for commit, ref, *target in self._remote_refs:
            if not any(target):
                tips.setdefault(ref.split("/", 3)[3], []).append(commit)
        return {name: list(dict.fromkeys(commits)) for name, commits in tips.items()}

    def tips(self, name: str) -> list[str]:
        """Here first, and then at the remotes. None if the branch is gone."""
        if not name.startswith(DETACHED):
            return self._tips.get(name, [])
        listed = self._git("worktree", "list", "--porcelain") + "\n"
        found = re.findall(r"(?m)^worktree .*/(.*)\nHEAD (\w+)\ndetached\n(?!prunable)", listed)
        return [commit for folder, commit in found if DETACHED + folder == name][:1]

    @cached_property
    def trunks(self) -> list[str]:
        """The names of those that exist, the default branch first."""
        defaults = [
            target[0].split("/", 3)[-1]
            for _, ref, *target in self._remote_refs
            if ref.endswith("/HEAD") and any(target)
        ]
        named = [name for pattern in self._patterns for name in self._tips if fnmatchcase(name, pattern)]
        usual = [name for name in ("main", "master", "trunk") if name in self.local][:1]
        return [name for name in dict.fromkeys((defaults[:1] or usual) + named) if name in self._tips]

    @cached_property
    def trunk_tips(self) -> list[str]:
        return list(dict.fromkeys(tip for name in self.trunks for tip in self.tips(name)))

    def is_trunk(self, name: str) -> bool:
        """Where there is no trunk to land on, every branch is one."""
        return is_named_trunk(name, self._patterns) or not self.trunks or name in self.trunks

    @cached_property
    def reflog(self) -> Reflog:
        others = [f"--exclude=refs/{kind}" for kind in ("remotes/*", "tags/*", "stash", "notes/*")]
        options = (f"--max-count={_MOST_LOG_ENTRIES}", "--date=unix", f"--format={FORMAT}")
        return Reflog(self._git("log", "--walk-reflogs", "--no-show-signature", *options, *others, "--all"))

    # Commits

    def has(self, commit: str) -> bool:
        return is_commit(commit) and self._maybe("cat-file", "-e", f"{commit}^{{commit}}") is not None

    def commits(self, tip: str, without: Sequence[str]) -> set[str]:
        return set(self._git("rev-list", f"--max-count={_MOST_COMMITS}", tip, "--not", *without, "--").split())

    def unmerged(self, tip: str) -> set[str]:
        """The commits up to this one that no trunk has."""
        return self.commits(tip, self.trunk_tips)

    def is_ancestor(self, commit: str, tips: Sequence[str]) -> bool:
        return self.has(commit) and not self.commits(commit, tips)

    def came_by_a_merge(self, commit: str) -> bool:
        """Whether a trunk has the commit off its own first-parent line, so that it was once a branch's."""
        if not self.is_ancestor(commit, self.trunk_tips):
            return False
        return commit not in self._git("rev-list", "--first-parent", *self.trunk_tips, "--not", f"{commit}^@", "--")

    def fork(self, commit: str, tips: Sequence[str]) -> str:
        """The last commit that it shares with any of the tips."""
        return self._maybe("merge-base", commit, *tips) or ""

    def carries(self, tips: Sequence[str], commit: str, enough: float = 1.0) -> bool:
        """Whether they have a commit, or enough of the lines that it changed since it left them."""
        if not self.has(commit):
            return False
        if self.is_ancestor(commit, tips):
            return True
        base = self.fork(commit, tips)
        lines = sample(read(self._git("diff", *OPTIONS, base, commit, "--"))) if base else {}
        return self.carries_lines(tips, base, lines, enough)

    def carries_lines(self, tips: Sequence[str], base: str, lines: Lines | None, enough: float = 1.0) -> bool:
        """It reads their whole log since `base`, so that later edits to the same lines do not hide a merge."""
        if not lines or not self.has(base):
            return False
        if self._share(tips, base, lines) >= enough:
            return True
        if self._git(
            "--literal-pathspecs", "diff", "--name-only", "--no-renames", "--diff-filter=D", base, tips[0], "--", *lines
        ):
            listed = self._git("diff", "--name-status", "--find-renames", "--diff-filter=R", "-z", base, tips[0], "--")
            renamed = dict(re.findall(r"R\d+\0([^\0]+)\0([^\0]+)", listed))
            return self._share(tips, base, {renamed.get(path, path): some for path, some in lines.items()}) >= enough
        return False

    def _share(self, tips: Sequence[str], base: str, lines: Lines) -> float:
        options = (*OPTIONS, "--format=", "--no-show-signature", "--full-history")
        log = self._git("--literal-pathspecs", "log", *options, *tips, f"^{base}", "--", *lines)
        return share(lines, read(log))

    def was_discarded(self, name: str, commit: str, work: str) -> bool:
        """Whether a branch has reverted one of its commits, or was reset to go on without it."""
        if not self.has(commit) or not self.has(work):
            return False
        if self.is_ancestor(commit, [work]):
            made = self.reflog.made_on(name) or self.reflog.made_before_deletion(name, 0, "")
            return commit in made and bool(
                self._git("rev-list", f"--grep=reverts commit {commit}", work, f"^{commit}", "--")
            )
        return self.reflog.was_reset(name) and not self.carries([work, *self.trunk_tips], commit, SOME)

    def matches(self, commit: str, code: Sequence[dict[str, Any]]) -> bool:
        """Whether a fact's fingerprints fit the code at a commit."""
        texts = (self._maybe("cat-file", "blob", f"{commit}:{fingerprint['path']}") for fingerprint in code)
        return all(
            text is not None and fingerprints.matches(fingerprint, fingerprints.lines_of(text.removeprefix("\ufeff")))
            for fingerprint, text in zip(code, texts, strict=True)
        )

    # Branches

    def sight(self, name: str, before: Sighting) -> Sighting:
        """A branch that exists, as it is now."""
        tip = self.tips(name)[0]
        created_at, start, parent = self.reflog.creation(name) if self.reflog.creation(name).commit else before[:3]
        made = self.reflog.made_on(name)
        if not self.unmerged(tip):  # merged, or it never had a commit of its own
            is_merged = bool(made) and self.is_ancestor(made[-1], [tip])
            work = made[-1] if made and (is_merged or not before.work) else before.work
            if not self.reflog.positions(name) and before.tip not in ("", tip) and self.came_by_a_merge(tip):
                work = tip  # with no reflog, this is the only sign
        elif made or before.work:
            work = tip
        else:  # it may only be standing on another branch's commit
            others = [commit for other, commit in self.local.items() if other != name]
            is_from_remote = len(self._tips.get(name, ())) > (name in self.local) or parent.endswith(f"/{name}")
            work = tip if is_from_remote or not others or self.commits(tip, others) else ""
        seen = before._replace(created_at=created_at, start=start or tip, parent=parent, tip=tip, work=work)
        return seen if work == before.work else seen._replace(base="", lines=None)

    def with_working_tree(
        self, seen: Sighting, edited: Collection[str], named: Collection[str]
    ) -> tuple[Sighting, bool]:
        """For a save on the branch that is checked out. Work is often captured before it is committed.

        If it is known which files the session `edited`, only those and the `named` ones are its work. If not, a new
        file that nothing names may be a stray one. Also returns whether any of its work is uncommitted.
        """
        change = read(self._git("diff", *OPTIONS, "HEAD", "--"))
        new = list(filter(None, self._git("ls-files", "--others", "--exclude-standard", "-z").split("\0")))
        sure = {*named, *(edited or change)}
        for path in sorted(new, key=lambda path: path not in sure)[:_MOST_NEW_FILES]:
            change[path] = hashed(f"+{line}" for line in (fingerprints.read(self.checkout, path) or [])[:2000])
        its_work = sample({path: lines for path, lines in change.items() if path in sure})
        if its_work:
            seen = seen._replace(
                saved_with=dict([*(seen.saved_with or {}).items(), (seen.tip, its_work)][-_MOST_SAVES:])
            )
        lines = its_work if edited else sample(change)
        return (seen._replace(base=seen.tip, lines=lines) if lines else seen), bool(its_work)

    def is_same_branch(self, name: str, seen: Sighting) -> bool:
        """False once the name is gone, or has been given to other work."""
        if not (tips := self.tips(name)):
            return False
        if name.startswith(DETACHED):
            stay = self.reflog.detached_at(seen.tip)
            was_left = stay is not None and not seen.work and tips[0] != seen.tip and not self.unmerged(tips[0])
            return not seen.tip or (not was_left and self.carries(tips, seen.work or seen.tip, 0.5))
        created = self.reflog.creation(name)
        if not created.commit or not seen.created_at:
            return True
        if created[:2] == seen[:2] and seen.tip in self.reflog.positions(name):
            return True
        return seen.work != "" and bool(self.unmerged(tips[0])) and self.carries(tips, seen.work)

    def last_sight(self, name: str, seen: Sighting) -> Sighting:
        """A branch that is gone, with any later commit that the logs still know of."""
        if name.startswith(DETACHED):
            stay = self.reflog.detached_at(seen.tip)
            made = made_during(stay) if stay else []
        else:
            made = self.reflog.made_before_deletion(name, seen.created_at, seen.start)
        if not made or made[-1] == seen.work or (seen.work and self.has(seen.work) and self._is_older(made[-1], seen)):
            return seen
        return seen._replace(work=made[-1], base="", lines=None)

    def _is_older(self, commit: str, seen: Sighting) -> bool:
        return self.is_ancestor(commit, [seen.work]) or self.carries([seen.work], commit)

    def _git(self, *arguments: str) -> str:
        if (output := self._maybe(*arguments)) is None:
            raise Unknown(f"git {arguments[0]} failed")
        return output

    def _run(self, *arguments: str) -> str | None:
        left = self._deadline - time.monotonic()
        output = self.checkout.git("-c", "core.quotePath=false", *arguments, seconds=left) if left > 0 else None
        if output is None and self.is_out_of_time:
            raise Unknown("git ran out of time")
        return output
