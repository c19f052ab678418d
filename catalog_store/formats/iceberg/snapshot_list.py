"""A long list of snapshots that a commit can extend without decoding, encoding or compressing the older ones.

The older snapshots are sealed in chunks of JSON, which pass from one version of a table to the next as they are.
A document's `snapshots` is a plain list until it is long enough, and whatever reads it needs only a `Sequence`.
"""

from collections.abc import Iterator, KeysView, Mapping, Sequence, ValuesView
from functools import cached_property
from itertools import chain
from typing import Any

import orjson
import zstandard

from catalog_store.formats import gzip_stream
from catalog_store.formats.iceberg.shapes import Json

_CHUNK_SNAPSHOTS = 128
# Writers and consumers of the feed ask for the latest snapshots. At least 1, which `Document` relies on.
_MIN_RECENT = 16


class Chunk:
    """Consecutive snapshots that all have sequence numbers. `size` is the length of `text`."""

    def __init__(self, count: int, size: int, compressed: bytes) -> None:
        self.count = count
        self.size = size
        self.compressed = compressed

    @classmethod
    def of(cls, snapshots: list[Json]) -> "Chunk":
        text = orjson.dumps(snapshots)[1:-1] + b","
        chunk = cls(len(snapshots), len(text), zstandard.compress(text, level=1))
        chunk.text = text
        chunk.snapshots = snapshots
        return chunk

    @cached_property
    def text(self) -> bytes:
        """The snapshots as JSON, each followed by a comma."""
        return zstandard.decompress(self.compressed)

    @cached_property
    def deflated(self) -> bytes:
        return gzip_stream.deflated(self.text)

    @cached_property
    def snapshots(self) -> list[Json]:
        return orjson.loads(b"[%b]" % self.text[:-1])


class SnapshotList(Sequence[Json]):
    """The chunks' snapshots, then the recent ones. Only `Document` can encode a document that holds one."""

    def __init__(self, chunks: Sequence[Chunk], recent: list[Json]) -> None:
        self.chunks = chunks
        self.recent = recent

    def __len__(self) -> int:
        return sum(chunk.count for chunk in self.chunks) + len(self.recent)

    def __iter__(self) -> Iterator[Json]:
        return chain(chain.from_iterable(chunk.snapshots for chunk in self.chunks), self.recent)

    def __reversed__(self) -> Iterator[Json]:
        yield from reversed(self.recent)
        for chunk in reversed(self.chunks):
            yield from reversed(chunk.snapshots)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int) and -len(self.recent) <= index < 0:
            return self.recent[index]
        return list(self)[index]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SnapshotList | list) or len(self) != len(other):
            return False
        mine, theirs = without_shared_chunks(self, other)
        return mine == theirs

    __hash__ = None  # type: ignore[assignment]


class SnapshotsById(Mapping[int, Json]):
    """Oldest first. Asking for a recent snapshot, or for an id that is not there, decodes no chunk."""

    def __init__(self, snapshots: Sequence[Json]) -> None:
        self._snapshots = snapshots
        self._chunks, recent = split(snapshots)
        self._known = _by_id(recent)
        self._knows_all = not self._chunks

    def __getitem__(self, snapshot_id: int) -> Json:
        if not self._knows_all and snapshot_id not in self._known and self._may_be_sealed(snapshot_id):
            return self._all()[snapshot_id]
        return self._known[snapshot_id]

    def __len__(self) -> int:
        return len(self._snapshots)

    def __iter__(self) -> Iterator[int]:
        return iter(self._all())

    def __reversed__(self) -> Iterator[int]:
        return reversed(self._all())

    def keys(self) -> KeysView[int]:
        return self._all().keys()

    def values(self) -> ValuesView[Json]:
        return self._all().values()

    def _may_be_sealed(self, snapshot_id: int) -> bool:
        digits = str(snapshot_id).encode()
        return any(digits in chunk.text for chunk in reversed(self._chunks))

    def _all(self) -> dict[int, Json]:
        if not self._knows_all:
            # In this order, since threads share the object.
            self._known = _by_id(self._snapshots)
            self._knows_all = True
        return self._known


def _by_id(snapshots: Sequence[Json]) -> dict[int, Json]:
    return {snapshot["snapshot-id"]: snapshot for snapshot in snapshots}


def split(snapshots: Sequence[Json]) -> tuple[Sequence[Chunk], list[Json]]:
    """Return the chunks, and the snapshots that follow them."""
    if isinstance(snapshots, SnapshotList):
        return snapshots.chunks, snapshots.recent
    return (), list(snapshots)


def _joined(chunks: Sequence[Chunk], recent: list[Json]) -> Sequence[Json]:
    return SnapshotList(chunks, recent) if chunks else recent


def appended(snapshots: Sequence[Json], snapshot: Json) -> Sequence[Json]:
    chunks, recent = split(snapshots)
    return _joined(chunks, [*recent, snapshot])


def sealed(snapshots: Sequence[Json]) -> Sequence[Json]:
    """Return the same snapshots, with as many in chunks as can be."""
    chunks, recent = split(snapshots)
    while len(recent) >= _CHUNK_SNAPSHOTS + _MIN_RECENT and _are_numbered(recent[:_CHUNK_SNAPSHOTS]):
        chunks = [*chunks, Chunk.of(recent[:_CHUNK_SNAPSHOTS])]
        recent = recent[_CHUNK_SNAPSHOTS:]
    return _joined(chunks, recent)


def all_have_sequence_numbers(snapshots: Sequence[Json]) -> bool:
    return _are_numbered(split(snapshots)[1])


def _are_numbered(snapshots: list[Json]) -> bool:
    return all(snapshot.get("sequence-number") for snapshot in snapshots)


def without_shared_chunks(before: Sequence[Json], after: Sequence[Json]) -> tuple[list[Json], list[Json]]:
    """Return two versions of a list without the chunks that both begin with. Plain lists come back whole."""
    old_chunks, old_recent = split(before)
    new_chunks, new_recent = split(after)
    shared = 0
    for old, new in zip(old_chunks, new_chunks, strict=False):
        if old.compressed != new.compressed:
            break
        shared += 1
    return list(SnapshotList(old_chunks[shared:], old_recent)), list(
        SnapshotList(new_chunks[shared:], new_recent)
    )


def added_members(before: Sequence[Json], after: Sequence[Json], key: str) -> list[Json]:
    """Return the members that a list has gained, which are known by `key`."""
    before, after = without_shared_chunks(before, after)
    known = {member[key] for member in before}
    return [member for member in after if member[key] not in known]
