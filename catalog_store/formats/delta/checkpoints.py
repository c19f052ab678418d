"""Checkpoints: a version's whole state, as Parquet."""

from collections.abc import Iterator
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from catalog_store.formats.delta import features, properties
from catalog_store.formats.delta.schemas import Json
from catalog_store.formats.delta.state import State
from catalog_store.model.clock import DAY_MS
from catalog_store.model.limits import GIB

_MAX_DECODED_BYTES = 4 * GIB
_TEXTS = pa.map_(pa.string(), pa.string())
_NAMES = pa.list_(pa.string())
_VECTOR = pa.struct(
    {
        "storageType": pa.string(),
        "pathOrInlineDv": pa.string(),
        "offset": pa.int32(),
        "sizeInBytes": pa.int32(),
        "cardinality": pa.int64(),
    }
)
_FILE = {
    "path": pa.string(),
    "partitionValues": _TEXTS,
    "size": pa.int64(),
    "dataChange": pa.bool_(),
    "tags": _TEXTS,
    "deletionVector": _VECTOR,
}
_ACTIONS = {
    "txn": {"appId": pa.string(), "version": pa.int64(), "lastUpdated": pa.int64()},
    "add": {**_FILE, "modificationTime": pa.int64(), "stats": pa.string(), "clusteringProvider": pa.string()},
    "remove": {**_FILE, "deletionTimestamp": pa.int64(), "extendedFileMetadata": pa.bool_()},
    "metaData": {
        "id": pa.string(),
        "name": pa.string(),
        "description": pa.string(),
        "format": pa.struct({"provider": pa.string(), "options": _TEXTS}),
        "schemaString": pa.string(),
        "partitionColumns": _NAMES,
        "configuration": _TEXTS,
        "createdTime": pa.int64(),
    },
    "protocol": {
        "minReaderVersion": pa.int32(),
        "minWriterVersion": pa.int32(),
        "readerFeatures": _NAMES,
        "writerFeatures": _NAMES,
    },
    "domainMetadata": {"domain": pa.string(), "configuration": pa.string(), "removed": pa.bool_()},
}
_OF_VERSION_2 = {
    "checkpointMetadata": {"version": pa.int64()},
    "sidecar": {"path": pa.string(), "sizeInBytes": pa.int64(), "modificationTime": pa.int64()},
}


def read_actions(content: bytes) -> Iterator[tuple[str, Json]]:
    """Each action with its kind, as a JSON entry would have it."""
    parquet, known = pq.ParquetFile(pa.BufferReader(content)), _ACTIONS | _OF_VERSION_2
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    if sum(group.total_byte_size for group in groups) > _MAX_DECODED_BYTES:
        raise ValueError("it is too large")
    wanted = [f"{kind}.{name}" for kind, fields in known.items() for name in fields]
    for batch in parquet.iter_batches(columns=[*wanted, "add.stats_parsed.numRecords"], use_threads=False):
        for kind, column in zip(batch.schema.names, batch.columns, strict=True):
            for action in column.drop_null().to_pylist(maps_as_pydicts="strict"):
                # A writer may keep statistics only as a struct, of which the count is all that is needed.
                if (counted := action.pop("stats_parsed", None)) and not action.get("stats"):
                    action["stats"] = orjson.dumps(counted).decode()
                yield kind, {name: value for name, value in action.items() if value is not None}


def encode(state: State, version: int, *, now_ms: int) -> tuple[bytes, int]:
    """The file, and how many actions it has."""
    layout = state.layout
    kept_ms = properties.duration_ms(layout.properties, properties.TOMBSTONE_RETENTION, 7 * DAY_MS)
    tombstones = [
        action
        for action in state.tombstones.values()
        if kept_ms is None or action.get("deletionTimestamp", 0) > now_ms - kept_ms
    ]
    rows: list[dict[str, Any]] = [
        {"protocol": layout.protocol},
        {"metaData": layout.metadata},
        *({"txn": action} for action in state.transactions.values()),
        *({"domainMetadata": action} for action in state.domains.values() if not action.get("removed")),
        *({"add": {**file.action, "dataChange": False}} for file in state.files.values()),
        *({"remove": {**action, "dataChange": False}} for action in tombstones),
    ]
    kinds = _ACTIONS
    if "v2Checkpoint" in features.for_readers(layout.protocol):
        kinds = _ACTIONS | _OF_VERSION_2
        rows.append({"checkpointMetadata": {"version": version}})
    schema = pa.schema({kind: pa.struct(fields) for kind, fields in kinds.items()})
    pq.write_table(pa.Table.from_pylist(rows, schema), sink := pa.BufferOutputStream(), store_schema=False)
    return sink.getvalue().to_pybytes(), len(rows)
