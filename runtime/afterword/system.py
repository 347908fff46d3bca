"""Everything that is particular to POSIX: locks, processes, sockets and links.

Every hook imports this, and so does a set-up that has no dependencies yet. So it uses the standard library alone, and a
function imports for itself what is slow to load or is missing on Windows.
"""

import os
import time

TYPE_CHECKING = False  # importing `typing` would cost every hook half a Python start
if TYPE_CHECKING:
    import _socket
    import socket
    import subprocess
    from collections.abc import Callable, Mapping, Sequence

StrPath = str | os.PathLike[str]

_LOCK_POLL_SECONDS = 0.02
_LONGEST_SOCKET_PATH = 100  # bytes; macOS allows 104, and Linux 108


class LockBusy(TimeoutError):
    """Another process or thread has the lock."""


class Lock:
    """Holds a file or a folder against other processes and threads, for the length of a `with` block.

    It waits for `seconds`, or for ever, and then raises `LockBusy`. A missing file is made. The block gets the lock's
    descriptor, and a child process that inherits it keeps the lock until that child ends too.
    """

    def __init__(
        self, path: StrPath, *, seconds: float | None = None, on_waiting: "Callable[[], object] | None" = None
    ) -> None:
        self._path, self._seconds, self._on_waiting = os.path.abspath(path), seconds, on_waiting

    def __enter__(self) -> int:
        descriptor = self._open()
        try:
            if not try_lock(descriptor):
                self._wait(descriptor)
        except BaseException:
            os.close(descriptor)
            raise
        self._descriptor = descriptor
        return descriptor

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def _open(self) -> int:
        if os.path.isdir(self._path):
            return os.open(self._path, os.O_RDONLY)
        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        return os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)

    def _wait(self, descriptor: int) -> None:
        import fcntl

        if self._on_waiting:
            self._on_waiting()
        if self._seconds is None:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            return
        deadline = time.monotonic() + self._seconds
        while not try_lock(descriptor):
            if time.monotonic() >= deadline:
                raise LockBusy(f"{self._path} is locked by another process.")
            time.sleep(_LOCK_POLL_SECONDS)


def try_lock(descriptor: int) -> bool:
    """Lock an open file if nobody else has it, and say whether that worked."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock(descriptor: int) -> None:
    """Release a lock that was inherited, and keep its file open."""
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_UN)


def start_detached(
    command: "Sequence[StrPath]",
    *,
    env: "Mapping[str, str] | None" = None,
    cwd: StrPath | None = None,
    pass_fds: "Sequence[int]" = (),
) -> "subprocess.Popen[bytes]":
    """Start a process that has no terminal, input or output, and that outlives this one."""
    import subprocess
    import threading

    nothing = subprocess.DEVNULL
    child = start_group(command, env=env, cwd=cwd, pass_fds=pass_fds, stdin=nothing, stdout=nothing, stderr=nothing)
    threading.Thread(target=child.wait, name="reaper", daemon=True).start()  # or a server would collect zombies
    return child


def start_group(command: "Sequence[StrPath]", **options: object) -> "subprocess.Popen[bytes]":
    """Start a process as `Popen` does, in a group of its own that has no terminal to ask questions on."""
    import subprocess

    return subprocess.Popen(command, start_new_session=True, **options)  # type: ignore[call-overload,no-any-return]


def stop_group(pid: int, *, force: bool) -> None:
    """Ask a process from `start_group` and its children to end, or kill them. It may have ended already."""
    import signal

    try:
        os.killpg(pid, signal.SIGKILL if force else signal.SIGTERM)
    except (ProcessLookupError, PermissionError):
        return


def replace_process(command: "Sequence[str]") -> None:
    """Run a command in place of this process. This does not return."""
    os.execv(command[0], list(command))


def is_running(pid: int) -> bool:
    """Say whether this user has a process with that id."""
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def command_line(pid: int) -> str:
    """Return a process's arguments, joined by spaces. It is empty if they cannot be read."""
    if _has_proc():
        return " ".join(_read_proc(pid, "cmdline"))
    return _ask_ps(pid, "ww")


def variable_of(pid: int, name: str) -> str:
    """Return the value that a process was started with for an environment variable, or an empty string.

    Where there is no /proc, the value ends at its first space.
    """
    for entry in _environment_of(pid):
        if entry.startswith(f"{name}="):
            return entry.partition("=")[2]
    return ""


def _environment_of(pid: int) -> list[str]:
    if _has_proc():
        return _read_proc(pid, "environ")
    return _ask_ps(pid, "eww").removeprefix(command_line(pid)).split()


def _has_proc() -> bool:
    return os.path.exists("/proc/self/environ")


def _read_proc(pid: int, name: str) -> list[str]:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return os.fsdecode(file.read()).rstrip("\0").split("\0")
    except OSError:
        return []


def _ask_ps(pid: int, flags: str) -> str:
    import subprocess

    try:
        listed = subprocess.run(["ps", flags, "-o", "command=", "-p", str(pid)], capture_output=True)
    except OSError:
        return ""
    return os.fsdecode(listed.stdout).strip()


def listen_at(path: StrPath) -> "socket.socket":
    """Open a socket that only this user can reach, at a path in a private folder.

    The path appears only once the socket accepts, because one that refuses is taken for a dead server's. If the path is
    too long for a socket, it becomes a link to one in a private temporary folder.
    """
    import socket
    import tempfile

    folder, name = os.path.split(path)
    address = os.path.join(folder, f".{name}")
    is_too_long = len(os.fsencode(address)) > _LONGEST_SOCKET_PATH
    if is_too_long:
        address = os.path.join(tempfile.mkdtemp(prefix="afterword-", dir="/tmp"), "socket")  # TMPDIR may be long too
    listening = socket.socket(socket.AF_UNIX)
    try:
        listening.bind(address)
        os.chmod(address, 0o600)
        listening.listen()
        if is_too_long:
            make_link(path, address)
        else:
            os.rename(address, path)
    except BaseException:
        listening.close()
        raise
    return listening


def connect_to(path: StrPath, seconds: float) -> "_socket.socket":
    """Connect to a socket from `listen_at`. With 0 seconds nothing waits. The caller closes the connection."""
    import _socket  # `socket` wraps this in enums, whose import costs a hook as much as its whole exchange

    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(seconds)
        connection.connect(link_target(path) or os.fspath(path))
    except BaseException:
        connection.close()
        raise
    return connection


def finish_sending(connection: "_socket.socket") -> None:
    """Tell the other end that no more is coming, and stay open for its answer."""
    import _socket

    connection.shutdown(_socket.SHUT_WR)


def remove_socket(path: StrPath) -> None:
    """Remove what `listen_at` made."""
    import stat

    try:
        target = link_target(path)
        os.unlink(path)
        if target and stat.S_ISSOCK(os.stat(target).st_mode):
            os.unlink(target)
            os.rmdir(os.path.dirname(target))
    except OSError:  # another process got there first
        return


def make_link(link: StrPath, target: StrPath) -> None:
    os.symlink(target, link)


def link_target(path: StrPath) -> str:
    """Return what a link points at, or an empty string if the path is not a link."""
    return os.readlink(path) if os.path.islink(path) else ""


def flush_folder(folder: StrPath) -> None:
    """Write a folder's list of names to the disk."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read_at(descriptor: int, size: int, offset: int) -> bytes:
    """Read from an open file without moving its position, so that threads can share it."""
    return os.pread(descriptor, size, offset)


def belongs_to_another_user(path: StrPath) -> bool:
    """Say whether someone else owns a file. For root, who can use any file, nobody does."""
    return os.geteuid() not in (0, os.stat(path).st_uid)


def allow_open_files(count: int) -> None:
    """Double this process's limit on open files if it is below `count`, as far as the system lets us."""
    import resource
    from contextlib import suppress

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if not 0 < soft < count:
        return
    raised = soft * 2 if hard < 0 else min(soft * 2, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
