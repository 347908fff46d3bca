"""One sync: read every log, merge, append what is new here, and take out what was purged."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace

from afterword import background_sync, clock, config, system
from afterword.errors import AfterwordError
from afterword.home import Home
from afterword.merge import journal
from afterword.store import news, projects
from afterword.store.database import Database
from afterword.sync import channels, keys, restored, transports
from afterword.sync.audience import Audience, repository_of
from afterword.sync.authors import Authors
from afterword.sync.channels import Channel, Progress
from afterword.sync.receiving import Receiver
from afterword.sync.sending import Sender
from afterword.sync.transports.base import ChannelError, Offline, Transport
from afterword.text.redaction import redact
from afterword.write import skills

OnProgress = Callable[[str, int, int], object]  # what it is doing, how much is done, and the total
_WAITING = "It waits for {}, which may have news that a fork of this project was split off."


@dataclass
class Outcome:
    """In versions of records. With an `error`, the counts are of what was done all the same."""

    channel: str
    received: int = 0
    sent: int = 0
    erased: int = 0
    error: str = ""
    offline: bool = False


def lock(home: Home) -> system.Lock:
    return system.Lock(home.folder("sync") / "run.lock")


def run(
    db: Database, name: str | None = None, on_progress: OnProgress = lambda *_: None, *, unasked: bool = False
) -> list[Outcome]:
    if not db.home.channels.exists() and name is None:
        return []
    with lock(db.home):
        _note_remotes(db)
        chosen = channels.every(db.home) if name is None else [channels.named(db.home, name)]
        chosen = [channel for channel in chosen if not (unasked and channel.manual)]
        chosen.sort(key=lambda channel: channel.is_team)  # a team's waits for the merges and splits made elsewhere
        outcomes: list[Outcome] = []
        for channel in chosen:
            failed = [
                outcome for own, outcome in zip(chosen, outcomes, strict=False) if outcome.error and not own.is_team
            ]
            if failed and _has_forks(db, channel):
                outcomes.append(
                    Outcome(channel.name, error=_WAITING.format(failed[0].channel), offline=failed[0].offline)
                )
            else:
                outcomes.append(_sync(db, channel, Outcome(channel.name), on_progress))
        for place, channel in enumerate(chosen):  # what a later channel brought may be for an earlier one too
            if not outcomes[place].error and any(later.received or later.erased for later in outcomes[place + 1 :]):
                _sync(db, channel, outcomes[place], on_progress)
        return outcomes


def _has_forks(db: Database, channel: Channel) -> bool:
    """Say whether a team's project has clones of another origin here, which another machine may have split off."""
    remotes = {clone.remote() for clone in projects.clones(db, channel.project)} if channel.is_team else set()
    return bool(remotes - {channel.remote})


def _note_remotes(db: Database) -> None:
    """Say which repository each team's channel of format 1 is for, before a split can put that in doubt.

    A clone that has been moved is found again too.
    """
    for channel in channels.every(db.home):
        if channel.is_team and channel.remote is None:
            remotes = (clone.remote() for clone in projects.clones(db, channel.project))
            channel = channels.put(db.home, replace(channel, remote=next(remotes, "")))
        if channel.is_team:
            project, own = repository_of(db, channel)
            clone = own or next((one for one in projects.clones(db, project) if one.remote() == channel.remote), None)
            if clone and clone.common_dir:
                found = replace(channel, clone=str(clone.common_dir), disk=clone.disk_mark())
                if found != channel:
                    channels.put(db.home, found)


def in_the_background(lock: int) -> None:
    home = Home()

    def once() -> None:
        with closing(Database(home)) as db:
            run(db, unasked=True)

    try:
        background_sync.serve(home, lock, once)
    except Exception as error:
        home.report_problem("Sync", error)


def _sync(db: Database, channel: Channel, outcome: Outcome, on_progress: OnProgress) -> Outcome:
    progress = channels.progress(db, channel)
    try:
        if channel.needs_key:
            raise keys.needs_key(channel)
        with transports.connect(channel.location, db.home, clone=channel.clone) as transport:
            _exchange(db, channel, transport, progress, outcome, on_progress)
    except AfterwordError as error:
        outcome.error, outcome.offline = redact(str(error)), isinstance(error, Offline)
    progress.error, progress.is_offline = outcome.error, outcome.offline
    progress.worked_at = progress.worked_at if outcome.error else clock.now()
    channels.put_progress(db, channel, progress)
    return outcome


def _exchange(
    db: Database, channel: Channel, transport: Transport, progress: Progress, outcome: Outcome, on_progress: OnProgress
) -> None:
    heads, device = transport.heads(), channels.device(db.home)
    keys.check(db.home, channel, transport, heads)
    ring, authors = keys.Keys(db.home, channel), Authors(db, channel, progress.round)
    is_taken = authors.key_of(device) not in ("", ring.public)  # someone else signed it while it was unsigned
    if is_taken or progress.read.get(device, 0) > heads.get(device, 0):  # others may have read past what is left
        device, progress.sent, progress.purges_sent = channels.device(db.home, renew=True), 0, 0
    if not authors.are_known:  # what an earlier release read is read again, for who wrote it
        progress.read = {}
    ring.mend(transport, device, heads.get(device, 0), progress, has_signed=bool(authors.key_of(device)))
    audience = Audience(db, channel)
    receiver = Receiver(db, audience, config.load(db.home.config), ring, authors)
    receiver.prepare()
    try:
        receiver.read(transport, heads, progress, lambda done, total: on_progress("Receiving", done, total))
    finally:
        outcome.erased += receiver.finish()
        outcome.received += receiver.received
        restored.ask_about_overruled(db, channel.name, progress.worked_at)
        if receiver.has_written:
            news.note_arrival(db)
        skills.follow_everywhere(db, receiver.skills, is_asked=False)
    if progress.read.get(device, 0) == heads.get(device, 0) and authors.key_of(device) in ("", ring.public):
        journal.catch_up(db)
        sender = Sender(db, audience, transport, device, progress, ring, authors)
        outcome.sent += sender.send(lambda done, total: on_progress("Sending", done, total))
        try:
            sender.rewrite()
        except keys.Forged:
            progress.mended_for = ""  # so that the next sync empties that entry
            raise
    if receiver.errors:
        raise ChannelError(receiver.errors[0])
