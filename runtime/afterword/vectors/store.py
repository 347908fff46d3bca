"""A folder of named collections."""

import json
import os
import sqlite3
import weakref
from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path
from typing import Self

from afterword.errors import InvalidInput, NotFound
from afterword.vectors.collection import Collection
from afterword.vectors.database import Database
from afterword.vectors.embedders import EmbeddingProvider
from afterword.vectors.inputs import Schema, checked_name, checked_schema


class VectorStore:
    """Opens the store in a folder, creating both if need be. Any number of processes may do so at once."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._database = Database(Path(path).absolute())
        self._opened: weakref.WeakSet[Collection] = weakref.WeakSet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store and the collections opened through it."""
        for collection in list(self._opened):
            collection.close()
        self._database.close()

    def create_collection(
        self,
        name: str,
        dim: int | None = None,
        *,
        partition_by: str | None = None,
        filter_columns: Iterable[str] = (),
        embedder: EmbeddingProvider | None = None,
        space: str | None = None,
        exist_ok: bool = False,
    ) -> Collection:
        """Create a collection.

        `dim` and `space` default to the embedder's. `exist_ok` opens one that exists, if it is defined alike.
        """
        checked_name(name, "A collection's name")
        if embedder is not None:
            dim = embedder.dim if dim is None else dim
            space = embedder.space if space is None else space
        if space is not None:
            checked_name(space, "A space")
        schema = checked_schema(dim, partition_by, filter_columns)
        if embedder is not None:
            _check_embedder(embedder, schema, space)
        with self._database.write() as sql:
            try:
                _, existing, existing_space = _find(sql, name)
            except NotFound:
                row = (name, json.dumps(astuple(schema)), space)
                sql.execute("INSERT INTO collections (name, schema, space) VALUES (?, ?, ?)", row)
            else:
                if not exist_ok:
                    raise InvalidInput(f"The collection {name!r} already exists.")
                if existing != schema or space not in (None, existing_space):
                    raise InvalidInput(f"The collection {name!r} exists with {existing} and space {existing_space!r}.")
        return self.open_collection(name, embedder=embedder)

    def open_collection(self, name: str, *, embedder: EmbeddingProvider | None = None) -> Collection:
        """Open a collection.

        An embedder must be of the collection's space. An empty collection without a space takes the embedder's.
        """
        with self._database.read() as sql:
            number, schema, space = _find(sql, name)
        if embedder is not None:
            if space is None and embedder.dim == schema.dim:
                with self._database.write() as sql:
                    sql.execute(
                        """UPDATE collections SET space = :space WHERE id = :id AND space IS NULL
                           AND NOT EXISTS (SELECT 1 FROM rows WHERE collection = :id)""",
                        {"space": embedder.space, "id": number},
                    )
                    number, schema, space = _find(sql, name)
            _check_embedder(embedder, schema, space)
        collection = Collection(Database(self._database.root), number, name, schema, embedder)
        self._opened.add(collection)
        return collection

    def list_collections(self) -> list[str]:
        with self._database.read() as sql:
            return [name for (name,) in sql.execute("SELECT name FROM collections ORDER BY name")]

    def drop_collection(self, name: str, *, missing_ok: bool = False) -> None:
        """Remove a collection, and erase its rows from every file."""
        with self._database.write() as sql:
            try:
                number, _, _ = _find(sql, name)
            except NotFound:
                if missing_ok:
                    return
                raise
            for statement in (
                "DELETE FROM blocks WHERE part IN (SELECT id FROM partitions WHERE collection = ?)",
                "DELETE FROM tombstones WHERE part IN (SELECT id FROM partitions WHERE collection = ?)",
                "DELETE FROM rows WHERE collection = ?",
                "DELETE FROM partitions WHERE collection = ?",
                "DELETE FROM collections WHERE id = ?",
            ):
                sql.execute(statement, (number,))
        self._database.erase_deleted()


def _find(sql: sqlite3.Connection, name: str) -> tuple[int, Schema, str | None]:
    checked_name(name, "A collection's name")
    row = sql.execute("SELECT id, schema, space FROM collections WHERE name = ?", (name,)).fetchone()
    if row is None:
        raise NotFound(f"There is no collection called {name!r}.")
    dim, partition_by, columns = json.loads(row[1])
    return row[0], Schema(dim, partition_by, tuple(columns)), row[2]


def _check_embedder(embedder: EmbeddingProvider, schema: Schema, space: str | None) -> None:
    if (embedder.space, embedder.dim) != (space, schema.dim):
        raise InvalidInput(
            f"Embedding spaces cannot be mixed: the collection's is {space or 'unnamed'} with dimension {schema.dim},"
            f" and the embedder's is {embedder.space} with dimension {embedder.dim}. Use another collection."
        )
