"""A scratch machine: a home of its own, a git project, and an environment built from nothing."""

import contextlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

from afterword import Memory
from afterword.bootstrap import runtimes
from afterword.sessions import state

ROOT = Path(__file__).resolve().parents[2]


def git(folder, *arguments):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]
    env = {"PATH": "/usr/bin:/bin:/usr/local/bin", "GIT_CONFIG_NOSYSTEM": "1"}
    settings += ["-c", "maintenance.auto=false"]  # or each commit starts a second git
    done = subprocess.run(["git", *settings, *map(str, arguments)], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, files=None, message="Change"):
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", message)


def make_repository(folder):
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "--template=", "-b", "main")
    commit(folder, {"notes.txt": "The service listens on port 8123.\n"}, f"Start {folder}")
    return folder


class Machine:
    def __init__(self, folder, plugin, repository=None):
        """Its project is a copy of `repository`, if one is given, which is quicker than running git."""
        self.folder, self.plugin = folder, plugin
        self.prefix = []  # put before every command
        self.user_home = folder / "user"
        self.home = folder / "memory"
        self.project = folder / "project"
        if repository:
            shutil.copytree(repository, self.project, copy_function=shutil.copyfile)
        else:
            make_repository(self.project)
        for path in (self.user_home, folder / "tmp"):
            path.mkdir(exist_ok=True)
        self.env = {
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "HOME": str(self.user_home),
            "TMPDIR": str(folder / "tmp"),
            "AFTERWORD_HOME": str(self.home),
            "AFTERWORD_RECALL_MODEL": "none",
            "CLAUDE_CODE_MANAGED_SETTINGS_PATH": str(folder / "managed"),
        }

    def run(self, *argv, cwd=None, input="", timeout=120, **env):
        return subprocess.run(
            [str(argument) for argument in (*self.prefix, *argv)],
            env=self.env | env,
            cwd=cwd or self.project,
            input=input,
            timeout=timeout,
            capture_output=True,
            encoding="utf-8",
        )

    @property
    def command(self):
        return [sys.executable, "-I", str(self.plugin / "hooks" / "run.py"), "cli"]

    def afterword(self, *arguments, **options):
        python = runtimes.named_by(self.plugin) or sys.executable
        return self.run(python, *self.command[1:], *arguments, **options)

    def json(self, *arguments, **options):
        done = self.afterword(*arguments, "--json", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def memory(self, project=None):
        return Memory.open(project or self.project, self.home)

    def stored_bytes(self):
        """Every file in Afterword's home."""
        return b"".join(file.read_bytes() for file in self.home.rglob("*") if file.is_file())

    def spans(self):
        """Every span of the project, earliest first."""
        with self.memory() as memory:
            db = memory.workspace.db
            found = state.latest(db, memory.workspace.project, 1000)
            return sorted((span for one in found for span in state.spans_of(db, one.id)), key=lambda s: s.offered_at)

    def processes(self):
        """The ids of the processes of ours that were started for this machine's home."""
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                is_ours = str(self.plugin / "hooks" / "run.py").encode() in (folder / "cmdline").read_bytes()
                if is_ours and f"AFTERWORD_HOME={self.home}\0".encode() in (folder / "environ").read_bytes():
                    found.append(int(folder.name))
        return found
