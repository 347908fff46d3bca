"""The embedding models that this process holds. Importing this loads no numpy."""

import json
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterword.errors import AfterwordError

if TYPE_CHECKING:
    from afterword.vectors import OnnxEmbedder

MULTILINGUAL = "multilingual"  # a name for `recall.model`
_GRANITE = "ibm-granite/granite-embedding-97m-multilingual-r2"
_GRANITE_REVISION = "835ad14087e140460703cf0fae09f97d469d65c2"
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
                _loaded[name] = OnnxEmbedder(**_options(name), download=False)
            except AfterwordError as error:
                _failed[name] = time.monotonic() + _RETRY_SECONDS, error
                raise
            for old in list(_loaded)[:-_KEPT]:
                del _loaded[old]
        return _loaded[name]


def locate(name: str, *, download: bool) -> None:
    """Raises NotFound unless the model's files are on the disk. A download shows a progress bar."""
    from afterword.vectors import onnx

    options = _options(name)
    for names in ((options["file"],) if "file" in options else onnx.MODEL_FILES, ("tokenizer.json",)):
        onnx.locate(options["model"], names, download, options.get("revision"))
    _failed.pop(name, None)


def _options(name: str) -> dict[str, Any]:
    """A folder says how its model is pooled as sentence-transformers does, in `1_Pooling/config.json`."""
    if name.strip().lower() in (MULTILINGUAL, _GRANITE):
        return {"model": _GRANITE, "revision": _GRANITE_REVISION, "file": "onnx/model.onnx", "pooling": "cls"}
    with suppress(OSError, ValueError, AttributeError, RuntimeError):
        if json.loads((Path(name).expanduser() / "1_Pooling/config.json").read_bytes()).get("pooling_mode_cls_token"):
            return {"model": name, "pooling": "cls"}
    return {"model": name, "pooling": "cls" if _GRANITE.partition("/")[2] in name else "mean"}
