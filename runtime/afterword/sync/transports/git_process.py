"""Running git in the background: it never prompts, always ends, and keeps a password out of its arguments."""

import os
import re
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from afterword.sync.transports import locations
from afterword.sync.transports.base import ChannelError, Offline

TIME_LIMIT = 600.0  # for a whole transfer. One that stalls ends sooner
_SSH = "ssh -o BatchMode=yes -o ConnectTimeout=15 -o ServerAliveInterval=15 -o ServerAliveCountMax=2"
# Other GIT_ variables name another repository, as inside a git hook, or write traces.
_KEPT = re.compile(r"GIT_(SSH|SSL_|PROXY_|HTTP_|CONFIG_|EXEC_PATH|ALLOW_PROTOCOL).*")
_ENVIRONMENT = {
    "GCM_INTERACTIVE": "never",
    "GIT_ASKPASS": "",  # an empty one also stops git from trying core.askPass and SSH_ASKPASS
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "30",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "never",
}
_SETTINGS = {
    "core.commitGraph": "false",
    "core.fsync": "objects,reference",
    "core.hooksPath": os.devnull,
    "core.logAllRefUpdates": "false",  # a reflog would keep replaced history alive
    "credential.interactive": "false",
    "fetch.recurseSubmodules": "false",
    "gc.autoDetach": "false",
    "gc.writeCommitGraph": "false",
    "maintenance.autoDetach": "false",
    "protocol.ext.allow": "never",
    "push.followTags": "false",
    "push.gpgSign": "false",
    "push.recurseSubmodules": "no",
}
_HELPER = """!f() { test "$1" != get || printf 'password=%s\\n' "$AFTERWORD_GIT_PASSWORD"; }; f"""
_UNREACHABLE = re.compile(
    r"(?i)could not resolve|(failed|unable) to (connect|look up)|couldn't connect|timed out|too slow"
    r"|connection (refused|reset|closed)|(network is|host is) (unreachable|down)|no route to host|not responding"
    r"|returned error: (5\d\d|429)|empty reply|early EOF|broken pipe"
)


class Git:
    """Commands on one bare repository of ours, which talks to one remote."""

    def __init__(self, repository: Path, remote: str) -> None:
        self._repository, self._location = repository, remote
        self.remote, login = without_login(remote), _login(remote)
        self._environment = _environment([*_SETTINGS.items(), *login])
        if url := locations.Url.parse(remote):
            self._environment["AFTERWORD_GIT_PASSWORD"] = unquote(url.password)
        settings = self.run("config", "--list", "--name-only").split("\n")
        if "maintenance.autodetach" not in settings:  # an older git ignores the settings in its environment
            raise ChannelError("This channel needs git 2.31 or later.")
        if "core.sshcommand" not in settings and not {"GIT_SSH", "GIT_SSH_COMMAND"} & set(self._environment):
            self._environment["GIT_SSH_COMMAND"] = _SSH

    def init(self, path: Path) -> None:
        self.run("init", "--quiet", "--bare", "--template=", "--object-format=sha1", repository=path)

    def run(self, *arguments: str, given: Iterable[bytes] = (), repository: Path | None = None) -> str:
        with self.output(*arguments, given=given, repository=repository) as output:
            return output.read().decode(errors="replace").strip()

    @contextmanager
    def output(
        self, *arguments: str, given: Iterable[bytes] = (), repository: Path | None = None
    ) -> Iterator[IO[bytes]]:
        """Files stand in for pipes, which a lasting ssh connection or a credential cache would hold open."""
        folder = self._repository.parent
        with (
            tempfile.TemporaryFile(dir=folder) as stdin,
            tempfile.TemporaryFile(dir=folder) as stdout,
            tempfile.TemporaryFile(dir=folder) as stderr,
        ):
            stdin.writelines(given)
            stdin.seek(0)
            try:
                process = subprocess.Popen(
                    ["git", f"--git-dir={repository or self._repository}", *arguments],
                    cwd=folder,
                    env=self._environment,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,  # so there is no terminal to ask on
                )
            except FileNotFoundError:
                raise ChannelError("This channel needs git, which is not installed.") from None
            if not _ends_in_time(process):
                raise Offline(f"git {arguments[0]} for {self.remote} took over {TIME_LIMIT:g} seconds.")
            if process.returncode:
                stderr.seek(0)
                raise self._explained(arguments[0], stderr.read(1 << 16).decode(errors="replace"))
            stdout.seek(0)
            yield stdout

    def _explained(self, command: str, complaint: str) -> ChannelError:
        reason = locations.scrubbed(complaint, self._location)
        if command in ("fetch", "push") and _UNREACHABLE.search(complaint):
            return Offline(f"Cannot reach {self.remote}: {reason}")
        if re.search(r"prompts disabled|Authentication failed|Permission denied \(|Host key verification", complaint):
            reason += " Afterword never prompts, so git must be able to sign in without asking."
        return ChannelError(f"git {command} failed for {self.remote}: {reason}")


def without_login(remote: str) -> str:
    """Git hands its URL to other programs as an argument, and on the web even a user name may be a token."""
    url = locations.Url.parse(remote)
    return url.scheme + url.place if url and url.is_web else remote


def _login(remote: str) -> list[tuple[str, str]]:
    """Settings that give the URL's login to its host alone. With no password, the user's helpers are asked first."""
    url = locations.Url.parse(remote)
    if not url or not url.is_web or not url.login:
        return []
    section = f"credential.{url.scheme}{url.place.partition('/')[0]}"
    no_other_helper = [(f"{section}.helper", "")] if url.password else []
    return [(f"{section}.username", unquote(url.user)), *no_other_helper, (f"{section}.helper", _HELPER)]


def _environment(settings: list[tuple[str, str]]) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or _KEPT.fullmatch(name)}
    theirs = int(count) if (count := kept.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
    for index, (key, value) in enumerate(settings, theirs):
        kept |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return kept | _ENVIRONMENT | {"GIT_CONFIG_COUNT": str(theirs + len(settings))}


def _ends_in_time(process: "subprocess.Popen[bytes]") -> bool:
    """Waits in a thread, because `wait` with a timeout polls, which slows every short command."""
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    try:
        waiter.join(TIME_LIMIT)
        return process.returncode is not None
    finally:
        for stop in (signal.SIGTERM, signal.SIGKILL):  # the first lets git remove its lock files
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, stop)
                waiter.join(5)
