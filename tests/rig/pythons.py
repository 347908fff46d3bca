"""Other versions of Python, from conda-forge."""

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
    if not shutil.which("micromamba", path=ENVIRONMENT["PATH"]):
        pytest.skip(f"micromamba is needed to get Python {version}")

    def install(folder):
        source = ["--override-channels", "-c", "conda-forge", f"python={version}"]
        subprocess.run(["micromamba", "create", "-qy", "-p", folder / "env", *source], env=ENVIRONMENT, check=True)

    return str(cached(f"python-{version}", install) / "env" / "bin" / "python")
