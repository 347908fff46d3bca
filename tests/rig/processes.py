"""Which of a test's own processes are still running."""

import subprocess


def children(parent, argument):
    return [int(row[0]) for row in _table() if row[1] == str(parent) and argument in row[3:]]


def bridges(host):
    return children(host, "bridge")


def is_running(pid):
    return any(row[0] == str(pid) for row in _table())


def _table():
    listed = subprocess.run(["ps", "-Aww", "-o", "pid=,ppid=,stat=,args="], capture_output=True, text=True, check=True)
    return [row for row in map(str.split, listed.stdout.splitlines()) if not row[2].startswith("Z")]
