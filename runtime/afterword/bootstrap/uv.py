"""Running uv, which installs every package, and saying why it failed. Only wheels are used, so nothing is compiled.

On a machine with no uv, pip fetches a copy that lasts for one set-up.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from afterword.errors import AfterwordError

_SECONDS = 3600
_OF_ANOTHER_ENVIRONMENT = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|PYTHON\w+|PIP_(USER|TARGET|PREFIX|ROOT|PYTHON)|UV_(PYTHON|SYSTEM_PYTHON|VENV_SEED)"
)
# uv reads none of pip's settings. These are the ones that say how to reach the index, with uv's variable for each.
_FROM_PIP = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
    "keyring-provider": "UV_KEYRING_PROVIDER",
}
_CAUSES = {
    r"ensurepip is not": "This Python cannot make virtual environments. Install python3-venv, or uv.",
    r"Missing dependencies for SOCKS": "pip cannot use a SOCKS proxy. Install uv, which can.",
    r"certificate.verify.failed|invalid peer certificate": "The package index's certificate is not trusted.",
    r"\b40[137] (Client Error|Unauthorized|Forbidden|Proxy Auth)": (
        "The package index, or a proxy, refused access. Check the login in pip's or uv's settings."
    ),
    r"\b(429|5\d\d) (Client Error|Server Error|error responses)|status (server error|client error \(429)": (
        "The package index is failing or busy. Try again later."
    ),
    r"after connection broken by|NewConnectionError|ProxyError|error sending request|failed to connect": (
        "The package index could not be reached."
    ),
    r"No matching distribution found for uv": "The package index has no uv for this machine. Install uv.",
}
_UNRESOLVED = r"No solution found|doesn't have a source distribution"


class NoWheel(AfterwordError):
    """The index answered, and has no set of wheels that suits this Python. Nothing was installed."""


class Uv:
    """The user's uv, or else our own copy. Its processes inherit `lock`, which so holds for as long as one writes."""

    def __init__(self, log: Path, lock: int, scratch: Path) -> None:
        self._log, self._lock, self._scratch = log, lock, scratch
        self._env = {name: value for name, value in os.environ.items() if not _OF_ANOTHER_ENVIRONMENT.fullmatch(name)}
        self._env["NO_COLOR"] = "1"
        self._source: list[str] = []  # options that say where packages come from
        self._program = shutil.which("uv") or self._fetch_uv()

    def find_python(self, version: str) -> str:
        """Return the path of an installed Python of this version, or an empty string."""
        return self._output(self._program, "python", "find", "--no-project", version)

    def fetch_python(self, version: str) -> str:
        """Download a Python, which uv keeps with its others. It refuses if its settings forbid downloads."""
        folder = self._scratch / "fetched"
        self.make_environment(version, folder, "--python-preference=only-managed")
        return str(folder / "bin" / "python")

    def make_environment(self, python: str, folder: Path, *options: str) -> None:
        self._run(self._program, "venv", "--no-project", *options, "--python", python, str(folder))

    def install(self, python: str, needed: list[str], *options: str) -> None:
        """Install packages. Nothing is compiled to bytecode until it is imported, as most of it never is."""
        command = [self._program, "pip", "install", "--python", python, "--only-binary", ":all:", *self._source]
        self._run(*command, *options, *needed)

    def require_wheels(self, python: str, needed: list[str]) -> None:
        """Raise `NoWheel` if these could not be installed."""
        self.install(python, needed, "--dry-run", "--target", str(self._scratch / "nothing"))

    def _fetch_uv(self) -> str:
        """Install uv with the pip of a throwaway environment, and make it reach the index as that pip does."""
        folder = self._scratch / "uv"
        self._run(sys.executable, "-I", "-m", "venv", str(folder))
        pip = (str(folder / "bin" / "python"), "-I", "-m", "pip")
        quietly = ("--no-user", "--no-input", "--no-cache-dir", "--disable-pip-version-check", "--progress-bar=off")
        install = (*pip, "install", *quietly, "--only-binary", ":all:", "uv")
        try:
            self._run(*install)
        except AfterwordError:  # unless it is this verbose, pip reports an index's refusal as a missing package
            self._run(*install, "-vv", "--retries=0")

        settings = _pip_settings(self._output(*pip, "config", "list"))
        if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            self._source = ["--no-index"]
        if bundle := self._env.get("REQUESTS_CA_BUNDLE") or self._env.get("CURL_CA_BUNDLE"):
            settings.setdefault("cert", bundle)
        settings["find-links"] = ",".join(settings.get("find-links", "").split())
        self._env |= {variable: settings[name] for name, variable in _FROM_PIP.items() if settings.get(name)}
        defaults = {
            "UV_INDEX_STRATEGY": "unsafe-best-match",  # pip takes the best version on any of its indexes
            "UV_NATIVE_TLS": "1",  # and trusts the system's certificates
            "UV_PYTHON_DOWNLOADS": "never",  # nobody chose to have this uv, so it leaves nothing behind
            "UV_CACHE_DIR": str(self._scratch / "cache"),
        }
        self._env = defaults | self._env
        return str(folder / "bin" / "uv")

    def _output(self, *command: str) -> str:
        """Return what a command prints. It is not logged, since pip's settings may hold a password."""
        done = subprocess.run(command, cwd=self._log.parent, env=self._env, capture_output=True, input=b"")
        return os.fsdecode(done.stdout).strip()

    def _run(self, *command: str) -> None:
        with self._log.open("a+", encoding="utf-8", errors="replace") as log:
            print("$", *command, file=log, flush=True)
            start = log.tell()
            try:
                done = subprocess.run(
                    command,
                    cwd=self._log.parent,  # away from the settings of whatever project is open
                    env=self._env,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[self._lock],
                    timeout=_SECONDS,
                )
            except subprocess.TimeoutExpired:
                raise AfterwordError(f"Installing the dependencies took over an hour. See {self._log}") from None
            if done.returncode:
                log.seek(start)
                raise _failure(log.read(), self._log)


@contextmanager
def ready(log: Path, lock: int) -> Iterator[Uv]:
    """Provide uv for one set-up, with an empty log."""
    log.write_bytes(b"")
    with tempfile.TemporaryDirectory(prefix="python-scratch-", dir=log.parent) as scratch:
        yield Uv(log, lock, Path(scratch))


def _pip_settings(listing: str) -> dict[str, str]:
    """Read the output of `pip config list`, and return what `pip install` would go by."""
    settings = {}
    for section in ("global", "install", ":env:"):  # a later one overrides
        for name, value in re.findall(rf"(?m)^{section}\.([\w-]+)=['\"](.*)['\"]$", listing):
            settings[name] = value.replace("\\n", " ").strip()
    return settings


def _failure(output: str, log: Path) -> AfterwordError:
    from afterword.text.redaction import redact

    output = re.sub(r"(?m)^.*Retrying \(Retry\(total=[1-9].*$", "", output)  # only the last try's failure is one
    for pattern, cause in _CAUSES.items():
        if re.search(pattern, output, re.IGNORECASE):
            return AfterwordError(f"{cause} See {log}")
    error = re.search(r"(?im)^\W*(?:error:|×) *(.+(?:\n +\S.*)*)", output)
    said = error[1] if error else output.strip().rpartition("\n")[2]
    said = " ".join(re.sub("[│├╰─▶]", "", said).split()).replace(" cause: ", ": ")
    said = redact(said)[:300].rstrip(".") or "no reason given"
    kind = NoWheel if re.search(_UNRESOLVED, output) else AfterwordError
    return kind(f"The dependencies could not be installed: {said}. See {log}")
