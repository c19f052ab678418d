"""Many tenants' planned files as the scan tasks of one made-up table, which Iceberg's own reader then runs.

The engine never sees a tenant's manifest. Each task holds a path that has been checked, the delete files of the same
table that apply to it, and the tenant's name as a partition value, which the reader takes over a file's own columns.
"""

import math
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import cast

import orjson

from catalog_store.fleet.model.columns import TENANT
from catalog_store.formats.base import Table
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.properties import NAME_MAPPING
from catalog_store.formats.iceberg.scan.deletes import ContentFile, DeleteIndex, content_files
from catalog_store.formats.iceberg.scan.expressions import Expression
from catalog_store.formats.iceberg.scan.planner import IcebergPlanner
from catalog_store.formats.iceberg.scan.tasks import TaskWriter
from catalog_store.formats.iceberg.schemas import chains_by_id, defaults_by_id, write_schema
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.stand_ins import StandIns
from catalog_store.formats.iceberg.table import IcebergTable
from catalog_store.formats.pruning.pruning import Pruner
from catalog_store.model import types
from catalog_store.model.errors import DamagedTableError
from catalog_store.model.filters import And, Compare, Filter, In, Or
from catalog_store.model.partitioning import IDENTITY
from catalog_store.model.tables import TableVersion
from catalog_store.model.types import Column
from catalog_store.storage.traits import traits_of

# Just below the ids that Iceberg reserves.
TENANT_FIELD_ID = 2_147_483_000
_OPERATORS = {"eq": "eq", "lt": "lt", "lte": "lt-eq", "gt": "gt", "gte": "gt-eq"}
_RESIDUAL_TYPES = (*types.INTEGERS, types.STRING, types.DATE, *types.TIMESTAMPS)
# Every task repeats it.
_MAX_RESIDUAL_BYTES = 2000


@dataclass(frozen=True, slots=True)
class FileLayout:
    """All that decides how a file is read. Tables that agree on it can share a scan."""

    # The top-level columns to read, by field id, as the table has them.
    columns: tuple[Column, ...]
    # Those that the query gets. Any other is read for an equality delete, and may have been dropped.
    wanted_ids: frozenset[int]
    # By field id, as JSON.
    defaults: bytes
    name_mapping: str | None
    needs_credentials: bool


@dataclass(frozen=True, slots=True)
class TenantTasks:
    """Some of one tenant's files. Each task comes with its partition's constants by field id."""

    layout: FileLayout
    tasks: Sequence[tuple[Json, Mapping[int, object]]]
    deletes: Sequence[Json]

    def paths(self) -> Iterator[str]:
        yield from (task["data-file"]["file-path"] for task, _ in self.tasks)
        yield from (delete["file-path"] for delete in self.deletes)


def pooled_name(column: Column) -> str:
    """By id, so that no tenant's name for a column meets one of the engine's own."""
    return f"field_{column.id}"


def shares_of(
    planner: IcebergPlanner,
    opened: Table,
    version: TableVersion,
    row_filter: Filter,
    wanted: Sequence[Column],
    tenant: str,
) -> Iterator[TenantTasks]:
    """Yield the files that may match, of a table whose format `pools_scans`.

    `wanted` are the columns to read, of those in the version's schema.
    """
    table = cast(IcebergTable, opened)
    pruner = Pruner(row_filter)
    snapshot = planner.open(table.files, table.metadata, version.snapshot_id)
    residual = _residual(row_filter)
    # A row group that lacks a column must not be taken for one of nulls, if the column has a default.
    has_defaults = bool(defaults_by_id(table.metadata.schemas[version.schema.schema_id]))
    if has_defaults or len(orjson.dumps(residual)) > _MAX_RESIDUAL_BYTES:
        residual = True
    writer = TaskWriter(residual, frozenset(), null_partitions=True)
    for segment in snapshot.segments(pruner):
        if not (matched := pruner.may_match(segment)).true_count:
            continue
        files = content_files(segment, writer.needed(segment.entries).filter(matched))
        paths = [file.entry["file_path"] for file in files]
        written = writer.write(files, DeleteIndex(snapshot.segments(pruner, deletes=True), paths))
        layout = _layout(table, version, wanted, written["delete-files"])
        present = chains_by_id(layout.columns).keys()
        tasks = [
            (task, {TENANT_FIELD_ID: tenant} | {i: v for i, v in _constants(file, task) if i in present})
            for file, task in zip(files, written["file-scan-tasks"], strict=True)
        ]
        yield TenantTasks(layout, tasks, written["delete-files"])


def _constants(file: ContentFile, task: Json) -> Iterator[tuple[int, object]]:
    """A file need not hold the columns that it is partitioned by."""
    for field, value, spelled in zip(file.spec, file.partition, task["data-file"]["partition"], strict=True):
        # JSON cannot carry NaN or an infinity, which are then read from the file.
        is_finite = not isinstance(value, float) or math.isfinite(value)
        if (
            field.transform == IDENTITY
            and field.source_id is not None
            and is_finite
            and field.type not in types.TICKS
        ):
            yield field.source_id, spelled


def _layout(
    table: IcebergTable, version: TableVersion, wanted: Sequence[Column], deletes: Sequence[Json]
) -> FileLayout:
    metadata = table.metadata
    columns = {column.id: column for column in wanted}
    for field_id in {field_id for delete in deletes for field_id in delete.get("equality-ids", ())}:
        holder = _holder_of(field_id, metadata, version)
        columns.setdefault(holder.id, holder)
    read = tuple(replace(c, nullable=True, doc=None) for _, c in sorted(columns.items()))
    if TENANT_FIELD_ID in (ids := chains_by_id(read)):
        raise DamagedTableError(f"A query across tenants cannot read the field id {TENANT_FIELD_ID}.")
    defaults = defaults_by_id(metadata.schemas[version.schema.schema_id])
    return FileLayout(
        read,
        frozenset(column.id for column in wanted),
        orjson.dumps(sorted((field_id, values) for field_id, values in defaults.items() if field_id in ids)),
        metadata.properties.get(NAME_MAPPING),
        traits_of(table.tabular.locations[0]).needs_credentials,
    )


def _holder_of(field_id: int, metadata: TableMetadata, version: TableVersion) -> Column:
    """An equality delete still applies after its column has been dropped."""
    for schema_id in (version.schema.schema_id, *reversed(metadata.schemas)):
        if chain := chains_by_id(metadata.schema(schema_id).columns).get(field_id):
            return chain[0]
    raise DamagedTableError(f"A delete file compares the field id {field_id}, which the table never had.")


def _residual(node: Filter) -> Expression:
    """What the reader skips row groups by. It is true for whatever Iceberg would not judge as we do."""
    if isinstance(node, And | Or):
        return _joined(
            "and" if isinstance(node, And) else "or", [_residual(child) for child in node.children]
        )
    if not isinstance(node, Compare | In) or node.path.chain[1:] or node.path.type not in _RESIDUAL_TYPES:
        return True
    term = pooled_name(node.path.leaf)
    if isinstance(node, Compare):
        return {"type": _OPERATORS[node.operator], "term": term, "value": _literal(node.value)}
    if len(node.values) > _MAX_RESIDUAL_BYTES:
        return True
    return {"type": "in", "term": term, "values": list(map(_literal, node.values))}


def _joined(kind: str, parts: Sequence[Expression]) -> Expression:
    if len(parts) < 2:
        return parts[0] if parts else kind == "and"
    half = len(parts) // 2
    return {"type": kind, "left": _joined(kind, parts[:half]), "right": _joined(kind, parts[half:])}


def _literal(value: object) -> object:
    return value.isoformat() if isinstance(value, date) else value


def pooled_table(layout: FileLayout, shares: Sequence[TenantTasks]) -> tuple[Json, Json]:
    """The table's metadata document, and its tasks as the REST protocol spells them."""
    # The tenant's name is the first field of every spec.
    spec_ids: dict[tuple[int, ...], int] = {(TENANT_FIELD_ID,): 0}
    tasks: list[Json] = []
    deletes: list[Json] = []
    for share in shares:
        for task, constants in share.tasks:
            place = {
                "spec-id": spec_ids.setdefault(tuple(constants), len(spec_ids)),
                "partition": list(constants.values()),
            }
            references = [len(deletes) + index for index in task.get("delete-file-references", ())]
            tasks.append(
                task | {"data-file": task["data-file"] | place, "delete-file-references": references}
            )
        # Which deletes apply is settled, so their own partitions no longer matter.
        deletes += [delete | {"spec-id": 0, "partition": [None]} for delete in share.deletes]
    document = _document(layout, spec_ids)
    shown = StandIns(TableMetadata(document)).applied_to(document)
    return shown, {"file-scan-tasks": tasks, "delete-files": deletes}


def _document(layout: FileLayout, spec_ids: Mapping[tuple[int, ...], int]) -> Json:
    columns = [replace(c, name=pooled_name(c)) for c in layout.columns]
    columns.append(replace(TENANT, id=TENANT_FIELD_ID))
    sources = {source: 1000 + n for n, source in enumerate({i for spec in spec_ids for i in spec})}
    specs = [
        {
            "spec-id": spec_id,
            "fields": [
                {"name": f"value_{i}", "source-id": i, "field-id": sources[i], "transform": "identity"}
                for i in spec
            ],
        }
        for spec, spec_id in spec_ids.items()
    ]
    return {
        "format-version": 3,
        "table-uuid": str(uuid.uuid4()),
        "location": "pool",
        "last-sequence-number": 0,
        "next-row-id": 0,
        "last-updated-ms": 0,
        "last-column-id": max(chains_by_id(columns)),
        "current-schema-id": 0,
        "schemas": [
            write_schema(columns, (), defaults=dict(orjson.loads(layout.defaults))) | {"schema-id": 0}
        ],
        "default-spec-id": 0,
        "partition-specs": specs,
        "last-partition-id": max(sources.values()),
        "default-sort-order-id": 0,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "properties": {} if layout.name_mapping is None else {NAME_MAPPING: layout.name_mapping},
    }
