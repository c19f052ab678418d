"""Reduced forms of a table's metadata, for clients that should not get all of it."""

import re

from catalog_store.formats.iceberg import properties
from catalog_store.formats.iceberg.commit.apply import set_derived_fields
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.schemas import chains_by_id
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.stand_ins import StandIns
from catalog_store.model.errors import NoSuchSnapshotError
from catalog_store.model.settings import CoreSettings
from catalog_store.model.tables import MAIN, TableVersion
from catalog_store.model.types import FLOATS, STRING, UUID
from catalog_store.rows.transport import is_binary

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_.]{1,100}")
_PATHS_WITHOUT_PARTITIONS = {
    "write.object-storage.enabled": "true",
    "write.object-storage.partitioned-paths": "false",
}
# The vectorised reader sets aside room for a whole batch of each column, at over 100 bytes for each text.
_BATCH_ROWS = 5000
_BATCH_CELLS = 500_000
_PINNED_NAME = re.compile(r"at_(none|-?[0-9]{1,19})_([0-9]{1,10})(?:_of_.*)?")


def only_referenced_snapshots(document: Json) -> Json:
    referenced = {ref["snapshot-id"] for ref in document["refs"].values()}
    return {**document, "snapshots": [s for s in document["snapshots"] if s["snapshot-id"] in referenced]}


def for_worker(document: Json, settings: CoreSettings) -> Json:
    # Iceberg reads how to retry from a table's properties, and a job retries by the server's settings.
    retries = {
        "commit.retry.num-retries": str(settings.commit_retries),
        "commit.retry.min-wait-ms": str(settings.commit_min_wait_ms),
        "commit.retry.max-wait-ms": str(settings.commit_max_wait_ms),
    }
    metadata = TableMetadata(document)
    paths = _PATHS_WITHOUT_PARTITIONS if _partitions_hold_text(metadata) else {}
    # A fanout writer needs no sort, but keeps a file open for each partition that it meets.
    sorts = _is_partitioned(metadata) and spark_can_cluster(metadata)
    writer = {"write.spark.fanout.enabled": str(not sorts).lower()}
    batch_rows = max(1, _BATCH_CELLS // max(1, len(chains_by_id(metadata.schema().columns))))
    reader = {"read.parquet.vectorization.batch-size": str(batch_rows)} if batch_rows < _BATCH_ROWS else {}
    # Spark looks some columns up in the schema of the snapshot that it reads, and fails on one added since.
    heads = {ref["snapshot-id"] for ref in document["refs"].values()}
    current = {"schema-id": document["current-schema-id"]}
    document = document | {
        "properties": properties.for_worker(document["properties"]) | retries | paths | writer | reader,
        "snapshots": [s | current if s["snapshot-id"] in heads else s for s in document["snapshots"]],
    }
    return StandIns(metadata).applied_to(document)


def spark_can_cluster(metadata: TableMetadata) -> bool:
    """Whether the sort that Iceberg asks of Spark brings each partition's rows together.

    Spark hashes a UUID's text where Iceberg hashes its bytes, and takes -0.0 and 0.0 for one value.
    """
    if not _is_partitioned(metadata):
        return True
    sources = {i: chain[-1].type for i, chain in chains_by_id(metadata.schema().columns).items()}
    # Position deletes are written in the older specs too.
    for field in (field for spec in metadata.specs.values() for field in spec):
        source = sources.get(field["source-id"])
        if source in FLOATS or (source == UUID and field["transform"].startswith("bucket")):
            return False
    return True


def _is_partitioned(metadata: TableMetadata) -> bool:
    return any(field["transform"] != "void" for field in metadata.specs[metadata.document["default-spec-id"]])


def _partitions_hold_text(metadata: TableMetadata) -> bool:
    """Iceberg spells a partition's name and value in each file's path, where text may be too long to fit."""
    fields = [field for spec in metadata.specs.values() for field in spec]
    sources = chains_by_id(metadata.schema().columns) if fields else {}
    text_ids = {i for i, chain in sources.items() if chain[-1].type == STRING or is_binary(chain[-1].type)}
    return any(
        not _PLAIN_NAME.fullmatch(field["name"])
        or (field["source-id"] in text_ids and not field["transform"].startswith("bucket"))
        for field in fields
    )


def pinned_name(version: TableVersion) -> str:
    """The name under which a job loads its table as it was at one version."""
    return f"at_{'none' if version.snapshot_id is None else version.snapshot_id}_{version.schema.schema_id}"


def pinned_by_name(metadata: TableMetadata, name: str) -> Json:
    """A table whose only snapshot and current schema are those in the name. Any other name gets it whole.

    Spark then needs no time travel of its own, and cannot be overtaken by a commit between planning and reading.
    """
    if not (match := _PINNED_NAME.fullmatch(name)):
        return metadata.document
    snapshot_id = None if match[1] == "none" else int(match[1])
    schema = metadata.schema(int(match[2]))
    if (snapshot_id is not None and snapshot_id not in metadata.snapshots) or schema.schema_id != int(
        match[2]
    ):
        raise NoSuchSnapshotError(f"Snapshot {snapshot_id} expired before the job could read it.")
    # Java binds the default spec and order to the current schema, which may be older than they are.
    highest_id = max(chains_by_id(schema.columns), default=0)
    written_with = (
        metadata.schema(metadata.snapshots[snapshot_id].get("schema-id"))
        if snapshot_id is not None
        else schema
    )
    highest_id = max([highest_id, *chains_by_id(written_with.columns)])
    specs = [
        s
        for s in metadata.document["partition-specs"]
        if all(f["source-id"] <= highest_id for f in s["fields"])
    ]
    unpartitioned = {"spec-id": max(metadata.specs) + 1, "fields": []}
    document = metadata.document | {
        "current-schema-id": schema.schema_id,
        "partition-specs": [*specs, unpartitioned],
        "default-spec-id": unpartitioned["spec-id"],
        "sort-orders": [{"order-id": 0, "fields": []}],
        "default-sort-order-id": 0,
        "snapshots": [] if snapshot_id is None else [metadata.snapshots[snapshot_id]],
        "refs": {} if snapshot_id is None else {MAIN: {"snapshot-id": snapshot_id, "type": "branch"}},
    }
    document |= {key: [] for key in ("snapshot-log", "metadata-log", "statistics", "partition-statistics")}
    set_derived_fields(document)
    return document
