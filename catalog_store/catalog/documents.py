"""Metadata documents, cached by version. The caller has always just read the version from the database."""

from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import orjson
import zstandard
from cachetools import LRUCache

from catalog_store.catalog.store import tabulars
from catalog_store.db.database import Database
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.model.access import Scope
from catalog_store.model.errors import NoSuchTableError, TooLargeError
from catalog_store.model.limits import MAX_METADATA_BYTES
from catalog_store.model.records import Tabular

# A parsed document takes about four times its text again.
_MEMORY_PER_BYTE = 5


class Document:
    def __init__(self, content: bytes) -> None:
        self.content = content

    @classmethod
    def of(cls, parsed: Json) -> "Document":
        document = cls(orjson.dumps(parsed))
        if len(document.content) > MAX_METADATA_BYTES:
            raise TooLargeError(
                f"A table's metadata holds at most {MAX_METADATA_BYTES:,} bytes: expire snapshots."
            )
        document.parsed = parsed
        return document

    @cached_property
    def parsed(self) -> Json:
        return orjson.loads(self.content)

    @cached_property
    def metadata(self) -> TableMetadata:
        return TableMetadata(self.parsed)

    def compressed(self) -> bytes:
        return zstandard.compress(self.content, level=1)


@dataclass(frozen=True, slots=True)
class LoadedTable:
    tabular: Tabular
    document: Document


class Documents:
    def __init__(self, database: Database, budget_bytes: int) -> None:
        self._database = database
        self._lock = Lock()
        self._cache: LRUCache[str, LoadedTable] = LRUCache(budget_bytes, _cost)

    def load(self, scope: Scope, tabular: Tabular) -> LoadedTable:
        """The result's tabular may be newer than the one given."""
        with self._lock:
            cached = self._cache.get(tabular.id)
        if cached is not None and cached.tabular.version == tabular.version:
            return LoadedTable(tabular, cached.document)
        with self._database.read() as connection:
            found = tabulars.read_document(connection, scope, tabular)
        if found is None:
            raise NoSuchTableError(f"Table does not exist: {tabular.name}")
        return self.remember(LoadedTable(found[0], Document(zstandard.decompress(found[1]))))

    def remember(self, loaded: LoadedTable) -> LoadedTable:
        if _cost(loaded) <= self._cache.maxsize:
            with self._lock:
                self._cache[loaded.tabular.id] = loaded
        return loaded


def _cost(loaded: LoadedTable) -> int:
    return _MEMORY_PER_BYTE * len(loaded.document.content) + 2048
