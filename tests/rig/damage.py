"""What a failing disk or a power cut leaves in a file."""

import random

KINDS = ["zeros", "noise"]


def overwrite(path, at, kind, size=4096):
    """In place, and without making the file longer."""
    size = min(size, path.stat().st_size - at)
    with path.open("r+b") as file:
        file.seek(at)
        file.write(bytes(size) if kind == "zeros" else random.Random(at).randbytes(size))
