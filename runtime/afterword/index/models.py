"""The embedding models that this process holds. Importing this loads no numpy."""

import gc
import json
import os
import re
import sys
import time
from _thread import allocate_lock  # the lock that `threading` gives, without its cost to every prompt
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterword.errors import AfterwordError, NotFound

if TYPE_CHECKING:
    from afterword.index.calibration import CalibratedModel

MULTILINGUAL = "multilingual"  # a name for `recall.model`
_GRANITE = "ibm-granite/granite-embedding-97m-multilingual-r2"
_GRANITE_REVISION = "835ad14087e140460703cf0fae09f97d469d65c2"
_KEPT = 2
_RETRY_SECONDS = 10.0
_LONGEST_WAIT = 1.0  # seconds for which a prompt may be kept waiting for a model
_M_ARENA_MAX = -8  # from malloc.h

_loading = allocate_lock()
_loaded: "dict[str, CalibratedModel]" = {}
_used_at: dict[str, float] = {}
_failed: dict[str, tuple[float, AfterwordError]] = {}


def is_off(name: str) -> bool:
    return name.strip().lower() in ("", "none")


def missing_library() -> str:
    """Say why no model can run on this Python, or return nothing if one can."""
    from importlib.util import find_spec

    for library in ("onnxruntime", "tokenizers"):
        if not find_spec(library):
            return f"{library} is not installed for Python {sys.version_info.major}.{sys.version_info.minor}."
    return ""


def can_be_downloaded(name: str) -> bool:
    """Return whether a model is one on the hub, not a folder, and could be run here."""
    is_a_hub_name = bool(re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)) and not os.path.isdir(name)
    return is_a_hub_name and not missing_library()


def if_loaded(name: str) -> "CalibratedModel | None":
    return _loaded.get(name)


def free_idle(seconds: float) -> None:
    """Give back the memory of each model that has had no use for this long, unless it is slow to load again."""
    for name in list(_loaded):
        if _loaded[name].load_seconds <= _LONGEST_WAIT and time.monotonic() - _used_at[name] >= seconds:
            _loaded.pop(name, None)
            gc.collect()


def trim_heap() -> None:
    """Have glibc give back what has been freed, which it otherwise keeps."""
    _ask_glibc("malloc_trim", 0)


def share_one_heap() -> None:
    """Have all threads use one heap, since glibc cannot trim a thread's own fully. Call it before any starts."""
    _ask_glibc("mallopt", _M_ARENA_MAX, 1)


def _ask_glibc(function: str, *arguments: int) -> None:
    with suppress(ImportError, OSError, AttributeError):  # another C library, or a Python with no ctypes
        import ctypes

        getattr(ctypes.CDLL(None), function)(*arguments)


def load(name: str, *, retry: bool = False) -> "CalibratedModel":
    """Load a model from the disk. A failure is remembered for a while, so that each search does not pay for it."""
    _used_at[name] = time.monotonic()
    if model := if_loaded(name):
        return model
    with _loading:
        if not if_loaded(name):
            if not retry and name in _failed and time.monotonic() < _failed[name][0]:
                raise _failed[name][1].with_traceback(None)
            try:
                locate(name, download=False)
                from afterword.index.calibration import CalibratedModel

                _loaded[name] = CalibratedModel(**_options(name))
            except AfterwordError as error:
                _failed[name] = time.monotonic() + _RETRY_SECONDS, error
                raise
            for old in list(_loaded)[:-_KEPT]:
                del _loaded[old]
        return _loaded[name]


def locate(name: str, *, download: bool) -> None:
    """Raise NotFound unless the model's files are on the disk and could be run. A download shows a progress bar."""
    from afterword import model_files

    if missing := missing_library():
        raise NotFound(missing)
    if download:
        _spell_socks_proxies()
    options = _options(name)
    weights = (options["file"],) if "file" in options else model_files.MODEL_FILES
    for names in (weights, ("tokenizer.json",)):
        model_files.locate(options["model"], names, download, options.get("revision"))
    _failed.pop(name, None)


def _spell_socks_proxies() -> None:
    """GNOME and other desktops write a SOCKS5 proxy as `socks://`, which the hub's HTTP client refuses."""
    for name, value in os.environ.items():
        if name.lower() in ("all_proxy", "https_proxy", "http_proxy") and value.startswith("socks://"):
            os.environ[name] = value.replace("socks", "socks5h", 1)


def _options(name: str) -> dict[str, Any]:
    """Return the embedder's options. A folder says how its model is pooled in `1_Pooling/config.json`."""
    if name.strip().lower() in (MULTILINGUAL, _GRANITE):
        return {"model": _GRANITE, "revision": _GRANITE_REVISION, "file": "onnx/model.onnx", "pooling": "cls"}
    with suppress(OSError, ValueError, AttributeError, RuntimeError):
        if json.loads((Path(name).expanduser() / "1_Pooling/config.json").read_bytes()).get("pooling_mode_cls_token"):
            return {"model": name, "pooling": "cls"}
    return {"model": name, "pooling": "cls" if _GRANITE.partition("/")[2] in name else "mean"}
