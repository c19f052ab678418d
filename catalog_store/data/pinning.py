"""Authorises a query's table, and fixes which version of it is read."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from catalog_store.catalog.formats.base import TableFormats
from catalog_store.formats.base import Table
from catalog_store.model.access import Scope
from catalog_store.model.errors import DamagedTableError
from catalog_store.model.records import Tabular
from catalog_store.model.restrictions import Restriction, has_filter, shown_columns
from catalog_store.model.tables import PointInTime, TableVersion
from catalog_store.model.types import Column


@dataclass(frozen=True, slots=True)
class PinnedRead:
    table: Table
    version: TableVersion
    restrictions: tuple[Restriction, ...]
    # As the reader sees them.
    columns: Sequence[Column]

    def identity(self) -> tuple[object, ...]:
        """Return all that decides which rows the read gives.

        Ids alone would not: a table can be registered again, a Delta log rewritten, and a name mapping changed.
        """
        snapshot_id = self.version.snapshot_id
        committed_ms = None if snapshot_id is None else self.table.snapshot(snapshot_id).committed_ms
        properties = self.table.definition().properties
        return (
            self.table.tabular.id,
            snapshot_id,
            committed_ms,
            properties,
            self.version.schema.columns,
            self.columns,
        )

    def counted_rows(self) -> int | None:
        """Return how many rows the reader sees, if the metadata says so exactly."""
        if not has_filter(self.restrictions):
            # The job then says what is wrong, as far as the reader may know.
            with suppress(DamagedTableError):
                return self.table.counted_rows(self.version.snapshot_id)
        return None

    def files_total(self) -> int | None:
        """None for a restricted reader, to whom it would tell of the hidden rows."""
        if self.restrictions:
            return None
        snapshot_id = self.version.snapshot_id
        return 0 if snapshot_id is None else self.table.snapshot(snapshot_id).total_files


def pin(formats: TableFormats, scope: Scope, tabular: Tabular, point: PointInTime) -> PinnedRead:
    restrictions = scope.restrictions_on(tabular)
    return pin_version(table := formats.open_found(scope, tabular), table.resolve(point), restrictions)


def pin_version(table: Table, version: TableVersion, restrictions: Sequence[Restriction]) -> PinnedRead:
    stored = version.schema.columns
    columns = shown_columns(restrictions, stored, table.schema().columns, table.tabular.name)
    return PinnedRead(table, version, tuple(restrictions), columns)
