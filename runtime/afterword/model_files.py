"""Finding an embedding model's files, in a folder or on the Hugging Face hub. This loads no numpy."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from afterword.errors import NotFound

MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"  # so that a later upload changes nobody's search


def locate(model: str | os.PathLike[str], names: Sequence[str], download: bool, revision: str | None = None) -> Path:
    """Return the first of these files that the folder, the hub's cache or the hub has."""
    folder = Path(model).expanduser()
    if folder.is_dir() or not isinstance(model, str) or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", model):
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise NotFound(f"The model folder {folder} has no {' or '.join(names)}.")

    from huggingface_hub.constants import HF_HUB_CACHE

    revision = revision or (DEFAULT_REVISION if model == DEFAULT_MODEL else None)
    # The rest of the library takes ten Python starts to import, and its cache has a documented layout.
    pinned = Path(HF_HUB_CACHE, f"models--{model.replace('/', '--')}", "snapshots", str(revision), names[0])
    if pinned.is_file():
        return pinned

    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    for name in names:
        if isinstance(cached := try_to_load_from_cache(model, name, revision=revision), str):
            return Path(cached)
    if not download:
        raise NotFound(f"The model {model} has not been downloaded.")
    for name in names:
        try:
            return Path(hf_hub_download(model, name, revision=revision))
        except RemoteEntryNotFoundError:
            continue
        except Exception as error:  # the hub lets its HTTP client's own errors through
            raise NotFound(f"Cannot download {name} of the model {model}: {error}") from error
    raise NotFound(f"The model {model} has no {' or '.join(names)}.")
