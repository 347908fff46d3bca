"""When a pass runs."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from afterword.home import Home


@contextmanager
def running(home: Home, folders: Callable[[], Collection[str]]) -> Iterator[None]:
    yield
