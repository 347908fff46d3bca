"""What the tests of the sync transports share."""

import subprocess
import traceback

SECRET = "s3cr3t"


def git(repository, *arguments):
    return subprocess.run(["git", f"--git-dir={repository}", *arguments], check=True, capture_output=True).stdout


def log(transport, device="a", after=0):
    transport.heads()
    return [blob for _, blob in transport.read(device, after)]


def told(failure):
    return "".join(traceback.format_exception(failure.value))
