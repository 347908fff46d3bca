"""The embedding models that this process holds. Importing this loads no numpy."""

import threading
import time
from typing import TYPE_CHECKING

from afterword.errors import AfterwordError

if TYPE_CHECKING:
    from afterword.vectors import OnnxEmbedder

_KEPT = 2
_RETRY_SECONDS = 10.0

_loading = threading.Lock()
_loaded: "dict[str, OnnxEmbedder]" = {}
_failed: dict[str, tuple[float, AfterwordError]] = {}


def is_off(name: str) -> bool:
    return name.strip().lower() in ("", "none")


def if_loaded(name: str) -> "OnnxEmbedder | None":
    return _loaded.get(name)


def load(name: str, *, retry: bool = False) -> "OnnxEmbedder":
    """From the disk alone. A failure is remembered for a while, so that each search does not pay for it again."""
    if model := _loaded.get(name):
        return model
    with _loading:
        if name not in _loaded:
            if not retry and name in _failed and time.monotonic() < _failed[name][0]:
                raise _failed[name][1].with_traceback(None)
            from afterword.vectors import OnnxEmbedder

            try:
                _loaded[name] = OnnxEmbedder(name, download=False)
            except AfterwordError as error:
                _failed[name] = time.monotonic() + _RETRY_SECONDS, error
                raise
            for old in list(_loaded)[:-_KEPT]:
                del _loaded[old]
        return _loaded[name]


def locate(name: str, *, download: bool) -> None:
    """Raises NotFound unless the model's files are on the disk. A download shows a progress bar."""
    from afterword.vectors import onnx

    for names in (onnx.MODEL_FILES, ("tokenizer.json",)):
        onnx.locate(name, names, download)
    _failed.pop(name, None)
