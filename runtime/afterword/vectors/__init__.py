"""In-process vector search over partitioned, versioned collections. The manual is docs/vectors.md."""

from afterword.vectors.collection import Collection
from afterword.vectors.embedders import CallableEmbedder, EmbeddingProvider, NgramEmbedder
from afterword.vectors.inputs import scope_key
from afterword.vectors.onnx import OnnxEmbedder
from afterword.vectors.store import VectorStore
from afterword.vectors.view import Snapshot

__all__ = [
    "CallableEmbedder",
    "Collection",
    "EmbeddingProvider",
    "NgramEmbedder",
    "OnnxEmbedder",
    "Snapshot",
    "VectorStore",
    "scope_key",
]
