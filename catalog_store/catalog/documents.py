"""Metadata documents, cached by version. The caller has always just read the version from the database."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import msgspec
import orjson
import zstandard
from cachetools import LRUCache

from catalog_store.catalog.store import tabulars
from catalog_store.db.database import Database
from catalog_store.formats.gzip_stream import GzipStart, deflated
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.snapshot_list import Chunk, SnapshotList
from catalog_store.formats.iceberg.trimmed import only_referenced_snapshots
from catalog_store.model.access import Scope
from catalog_store.model.errors import NoSuchTableError, TooLargeError
from catalog_store.model.limits import MAX_METADATA_BYTES
from catalog_store.model.records import Tabular

# A parsed document takes about four times its text again, and the forms in which it is sent about twice.
_MEMORY_PER_BYTE = 7
RESPONSE_START = b'{"metadata":'

# The stored form of a document with chunks: the outline compressed, the chunks' place, and each chunk.
_WITH_CHUNKS = msgspec.msgpack.Decoder(tuple[bytes, int, list[tuple[int, int, bytes]]])


class Document:
    """`outline` is its JSON without the sealed snapshots. Their `chunks` belong at the offset `chunks_at`."""

    def __init__(self, outline: bytes, chunks: Sequence[Chunk] = (), chunks_at: int = 0) -> None:
        self._outline = outline
        self._chunks = chunks
        self._chunks_at = chunks_at
        self.size = len(outline) + sum(chunk.size for chunk in chunks)

    @classmethod
    def of(cls, parsed: Json) -> "Document":
        if isinstance(snapshots := parsed.get("snapshots"), SnapshotList):
            others = orjson.dumps({key: value for key, value in parsed.items() if key != "snapshots"})
            start = others[:-1] + b',"snapshots":['
            document = cls(start + orjson.dumps(snapshots.recent)[1:] + b"}", snapshots.chunks, len(start))
        else:
            document = cls(orjson.dumps(parsed))
        if document.size > MAX_METADATA_BYTES:
            raise TooLargeError(
                f"A table's metadata holds at most {MAX_METADATA_BYTES:,} bytes: expire snapshots."
            )
        document.parsed = parsed
        return document

    @classmethod
    def decompress(cls, stored: bytes) -> "Document":
        """Read what `compressed` returned."""
        if stored.startswith(zstandard.FRAME_HEADER):
            return cls(zstandard.decompress(stored))
        outline, chunks_at, chunks = _WITH_CHUNKS.decode(stored)
        return cls(zstandard.decompress(outline), [Chunk(*chunk) for chunk in chunks], chunks_at)

    @cached_property
    def content(self) -> bytes:
        """The whole document as JSON."""
        if not self._chunks:
            return self._outline
        outline = memoryview(self._outline)
        texts = [chunk.text for chunk in self._chunks]
        return b"".join([outline[: self._chunks_at], *texts, outline[self._chunks_at :]])

    @cached_property
    def gzipped(self) -> GzipStart:
        """The start of a response that holds the document."""
        outline = memoryview(self._outline)
        pieces = [
            deflated(RESPONSE_START + outline[: self._chunks_at]),
            *(chunk.deflated for chunk in self._chunks),
            deflated(outline[self._chunks_at :]),
        ]
        checksum = zlib.crc32(self.content, zlib.crc32(RESPONSE_START))
        return GzipStart(b"".join(pieces), checksum, len(RESPONSE_START) + self.size)

    @cached_property
    def with_only_refs(self) -> "Document":
        """A table's, with no snapshots but those of its branches and tags."""
        return Document(orjson.dumps(only_referenced_snapshots(self.parsed)))

    @cached_property
    def parsed(self) -> Json:
        parsed = orjson.loads(self._outline)
        if self._chunks:
            parsed["snapshots"] = SnapshotList(self._chunks, parsed["snapshots"])
        return parsed

    @cached_property
    def metadata(self) -> TableMetadata:
        return TableMetadata(self.parsed)

    def compressed(self) -> bytes:
        """Return the form that the database holds."""
        outline = zstandard.compress(self._outline, level=1)
        if not self._chunks:
            return outline
        chunks = [(chunk.count, chunk.size, chunk.compressed) for chunk in self._chunks]
        return msgspec.msgpack.encode((outline, self._chunks_at, chunks))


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
        return self.remember(LoadedTable(found[0], Document.decompress(found[1])))

    def is_newest_known(self, tabular: Tabular) -> bool:
        with self._lock:
            cached = self._cache.get(tabular.id)
        return cached is None or cached.tabular.version <= tabular.version

    def remember(self, loaded: LoadedTable) -> LoadedTable:
        if _cost(loaded) <= self._cache.maxsize:
            with self._lock:
                self._cache[loaded.tabular.id] = loaded
        return loaded


def _cost(loaded: LoadedTable) -> int:
    return _MEMORY_PER_BYTE * loaded.document.size + 2048
