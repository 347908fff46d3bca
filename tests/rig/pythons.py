"""Other versions of Python, and other programs, from conda-forge."""

import os
import shutil
import subprocess
import sys

import pytest

from rig.downloads import ENVIRONMENT, cached

SUPPORTED = ("3.11", "3.12", "3.13", "3.14", "3.15")
THIS = f"{sys.version_info.major}.{sys.version_info.minor}"


def python(version):
    if version == THIS:
        return os.path.realpath(sys.executable)
    return str(from_conda("python", version) / "python")


def from_conda(package, version):
    """The folder that holds a package's programs."""
    if not shutil.which("micromamba", path=ENVIRONMENT["PATH"]):
        pytest.skip(f"micromamba is needed to get {package} {version}")

    def install(folder):
        source = ["--override-channels", "-c", "conda-forge", f"{package}={version}"]
        subprocess.run(["micromamba", "create", "-qy", "-p", folder / "env", *source], env=ENVIRONMENT, check=True)

    return cached(f"{package}-{version}", install) / "env" / "bin"
