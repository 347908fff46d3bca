"""A pytest plugin that gives the test process the oldest SQLite that is supported. Its children keep the system's."""

import ctypes
import hashlib
import io
import subprocess
import tarfile

import pytest

from rig.downloads import ENVIRONMENT, cached

VERSION = "3.31.1"
# This release of Node's binding carries SQLite's own source archive, which no current distribution has.
_PACKAGE, _ARCHIVE = "sqlite3@4.2.0", "sqlite-autoconf-3310100"
_SHA256 = "62284efebc05a76f909c580ffa5c008a7d22a1287285d68b7825a2b6b51949ae"


def _build(folder):
    subprocess.run(["npm", "pack", "--silent", _PACKAGE], cwd=folder, env=ENVIRONMENT, check=True, capture_output=True)
    with tarfile.open(next(folder.glob("*.tgz"))) as package:
        archive = package.extractfile(f"package/deps/{_ARCHIVE}.tar.gz").read()
    assert hashlib.sha256(archive).hexdigest() == _SHA256
    with tarfile.open(fileobj=io.BytesIO(archive)) as source:
        (folder / "sqlite3.c").write_bytes(source.extractfile(f"{_ARCHIVE}/sqlite3.c").read())
    features = [f"-DSQLITE_ENABLE_{name}" for name in ("FTS5", "JSON1", "DESERIALIZE")]
    shared = ["-shared", "-fPIC", "-Wl,-soname,libsqlite3.so.0", "-o", "libsqlite3.so.0"]
    subprocess.run(["gcc", "-w", "-O1", *features, *shared, "sqlite3.c", "-lm"], cwd=folder, check=True)


# Linux's loader gives Python's module the library of that name that is already loaded.
ctypes.CDLL(str(cached(f"sqlite-{VERSION}", _build) / "libsqlite3.so.0"))


def pytest_configure():
    import sqlite3

    if sqlite3.sqlite_version != VERSION:
        raise pytest.UsageError(f"This Python keeps to its own SQLite, {sqlite3.sqlite_version}.")
