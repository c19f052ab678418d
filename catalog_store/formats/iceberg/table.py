"""An Iceberg table behind the format-neutral interface."""

from collections.abc import Mapping, Sequence, Set
from functools import cached_property
from itertools import pairwise

from catalog_store.formats.base import Table
from catalog_store.formats.iceberg import properties
from catalog_store.formats.iceberg.commit.apply import GUARDED_IDS, has_unnumbered_commits
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.scan.partial_bounds import may_lack_bounds
from catalog_store.formats.iceberg.scan.planner import IcebergPlanner
from catalog_store.formats.iceberg.schemas import chains_by_id, read_any_transform
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.write.support import takes_arrow_writes
from catalog_store.model import types
from catalog_store.model.clock import rfc3339
from catalog_store.model.errors import DamagedTableError, InvalidInputError, NoSuchSnapshotError
from catalog_store.model.filters import EVERYTHING, Filter, conditions
from catalog_store.model.partitioning import PartitionField, SortField
from catalog_store.model.records import Tabular
from catalog_store.model.tables import (
    MAIN,
    FileDiff,
    PointInTime,
    Ref,
    Rollback,
    SchemaVersion,
    Snapshot,
    TableDefinition,
    TableVersion,
)
from catalog_store.storage.confined import TableFiles

ICEBERG = "iceberg"
# In milliseconds, the year 2286.
_PAST_ALL_COMMIT_TIMES = 10**13


def summary_count(snapshot: Json, key: str) -> int | None:
    text = snapshot.get("summary", {}).get(key, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None


class IcebergTable(Table):
    def __init__(
        self, tabular: Tabular, metadata: TableMetadata, files: TableFiles, planner: IcebergPlanner
    ) -> None:
        self.tabular = tabular
        self.metadata = metadata
        self.files = files
        self._document = metadata.document
        self._planner = planner

    @property
    def location(self) -> str:
        return self._document["location"]

    @property
    def format_version(self) -> int:
        return self.metadata.format_version

    @property
    def owns_its_files(self) -> bool:
        return properties.is_true(self.metadata.properties, "gc.enabled", default=True)

    def definition(self) -> TableDefinition:
        schema = self.schema()
        order = self.metadata.sort_orders[self._document["default-sort-order-id"]]
        return TableDefinition(
            schema.columns,
            self._partition_fields(self.metadata.specs[self._document["default-spec-id"]]),
            tuple(SortField(self._source(field), field["direction"] == "desc") for field in order),
            schema.primary_key,
            self.metadata.properties,
        )

    def schema(self, schema_id: int | None = None) -> SchemaVersion:
        return self.metadata.schema(schema_id)

    def schemas(self) -> Sequence[SchemaVersion]:
        return [self.schema(schema_id) for schema_id in sorted(self.metadata.schemas, reverse=True)]

    def partition_specs(self) -> tuple[int, Mapping[int, Sequence[PartitionField]]]:
        specs = {spec_id: self._partition_fields(fields) for spec_id, fields in self.metadata.specs.items()}
        return self._document["default-spec-id"], specs

    def layout_column_ids(self) -> Mapping[int, str]:
        order = self.metadata.sort_orders[self._document["default-sort-order-id"]]
        keys = self.metadata.schemas[self.schema().schema_id].get("identifier-field-ids", ())
        return (
            {field["source-id"]: "a sort column" for field in order}
            | {
                f["source-id"]: "a partition column, or was one"
                for spec in self.metadata.specs.values()
                for f in spec
            }
            | dict.fromkeys(keys, "part of the primary key")
        )

    def snapshots(self) -> Sequence[Snapshot]:
        return [self.snapshot(snapshot_id) for snapshot_id in reversed(self.metadata.snapshots)]

    def snapshot(self, snapshot_id: int) -> Snapshot:
        if (source := self.metadata.snapshots.get(snapshot_id)) is None:
            raise NoSuchSnapshotError(
                f"{self.tabular.name} has no snapshot {snapshot_id}; it may have expired."
            )
        summary = source.get("summary", {})
        total = summary_count(source, "total-records")
        unchanged = None if total is None else 0
        return Snapshot(
            snapshot_id=snapshot_id,
            parent_id=source.get("parent-snapshot-id"),
            committed_ms=self._first_current_ms.get(snapshot_id, int(source["timestamp-ms"])),
            operation=summary.get("operation", "overwrite"),
            schema_id=source.get("schema-id"),
            added_rows=summary_count(source, "added-records") or unchanged,
            removed_rows=summary_count(source, "deleted-records") or unchanged,
            total_rows=None if summary_count(source, "total-delete-files") else total,
            total_files=summary_count(source, "total-data-files"),
            total_bytes=summary_count(source, "total-files-size"),
            summary=summary,
        )

    def ancestry(self, snapshot_id: int | None) -> list[int]:
        return self.metadata.ancestors(snapshot_id)[::-1]

    def ordinal(self, snapshot: Snapshot) -> int:
        """Format v1 does not number its commits, so they go by time, and the numbers after an upgrade come later."""
        if number := self.metadata.snapshots[snapshot.snapshot_id].get("sequence-number"):
            return self._first_ordinal + number
        return snapshot.committed_ms

    @cached_property
    def _first_ordinal(self) -> int:
        return _PAST_ALL_COMMIT_TIMES if has_unnumbered_commits(self._document) else 0

    def retypes(self, earlier_schema_id: int, schema_id: int) -> bool:
        """A migration guards both the field id that it retires and the one that takes its place."""
        earlier = self._guarded_ids(earlier_schema_id)
        later = self._guarded_ids(schema_id)
        return bool(earlier - later and later - earlier)

    def refs(self) -> Sequence[Ref]:
        return [
            Ref(name, ref["type"], ref["snapshot-id"]) for name, ref in sorted(self.metadata.refs.items())
        ]

    def branch_head(self, branch: str | None) -> int | None:
        if branch is None or branch == MAIN:
            return self.metadata.current_snapshot_id
        if (ref := self.ref(branch)).type != "branch":
            raise InvalidInputError(f"{branch!r} is a tag, and only a branch can be written to.", field="ref")
        return ref.snapshot_id

    def rollbacks(self) -> Sequence[Rollback]:
        found = []
        been_current = set()
        made_at = {key: snapshot["timestamp-ms"] for key, snapshot in self.metadata.snapshots.items()}
        for before, entry in pairwise(self._document["snapshot-log"]):
            left = before["snapshot-id"]
            entered = entry["snapshot-id"]
            been_current.add(left)
            # The log may no longer reach back to when a tagged snapshot was current.
            is_older = entered in made_at and made_at[entered] < made_at.get(left, 0)
            if entered != left and (entered in been_current or is_older):
                found.append(Rollback(entry["timestamp-ms"], left, entered))
        return found[::-1]

    def earliest_as_of_ms(self) -> int | None:
        return next((entry["timestamp-ms"] for entry in self._document["snapshot-log"]), None)

    def resolve(self, point: PointInTime) -> TableVersion:
        """A branch reads with today's schema. Anything else reads with the one that its snapshot had."""
        if point.snapshot_id is not None:
            snapshot_id = point.snapshot_id
        elif point.as_of_ms is not None:
            snapshot_id = self._current_at(point.as_of_ms)
        elif point.ref is not None and point.ref != MAIN and (ref := self.ref(point.ref)).type == "tag":
            snapshot_id = ref.snapshot_id
        else:
            return TableVersion(self.branch_head(point.ref), self.schema())
        return TableVersion(snapshot_id, self.schema(self.snapshot(snapshot_id).schema_id))

    def row_count(self, snapshot_id: int | None) -> int | None:
        if snapshot_id is None:
            return 0
        total = self.snapshot(snapshot_id).total_rows
        return self._planner.live_rows(self.files, self.metadata, snapshot_id) if total is None else total

    def counted_rows(self, snapshot_id: int | None) -> int | None:
        return self._planner.live_rows(self.files, self.metadata, snapshot_id)

    def plan_json(self, snapshot_id: int | None, row_filter: Filter) -> tuple[int, int, bytes]:
        return self._planner.plan_json(self.files, self.metadata, snapshot_id, row_filter)

    def takes_arrow_writes(self) -> bool:
        return takes_arrow_writes(self.metadata)

    def wrong_bounds(self, snapshot_id: int | None, row_filter: Filter) -> Mapping[str, Set[int]]:
        return self._planner.wrong_bounds(self.files, self.metadata, snapshot_id, row_filter)

    def unprunable_columns(self, snapshot_id: int | None, row_filter: Filter) -> Set[int]:
        if not any(may_lack_bounds(node.path.type) for node in conditions(row_filter)):
            return set()
        return set().union(*self.wrong_bounds(snapshot_id, row_filter).values())

    def diff(self, from_snapshot_id: int | None, to_snapshot_id: int | None) -> FileDiff:
        return self._planner.diff(self.files, self.metadata, from_snapshot_id, to_snapshot_id)

    def ensure_confined(self, snapshot_id: int | None) -> None:
        self._planner.ensure_confined(self.files, self.metadata, snapshot_id)

    def ensure_files_exist(self) -> None:
        if (snapshot_id := self.metadata.current_snapshot_id) is None:
            return
        # A planner of its own, since the shared one would answer from manifests that it remembers.
        plan = IcebergPlanner(cache_bytes=1).plan(self.files, self.metadata, snapshot_id, EVERYTHING)
        missing = {self.files.locate(file.path) for file in plan.files}
        for folder in self.files.locations:
            missing.difference_update(file.location for file in self.files.store.list(folder))
        if missing:
            raise DamagedTableError(
                f"{len(missing):,} of the table's data files are gone, such as {min(map(str, missing))}."
            )

    def _guarded_ids(self, schema_id: int) -> Set[int]:
        ids = chains_by_id(self.schema(schema_id).columns).keys()
        return ids & self._document.get(GUARDED_IDS, ())

    def _current_at(self, moment_ms: int) -> int:
        """By the log and not the snapshots' own times, so that a rollback counts from when it happened."""
        log = self._document["snapshot-log"]
        for entry in reversed(log):
            if entry["timestamp-ms"] > moment_ms:
                continue
            if entry["snapshot-id"] not in self.metadata.snapshots:
                raise NoSuchSnapshotError("The snapshot of that moment has expired.", field="as_of")
            return entry["snapshot-id"]
        if not log:
            raise NoSuchSnapshotError(f"{self.tabular.name} has no snapshots yet.", field="as_of")
        snapshots = self.metadata.snapshots
        expired = "parent-snapshot-id" in snapshots.get(log[0]["snapshot-id"], {}) or any(
            snapshot["timestamp-ms"] <= moment_ms for snapshot in snapshots.values()
        )
        reason = "Older history has expired" if expired else "That is before the table's first snapshot"
        raise NoSuchSnapshotError(
            f"{reason}: the earliest as_of is {rfc3339(log[0]['timestamp-ms'])}.", field="as_of"
        )

    @cached_property
    def _first_current_ms(self) -> dict[int, int]:
        return {
            entry["snapshot-id"]: entry["timestamp-ms"] for entry in reversed(self._document["snapshot-log"])
        }

    @cached_property
    def _column_names(self) -> dict[int, str]:
        return {
            field_id: types.dotted(chain) for field_id, chain in chains_by_id(self.schema().columns).items()
        }

    def _partition_fields(self, fields: Sequence[Json]) -> tuple[PartitionField, ...]:
        return tuple(self._source(field) for field in fields if field["transform"] != "void")

    def _source(self, field: Json) -> PartitionField:
        name = self._column_names.get(field["source-id"], f"dropped column {field['source-id']}")
        return PartitionField(name, read_any_transform(field["transform"]))
