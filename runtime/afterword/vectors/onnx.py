"""Sentence embeddings from an ONNX model, named on the Hugging Face hub or kept in a folder."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from afterword.errors import InvalidInput, StoreError
from afterword.model_files import DEFAULT_MODEL, MODEL_FILES, locate
from afterword.text import encoding
from afterword.vectors.inputs import Floats, checked_count, checked_texts, unit_rows

# Far more than any real text needs for a token, so cutting here first only saves tokenizing the rest.
CHARACTERS_PER_TOKEN = 64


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
        try:
            self._load(weights, vocabulary)
            self.dim = len(self._encode(""))
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise StoreError(f"Cannot load the model {model}: {error}") from error
        # By content, so that a copy in a folder is the same space and a changed upload is not.
        identity = [_digest(weights), _digest(vocabulary), pooling, self._query_prefix, self._passage_prefix]
        self.space = "onnx:" + hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]

    def embed(self, texts: Sequence[str]) -> Floats:
        # One text at a time: a quantized model scales its activations by the whole batch, which shifts every vector.
        return unit_rows([self._encode(self._passage_prefix + text) for text in checked_texts(texts)], self.dim)

    def embed_query(self, text: str, max_tokens: int | None = None) -> Floats:
        vector = self._encode(self._query_prefix + checked_texts([text])[0], max_tokens)
        return unit_rows(vector, self.dim).reshape(self.dim)

    def knows(self, word: str) -> bool:
        """Say whether the vocabulary has the word, whole or in two pieces. Gibberish falls into many."""
        word = encoding.storable(word[:CHARACTERS_PER_TOKEN])
        with_word, without = (len(self._tokenizer.encode(text, padding=None).ids) for text in (word, ""))
        return with_word - without <= 1 + (len(word) > 6)

    def _load(self, weights: Path, vocabulary: Path) -> None:
        # Official builds report to Microsoft by default, and only this, set before they start, stops all of it.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        import tokenizers

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.enable_cpu_mem_arena = False  # an arena keeps the longest text's memory for good
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        self._tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary)).compile()
        self._truncation_at = tokenizers.Truncation
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._output = self._session.get_outputs()[0].name

    def _encode(self, text: str, max_tokens: int | None = None) -> Floats:
        text = encoding.storable(text[: self._max_tokens * CHARACTERS_PER_TOKEN])
        truncation = self._truncation_at(max_length=max_tokens or self._max_tokens)
        ids = np.array([self._tokenizer.encode(text, padding=None, truncation=truncation).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run([self._output], {name: known[name] for name in self._inputs})[0][0]
        if states.ndim == 2:  # one row for each token; some exports have pooled already
            states = states.mean(axis=0) if self._pooling == "mean" else states[0]
        return np.array(states, np.float32)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
