"""Decodes manifest lists and manifests of any format version into one layout."""

import struct
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain, compress, islice
from typing import Any, NamedTuple

import pyarrow as pa

from catalog_store.formats.iceberg.scan.avro import AvroReader
from catalog_store.formats.iceberg.scan.avro_columns import ITEM, Columns
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.model.errors import DamagedTableError
from catalog_store.model.limits import MIB
from catalog_store.storage.confined import TableFiles

DATA, POSITION_DELETES, EQUALITY_DELETES = range(3)
EXISTING, ADDED, DELETED = range(3)
# The reserved id of `file_path` in a position delete file.
DELETED_PATH_ID = 2147483546
MAX_DECODED_BYTES = 768 * MIB

_COUNTS = pa.map_(pa.int32(), pa.int64())
_BOUNDS = pa.map_(pa.int32(), pa.binary())
_FILE_FIELDS = {
    134: ("content", pa.int8()),
    100: ("file_path", pa.string()),
    101: ("file_format", pa.string()),
    # Each value is serialised as a bound is, so that one decoder follows a column's promotions for both.
    102: ("partition", pa.list_(pa.binary())),
    103: ("record_count", pa.int64()),
    104: ("file_size_in_bytes", pa.int64()),
    108: ("column_sizes", _COUNTS),
    109: ("value_counts", _COUNTS),
    110: ("null_value_counts", _COUNTS),
    137: ("nan_value_counts", _COUNTS),
    125: ("lower_bounds", _BOUNDS),
    128: ("upper_bounds", _BOUNDS),
    131: ("key_metadata", pa.binary()),
    132: ("split_offsets", pa.list_(pa.int64())),
    135: ("equality_ids", pa.list_(pa.int32())),
    140: ("sort_order_id", pa.int32()),
    142: ("first_row_id", pa.int64()),
    143: ("referenced_data_file", pa.string()),
    144: ("content_offset", pa.int64()),
    145: ("content_size_in_bytes", pa.int64()),
}
# A live entry. `snapshot_id` is that of the snapshot that added the file, and `added_by` too if this manifest did.
_NUMBERS = ("sequence_number", "file_sequence_number", "snapshot_id", "added_by")
_FIELDS = [*_FILE_FIELDS.values(), *((name, pa.int64()) for name in _NUMBERS)]
ENTRY = pa.schema(_FIELDS)
_NO_ENTRIES = pa.RecordBatch.from_pylist([], ENTRY)
_ENTRIES = AvroReader(
    {field_id: name for field_id, (name, _) in _FILE_FIELDS.items()}
    | {0: "status", 1: "snapshot_id", 2: "data_file", 3: "sequence_number", 4: "file_sequence_number"}
    | dict.fromkeys((117, 119, 121, 126, 129, 138), "key")
    | dict.fromkeys((118, 120, 122, 127, 130, 139), "value")
)
_PACKERS: dict[str, Callable[[Any], bytes]] = {
    "boolean": struct.Struct("?").pack,
    "int": struct.Struct("<i").pack,
    "long": struct.Struct("<q").pack,
    "float": struct.Struct("<f").pack,
    "double": struct.Struct("<d").pack,
    "string": str.encode,
}

_SUMMARY_FIELDS = {
    509: ("contains_null", pa.bool_()),
    518: ("contains_nan", pa.bool_()),
    510: ("lower_bound", pa.binary()),
    511: ("upper_bound", pa.binary()),
}
_LIST_FIELDS = {
    500: ("path", pa.string()),
    501: ("length", pa.int64()),
    502: ("spec_id", pa.int32()),
    517: ("content", pa.int8()),
    515: ("sequence_number", pa.int64()),
    503: ("snapshot_id", pa.int64()),
    520: ("first_row_id", pa.int64()),
    504: ("added_files", pa.int32()),
    505: ("existing_files", pa.int32()),
    507: ("partitions", pa.list_(pa.struct(list(_SUMMARY_FIELDS.values())))),
}
_LIST_TYPE = pa.struct(list(_LIST_FIELDS.values()))
_LISTS = AvroReader({field_id: name for field_id, (name, _) in (_LIST_FIELDS | _SUMMARY_FIELDS).items()})


class Manifest(NamedTuple):
    """A manifest list's entry. With the file's own bytes it decides every column of `ENTRY`."""

    path: str
    length: int
    spec_id: int
    holds_deletes: bool
    sequence_number: int
    snapshot_id: int | None
    first_row_id: int | None
    # None where a v1 writer did not count.
    live_files: int | None


@contextmanager
def blamed_on(path: str) -> Iterator[None]:
    try:
        yield
    except DamagedTableError as error:
        raise DamagedTableError(f"{error.message} (named in {path})") from None
    except Exception as error:
        # No I/O happens here, so any failure is the content's, and decoders fail in many ways.
        reason = str(error)[:200] if type(error) is ValueError else "it is cut short or malformed"
        raise DamagedTableError(f"The table's file {path} cannot be read: {reason}.") from error


def read_manifest_list(files: TableFiles, path: str) -> tuple[list[Manifest], pa.Array]:
    """The manifests, and for each the list of its partition summaries."""
    content = files.read(path)
    manifests: dict[str, Manifest] = {}
    summaries = [pa.array([], _LIST_TYPE.field("partitions").type)]
    with blamed_on(path):
        for batch in _LISTS.read(content)[1]:
            # Arrow checks the types.
            summaries.append(pa.array(batch, _LIST_TYPE).field("partitions"))
            for record in batch:
                files.locate(record["path"])
                if record["path"] in manifests:
                    raise ValueError("it names a manifest twice")
                manifests[record["path"]] = _manifest(record)
        return list(manifests.values()), pa.concat_arrays(summaries)


def read_other_manifests(files: TableFiles, path: str, known: Container[str]) -> list[Manifest]:
    """Return a list's manifests that are not `known`. It makes no Arrow arrays, which cost a short list most."""
    content = files.read(path)
    named = set[str]()
    manifests = []
    with blamed_on(path):
        for record in chain.from_iterable(_LISTS.read(content)[1]):
            if record["path"] in named:
                raise ValueError("it names a manifest twice")
            named.add(record["path"])
            if record["path"] not in known:
                files.locate(record["path"])
                manifests.append(_manifest(record))
        return manifests


def _manifest(record: Json) -> Manifest:
    added = record.get("added_files")
    existing = record.get("existing_files")
    return Manifest(
        path=record["path"],
        length=int(record["length"]),
        spec_id=int(record["spec_id"]),
        holds_deletes=bool(record.get("content")),
        sequence_number=record.get("sequence_number") or 0,
        snapshot_id=record.get("snapshot_id"),
        first_row_id=record.get("first_row_id"),
        live_files=None if added is None or existing is None else added + existing,
    )


def read_manifest(files: TableFiles, manifest: Manifest, partition_fields: int) -> pa.RecordBatch:
    """The live entries, with what they inherit filled in. Refuses one that lies outside the table."""
    content = files.read(manifest.path)
    with blamed_on(manifest.path):
        parts = []
        size = 0
        next_row_id = None if manifest.holds_deletes else manifest.first_row_id
        for entries in _checked_entries(files, manifest, partition_fields, content):
            if next_row_id is not None:
                next_row_id = entries.number_rows(next_row_id)
            parts.append(entries.to_arrow())
            if (size := size + parts[-1].get_total_buffer_size()) > MAX_DECODED_BYTES:
                raise ValueError("it holds too much")
        return parts[0] if len(parts) == 1 else pa.concat_batches([_NO_ENTRIES, *parts])


def read_file_paths(files: TableFiles, manifest: Manifest, partition_fields: int) -> list[str]:
    """Return the paths of `read_manifest`'s entries. It makes no Arrow arrays, which cost a small manifest most."""
    content = files.read(manifest.path)
    paths: list[str] = []
    size = 0
    with blamed_on(manifest.path):
        for entries in _checked_entries(files, manifest, partition_fields, content):
            paths += (added := entries.live("file_path"))
            if (size := size + sum(map(len, added))) > MAX_DECODED_BYTES:
                raise ValueError("it holds too much")
        return paths


def _checked_entries(
    files: TableFiles, manifest: Manifest, partition_fields: int, content: bytes
) -> Iterator["_Entries"]:
    schema, batches = _ENTRIES.read_columns(content)
    packers = _partition_packers(schema)
    if len(packers) != partition_fields:
        raise ValueError(f"its partitions do not fit spec {manifest.spec_id}")
    allowed = {POSITION_DELETES, EQUALITY_DELETES} if manifest.holds_deletes else {DATA, None}
    count = 0
    for columns in batches:
        entries = _Entries(columns, manifest, packers)
        files.ensure_owned(paths := entries.live("file_path"))
        if not allowed.issuperset(entries.live("content")):
            raise ValueError("it mixes data files and delete files")
        if any(None in entries.live(name) for name in ("file_format", "record_count", "file_size_in_bytes")):
            raise ValueError("an entry lacks its format, row count or size")
        count += len(paths)
        yield entries
    # Avro cannot tell when whole blocks are missing. Some writers get one of these numbers wrong.
    if len(content) < manifest.length and count < (manifest.live_files or 0):
        raise ValueError("it is cut short")


def _partition_packers(schema: Json) -> dict[str, Callable[[Any], bytes]]:
    for name in ("data_file", "partition"):
        schema = {field["name"]: field["type"] for field in schema["fields"]}[name]
    packers = {}
    for field in schema["fields"]:
        branches = field["type"] if isinstance(field["type"], list) else [field["type"]]
        known = [_PACKERS[branch] for branch in branches if isinstance(branch, str) and branch in _PACKERS]
        packers[field["name"]] = known[0] if known else bytes.__bytes__
    return packers


class _Entries:
    """Some of a manifest's entries, deleted ones included, on their way to `ENTRY`."""

    def __init__(
        self, columns: Columns, manifest: Manifest, packers: dict[str, Callable[[Any], bytes]]
    ) -> None:
        self._columns = columns
        self._manifest = manifest
        self._packers = packers
        self._statuses = columns["status",]
        self._is_live = [status != DELETED for status in self._statuses]

    def live(self, name: str) -> list[Any]:
        return list(compress(self._of_file(name), self._is_live))

    def number_rows(self, next_row_id: int) -> int:
        """Give the live files that have no first row id theirs, and return the id that follows."""
        first_ids = self._columns["data_file", "first_row_id"] = self._of_file("first_row_id")
        for at, rows in enumerate(self._of_file("record_count")):
            if self._is_live[at] and first_ids[at] is None:
                first_ids[at] = next_row_id
                next_row_id += rows
        return next_row_id

    def to_arrow(self) -> pa.RecordBatch:
        """Return the live ones. Arrow checks the types."""
        given = self._inherited() | {
            "content": [content or DATA for content in self._of_file("content")],
            "partition": self._partitions(),
        }
        if self._manifest.holds_deletes:
            given["referenced_data_file"] = self._referenced_files()
        arrays = [
            pa.array(given[name], kind) if name in given else self._array(name, kind)
            for name, kind in _FIELDS
        ]
        entries = pa.RecordBatch.from_arrays(arrays, schema=ENTRY)
        return entries if all(self._is_live) else entries.filter(self._is_live)

    def _column(self, *place: str) -> list[Any]:
        """An optional field that the writer's schema lacks is null."""
        values = self._columns.get(place) or [None] * len(self._statuses)
        if len(values) != len(self._statuses):
            raise ValueError("its schema has a field twice")
        return values

    def _of_file(self, name: str) -> list[Any]:
        return self._column("data_file", name)

    def _array(self, name: str, kind: pa.DataType) -> pa.Array:
        values = self._of_file(name)
        if values.count(None) == len(values):
            return pa.nulls(len(values), kind)
        if not kind.num_fields:
            return pa.array(values, kind)
        offsets = pa.array(_starts(values), pa.int32())
        item = ("data_file", name, ITEM)
        if not isinstance(kind, pa.MapType):
            return pa.ListArray.from_arrays(offsets, pa.array(self._columns[item], kind.value_type), kind)
        keys = pa.array(self._columns[*item, "key"], kind.key_type)
        return pa.MapArray.from_arrays(
            offsets, keys, pa.array(self._columns[*item, "value"], kind.item_type), kind
        )

    def _partitions(self) -> Sequence[Sequence[bytes | None]]:
        fields = [
            [None if value is None else pack(value) for value in self._column("data_file", "partition", name)]
            for name, pack in self._packers.items()
        ]
        return list(zip(*fields, strict=True)) or [()] * len(self._statuses)

    def _inherited(self) -> dict[str, Sequence[Any]]:
        number = self._manifest.sequence_number
        snapshots = [
            self._manifest.snapshot_id if one is None else one for one in self._column("snapshot_id")
        ]
        added = [status == ADDED for status in self._statuses]
        file_numbers = zip(self._column("file_sequence_number"), added, strict=True)
        return {
            "sequence_number": [number if one is None else one for one in self._column("sequence_number")],
            "file_sequence_number": [
                number if one is None and (is_added or not number) else one for one, is_added in file_numbers
            ],
            "snapshot_id": snapshots,
            "added_by": [one if is_added else None for one, is_added in zip(snapshots, added, strict=True)],
        }

    def _referenced_files(self) -> list[Any]:
        """A file of position deletes that names none may have one path for both of its bounds."""
        lower, upper = (self._deleted_paths(side) for side in ("lower_bounds", "upper_bounds"))
        entries = zip(
            self._of_file("referenced_data_file"), self._of_file("content"), lower, upper, strict=True
        )
        return [
            low if named is None and content == POSITION_DELETES and low == high else named
            for named, content, low, high in entries
        ]

    def _deleted_paths(self, side: str) -> Iterator[bytes | None]:
        item = ("data_file", side, ITEM)
        bounds = zip(self._columns[*item, "key"], self._columns[*item, "value"], strict=True)
        for length in self._of_file(side):
            yield dict(islice(bounds, length or 0)).get(DELETED_PATH_ID)


def _starts(lengths: list[int | None]) -> list[int | None]:
    """Return offsets for Arrow, which takes a list for null where its offset is."""
    starts = accumulate((length or 0 for length in lengths), initial=0)
    return [None if length is None else start for start, length in zip(starts, [*lengths, 0], strict=True)]
