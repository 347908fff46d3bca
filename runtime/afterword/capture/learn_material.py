"""What one run of /afterword:learn reads: conversations, commits and files that nothing has covered yet."""

import json
import re
import time
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from afterword import clock, rendering
from afterword.importers import conversations, markdown, transcripts
from afterword.importers import project_files as files
from afterword.importers.offering import MOST_TOKENS
from afterword.repo.checkout import Checkout
from afterword.sessions import state
from afterword.sessions.state import Span
from afterword.sessions.typed import Prompt
from afterword.store import projects, records
from afterword.text import encoding
from afterword.text.languages import is_small_talk
from afterword.text.redaction import redact
from afterword.transcripts import Turn
from afterword.workspace import Workspace

_SAID, _ANSWER = 600, 400  # characters
_CORRECTS_OR_DECIDES = re.compile(
    r"(?i)^\W*(?:no|nope|wrong|stop|wait)\b|\b(?:don'?t|do not|never|always|instead|actually|rather|because|prefer"
    r"|remember|decided|go with|from now on|no longer|revert|must|should)\b"
)
_TRAILER = re.compile(
    r"(?im)^[\w-]+-(?:by|id|to|on): .*$|^(?:fix|fixes|closes|resolves|refs?):?(?>(?:,? [^\s\d]*+\d\S*+)+)$"
    r"|^.*Generated with \[.*$"
)
_NEW_VERSION = re.compile(r"(?i)\w+\(deps|update dependency|bump (?:\S+ from \S+ to |the \S+ group)")
_GIVES_A_REASON = re.compile(r"(?i)\b(?:because|since|so that|to avoid|to prevent|otherwise)\b|因为|ため")


def of_conversation(turns: Iterable[Turn], room: int) -> list[str]:
    """List each thing that the person said, with the agent's last word before the next, in order.

    Where they do not all fit, corrections and answers go first, with what they were about. Then come the person's
    other words, since a preference may be in any of them, and last the replies to those.
    """
    exchanges = _exchanges(turns)
    matters = [bool(said.question or _CORRECTS_OR_DECIDES.search(said.text)) for said, _ in exchanges] + [False]
    last = len(exchanges) - 1
    kept, put_off = {}, {}
    for place in sorted(range(last + 1), key=lambda n: (not matters[n], not matters[n + 1], n not in (0, last), -n)):
        said, answer = exchanges[place]
        is_an_answer = said.question or (place and exchanges[place - 1][1].endswith(("?", "？")))
        if is_small_talk(said.text) and len(answer) < 40 and not is_an_answer:
            continue
        lines = [f"Asked: {_cut(said.question, _ANSWER)}"] if said.question else []
        lines.append(f"User: {said.text}")
        if answer and (matters[place] or matters[place + 1] or place in (0, last)):
            lines.append(f"Agent: {answer}")
        elif answer:
            put_off[place] = f"Agent: {answer}"
        size = sum(map(len, lines))
        if size <= room:
            kept[place] = lines
            room -= size
    for place, reply in put_off.items():
        if place in kept and len(reply) <= room:
            kept[place].append(reply)
            room -= len(reply)
    return [line for place in sorted(kept) for line in kept[place]]


def _exchanges(turns: Iterable[Turn]) -> list[tuple[Turn, str]]:
    exchanges: list[tuple[Turn, str]] = []
    is_persons = False
    for turn in turns:
        if turn.author in ("user", "program"):
            is_persons = turn.author == "user" and not turn.text.lstrip().startswith(("/afterword:", "$afterword:"))
            if is_persons:
                exchanges.append((turn._replace(text=_cut(turn.text, _SAID)), ""))
        elif turn.author == "assistant" and is_persons:
            exchanges[-1] = exchanges[-1][0], _cut(turn.text, _ANSWER)
    return exchanges


def of_commit(subject: str, body: str) -> str:
    """Return a commit's message if it is a revert or explains itself, and otherwise nothing."""
    reasons = " ".join(_TRAILER.sub("", body).split())
    if _NEW_VERSION.match(subject):
        return ""
    is_long = encoding.byte_length(reasons) >= 50  # in bytes, since Chinese says as much in a third of the signs
    is_telling = is_long or subject.lower().startswith("revert") or _GIVES_A_REASON.search(f"{subject} {reasons}")
    return _cut(f"{subject}. {reasons}", _SAID) if is_telling else ""


def _cut(text: str, most: int) -> str:
    """Cut out the middle of a long message, which has its point at the start or at the end."""
    flat = " ".join(text.split())
    return flat if len(flat) <= most else f"{flat[: most * 2 // 3]} … {flat[-most // 3 :]}"


_FOR_FILES, _FOR_COMMITS = 0.15, 0.25  # of the room. The conversations get the rest, and files what they leave
_A_PIECE, _A_CONVERSATION = 2500, 5000  # characters
_SECONDS = 6.0  # for reading transcripts. A hook has 20
_COMMITS_LOOKED_AT = 3000


class Material(NamedTuple):
    files: list[tuple[str, str]]
    commits: list[tuple[float, str]]
    conversations: list[tuple[float, list[str]]]  # earliest first
    read: list[str]  # the ids of all that it covers, including what had nothing to give
    has_more: bool

    @property
    def is_empty(self) -> bool:
        return not (self.files or self.commits or self.conversations)


def gather(workspace: Workspace, host: str) -> Material:
    done = _read_so_far(workspace)
    room = MOST_TOKENS * 4 * 0.9  # bytes, less the labels
    pieces = {id: piece for id, piece in _pieces_of_files(workspace, host) if id not in done}
    commits, read, more_commits = _commits(workspace, done, room * _FOR_COMMITS)
    room -= _size(commits)
    talk, held, more_talk = _conversations(workspace, done, room - min(_size(pieces), MOST_TOKENS * 4 * _FOR_FILES))
    room, shown = room - _size(talk), {}
    for id, piece in pieces.items():
        room -= _size(piece)
        if room < 0:
            break
        shown[id] = piece
    has_more = more_commits or more_talk or len(shown) < len(pieces)
    by_file = groupby(shown.values(), key=lambda piece: piece[0])
    joined = [(name, "\n".join(text for _, text in some)) for name, some in by_file]
    return Material(joined, commits, sorted(talk), [*shown, *read, *held], has_more)


def text(workspace: Workspace, material: Material) -> str:
    listed = rendering.render(workspace.home, "brief/material.md", material=material)
    return rendering.as_notes(listed)


def hand_over(workspace: Workspace, span: Span) -> str:
    """Return a span's material, and note it for the save, which marks it as read and keeps out what the host loads."""
    session = state.get(workspace.db, span.session)
    host = session.host if session else ""
    material = gather(workspace, host)
    loaded = [str(file) for file, is_loaded in files.instructions(workspace.checkout, host) if is_loaded]
    newest = max((at for at, _ in (*material.commits, *material.conversations)), default=None)
    if span.status == "offered":
        row = [span.token, workspace.project, json.dumps(material.read), json.dumps(loaded), newest, material.has_more]
        workspace.db.execute("INSERT OR REPLACE INTO learning_runs VALUES (?, ?, ?, ?, ?, ?, 0, NULL)", row)
    return text(workspace, material)


def _read_so_far(workspace: Workspace) -> set[str]:
    """Return the ids of what was read by the runs that were saved, and have not been undone."""
    sql = """SELECT piece.value FROM learning_runs AS run, json_each(run.read) AS piece
             WHERE run.project = ? AND run.is_saved
             AND (SELECT undone_by FROM changesets WHERE id = run.changeset) IS NULL"""
    return set(workspace.db.column(sql, [workspace.project]))


def _pieces_of_files(workspace: Workspace, host: str) -> Iterator[tuple[str, tuple[str, str]]]:
    """Yield the files in pieces, each with an id. How to run the project comes first, and only the start of that."""
    checkout = workspace.checkout
    for name, excerpt in files.how_to_run(checkout):
        if excerpt := redact(excerpt[: _A_PIECE * 2]).strip()[:_A_PIECE]:
            yield f"{name}:0", (name, excerpt)
    for file, is_loaded in files.instructions(checkout, host):
        if not is_loaded:
            name, text = checkout.relative(str(file)), markdown.without_generated(files.read(checkout, file))[0]
            for number, piece in enumerate(_pieces(redact(text))):
                yield f"{name}:{number}", (name, piece)


def _pieces(text: str) -> Iterator[str]:
    """Cut a text between its lines, and drop the blank ones."""
    piece = ""
    for line in text.splitlines():
        if piece and len(piece) + len(line) > _A_PIECE:
            yield piece.strip()
            piece = ""
        if line.strip():
            piece += f"{line[:_A_PIECE]}\n"
    if piece:
        yield piece.strip()


def _trunk_log(checkout: Checkout) -> str:
    options = ("log", "--no-merges", f"--max-count={_COMMITS_LOOKED_AT}", "-z", "--format=%h %at %s%n%b", "--abbrev=12")
    trunk = checkout.default_branch
    refs = [f"refs/heads/{trunk}", f"origin/{trunk}"] if trunk else []
    for ref in (*refs, "HEAD"):
        if log := checkout.git(*options, ref, "--"):
            return log
    return ""


def _commits(
    workspace: Workspace, done: Collection[str], room: float
) -> tuple[list[tuple[float, str]], list[str], bool]:
    """Return the telling commits that fit, their ids, and whether there are more.

    They are the trunk's, since what is learned holds on every branch.
    """
    kept: list[tuple[float, str]] = []
    read: list[str] = []
    for entry in filter(None, _trunk_log(workspace.checkout).split("\0")):
        first, _, body = entry.partition("\n")
        id, at, subject = (*first.split(" ", 2), "")[:3]
        if id not in done and (excerpt := of_commit(subject, body)):
            room -= _size(excerpt)
            if room < 0:
                return kept[::-1], read, True
            kept.append((min(float(at), clock.now()), of_commit(redact(subject), redact(body[:5000]))))
            read.append(id)
    return kept[::-1], read, False


def _conversations(
    workspace: Workspace, done: Collection[str], room: float
) -> tuple[list[tuple[float, list[str]]], list[str], bool]:
    """Return the uncovered conversations that fit, their sessions, and whether there are more."""
    db = workspace.db
    kept: list[tuple[float, list[str]]] = []
    read: list[str] = []
    deadline = time.monotonic() + _SECONDS
    for one in _past_conversations(workspace):
        known = state.get(db, one.session)
        is_covered = known and (known.covered_at or known.id == workspace.origin.get("session"))
        if one.session in done or is_covered:
            continue
        if read and time.monotonic() > deadline:
            return kept[::-1], read, True
        turns = list(transcripts.turns_to_learn_from(db, one))
        lines = of_conversation(turns, _A_CONVERSATION)
        room -= _size(lines)
        if room < 0:
            return kept[::-1], read, True
        at = max((turn.at for turn in turns if turn.at), default=one.at)  # a copied file has a new date
        if lines:
            kept.append((min(at, clock.now()), lines))
        read.append(one.session)
    return kept[::-1], read, False


def _past_conversations(workspace: Workspace) -> list[conversations.Conversation]:
    db = workspace.db
    folders = projects.folders(db, workspace.project)

    def is_known(one: conversations.Conversation) -> bool:
        was_here = any(Path(one.folder).is_relative_to(folder) for folder in folders)
        return was_here or records.has_turns_of(db, workspace.project, one.session)

    return conversations.held_here(workspace.checkout, is_known)[0]


def prompts_in(workspace: Workspace, sessions: Collection[str]) -> list[Prompt]:
    """Return the person's own words in some past conversations, the latest first."""
    found = [
        Prompt(min(turn.at or one.at, clock.now()), turn.text, one.session)
        for one in _past_conversations(workspace)
        if one.session in sessions
        for turn in transcripts.turns_to_learn_from(workspace.db, one)
        if turn.author == "user"
    ]
    return sorted(found, reverse=True)


def _size(value: object) -> int:
    return encoding.byte_length(str(value))
