import shutil
import subprocess

import pytest


@pytest.fixture
def small_disk(machine):
    """Puts the home on a real 4 MB file system, in a mount namespace that the machine's commands then enter."""
    machine.home.mkdir()
    script = 'mount -t tmpfs -o size=4m,mode=700 tmpfs "$0" && echo ready && exec cat'
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs Linux's unshare and nsenter")
    command = ["unshare", "-rm", "sh", "-c", script, machine.home]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system does not allow mount namespaces")
        machine.prefix = ["nsenter", "-t", holder.pid, "-U", "-m", "--preserve-credentials", f"--wd={machine.project}"]
        yield
        holder.stdin.close()
