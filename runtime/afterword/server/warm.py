"""The warm server."""

from collections.abc import Iterator
from contextlib import contextmanager

from afterword.home import Home


@contextmanager
def serving(home: Home) -> Iterator[None]:
    yield
