"""What a commit may not do to a table, beyond what the protocol says."""

from collections.abc import Iterator

from catalog_store.formats.iceberg.commit.apply import GUARDED_IDS
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.properties import WRITE_PATHS
from catalog_store.formats.iceberg.scan.planner import IcebergPlanner
from catalog_store.formats.iceberg.scan.segments import SnapshotFiles
from catalog_store.formats.iceberg.schemas import chains_by_id
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.snapshot_list import added_members
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.location import Location
from catalog_store.storage.confined import TableFiles

_NAMING_FILES = {
    "snapshots": "manifest-list",
    "statistics": "statistics-path",
    "partition-statistics": "statistics-path",
}


def written_folders(document: Json) -> list[Location]:
    """Where engines will write: the table's location first, then what its properties redirect."""
    table_properties = document["properties"]
    return [Location.parse_prefix(document["location"])] + [
        Location.parse_prefix(table_properties[key], field=f"properties.{key}")
        for key in WRITE_PATHS
        if key in table_properties
    ]


def _new_files(base: Json, document: Json) -> Iterator[str]:
    for collection, key in _NAMING_FILES.items():
        for member in added_members(base.get(collection, ()), document.get(collection, ()), key):
            yield member[key]


def ensure_files_inside(base: Json | None, document: Json, files: TableFiles) -> None:
    for path in _new_files(base or {}, document):
        if not files.owns(Location.parse(path, field="updates")):
            raise InvalidInputError(f"{path} is outside the table's location.", field="updates")


def ensure_migrations_hold(
    base: Json | None, document: Json, files: TableFiles, planner: IcebergPlanner
) -> None:
    """After a migration, refuse data written for the column as it was: it would silently read as null.

    An append that was in flight asserts nothing about the schema, and neither does Iceberg's own rollback.
    """
    if base is None or not (guarded := set(document.get(GUARDED_IDS, ()))):
        return
    before = TableMetadata(base)
    after = TableMetadata(document)
    columns = chains_by_id(after.schema().columns)
    retired = guarded - columns.keys()
    required = {
        i
        for i in guarded & columns.keys()
        if not any(column.nullable for column in columns[i]) and types.is_outside_collections(columns[i])
    }
    schema_changed = base["current-schema-id"] != document["current-schema-id"]
    for name, ref in after.refs.items():
        snapshot_id = ref["snapshot-id"]
        if ref["type"] != "branch" or snapshot_id not in before.snapshots:
            continue
        moved = before.refs.get(name, {}).get("snapshot-id") != snapshot_id
        if schema_changed or moved:
            _ensure_readable(after, name, snapshot_id, retired, guarded & columns.keys())
        # The current snapshot's rows have been checked, whichever schema they were written with.
        if moved and snapshot_id != before.current_snapshot_id:
            _ensure_free_of_nulls(after, name, snapshot_id, required)
    for snapshot in added_members(base["snapshots"], document["snapshots"], "snapshot-id"):
        snapshot_id = snapshot["snapshot-id"]
        present, with_nulls = _added_columns(planner.open(files, after, snapshot_id), snapshot_id)
        if present & retired or with_nulls & required:
            raise InvalidInputError(
                "These files were written before a migration changed one of their columns. "
                "Load the table again and repeat the write."
            )


def _added_columns(snapshot: SnapshotFiles, snapshot_id: int) -> tuple[set[int], set[int]]:
    """By the statistics of the data files that a snapshot added: the ids of their columns, and of those with nulls."""
    present = set[int]()
    with_nulls = set[int]()
    for segment in snapshot.segments(only=lambda manifest: manifest.snapshot_id in (snapshot_id, None)):
        for file in segment.entries.select(["added_by", "column_sizes", "null_value_counts"]).to_pylist():
            if file["added_by"] == snapshot_id:
                nulls = dict(file["null_value_counts"] or ())
                present.update(nulls, dict(file["column_sizes"] or ()))
                with_nulls.update(field_id for field_id, count in nulls.items() if count)
    return present, with_nulls


def _written_with(table: TableMetadata, snapshot_id: int) -> dict[int, tuple[types.Column, ...]]:
    return chains_by_id(table.schema(table.snapshots[snapshot_id].get("schema-id")).columns)


def _ensure_readable(
    table: TableMetadata, branch: str, snapshot_id: int, retired: set[int], in_use: set[int]
) -> None:
    written = _written_with(table, snapshot_id)
    # A retired column with no successor was simply dropped.
    if (lost := retired & written.keys()) and in_use - written.keys():
        raise _across_a_migration(branch, snapshot_id, written[min(lost)], "would then read as null")


def _ensure_free_of_nulls(table: TableMetadata, branch: str, snapshot_id: int, required: set[int]) -> None:
    for field_id, chain in _written_with(table, snapshot_id).items():
        if field_id in required and chain[-1].nullable:
            raise _across_a_migration(branch, snapshot_id, chain, "is required now and may hold nulls there")


def _across_a_migration(
    branch: str, snapshot_id: int, chain: tuple[types.Column, ...], harm: str
) -> InvalidInputError:
    return InvalidInputError(
        f"The branch {branch} would be at snapshot {snapshot_id}, across a migration of {types.dotted(chain)}, "
        f"which {harm}. Use a tag, or the rollback under /api/v1 with no other branch, "
        "which brings the schema back too."
    )
