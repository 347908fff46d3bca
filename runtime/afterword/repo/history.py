"""A repository's branches at one moment, and whether one's work has reached another."""

import re
import time
from collections.abc import Collection, Mapping, Sequence
from fnmatch import translate
from functools import cache, cached_property
from typing import Any, NamedTuple

from afterword.repo import fingerprints, patches
from afterword.repo.checkout import DETACHED, Checkout, is_commit, is_named_trunk
from afterword.repo.reflog import FORMAT, Reflog
from afterword.repo.sighting import Lines, Sighting, Work, clone_mark
from afterword.text.hashing import short_hash

SOME = 0.001  # a share of a change's lines: any at all
_MOST_LOG_ENTRIES = 4000
_MOST_COMMITS = 5000
_MOST_NEW_FILES = 20
_MOST_MOVED_OVER = 200  # commits
_OF_A_WORK = (6, 6)  # files, and lines of each. Every fact carries them
_PLAINLY = ("-c", "core.quotePath=false", "--literal-pathspecs")
_EVERY_FILE = ("--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
_REVERTS = re.compile(r'(?m)^(Revert "|This reverts commit )')


class Unknown(Exception):
    """Git failed or ran out of time, which is proof of nothing."""


class Trace(NamedTuple):
    """The shares of some lines that a history has ever changed, and that it has since reverted."""

    arrived: float = 0.0
    undone: float = 0.0


class History:
    """Asks git each question once, and for no longer than `seconds` in all. Any method may raise `Unknown`."""

    def __init__(self, checkout: Checkout, trunk_patterns: Sequence[str], seconds: float = 5.0) -> None:
        self.checkout, self._patterns = checkout, trunk_patterns
        self._deadline = time.monotonic() + seconds
        self._maybe, self._reflog, self._log = cache(self._run), cache(self._read_reflog), cache(self._read_log)
        self._changed_words = cache(self._read_changed_words)
        self._file = cache(lambda path: fingerprints.read(checkout, path) or [])
        self._added = cache(lambda path: patches.hashed(f"+{line}" for line in self._file(path)))

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    # Refs

    @cached_property
    def head(self) -> str:
        return self.checkout.head()[1]

    @cached_property
    def parent_of_head(self) -> str:
        return self.checkout.parent_of_head()

    @cached_property
    def _refs(self) -> list[list[str]]:
        return self.checkout.refs(self._git)

    @cached_property
    def local(self) -> dict[str, str]:
        """Each local branch's tip."""
        return {row[1].removeprefix("refs/heads/"): row[0] for row in self._refs if row[1].startswith("refs/heads/")}

    @cached_property
    def _remote_refs(self) -> list[list[str]]:
        """The refs of the remotes that the project lives at. A deploy target's `main` is no trunk of ours."""
        found = [row for row in self._refs if row[1].startswith("refs/remotes/") and row[1].count("/") > 2]
        remotes = {row[1].split("/")[2] for row in found}
        if remotes - {"origin", "upstream"}:
            tracked = self._git("for-each-ref", "--format=%(upstream:remotename)", "refs/heads").split()
            remotes &= {"origin", "upstream", *tracked}
        return [row for row in found if row[1].split("/")[2] in remotes]

    @cached_property
    def _tips(self) -> dict[str, list[str]]:
        tips = {name: [commit] for name, commit in self.local.items()}
        for commit, ref, *target in self._remote_refs:
            if not any(target) and commit not in (known := tips.setdefault(ref.split("/", 3)[3], [])):
                known.append(commit)
        return tips

    def tips(self, name: str) -> list[str]:
        """Return a branch's tips, here first and then at the remotes. One that is gone has none."""
        if not name.startswith(DETACHED):
            return self._tips.get(name, [])
        listed = self._git("worktree", "list", "--porcelain") + "\n"
        found = re.findall(r"(?m)^worktree .*/(.*)\nHEAD (\w+)\ndetached\n(?!prunable)", listed)
        return [commit for folder, commit in found if DETACHED + folder == name][:1]

    @cached_property
    def trunks(self) -> list[str]:
        """The names of the trunks that exist, the default branch first."""
        defaults = [
            target[0].split("/", 3)[-1]
            for _, ref, *target in self._remote_refs
            if ref.endswith("/HEAD") and any(target)
        ]
        named = [
            name for pattern in self._patterns for name in filter(re.compile(translate(pattern)).match, self._tips)
        ]
        usual = [name for name in ("main", "master", "trunk") if name in self.local][:1]
        return [name for name in dict.fromkeys((defaults[:1] or usual) + named) if name in self._tips]

    @cached_property
    def trunk_tips(self) -> list[str]:
        return list(dict.fromkeys(tip for name in self.trunks for tip in self.tips(name)))

    @property
    def trunks_mark(self) -> str:
        """Something that changes whenever a trunk moves."""
        return short_hash(repr(self.trunk_tips), 8)

    def is_trunk(self, name: str) -> bool:
        """Say whether a branch is a trunk. With none to land on each is one, unless the clone left the trunk out."""
        if is_named_trunk(name, self._patterns) or name in self.trunks:
            return True
        return not self.trunks and "*" in (self._maybe("config", "--get-all", "remote.origin.fetch") or "*")

    @property
    def reflog(self) -> Reflog:
        """The logs of every branch, which are slow to read where there are thousands."""
        return self._reflog(
            *(f"--exclude=refs/{kind}" for kind in ("remotes/*", "tags/*", "stash", "notes/*")), "--all"
        )

    def log_of(self, name: str, *refs: str) -> Reflog:
        """Return the logs of one branch, of any other `refs` and of each worktree's HEAD."""
        assert self.checkout.common_dir
        heads = sorted(f"worktrees/{folder.name}/HEAD" for folder in self.checkout.common_dir.glob("worktrees/*"))
        own = [f"refs/heads/{name}"] if name in self.local else []
        return self._reflog("--ignore-missing", *dict.fromkeys(["main-worktree/HEAD", *heads, *own, *refs]), "--")

    def _read_reflog(self, *refs: str) -> Reflog:
        options = (f"--max-count={_MOST_LOG_ENTRIES}", "--date=unix", f"--format={FORMAT}")
        return Reflog(self._git("log", "--walk-reflogs", "--no-show-signature", *options, *refs))

    def dropped_tips(self, name: str) -> list[str]:
        """Return the latest commits that a reset or a forced push took from a branch or a trunk, here or as fetched."""
        names = {name, *self.trunks}
        refs = [f"refs/heads/{trunk}" for trunk in self.trunks if trunk in self.local]
        refs += [ref for _, ref, *_ in self._remote_refs if ref.split("/", 3)[3] in names]
        return self.log_of(name, *refs).dropped_tips(name)[-20:]

    def cuts(self, name: str) -> dict[str, str]:
        """Return the branch that one was cut from, that one's parent, and so on, each with the commit of the cut."""
        cuts: dict[str, str] = {}
        while (created := self.log_of(name).creation(name)).parent and created.parent not in cuts:
            cuts[name := created.parent] = created.commit
            if is_named_trunk(name, self._patterns):
                break
        return cuts

    # Commits

    def has(self, commit: str) -> bool:
        return is_commit(commit) and self._maybe("cat-file", "-e", f"{commit}^{{commit}}") is not None

    def commits(self, tip: str, without: Sequence[str]) -> set[str]:
        if tip in without:
            return set()
        return set(self._git("rev-list", f"--max-count={_MOST_COMMITS}", tip, "--not", *without, "--").split())

    def unmerged(self, tip: str) -> set[str]:
        """Return the commits up to this one that no trunk has."""
        return self.commits(tip, self.trunk_tips)

    def is_ancestor(self, commit: str, tips: Sequence[str]) -> bool:
        return self.has(commit) and not self.commits(commit, tips)

    def came_by_a_merge(self, commit: str) -> bool:
        """Say whether a trunk has the commit off its own first-parent line, so that it was once a branch's."""
        if not self.is_ancestor(commit, self.trunk_tips):
            return False
        return commit not in self._git("rev-list", "--first-parent", *self.trunk_tips, "--not", f"{commit}^@", "--")

    def fork(self, commit: str, tips: Sequence[str]) -> str:
        """Return the last commit that it shares with any of the tips."""
        return commit if commit in tips else self._maybe("merge-base", commit, *tips) or ""

    def carries(self, tips: Sequence[str], commit: str, enough: float = 1.0) -> bool:
        """Say whether they have a commit, or enough of the lines that it changed since it left them."""
        if not self.has(commit):
            return False
        if self.is_ancestor(commit, tips):
            return True
        base = self.fork(commit, tips)
        lines = patches.sample(patches.read(self._diff(base, commit))) if base else {}
        return self.trace(tips, base, lines).arrived >= enough

    def trace(self, tips: Sequence[str], base: str, lines: Lines) -> Trace:
        """Follow some changed lines through their log since `base`, so that later edits do not hide an arrival."""
        if not lines or {*tips} <= {base}:
            return Trace()
        names = self._names(tips, base, lines)
        log = self._log("--full-history", "--topo-order", *tips, self._since(base), "--", *names)
        wanted: set[tuple[str | None, str]] = {(path, line) for path, some in lines.items() for line in some}
        is_a_replacement = len({line[0] for _, line in wanted}) == 2
        arrived: set[tuple[str | None, str]] = set()
        undone: set[tuple[str | None, str]] = set()
        for message, patch in reversed(log):
            changed = {(names.get(path), line) for path, some in patches.read(patch).items() for line in some}
            made = wanted & changed
            opposite = {(path, "+-"[line[0] == "+"] + line[1:]) for path, line in changed} & (arrived - made)
            if _REVERTS.search(message) or (is_a_replacement and opposite == wanted):
                undone |= opposite
            arrived, undone = arrived | made, undone - made
        return Trace(len(arrived) / len(wanted), len(undone) / len(wanted))

    def _diff(self, *commits: str) -> str:
        return self._git("diff", *patches.OPTIONS, *commits, "--")

    def _since(self, base: str) -> str:
        return f"^{base}" if self.has(base) else "--since=90.days"

    def _names(self, tips: Sequence[str], base: str, lines: Lines) -> dict[str, str]:
        """Map each name that a change's files have had since `base` to the one that its lines are filed under."""
        names = {path: path for path in lines}
        options = ("--name-only", "--no-renames", "-z")
        if any(path.startswith(patches.UNNAMED) for path in lines):
            added = self._git("log", *options, "--diff-filter=A", "--format=", *tips, self._since(base), "--")
            names |= {path: mark for path in added.split("\0") if (mark := patches.unnamed(path)) in lines}
        if self.has(base) and self._git("diff", *options, "--diff-filter=D", base, tips[0], "--", *names):
            names |= {new: names[old] for old, new in self.renames(base, tips[0]).items() if old in names}
        return names

    def _read_log(self, *arguments: str) -> tuple[tuple[str, str], ...]:
        """Return the message and the patch of each commit, latest first."""
        listed = self._git("log", *patches.OPTIONS, "--format=%x00%B%x00", *arguments)
        return tuple(re.findall(r"(?s)\0([^\0]*)\0(.*?)(?=\n\0|\Z)", listed))

    def renames(self, old: str, new: str) -> dict[str, str]:
        """Return the new name of each file that has another at one commit than at the other."""
        options = ("--name-status", "--find-renames", "--diff-filter=R", "-z")
        listed = self._git("diff", *options, old, new, "--") if old != new else ""
        return dict(re.findall(r"R\d+\0([^\0]+)\0([^\0]+)", listed))

    def lines_between(self, old: str, new: str, paths: Collection[str]) -> set[str] | None:
        """Return the lines of these files that either commit's own history has changed, or None if that is long."""
        log = self._log(f"--max-count={_MOST_MOVED_OVER}", f"{old}...{new}", "--") if paths and old != new else ()
        return set().union(*_changed_in(log, paths).values()) if len(log) < _MOST_MOVED_OVER else None

    def _on_disk(self, lines: Lines, sign: str, names: Mapping[str, str]) -> list[bool]:
        """Say of each line with this sign whether its file has it now. `names` says where a file has gone."""
        found = ((names.get(path, path), line) for path, some in lines.items() for line in some if line[0] == sign)
        return [f"+{line[1:]}" in self._added(path) for path, line in found]

    def tree_has(self, lines: Lines) -> bool:
        """Say whether the files on disk have the added lines, and not all of the removed ones."""
        is_unnamed = any(path.startswith(patches.UNNAMED) for path in lines)
        names = {patches.unnamed(path): path for path in self._new_files} if is_unnamed else {}
        removed = self._on_disk(lines, "-", names)
        return all(self._on_disk(lines, "+", names)) and not (removed and all(removed))

    def tree_lacks(self, work: Work) -> bool | None:
        """Say whether the files on disk are as before some work. None means that only its new lines have gone."""
        changed = self._git("diff", "--name-only", "--no-renames", "-z", work.base, "--").split("\0")
        known = self._names(["HEAD"], work.base, work.lines)
        names = {known.get(path) or patches.unnamed(path): path for path in (*changed, *self._new_files)}
        names |= {filed: path for path, filed in known.items() if path in names.values() and self._file(path)}
        lines = {path: some for path, some in work.lines.items() if path in names}
        added, removed = self._on_disk(lines, "+", names), self._on_disk(lines, "-", names)
        if not all(removed) or 2 * sum(added) > len(added):
            return False
        return True if removed or not lines else None

    def tree_matches(self, code: Sequence[dict[str, Any]]) -> bool:
        return all(fingerprints.matches(fingerprint, self._file(fingerprint["path"])) for fingerprint in code)

    def matches(self, commit: str, code: Sequence[dict[str, Any]]) -> bool:
        """Say whether a fact's fingerprints fit the code at a commit."""
        texts = (self._maybe("cat-file", "blob", f"{commit}:{fingerprint['path']}") for fingerprint in code)
        return all(
            text is not None and fingerprints.matches(fingerprint, fingerprints.lines_of(text.removeprefix("\ufeff")))
            for fingerprint, text in zip(code, texts, strict=True)
        )

    # Branches

    def sight(self, name: str, before: Sighting) -> Sighting:
        """Return a sighting of a branch that exists, as it is now."""
        tip = self.tips(name)[0]
        log = self.log_of(name)
        created_at, start, parent = log.creation(name)
        if not start:  # the log is off or has expired
            created_at, start, parent = before.created_at, before.start, before.parent
        made = log.made_on(name)
        is_from_remote = len(self._tips.get(name, ())) > (name in self.local) or parent.endswith(f"/{name}")
        others = [commit for other, commit in self.local.items() if other != name]
        is_just_cut = not is_from_remote and log.positions(name) == [tip] and tip in others
        if made and made[-1] == tip:
            work = tip
        elif not (made or before.work) and (is_just_cut or not self.trunks):  # with no trunk, nothing shows it is new
            work = ""
        elif not self.unmerged(tip):  # merged, or it never had a commit of its own
            is_merged = bool(made) and self.is_ancestor(made[-1], [tip])
            work = made[-1] if made and (is_merged or not before.work) else before.work
            if not log.positions(name) and before.tip not in ("", tip) and self.came_by_a_merge(tip):
                work = tip  # with no reflog, this is the only sign
        elif made or before.work:
            work = tip
        else:  # it may only be standing on another branch's commit
            work = tip if is_from_remote or (tip not in others and self.commits(tip, others)) else ""
        return Sighting(created_at, start or tip, parent, tip, work)

    @cached_property
    def _status(self) -> dict[str, bool]:
        """Each file that differs from the last commit, and whether it is new, staged or not."""
        # The line for the branch keeps the first file's leading space from being stripped.
        listed = self._git("status", "--porcelain", "-z", "--branch", "--no-ahead-behind", *_EVERY_FILE)
        return {entry[3:]: entry[0] in "A?" and entry[1] not in "AU" for entry in listed.split("\0")[1:] if entry}

    @cached_property
    def _new_files(self) -> list[str]:
        return [path for path, is_new in self._status.items() if is_new]

    def uncommitted(self, edited: Collection[str], named: Collection[str], about: str) -> Lines:
        """Return a sample of the uncommitted lines that are a session's work.

        If it is known which files the session `edited`, only those and the `named` ones are its work. If not, a new
        file may be a stray one, unless it is named or has a word of the text that the save is `about`.
        """
        if not self._status or self.checkout.is_merging:  # in a merge, the files have other people's changes
            return {}
        patch = "" if all(self._status.values()) else self._diff(self.head)
        change = patches.read(patch, {*named, *edited} if edited else None)
        sure = {*named, *(edited or change)}
        for path in sorted(self._new_files, key=lambda path: path not in sure)[:_MOST_NEW_FILES]:
            if path in sure or (not edited and _shares_a_word(about, _words([path, *self._file(path)[:2000]]))):
                change[patches.unnamed(path)] = patches.hashed(f"+{line}" for line in self._file(path)[:2000])
        for path in self._new_files:
            change.pop(path, None)
        return patches.sample(change, *_OF_A_WORK)

    def work(self, uncommitted: Lines, base: str, without: Sequence[str] = ()) -> Work:
        """Return the work that a save is about: what is uncommitted, or else the commits since `base` and `without`."""
        clone, head = clone_mark(self.checkout.disk_mark()), self.head
        if uncommitted:
            return Work(head, uncommitted, clone, is_uncommitted=True)
        if base in ("", head):
            return Work("", {}, clone)
        log = self._log("--max-count=20", "--ignore-missing", head, "--not", base, *without, "--")
        return Work(base, patches.sample(_changed_in(log), *_OF_A_WORK), clone)

    def mentions(self, work: Work, text: str) -> bool:
        """Say whether what has changed since some work began has a word of a text, in its lines or its files' names."""
        unnamed = tuple(path for path in work.lines if path.startswith(patches.UNNAMED))
        return _shares_a_word(text, self._changed_words(work.base, unnamed))

    def _read_changed_words(self, base: str, unnamed: tuple[str, ...]) -> str:
        new = [path for path in self._new_files if patches.unnamed(path) in unnamed] if unnamed else []
        lines = re.findall(r"(?m)^[+-].*", self._diff(base))
        return _words([*lines, *new, *(line for path in new for line in self._file(path))])

    def parent(self, commit: str) -> str:
        return self._maybe("rev-parse", "--verify", "--quiet", f"{commit}^") or ""

    def is_same_branch(self, name: str, seen: Sighting) -> bool:
        """Say whether a name is still that of the branch that was seen. It may be gone, or given to other work."""
        tips = self.tips(name)
        if not tips:
            return False
        if name.startswith(DETACHED):
            stay = self.reflog.detached_at(seen.tip)
            was_left = stay is not None and not seen.work and tips[0] != seen.tip and not self.unmerged(tips[0])
            return not seen.tip or (not was_left and self.carries(tips, seen.work or seen.tip, 0.5))
        log = self.log_of(name)
        created = log.creation(name)
        if not created.commit or not seen.created_at:
            return True
        if (created.at, created.commit) == (seen.created_at, seen.start) and seen.tip in log.positions(name):
            return True
        return seen.work != "" and bool(self.unmerged(tips[0])) and self.carries(tips, seen.work)

    def last_sight(self, name: str, seen: Sighting) -> Sighting:
        """Return a sighting of a branch that is gone, with any later commit that the logs still know of."""
        if name.startswith(DETACHED):
            stay = self.reflog.detached_at(seen.tip)
            made = stay.made if stay else []
        else:
            made = self.reflog.made_before_deletion(name, seen.created_at, seen.start)
        if not made or made[-1] == seen.work or (seen.work and self.has(seen.work) and self._is_older(made[-1], seen)):
            return seen
        return seen._replace(work=made[-1])

    def _is_older(self, commit: str, seen: Sighting) -> bool:
        return self.is_ancestor(commit, [seen.work]) or self.carries([seen.work], commit)

    def _git(self, *arguments: str) -> str:
        if (output := self._maybe(*arguments)) is None:
            raise Unknown(f"git {arguments[0]} failed")
        return output

    def _run(self, *arguments: str) -> str | None:
        left = self._deadline - time.monotonic()
        output = self.checkout.git(*_PLAINLY, *arguments, seconds=left) if left > 0 else None
        if output is None and self.is_out_of_time:
            raise Unknown("git ran out of time")
        return output


def _changed_in(log: Sequence[tuple[str, str]], only: Collection[str] | None = None) -> dict[str, set[str]]:
    return patches.read("".join(patch for _, patch in log), only)


def _words(lines: Sequence[str]) -> str:
    """Return the different words of some code, each after a space."""
    return " " + " ".join(set(re.findall(r"[^\W_]+", "\n".join(lines).lower())))


def _shares_a_word(text: str, words: str) -> bool:
    from afterword.text.languages import content

    return any((f" {stem}" if stem.isascii() else stem) in words for stem in content(text[:2000]) if len(stem) > 1)
