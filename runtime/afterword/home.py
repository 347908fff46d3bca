"""The folder that holds all state. `hooks/hook.sh` knows the default location and the `live` files too."""

import os
import re
from contextlib import suppress
from pathlib import Path

from afterword import clock
from afterword.errors import InvalidInput, StoreError
from afterword.text import encoding

LOG_LIMIT = 1 << 20
# A folder that someone made for us is made private. One with other things in it may be shared, and is left alone.
_BEFORE_THE_STORE = {"config.toml", "compiled", "templates", "live", "opted-out", "problem", "off.json", "off.lock"}
_OURS = {"memory", "config", "afterword", "maintenance", "problem", "purges", "opted", "backups", "vectors", "sync"}
_OURS |= {"live", "run", "compiled", "templates", "plugin", "off"}


class Home:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        path = path or os.environ.get("AFTERWORD_HOME")
        if not path:
            from platformdirs import user_data_dir

            path = user_data_dir("afterword")
        self.path = Path(path).expanduser().absolute()
        self.database = self.path / "memory.db"
        self.config = self.path / "config.toml"
        self.log_file = self.path / "afterword.log"
        self.maintenance_lock = self.path / "maintenance.lock"  # held by a reindex, a sleep pass or a restore
        self.channels = self.path / "sync" / "channels.json"
        self.purge_log = self.path / "purges-and-pauses"
        self.switch = self.path / "off.json"
        self.problem_file = self.path / "problem"

    def folder(self, name: str = "") -> Path:
        """Return the home or a folder in it, made if need be and private to the user."""
        try:
            if not self.path.is_dir():
                self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            elif self.path.stat().st_mode & 0o077 and set(os.listdir(self.path)) <= _BEFORE_THE_STORE:
                self.path.chmod(0o700)
            (self.path / name).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise StoreError(f"Cannot write to {self.path}: {error.strerror}.") from error
        return self.path / name

    def refuse_to_overwrite(self, file: Path) -> None:
        """Check a path that a person chose for output. It may be beside our files, but not one, nor any database."""
        file = file.resolve()
        if self._is_database(file):
            raise InvalidInput(f"{file} is a database. Choose another.")
        if self._is_ours(file):
            raise InvalidInput(f"{file} is a file that Afterword needs. Choose another.")

    def _is_ours(self, file: Path) -> bool:
        home = self.path.resolve()
        if home not in file.parents:
            return False
        if file.parent == home and file.suffix in (".jsonl", ".md"):  # an export, such as memory.jsonl
            return False
        top = file.relative_to(home).parts[0]
        return re.split("[.-]", top)[0] in _OURS

    def _is_database(self, file: Path) -> bool:
        # Ours are not read, because closing a descriptor of the store would drop this process's locks on it.
        if file.exists() and self.database.exists() and file.samefile(self.database):
            return True
        if self._is_ours(file) or not file.is_file() or not os.access(file, os.R_OK):
            return False
        with file.open("rb") as opened:
            return opened.read(16) == b"SQLite format 3\0"

    def live(self, session: str, suffix: str) -> Path:
        """Return the path of a small file that the shell handlers append to or test for, with no interpreter."""
        if not re.fullmatch(r"\w[\w.:-]{0,127}", session, re.ASCII):
            raise InvalidInput("The host sent a session id that cannot be a file name.")
        return self.path / f"live/{session}.{suffix}"

    def log(self, message: str) -> None:
        """Append to the log. This never raises, because it is called when things have already gone wrong."""
        with suppress(OSError, StoreError):
            self.folder()
            if self.log_file.exists() and self.log_file.stat().st_size > LOG_LIMIT:
                self.log_file.replace(self.log_file.with_suffix(".log.1"))
            with self.log_file.open("a", encoding="utf-8") as file:
                file.write(f"{clock.iso(clock.now())} {_redacted(message)[:8000]}\n")

    def log_failure(self, doing: str, error: BaseException) -> str:
        """Log a failure with its traceback, and return one line about it."""
        import traceback

        self.log(f"{doing} failed\n{''.join(traceback.format_exception(error, limit=-8))}")
        return f"{doing} failed: " + " ".join(_redacted((str(error) or type(error).__name__)[:5000]).split())[:300]

    def report_problem(self, doing: str, error: BaseException) -> str:
        """Log a failure that nobody saw, and leave one line about it for the next briefing and for `doctor`."""
        line = self.log_failure(doing, error)
        with suppress(OSError):
            self.problem_file.write_text(line + "\n", encoding="utf-8")
        return line

    def problem(self) -> str:
        """Return the latest failure that the person has not been told about."""
        try:
            return encoding.read_text(self.problem_file).strip()
        except OSError:
            return ""

    def mark_problem_told(self) -> None:
        """Keep the latest problem from being shown again. `doctor` still finds it."""
        with suppress(OSError):
            self.problem_file.replace(self.problem_file.with_suffix(".told"))


def _redacted(text: str) -> str:
    from afterword.text.redaction import redact  # every hook has a home, and few have anything to log

    return redact(text)


def write_atomically(path: Path, text: str) -> None:
    """Replace a file so that readers see the old or the new. A link is followed, and permissions are kept."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        draft.touch(mode=path.stat().st_mode & 0o777 if path.exists() else 0o666)
        draft.write_text(text, encoding="utf-8", newline="")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
