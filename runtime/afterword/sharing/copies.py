"""The files in a checkout that `share` wrote. A purge leaves them, since they are the repository's, and names them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from afterword.repo.checkout import Checkout
from afterword.sharing.block import BEGIN
from afterword.sharing.noticing import FOLDER


def holding(checkout: Checkout, found_in: Callable[[str], object]) -> Iterator[Path]:
    with_a_block = checkout.git("grep", "-lzIF", "--untracked", "-e", BEGIN) or ""
    named = [checkout.root / name for name in with_a_block.split("\0") if name]
    for file in dict.fromkeys([*sorted((checkout.root / FOLDER).glob("*.md")), *named]):
        with suppress(OSError):
            if file.is_file() and found_in(file.read_text(encoding="utf-8", errors="replace")):
                yield file
