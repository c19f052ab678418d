"""A table and its history, independent of its format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from catalog_store.model import limits, types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.names import ensure_name
from catalog_store.model.partitioning import PartitionField, SortField, parse_partitioning, parse_sorting
from catalog_store.model.paths import resolve_path
from catalog_store.model.types import Column

MAIN = "main"
RESERVED_COLUMNS = ("_source", "_source_row_id", "_row_id", "_sequence", "_tenant")
ORIGIN_COLUMNS = {"_source": types.STRING, "_source_row_id": types.STRING, "_sequence": types.INT64}
# Engines add these to every scan, and refuse a table that has its own.
_ENGINE_COLUMNS = ("_file", "_pos", "_deleted", "_spec_id", "_partition", "_last_updated_sequence_number")


@dataclass(frozen=True, slots=True)
class TableDefinition:
    columns: tuple[Column, ...]
    partition_by: tuple[PartitionField, ...] = ()
    sort_by: tuple[SortField, ...] = ()
    primary_key: tuple[str, ...] = ()
    properties: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Registration:
    """A table that exists already, in its folder or as an Iceberg metadata file."""

    location: str
    omit_properties: Sequence[str] = ()
    # It is then only checked, and its namespace need not exist yet.
    dry_run: bool = False


@dataclass(frozen=True, slots=True)
class SchemaVersion:
    schema_id: int
    columns: tuple[Column, ...]
    primary_key: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A count is None where the writer did not record it."""

    snapshot_id: int
    parent_id: int | None
    committed_ms: int
    operation: str
    schema_id: int | None
    added_rows: int | None
    removed_rows: int | None
    total_rows: int | None
    total_files: int | None
    total_bytes: int | None
    summary: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Rollback:
    at_ms: int
    from_snapshot_id: int
    to_snapshot_id: int


@dataclass(frozen=True, slots=True)
class Ref:
    name: str
    type: str
    snapshot_id: int


@dataclass(frozen=True, slots=True)
class PointInTime:
    """At most one field is set. With none, it is now."""

    snapshot_id: int | None = None
    as_of_ms: int | None = None
    ref: str | None = None


NOW = PointInTime()


@dataclass(frozen=True, slots=True)
class TableVersion:
    """What a point in time resolves to. A table that was never written has no snapshot."""

    snapshot_id: int | None
    schema: SchemaVersion


@dataclass(frozen=True, slots=True)
class DataFile:
    path: str
    # By partition field name, spelled as in a JSON row, or as people read a transform ("2013-01-31").
    partition: Mapping[str, Any]
    row_count: int
    size_bytes: int


@dataclass(frozen=True, slots=True)
class FilePlan:
    files_total: int
    files: Sequence[DataFile]


@dataclass(frozen=True, slots=True)
class FileDiff:
    added: Sequence[DataFile]
    removed: Sequence[DataFile]


def define_table(
    columns: Sequence[Column],
    *,
    partition_by: Sequence[str] = (),
    sort_by: Sequence[str] = (),
    primary_key: Sequence[str] = (),
    properties: Mapping[str, str] | None = None,
) -> TableDefinition:
    ensure_valid_columns(columns)
    ensure_valid_key(columns, primary_key)
    return TableDefinition(
        tuple(columns),
        parse_partitioning(partition_by, columns),
        parse_sorting(sort_by, columns),
        tuple(primary_key),
        properties or {},
    )


def ensure_valid_columns(columns: Sequence[Column], *, field: str = "columns") -> None:
    if not columns:
        raise InvalidInputError("A table needs at least one column.", field=field)
    seen: set[str] = set()
    for chain in types.walk(columns):
        ensure_name(chain[-1].name, field=field)
        # Most engines ignore case, and could not tell such columns apart.
        if (folded := types.dotted(chain).casefold()) in seen:
            raise InvalidInputError(
                f"Two columns are named {types.dotted(chain)!r}, ignoring case.", field=field
            )
        seen.add(folded)
        if len(seen) > limits.MAX_COLUMNS:
            raise InvalidInputError(f"A table has at most {limits.MAX_COLUMNS:,} columns.", field=field)


def ensure_unreserved(columns: Sequence[Column], *, field: str = "columns") -> None:
    for column in columns:
        if column.name.casefold() in (*RESERVED_COLUMNS, *_ENGINE_COLUMNS):
            raise InvalidInputError(f"The column name {column.name!r} is reserved.", field=field)


def has_origin_columns(columns: Sequence[Column]) -> bool:
    return ORIGIN_COLUMNS.keys() <= {column.name for column in columns}


def ensure_definable_names(columns: Sequence[Column]) -> None:
    """A new table may have the three columns of a mirror's rows, all together and with their own types."""
    if has_origin_columns(columns):
        columns = [column for column in columns if ORIGIN_COLUMNS.get(column.name) != column.type]
    ensure_unreserved(columns)


def ensure_valid_key(columns: Sequence[Column], primary_key: Sequence[str]) -> None:
    if len(set(primary_key)) < len(primary_key):
        raise InvalidInputError("The primary key names a column twice.", field="primary_key")
    for name in primary_key:
        path = resolve_path(columns, name, field="primary_key")
        if not types.is_scalar(path.type) or path.type in types.FLOATS:
            raise InvalidInputError(f"{name} is {path.type}, which cannot be a key.", field="primary_key")
        if any(column.nullable for column in path.chain):
            raise InvalidInputError(f'The key column {name} needs "nullable": false.', field="primary_key")
