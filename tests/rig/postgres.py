"""A real PostgreSQL server of our own, on a private socket and, with TLS, on loopback."""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import psycopg

PASSWORD = "made-up/p@ss"


class Postgres:
    """Calling it gives the location of a new, empty database."""

    def __init__(self, folder, port):
        self.folder, self.port, self.certificate = folder, port, folder / "server.crt"
        self._numbers = itertools.count(1)

    def __call__(self, options=""):
        name = f"test{next(self._numbers)}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.location(name)

    def location(self, database):
        return f"postgresql://tester:{quote(PASSWORD, safe='')}@/{database}?host={self.folder}&port={self.port}"

    def connect(self):
        return psycopg.connect(self.location("postgres"), autocommit=True)


@contextmanager
def running():
    programs = _programs()
    # A socket's path must be short, and pytest's folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="afterword-pg-", dir="/tmp") as name:
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        how = {"cwd": folder, "env": {"LC_ALL": "C"}, "stdin": subprocess.DEVNULL}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = ["--username=tester", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        made = subprocess.run([programs / "initdb", *options, "data"], capture_output=True, text=True, **how)
        assert made.returncode == 0, made.stderr
        request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout server.key -out server.crt"
        subprocess.run(request.split(), capture_output=True, check=True, **how)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        tls = ["--ssl=on", f"--ssl_cert_file={folder}/server.crt", f"--ssl_key_file={folder}/server.key"]
        command = [programs / "postgres", "-D", "data", "-k", folder, "-h", "127.0.0.1", "-p", str(port), "-F", *tls]
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, **how)
        try:
            yield _awaited(Postgres(folder, port), process)
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait(60)


def _programs():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    assert found[-1], "These tests need PostgreSQL: apt-get install postgresql"
    return Path(found[-1]).resolve().parent


def _awaited(server, process):
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        try:
            server.connect().close()
        except psycopg.OperationalError:
            time.sleep(0.05)
        else:
            return server
    raise AssertionError(f"PostgreSQL did not start:\n{(server.folder / 'log').read_text()}")
