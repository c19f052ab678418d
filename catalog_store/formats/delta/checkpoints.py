"""Checkpoints: a version's whole state, as Parquet."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from catalog_store.formats.delta import features, properties
from catalog_store.formats.delta.actions import LoggedFile
from catalog_store.formats.delta.configuration import TableConfiguration
from catalog_store.formats.delta.schemas import Json
from catalog_store.formats.delta.state import LogState
from catalog_store.formats.delta.statistics import parsed_statistics
from catalog_store.model.clock import DAY_MS
from catalog_store.model.limits import GIB

_MAX_DECODED_BYTES = 4 * GIB
_PARSED = "stats_parsed"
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
    "deletionVector": _VECTOR,
}
_ACTIONS = {
    "txn": {"appId": pa.string(), "version": pa.int64(), "lastUpdated": pa.int64()},
    "add": {
        **_FILE,
        "modificationTime": pa.int64(),
        "tags": _TEXTS,
        "stats": pa.string(),
        "clusteringProvider": pa.string(),
    },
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
    parquet = pq.ParquetFile(
        pa.BufferReader(content), coerce_int96_timestamp_unit=parsed_statistics.INT96_UNIT
    )
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    if sum(group.total_byte_size for group in groups) > _MAX_DECODED_BYTES:
        raise ValueError("it is too large")
    wanted = [f"{kind}.{name}" for kind, fields in (_ACTIONS | _OF_VERSION_2).items() for name in fields]
    for batch in parquet.iter_batches(columns=[*wanted, f"add.{_PARSED}"], use_threads=False):
        for kind, column in zip(batch.schema.names, batch.columns, strict=True):
            for action in _decoded(column.drop_null()):
                yield kind, {name: value for name, value in action.items() if value is not None}


def encode(state: LogState, version: int, *, now_ms: int) -> tuple[bytes, int]:
    """The file, and how many actions it has."""
    table_config = state.table_config
    kept_ms = properties.duration_ms(table_config.properties, properties.TOMBSTONE_RETENTION, 7 * DAY_MS)
    tombstones = [
        action
        for action in state.tombstones.values()
        if kept_ms is None or (action.get("deletionTimestamp") or 0) > now_ms - kept_ms
    ]
    rows: list[dict[str, Any]] = [
        {"protocol": table_config.protocol},
        {"metaData": table_config.metadata},
        *({"txn": action} for action in state.transactions.values()),
        *({"domainMetadata": action} for action in state.domains.values() if not action.get("removed")),
        *({"remove": {**action, "dataChange": False}} for action in tombstones),
    ]
    kinds = _ACTIONS
    if "v2Checkpoint" in features.for_readers(table_config.protocol):
        kinds = _ACTIONS | _OF_VERSION_2
        rows.append({"checkpointMetadata": {"version": version}})
    schema = pa.schema({kind: pa.struct(fields) for kind, fields in kinds.items() if kind != "add"})
    adds = pa.table({"add": _add_column(list(state.files.values()), table_config)})
    table = pa.concat_tables([pa.Table.from_pylist(rows, schema), adds], promote_options="default")
    pq.write_table(table, sink := pa.BufferOutputStream(), store_schema=False)
    return sink.getvalue().to_pybytes(), len(table)


def _decoded(actions: pa.StructArray) -> list[Json]:
    """An `add` whose statistics are kept only as a struct gets them as text."""
    members = dict(zip(actions.type.names, actions.flatten(), strict=True))
    parsed = members.pop(_PARSED, None)
    if parsed is not None and ("stats" not in members or members["stats"].null_count):
        texts = pa.array(parsed_statistics.as_json(parsed), pa.string())
        members["stats"] = (
            members["stats"].cast(pa.string()).fill_null(texts) if "stats" in members else texts
        )
    return pa.table(members).to_pylist(maps_as_pydicts="strict")


def _add_column(files: Sequence[LoggedFile], table_config: TableConfiguration) -> pa.StructArray:
    """The `add` actions, with their statistics in the forms that the table's properties ask for."""
    as_json = properties.is_on(table_config.properties, properties.STATISTICS_AS_JSON, default=True)
    # The struct is on by default in Spark, whose tables may therefore only turn the text off.
    as_struct = properties.is_on(
        table_config.properties, properties.STATISTICS_AS_STRUCT, default=not as_json
    )
    adds = pa.array([{**file.action, "dataChange": False} for file in files], pa.struct(_ACTIONS["add"]))
    members = dict(zip(adds.type.names, adds.flatten(), strict=True))
    if not as_json:
        del members["stats"]
    if as_struct:
        members[_PARSED] = parsed_statistics.statistics_column(files, table_config)
        if (partitions := parsed_statistics.partitions_column(files, table_config)) is not None:
            members["partitionValues_parsed"] = partitions
    elif not as_json and any(file.key[1] for file in files):
        # A file with a deletion vector must have its row count, whatever the properties say.
        counts = [file.counted_only() if file.key[1] else None for file in files]
        members["stats"] = pa.array(counts, pa.string())
    return pa.StructArray.from_arrays(list(members.values()), list(members))
