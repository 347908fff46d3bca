"""The checks behind `afterword doctor`. A repair touches permissions and what can be made again, and never memory."""

import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from afterword import __version__, clock, config, rendering, system
from afterword.api import Memory
from afterword.bootstrap import extras, packages, runtimes, staging, startup
from afterword.browse.wording import counted
from afterword.errors import AfterwordError, NotFound, StoreError
from afterword.home import Home
from afterword.host_specs import HOSTS
from afterword.index import maintenance, models, queries
from afterword.privacy import backups, stored_secrets
from afterword.rendering import PLUGIN_ROOT
from afterword.repo.checkout import Checkout
from afterword.setup.installer import installer
from afterword.store import keywords, records
from afterword.store.database import Database
from afterword.switch import Switch, is_disabled
from afterword.sync import channels
from afterword.text import encoding
from afterword.text.redaction import redact
from afterword.text.terms import terms
from afterword.workspace import Workspace, settings_at

_SAMPLED = 40  # records that are looked up in the keyword index
_LEAST_FREE_BYTES = 20 << 20
_DAYS_WITHOUT_A_CAPTURE, _DAYS_REMEMBERED = 3, 30
# When each attended session with enough work began and was last seen, of those since the host's latest capture.
_UNCAPTURED = """
    SELECT started_at, seen_at FROM sessions
    WHERE host = ?1 AND NOT headless AND paused_at IS NULL AND activity >= ?2 AND started_at > (
        SELECT max(ifnull(max(offered_at), 0), ?3) FROM spans JOIN sessions ON sessions.id = spans.session
        WHERE host = ?1 AND status = 'saved' AND kind != 'trace'
    )
"""
_IN_THE_HOME = ("settings", "store", "keywords", "secrets", "model", "vectors", "plugin", "packages", "failures")


class Finding(NamedTuple):
    """A note is worth knowing, and stops nothing. `fix` is what a person can do, and `repair` what `--fix` does."""

    status: Literal["ok", "fixed", "note", "problem", "skipped"]
    text: str
    fix: str = ""
    repair: Callable[[], object] | None = None

    def to_dict(self) -> dict[str, object]:
        return {"status": self.status, "text": self.text, "fix": self.fix, "fixable": bool(self.repair)}


class _Skipped(Exception):
    pass


class Checkup:
    def __init__(self, home: Home, folder: str) -> None:
        self._home, self._checkout = home, Checkout(folder)
        self._failed: set[str] = set()

    def run(self, *, fix: bool) -> Iterator[tuple[str, Finding]]:
        """Yield each check's name and finding. A check may rely on the repairs before it."""
        checks: dict[str, Callable[[], Finding]] = {
            "home": self._check_home,
            "settings": self._check_settings,
            "store": self._check_store,
            "keywords": self._check_keywords,
            "secrets": self._check_secrets,
            "model": self._check_model,
            "vectors": self._check_vectors,
            "git": _check_git,
            "plugin": self._check_plugin,
            "packages": self._check_packages,
            "hooks": self._check_hooks,
            **{host: partial(self._check_host, host) for host in HOSTS},
        }
        if os.path.exists(self._home.channels):
            checks["sync"] = self._check_sync
        checks["failures"] = self._check_failures
        for name, check in checks.items():
            if name in _IN_THE_HOME and os.path.exists(self._home.path) and not os.access(self._home.path, os.X_OK):
                yield name, Finding("skipped", "Not checked, because of the home.")
                continue
            finding = _attempt(check)
            if fix and finding.repair:
                finding = _repaired(finding, check)
            if finding.status == "problem":
                self._failed.add(name)
            yield name, finding

    def _check_home(self) -> Finding:
        path = self._home.path
        nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
        elsewhere = "or set AFTERWORD_HOME to another folder."
        if not nearest.is_dir():
            return Finding("problem", f"{nearest} is not a folder.", f"Move it away, {elsewhere}")
        if nearest == path:
            if system.belongs_to_another_user(path):
                return Finding("problem", f"{path} belongs to another user.", f"Take it over with chown, {elsewhere}")
            mode = path.stat().st_mode & 0o777
            if mode & 0o700 != 0o700:
                return self._wrong_mode(f"{path} is read-only.")
            for file in self._written_files():
                if file.stat().st_mode & 0o600 != 0o600:
                    return self._wrong_mode(f"{file} is read-only.")
            if mode & 0o077:
                return self._wrong_mode(f"{path} is not private: its mode is {mode:o}, so other users can get in.")
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            return Finding("problem", f"Cannot write to {nearest}: {error.strerror}.", f"Make it writable, {elsewhere}")
        if shutil.disk_usage(nearest).free < _LEAST_FREE_BYTES:
            return Finding("problem", f"The disk that holds {path} is full.", f"Free some space, {elsewhere}")
        return Finding("ok", str(path) if nearest == path else f"{path} will be made on first use.")

    def _written_files(self) -> list[Path]:
        names = ("memory.db*", "live", "backups", "vectors", "*.lock", "*.log")
        return [file for name in names for file in self._home.path.glob(name)]

    def _wrong_mode(self, text: str) -> Finding:
        def repair() -> None:
            self._home.path.chmod(0o700)
            for file in self._written_files():
                file.chmod(0o700 if file.is_dir() else 0o600)

        return Finding("problem", text, f"chmod -R u+rwX,go= {shlex.quote(str(self._home.path))}", repair)

    def _check_settings(self) -> Finding:
        try:
            if folder := Switch(self._home, self._checkout.folder).off_by():
                return Finding("note", f"Afterword is off in {folder}.", "afterword on")
            settings = settings_at(self._home, self._checkout)
        except (AfterwordError, OSError) as error:
            return Finding("problem", str(error), "Correct it, or remove it to go back to the default.")
        if fault := rendering.fault_in_templates(self._home):
            return Finding("problem", fault, "Correct it, or remove the file.")
        if is_disabled(os.environ):
            return Finding("note", "AFTERWORD_DISABLE is set, so the hooks and the tools are off.", "Unset it.")
        if not settings.capture.enabled:
            return Finding("note", "Automatic capture is off.", "afterword config capture.enabled true")
        return Finding("ok", str(self._home.config) if self._home.config.exists() else "The defaults.")

    def _check_store(self) -> Finding:
        file, saved = self._home.database, backups.listed(self._home)
        if any(backup.name.startswith(("memory-", "format-")) for backup in saved):
            recover = "`afterword restore` brings back the latest backup, and keeps the present files."
        elif saved:
            recover = f"afterword restore {shlex.quote(str(saved[-1]))}"
        else:
            recover = f"There is no backup. Move {file}* away to start afresh; sqlite3's .recover may save some of it."
        if not (os.path.isfile(file) and file.stat().st_size):  # opening a missing one would start a new store
            if os.path.isdir(file):
                return Finding("problem", f"{file} is a folder.", "Move it away.")
            if saved or file.exists():
                return Finding("problem", f"{file} is {'empty' if file.exists() else 'missing'}.", recover)
            return Finding("ok", "Nothing has been stored yet.")
        try:
            with closing(Database(self._home, patience=10)) as db:
                damage = " ".join(backups.damage(db).split())
                if damage and "FTS5" not in damage:  # that index is derived, and has a check of its own
                    return Finding("problem", f"{file} is damaged: {damage[:200]}", recover)
                count = queries.count_after(db, 0)
                ahead = db.column("SELECT at FROM changesets WHERE at > ?", [clock.now() + clock.SKEW])
        except StoreError as error:
            if _sqlite_error(error).startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                return Finding("problem", f"{file} is damaged: {error.__cause__}.", recover)
            return Finding("problem", str(error), "Fix the home first." if "home" in self._failed else "")
        if ahead:
            text = f"{_are(len(ahead), 'change')} dated in the future, up to {clock.day(max(ahead))}."
            return Finding("note", text, "Check this machine's clock. If it is right, they count as already made.")
        latest = f"last backed up on {clock.day(saved[-1].stat().st_mtime)}" if saved else "no backup yet"
        return Finding("ok", f"{counted(count, 'record')}, sound; {latest}.")

    @contextmanager
    def _store(self) -> Iterator[Database]:
        self._need("store")
        if not os.path.isfile(self._home.database):
            raise _Skipped("There is no store yet.")
        with closing(Database(self._home, patience=10)) as db:
            yield db

    def _need(self, check: str) -> None:
        if check in self._failed:
            raise _Skipped(f"Not checked, because of the {check}.")

    def _model_name(self) -> str:
        self._need("settings")
        return settings_at(self._home, self._checkout).recall.model

    def _check_keywords(self) -> Finding:
        def rebuild() -> None:
            with self._store() as db, system.Lock(self._home.maintenance_lock):
                keywords.rebuild(db)

        with self._store() as db:
            if fault := keyword_fault(db):
                return Finding("problem", f"The keyword index {fault}.", "afterword reindex", rebuild)
        return Finding("ok", "The index is sound.")

    def _check_secrets(self) -> Finding:
        with self._store() as db:
            found = _secrets_found(db)
        if not found:
            return Finding("ok", "None is stored.")
        fix = "`afterword doctor --erase-secrets` shows them, and erases them where they stand. Then change them."
        return Finding("problem", found, fix)

    def _check_sync(self) -> Finding:
        """Report each channel's last state, without reaching for it. Being offline is normal."""
        with self._store() as db:
            found = channels.statuses(db)
        text = " ".join(f"{one['name']}: {one['summary']}" for one in found) or "There is no channel."
        if any(one["error"] and not one["offline"] for one in found):
            return Finding("problem", text, "afterword sync")
        return Finding("note" if any(one["offline"] for one in found) else "ok", text)

    def _check_model(self) -> Finding:
        name = self._model_name()
        if models.is_off(name):
            return Finding("ok", "None is set, so search is by keywords only.")
        if missing := models.missing_library():
            reinstall = f"Install Afterword again, on Python {packages.PREFERRED_PYTHON}."
            fix = runtimes.TO_COMPLETE if runtimes.left_out(sys.executable) else reinstall
            return Finding("note", f"Search is by keywords only: {missing}", fix)
        if os.path.isfile(self._home.database) and "store" not in self._failed:
            with self._store() as db:
                if advice := maintenance.advice(Workspace(db, self._checkout)):
                    return Finding("note", advice, maintenance.SWITCH)
        another = "Name another with `afterword config recall.model NAME`, or none."
        try:
            models.locate(name, download=False)
        except NotFound as error:
            if name.startswith(("/", "~", ".")) or os.path.isdir(name):
                return Finding("problem", str(error), another)
            text = f"{name} is not downloaded, so search is by keywords only."
            return Finding("note", text, "afterword reindex", partial(models.locate, name, download=True))
        try:
            models.load(name, retry=True).embed(["A trial sentence."])
        except AfterwordError as error:
            return Finding("problem", str(error), f"Delete its files and run `afterword reindex`. {another}")
        return Finding("ok", f"{name} loads and runs.")

    def _check_vectors(self) -> Finding:
        def reindex() -> None:
            with self._store() as db:
                maintenance.reindex(Workspace(db, self._checkout))

        if not models.if_loaded(self._model_name()):
            raise _Skipped("There is no model to make them.")
        with self._store() as db:
            state, sentence = maintenance.check(Workspace(db, self._checkout))
        if state == "ok":
            return Finding("ok", "Every record is embedded.")
        if state == "behind":  # a running session embeds them by itself
            return Finding("note", f"Search is by {sentence}.", "afterword reindex", reindex)
        return Finding("problem", sentence, "afterword reindex", reindex)

    def _check_plugin(self) -> Finding:
        plugin = staging.location(self._home)
        is_staged = staging.is_staged(self._home)
        if problem := plugin_problem(self._home):
            refresh = partial(staging.refresh, self._home, dry_run=False) if is_staged else None
            return Finding("problem", problem, "afterword install", refresh)
        return Finding("ok", str(plugin) if is_staged else f"Running from {PLUGIN_ROOT}")

    def _check_packages(self) -> Finding:
        self._need("plugin")
        plugin = staging.location(self._home) if staging.is_staged(self._home) else PLUGIN_ROOT
        if lacking := runtimes.left_out(runtimes.named_by(plugin) or sys.executable):
            return Finding("note", packages.loss(lacking), runtimes.TO_COMPLETE, partial(runtimes.complete, plugin))
        self._need("settings")
        settings = config.load(self._home.config, self._checkout.main_root, self._checkout.root)
        if (settings.capture.after_exit or settings.sleep.model_digests) and not extras.is_here("claude_agent_sdk"):
            text = "The Claude Agent SDK is not here yet. The next background model call will try to fetch it."
            return Finding("note", text, "afterword doctor --fix", partial(extras.require, "claude_agent_sdk"))
        return Finding("ok", "None is missing.")

    def _check_hooks(self) -> Finding:
        staged = staging.location(self._home)
        is_staged = staging.is_staged(self._home)
        if fault := _hook_fault(staged if is_staged else PLUGIN_ROOT, lend_python=not is_staged):
            return Finding("problem", f"The hooks cannot run: {fault}.", "afterword install")
        return Finding("ok", "A trial session was briefed from a scratch store.")

    def _check_host(self, name: str) -> Finding:
        host = installer(name)
        if not host.is_present():
            raise _Skipped("Not on this machine.")
        if not host.is_installed():
            return Finding("note", "It is here, and Afterword is not turned on in it.", f"afterword install {name}")
        if caution := host.caution(self._checkout.root):
            return Finding("problem", caution.text, caution.fix)
        if since := self._uncaptured_since(name):
            text = f"Its sessions have had work to capture since {clock.day(since)}, and none was captured."
            return Finding("problem", text, "Check that its model has the memory tools, and capture once by hand.")
        if staging.is_staged(self._home) and "plugin" not in self._failed:
            repairs = host.needed_repairs(staging.location(self._home))
            if repairs:
                text = f"Its set-up is out of date. An install would {repairs[0]}."
                return Finding("note", text, f"afterword install {name}")
        return Finding("ok", "Afterword is turned on.")

    def _uncaptured_since(self, host: str) -> float:
        """Return when a host's captures stopped, if it has been in use on several days since then, or else 0."""
        if self._failed & {"store", "settings"} or not os.path.isfile(self._home.database):
            return 0
        limits = settings_at(self._home, self._checkout).capture
        with self._store() as db:
            sessions = db.rows(_UNCAPTURED, [host, limits.threshold, clock.now() - _DAYS_REMEMBERED * clock.DAY])
        days = {clock.day(at) for times in sessions for at in times}
        return min(map(min, sessions)) if limits.enabled and len(days) >= _DAYS_WITHOUT_A_CAPTURE else 0

    def _check_failures(self) -> Finding:
        text, file = _last_failure(self._home)
        if not text:
            return Finding("ok", "None on record.")
        at = file.stat().st_mtime

        def clear() -> None:
            self._home.log(f"Cleared by doctor: {text}")
            for name in (self._home.problem_file, self._home.problem_file.with_suffix(".told")):
                name.unlink(missing_ok=True)

        text = f"{clock.minute(at)}: {text}"
        if self._failed:
            return Finding("problem", text, "Fix what is listed above.")
        fix = f"Its cause was not found now. {self._home.log_file} may have the details."
        if file != self._home.problem_file and os.path.isfile(self._home.database):
            with self._store() as db:
                if db.value("SELECT 1 FROM sessions WHERE seen_at > ?", [at]):
                    return Finding("note", f"{text} Hooks have run since.", fix, clear)
        return Finding("problem", text, fix, clear)


def keyword_fault(db: Database) -> str:
    """Say what is wrong with the keyword index, if anything: its structure, its size, or a sample of records."""
    try:
        with db.transaction(commit=False):
            if sqlite3.sqlite_version_info >= (3, 34):  # before that, it fails on any index that keeps no text
                db.execute("INSERT INTO keywords (keywords) VALUES ('integrity-check')")
            indexed, stored = db.value("SELECT ifnull(sum(docs), 0) FROM shelves"), queries.count_after(db, 0)
        if indexed != stored:
            return f"holds {indexed:,} of {stored:,} records"
        last = queries.last_doc(db)
        for doc in range(last - 1, -1, -(last // _SAMPLED + 1)):
            for record in records.versions_after(db, doc, 1):
                rare = max(terms(record.searchable), key=len, default="")
                partition = keywords.partition_of(db, record.project, record.type)
                if rare and record.doc not in keywords.postings(db, partition, [rare], -1)[0]:
                    return "is missing records"
    except StoreError as error:
        if _sqlite_error(error).startswith(("SQLITE_CORRUPT", "SQLITE_ERROR")):
            return "is damaged"
        raise
    return ""


def _sqlite_error(error: StoreError) -> str:
    return getattr(error.__cause__, "sqlite_errorname", "")


def plugin_problem(home: Home) -> str:
    """Say in one sentence what is wrong with the plugin, if anything. `afterword install` puts each of these right."""
    plugin = staging.location(home)
    if not staging.is_staged(home):  # never installed, or by a marketplace, whose copy looks after itself
        failure = startup.last_failure()
        return f"The plugin could not set itself up. {failure}" if failure else ""
    if missing := [part for part in (*staging.PARTS, "runtime/afterword") if not (plugin / part).exists()]:
        return f"The plugin in {plugin} lacks {missing[0]}."
    if not staging.is_current(plugin):
        return f"The plugin in {plugin} differs from this command's, which is version {__version__}."
    if not runtimes.is_ready(plugin):
        python = runtimes.named_by(plugin) or "none is named"
        return f"The plugin's Python ({python}) is gone or lacks its packages. {startup.last_failure()}".strip()
    return ""


def _secrets_found(db: Database) -> str:
    """Describe the stored secrets, if any, by their kinds and never their values."""
    stored = stored_secrets.find(db)
    secrets = {secret for _, some in stored.records for secret in some} | set(stored.logged)
    if not secrets:
        return ""
    kinds = sorted({secret.kind for secret in secrets})
    if len(kinds) > 5:
        kinds = [*kinds[:5], "and more"]
    places = []
    if stored.records:
        places.append(counted(len(stored.records), "record"))
    if stored.logged:
        places.append("stored prompts or commands")
    count = _are(len({secret.text for secret in secrets}), "secret")
    return f"{count} in {' and '.join(places)}: {', '.join(kinds)}."


def _are(number: int, noun: str) -> str:
    return counted(number, noun) + (" is" if number == 1 else " are")


def _check_git() -> Finding:
    if found := shutil.which("git"):
        return Finding("ok", found)
    return Finding("note", "It is not on the PATH, so branches and renames are not followed.", "Install git.")


def _attempt(check: Callable[[], Finding]) -> Finding:
    """Run a check. A doctor is called when things are broken, so whatever it raises is its finding."""
    try:
        return check()
    except _Skipped as why:
        return Finding("skipped", str(why))
    except (AfterwordError, OSError) as error:
        return Finding("problem", str(error), "Correct that, and run `afterword doctor` again.")
    except Exception as error:
        return Finding("problem", f"{type(error).__name__}: {error}", "afterword install")


def _repaired(before: Finding, check: Callable[[], Finding]) -> Finding:
    assert before.repair
    try:
        before.repair()
    except (AfterwordError, OSError) as error:
        return before._replace(text=f"{before.text} The repair failed: {error}", repair=None)
    after = _attempt(check)
    return Finding("fixed", before.text) if after.status == "ok" else after._replace(repair=None)


_TRIAL_FACT = "This rehearsal reached the briefing."
_TRIAL_SECONDS = 60
# With `job=start`, a hook that found no runtime would begin to install one.
_HANDLER = 'root=$0; host=claude-code; job=event; . "$root/hooks/hook.sh"'


def _hook_fault(plugin: Path, *, lend_python: bool) -> str:
    """Say why a session's start would not be briefed, if so. A copy that no host runs is lent this interpreter."""
    handler = plugin / "hooks" / "hook.sh"
    if not os.access(handler, os.R_OK):
        return f"{handler} is missing"
    named = runtimes.named_by(plugin)
    python = named
    if not os.access(python, os.X_OK):
        python = sys.executable if lend_python else runtimes.shared()
    if not os.access(python, os.X_OK):
        return f"their Python, {named or 'which was never set up'}, is missing"
    try:
        with tempfile.TemporaryDirectory(prefix="afterword-doctor-") as scratch:
            return _start_a_session(plugin, python, scratch)
    except subprocess.TimeoutExpired:
        return f"one gave no answer in {_TRIAL_SECONDS} seconds"


def _start_a_session(plugin: Path, python: str, scratch: str) -> str:
    """Return what went wrong, or nothing."""
    home, cache = Home(Path(scratch, "home")), Path(scratch, "afterword")
    with Memory.open(scratch, home.path) as memory, memory.workspace.change("remember").applying() as change:
        change.add("fact", _TRIAL_FACT, kind="fact")
    cache.mkdir()
    (cache / "runtime").write_text(f"{python}\n", encoding="utf-8")
    env = {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": scratch,
        "XDG_CACHE_HOME": scratch,
        "AFTERWORD_HOME": str(home.path),
        "AFTERWORD_RECALL_MODEL": "none",
    }
    payload = {"hook_event_name": "SessionStart", "source": "startup", "session_id": "doctor", "cwd": scratch}

    def run(*command: str | Path) -> subprocess.CompletedProcess[bytes]:
        data = json.dumps(payload).encode()
        return subprocess.run(command, input=data, env=env, cwd=scratch, capture_output=True, timeout=_TRIAL_SECONDS)

    try:
        handled = run("/bin/sh", "-c", _HANDLER, plugin)
        if _TRIAL_FACT.encode() in handled.stdout:
            return ""
        # The handler hides its interpreter's errors from the host.
        direct = run(python, "-I", "-X", "utf8", plugin / "hooks" / "run.py", "hook", "claude-code")
    except OSError as error:
        return f"their Python, {python}, cannot be started: {error.strerror}"
    last_line = encoding.decode(direct.stderr or handled.stderr).strip().rpartition("\n")[2]
    logged, _ = _last_failure(home)
    return redact(last_line or logged or "one gave no briefing")[:300].rstrip(".")


def _last_failure(home: Home) -> tuple[str, Path]:
    """Return the latest failure on record, whether or not a session has been told of it, and its file."""
    for file in (home.problem_file, home.problem_file.with_suffix(".told")):
        with suppress(OSError):
            return encoding.read_text(file).strip(), file
    return "", home.problem_file
