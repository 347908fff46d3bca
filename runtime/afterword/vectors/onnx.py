"""Sentence embeddings from an ONNX model, named on the Hugging Face hub or kept in a folder."""

import hashlib
import json
import os
import re
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from afterword.errors import InvalidInput, NotFound, StoreError
from afterword.text import encoding
from afterword.vectors.inputs import Floats, checked_count, checked_texts, unit_rows

MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"  # so that a later upload changes nobody's search
# Far more than any real text needs for a token, so cutting here first only saves tokenizing the rest.
CHARACTERS_PER_TOKEN = 64


class _Loaded(NamedTuple):
    session: Any
    tokenizer: Any
    truncation: Any
    inputs: list[str]
    output: str


class OnnxEmbedder:
    """Loads at once. With `download=False` it never uses the network, and raises NotFound if the model is absent.

    A model with "e5" in its name gets that family's prefixes unless others are given. Threads may share one.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        file: str | None = None,
        revision: str | None = None,
        download: bool = True,
        threads: int = 1,
        max_tokens: int = 256,
        pooling: Literal["mean", "cls"] = "mean",
        query_prefix: str | None = None,
        passage_prefix: str | None = None,
    ) -> None:
        self._threads = checked_count(threads, "threads")
        self._max_tokens = checked_count(max_tokens, "max_tokens", least=8)
        if pooling not in ("mean", "cls"):
            raise InvalidInput(f"pooling must be 'mean' or 'cls', not {pooling!r}.")
        self._pooling = pooling
        is_e5 = "e5" in re.split(r"[-_.]", Path(model).name.lower())
        if query_prefix is None:
            query_prefix = "query: " if is_e5 else ""
        if passage_prefix is None:
            passage_prefix = "passage: " if is_e5 else ""
        self._query_prefix, self._passage_prefix = query_prefix, passage_prefix
        weights = locate(model, MODEL_FILES if file is None else (file,), download, revision)
        vocabulary = locate(model, ("tokenizer.json",), download, revision)
        self._name, self._files = os.fspath(model), (weights, vocabulary)
        self._stamps = [_stamp(file) for file in self._files]
        self._loading = threading.Lock()
        self._loaded: _Loaded | None = None
        self.used_at = 0.0  # by `time.monotonic`
        self.load_seconds = 0.0  # of the processor
        self._awake()
        try:
            self.dim = len(self._encode(""))
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise StoreError(f"Cannot load the model {self._name}: {error}") from error
        # By content, so that a copy in a folder is the same space and a changed upload is not.
        identity = [_digest(weights), _digest(vocabulary), pooling, self._query_prefix, self._passage_prefix]
        self.space = "onnx:" + hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]

    def embed(self, texts: Sequence[str]) -> Floats:
        # One text at a time: a quantized model scales its activations by the whole batch, which shifts every vector.
        return unit_rows([self._encode(self._passage_prefix + text) for text in checked_texts(texts)], self.dim)

    def embed_query(self, text: str) -> Floats:
        return unit_rows(self._encode(self._query_prefix + checked_texts([text])[0]), self.dim).reshape(self.dim)

    def knows(self, word: str) -> bool:
        """Say whether the vocabulary has the word, whole or in two pieces. Gibberish falls into many."""
        word = encoding.storable(word[:CHARACTERS_PER_TOKEN])
        tokenizer = self._awake().tokenizer
        with_word, without = (len(tokenizer.encode(text, padding=None).ids) for text in (word, ""))
        return with_word - without <= 1 + (len(word) > 6)

    def rest(self) -> None:
        """Free the weights and the vocabulary. The next use loads them again, and one that is under way finishes."""
        self._loaded = None

    @property
    def is_resting(self) -> bool:
        return self._loaded is None

    @property
    def is_lost(self) -> bool:
        """Say whether its files have gone or changed, so that it would not give the same vectors after a rest."""
        return self.is_resting and self._stamps != [_stamp(file) for file in self._files]

    def _awake(self) -> _Loaded:
        self.used_at = time.monotonic()
        with self._loading:
            if self.is_lost:
                raise StoreError(f"The files of the model {self._name} have changed since it was loaded.")
            try:
                loaded = self._loaded = self._loaded or self._load(*self._files)
            except Exception as error:  # onnxruntime's errors share no narrower base
                raise StoreError(f"Cannot load the model {self._name}: {error}") from error
            return loaded

    def _load(self, weights: Path, vocabulary: Path) -> _Loaded:
        # Official builds report to Microsoft by default, and only this, set before they start, stops all of it.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        import tokenizers

        began = time.thread_time()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.enable_cpu_mem_arena = False  # an arena keeps the longest text's memory for good
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary)).compile()
        self.load_seconds = time.thread_time() - began
        inputs, output = [node.name for node in session.get_inputs()], session.get_outputs()[0].name
        return _Loaded(session, tokenizer, tokenizers.Truncation(max_length=self._max_tokens), inputs, output)

    def _encode(self, text: str) -> Floats:
        text = encoding.storable(text[: self._max_tokens * CHARACTERS_PER_TOKEN])
        session, tokenizer, truncation, inputs, output = self._awake()
        ids = np.array([tokenizer.encode(text, padding=None, truncation=truncation).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = session.run([output], {name: known[name] for name in inputs})[0][0]
        if states.ndim == 2:  # one row for each token; some exports have pooled already
            states = states.mean(axis=0) if self._pooling == "mean" else states[0]
        return np.array(states, np.float32)


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def locate(model: str | os.PathLike[str], names: Sequence[str], download: bool, revision: str | None = None) -> Path:
    """Return the first of these files that the folder, the hub's cache or the hub has."""
    folder = Path(model).expanduser()
    if folder.is_dir() or not isinstance(model, str) or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", model):
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise NotFound(f"The model folder {folder} has no {' or '.join(names)}.")

    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    revision = revision or (DEFAULT_REVISION if model == DEFAULT_MODEL else None)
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
