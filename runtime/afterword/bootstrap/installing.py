"""Running uv, or else venv and pip, and saying why that failed. Only wheels are installed, so nothing is compiled."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from afterword.errors import AfterwordError

_SECONDS = 3600
_OF_ANOTHER_ENVIRONMENT = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|PYTHON\w+|PIP_(USER|TARGET|PREFIX|ROOT|PYTHON)|UV_(PYTHON|SYSTEM_PYTHON|VENV_SEED)"
)
_CAUSES = {
    r"ensurepip is not": "This Python cannot make virtual environments. Install python3-venv, or uv.",
    r"Missing dependencies for SOCKS": "pip cannot use a SOCKS proxy. Install uv, which can.",
    r"certificate.verify.failed|invalid peer certificate": "The package index's certificate is not trusted.",
    r"after connection broken by|NewConnectionError|ProxyError|error sending request|failed to connect": (
        "The package index could not be reached."
    ),
}
_UNRESOLVED = r"No matching distribution|ResolutionImpossible|No solution found|doesn't have a source distribution"


class NoWheel(AfterwordError):
    """The index answered, and has no set of wheels that suits this Python. Nothing was installed."""


class Installer:
    """Its children share `lock`, so that it holds for as long as something writes."""

    def __init__(self, log: Path, lock: int, scratch: Path) -> None:
        self.uv = shutil.which("uv")
        self._log, self._lock, self._scratch = log, lock, scratch
        self._lenders: dict[str, str] = {}

    def make_environment(self, python: str, folder: Path) -> None:
        if self.uv:
            self._run(self.uv, "venv", "--no-project", "--python", python, str(folder))
        else:
            self._run(python, "-I", "-m", "venv", "--without-pip", str(folder))

    def fetch_python(self, version: str) -> str:
        """uv keeps it with its other Pythons, and refuses if its settings forbid downloads."""
        assert self.uv
        folder = self._scratch / "fetched"
        self._run(self.uv, "venv", "--no-project", "--python-preference=only-managed", "--python", version, str(folder))
        return str(folder / "bin" / "python")

    def install(self, python: str, needed: list[str], *options: str) -> None:
        """Nothing is compiled to bytecode until it is imported, as most of it never is."""
        options = ("--only-binary", ":all:", *options)
        if self.uv:
            self._run(self.uv, "pip", "install", "--python", python, *options, *needed)
            return
        # A throwaway environment lends its pip, since the user's may have none, and ours needs none.
        base = os.path.realpath(python)
        if base not in self._lenders:
            self._lenders[base] = tempfile.mkdtemp(dir=self._scratch)
            self._run(python, "-I", "-m", "venv", self._lenders[base])
        # Run as a folder, because `pip --python` is newer than the pip of some long-term releases.
        pip = (python, "-I", str(next(Path(self._lenders[base]).glob("lib/python*/site-packages/pip"))))
        quietly = ("--no-user", "--no-input", "--no-cache-dir", "--disable-pip-version-check", "--progress-bar=off")
        self._run(*pip, "install", "--no-compile", *quietly, *options, *needed)

    def _run(self, *step: str) -> None:
        env = {name: value for name, value in os.environ.items() if not _OF_ANOTHER_ENVIRONMENT.fullmatch(name)}
        with self._log.open("a+", encoding="utf-8", errors="replace") as log:
            print("$", *step, file=log, flush=True)
            start = log.tell()
            try:
                done = subprocess.run(
                    step,
                    cwd=self._log.parent,  # away from the settings of whatever project is open
                    env=env | {"NO_COLOR": "1"},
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
def installer(log: Path, lock: int) -> Iterator[Installer]:
    log.write_bytes(b"")
    with tempfile.TemporaryDirectory(prefix="python-scratch-", dir=log.parent) as scratch:
        yield Installer(log, lock, Path(scratch))


def _failure(output: str, log: Path) -> AfterwordError:
    from afterword.text.redaction import redact

    output = re.sub(r"(?m)^.*Retrying \(Retry\(total=[1-9].*$", "", output)  # only the last try's failure is one
    for pattern, cause in _CAUSES.items():
        if re.search(pattern, output, re.IGNORECASE):
            return AfterwordError(f"{cause} See {log}")
    # pip calls its list of versions that it passed over an error, and puts it before the real one.
    errors = re.findall(r"(?im)^\W*(?:error:|×) *(?!.*Ignored the following)(.+(?:\n +\S.*)*)", output)
    said = (errors or output.strip().splitlines()[-1:] or ["no reason given"])[0]
    said = redact(" ".join(re.sub(r"\(from versions:.*|[│├╰─▶]", "", said).split()))[:300].rstrip(".")
    said = said.replace(" cause: ", ": ")
    kind = NoWheel if re.search(_UNRESOLVED, output) else AfterwordError
    return kind(f"The dependencies could not be installed: {said}. See {log}")
