"""Appends to, merges into, compacts and searches one table in Arrow. This runs in a Spark task, and commits nothing."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.base import NeedsSparkError
from catalog_store.formats.iceberg.live_files import idle_deletes
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.properties import REPLACES_ALL_ROWS
from catalog_store.formats.iceberg.scan.planner import IcebergPlanner
from catalog_store.formats.iceberg.write import columns as stored
from catalog_store.formats.iceberg.write import values
from catalog_store.formats.iceberg.write.live_rows import PlannedFile, RowGroup, RowReader, plan_files
from catalog_store.formats.iceberg.write.new_files import FileWriter, NewFile
from catalog_store.formats.iceberg.write.snapshots import NewSnapshot, SnapshotWriter
from catalog_store.formats.merging import KeyIndex, RowMerge, Term, holds, old_places
from catalog_store.model.filters import And, Filter, In
from catalog_store.model.limits import MIB
from catalog_store.model.paths import ColumnPath
from catalog_store.model.types import Column
from catalog_store.rows.arrays import field_values
from catalog_store.rows.packed import PackedRows
from catalog_store.storage.confined import TableFiles

Key = Sequence[tuple[Column, ...]]
# The most rows that travel to a task or back.
MAX_SENT_BYTES = 64 * MIB
_CACHE_BYTES = 256 * MIB
# Up to these, reading every file's keys costs less than working out which files can match.
_UNPRUNED_ROWS = 50_000
_UNPRUNED_FILES = 16


@dataclass(frozen=True, slots=True)
class PlanLimits:
    """Past any of these, the work is left to Spark's own reader and writer, which spread it over tasks."""

    # The table's data and delete files, whose entries are all decoded.
    listed_files: int
    files_read: int
    # Of the files that can match, whose key columns are read.
    rows_read: int
    # Of the files that are read whole and written again.
    bytes_rewritten: int
    # For a bucket's answers.
    seconds: float


@dataclass(slots=True)
class _Matches:
    """What a merge does to the table's rows."""

    # The incoming rows that any row matched, by position.
    incoming: list[pa.Array] = field(default_factory=list)
    # Each updated row as it is to be.
    updated: list[pa.RecordBatch] = field(default_factory=list)
    # The positions of the rows that are deleted or updated, in each file that has any.
    removed: list[tuple[PlannedFile, pa.Array]] = field(default_factory=list)


class TableEditor:
    """`metadata` needs no snapshot but the current one. Rows come and go in the transport form."""

    def __init__(self, files: TableFiles, metadata: TableMetadata, limits: PlanLimits) -> None:
        self._files = files
        self._metadata = metadata
        self._limits = limits
        self._columns = metadata.schema().columns
        self._head = IcebergPlanner(_CACHE_BYTES).open(files, metadata, metadata.current_snapshot_id)
        self._reader = RowReader(files)
        self.writer = FileWriter(files, metadata)

    def append(self, rows: pa.Table) -> NewSnapshot:
        return self._snapshots().write(self.writer.write_rows(self._stored(rows)))

    def overwrite(self, rows: PackedRows) -> NewSnapshot | None:
        return self.replace_files(self.write_files(rows))

    def write_files(self, rows: PackedRows) -> list[NewFile]:
        return self.writer.write_rows(self._stored(rows.unpack()))

    def replace_files(self, added: Sequence[NewFile]) -> NewSnapshot | None:
        """Return None if the table has no rows, and gets none."""
        self._ensure_listable()
        old = {file.path for file in plan_files(self._head)}
        if not old and not added:
            return None
        written = self._snapshots().write(added, self._with_idle_deletes(old))
        if old:
            written.snapshot["summary"][REPLACES_ALL_ROWS] = "true"
        return written

    def read(self) -> pa.Table:
        """Return all live rows."""
        self._ensure_listable()
        files = plan_files(self._head)
        self._ensure_rewritable(files)
        empty = self._batch([stored.nulls(column, 0) for column in self._columns])
        rows = pa.concat_batches([empty, *(batch for file in files for batch in self._live_rows(file))])
        if rows.nbytes > MAX_SENT_BYTES:
            raise NeedsSparkError("The rows are too many for one task.")
        return pa.Table.from_batches(
            [self._batch(list(map(stored.to_transport, rows.columns, self._columns)))]
        )

    def merge(self, rows: pa.Table, merge: RowMerge) -> NewSnapshot | None:
        """Return None if no row changes."""
        incoming = self._stored(rows)
        matches = self._match(incoming, merge)
        is_new = holds(merge.insert_if, {}, incoming, len(incoming))
        if matches.incoming:
            matched = pc.is_in(pa.arange(0, len(incoming)), pa.concat_arrays(matches.incoming))
            is_new = pc.and_not(is_new, matched)
        written = [*matches.updated, self._own_columns(incoming).filter(is_new)]
        if not matches.removed and not is_new.true_count:
            return None
        if self.writer.settings.merges_on_read:
            added, removed = self._write_deletes(matches.removed)
        else:
            added = []
            self._ensure_rewritable([file for file, _ in matches.removed])
            written[:0] = (batch for file, gone in matches.removed for batch in self._live_rows(file, gone))
            removed = self._with_idle_deletes({file.path for file, _ in matches.removed})
        added += self.writer.write_rows(pa.concat_batches(written))
        return self._snapshots().write(added, removed)

    def look_up(self, key: Key, sought: Sequence[pa.Array], places: Sequence[int], having: Term) -> pa.Table:
        """Return the live rows that have one of these keys, and for which `having` holds.

        The first column has the position of each one's key, and the others the table's at `places`.
        """
        arrays = [stored.from_transport(array, chain[-1]) for array, chain in zip(sought, key, strict=True)]
        index = KeyIndex(arrays)
        columns = [self._columns[place] for place in places]
        found = [self._batch([pa.array([], pa.int32()), *(stored.nulls(column, 0) for column in columns)])]
        for file in self._plan(key, arrays):
            for group, old in self._groups(file):
                partners = index.find([self._key_values(old, chain) for chain in key])
                chosen = self._live(file, group, pc.indices_nonzero(partners.is_valid()))
                if len(chosen):
                    taken = {place: old[place].take(chosen) for place in {*places, *old_places(having)}}
                    rows = self._batch([partners.take(chosen), *(taken[place] for place in places)])
                    found.append(rows.filter(holds(having, taken, None, len(chosen))))
        partners, *arrays = pa.concat_batches(found).columns
        return pa.Table.from_batches([self._batch([partners, *map(stored.to_transport, arrays, columns)])])

    def compact(self, paths: Collection[str]) -> NewSnapshot:
        """Write the live rows of these files again, as one file for each partition."""
        self._ensure_listable()
        files = [file for file in plan_files(self._head) if file.path in paths]
        self._ensure_rewritable(files)
        batches = [batch for file in files for batch in self._live_rows(file)]
        added = self.writer.write_rows(pa.concat_batches(batches)) if batches else []
        return self._snapshots().write(added, self._with_idle_deletes(paths), is_rewrite=True)

    def merge_manifests(self, paths: Collection[str]) -> NewSnapshot:
        self._ensure_listable()
        return self._snapshots().merge_manifests(paths)

    def _snapshots(self) -> SnapshotWriter:
        return SnapshotWriter(self._files, self._metadata, self._head, self.writer)

    def _stored(self, rows: pa.Table) -> pa.RecordBatch:
        """Return the table's columns in the stored form, and any that follow them as they are."""
        arrays = [column.combine_chunks() for column in rows.columns]
        own = map(stored.from_transport, arrays, self._columns)
        return self._batch([*own, *arrays[len(self._columns) :]])

    @staticmethod
    def _batch(arrays: Sequence[pa.Array]) -> pa.RecordBatch:
        return pa.RecordBatch.from_arrays(arrays, [f"c{place}" for place in range(len(arrays))])

    def _own_columns(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        return rows.select(range(len(self._columns)))

    def _key_values(self, arrays: Mapping[int, pa.Array], chain: tuple[Column, ...]) -> pa.Array:
        return field_values(arrays[self._columns.index(chain[0])], chain)

    def _match(self, incoming: pa.RecordBatch, merge: RowMerge) -> _Matches:
        matches = _Matches()
        arrays = dict(enumerate(incoming.columns))
        keys = [self._key_values(arrays, chain) for chain in merge.key]
        index = KeyIndex(keys)
        reads_all = merge.delete_unmatched_if is not False
        for file in self._plan(() if reads_all else merge.key, keys):
            removed = []
            for group, old in self._groups(file):
                partners = index.find([self._key_values(old, chain) for chain in merge.key])
                chosen = self._live(file, group, pc.indices_nonzero(partners.is_valid()))
                gone = [self._apply(merge, old, chosen, incoming, partners.take(chosen), matches)]
                if reads_all:
                    is_doomed = holds(merge.delete_unmatched_if, old, None, group.count)
                    gone.append(
                        self._live(file, group, pc.indices_nonzero(pc.and_(is_doomed, partners.is_null())))
                    )
                removed += [_in_file(group, places) for places in gone if len(places)]
            if removed:
                matches.removed.append((file, pa.concat_arrays(removed)))
        return matches

    def _apply(
        self,
        merge: RowMerge,
        old: "_OldColumns",
        chosen: pa.Array,
        incoming: pa.RecordBatch,
        partners: pa.Array,
        matches: _Matches,
    ) -> pa.Array:
        """Note what becomes of a row group's matched rows, and return those of `chosen` that go."""
        if not (count := len(chosen)):
            return chosen
        matches.incoming.append(partners.cast(pa.int64()))
        new = incoming.take(partners)
        read = old_places(merge.delete_if, merge.update_if, *merge.keep_if.values())
        taken = {place: old[place].take(chosen) for place in set(read)}
        is_deleted = holds(merge.delete_if, taken, new, count)
        is_updated = pc.and_not(holds(merge.update_if, taken, new, count), is_deleted)
        if is_updated.true_count:
            arrays = self._own_columns(new).columns
            for place, keep_if in merge.keep_if.items():
                keeps = pc.and_(holds(keep_if, taken, new, count), is_updated)
                if keeps.true_count:
                    arrays[place] = pc.if_else(keeps, old[place].take(chosen), arrays[place])
            matches.updated.append(self._batch(arrays).filter(is_updated))
        return chosen.filter(pc.or_(is_deleted, is_updated))

    def _groups(self, file: PlannedFile) -> Iterator[tuple[RowGroup, "_OldColumns"]]:
        for group in self._reader.row_groups(file, self._columns):
            yield group, _OldColumns(group, self._columns)

    def _live(self, file: PlannedFile, group: RowGroup, places: pa.Array) -> pa.Array:
        """Return those of these rows of a group that no delete file names."""
        if not len(places) or not file.deletes:
            return places
        deleted = self._reader.deleted_positions(file.path, file.deletes)
        return places.filter(pc.invert(pc.is_in(_in_file(group, places), deleted)))

    def _live_rows(self, file: PlannedFile, without: pa.Array | None = None) -> Iterator[pa.RecordBatch]:
        for group, old in self._groups(file):
            places = self._live(file, group, pa.arange(0, group.count))
            if without is not None:
                places = places.filter(pc.invert(pc.is_in(_in_file(group, places), without)))
            yield self._batch([old[place].take(places) for place in range(len(self._columns))])

    def _write_deletes(self, gone: Sequence[tuple[PlannedFile, pa.Array]]) -> tuple[list[NewFile], set[str]]:
        """Return the new delete files, and the paths that go.

        Each takes the place of its data file's own earlier ones, so that a reader opens only one.
        """
        added = []
        removed = set()
        for file, positions in gone:
            earlier = file.own_deletes()
            removed |= {delete.entry["file_path"] for delete in earlier}
            merged = pc.unique(
                pa.concat_arrays([self._reader.deleted_positions(file.path, earlier), positions])
            )
            merged = merged.sort()
            if len(merged) == file.rows and merged.equals(pa.arange(0, file.rows)):
                removed.add(file.path)
            else:
                added.append(self.writer.write_deletes(file.data.spec_id, file.partition, file.path, merged))
        return added, removed

    def _with_idle_deletes(self, paths: Collection[str]) -> set[str]:
        return {*paths, *(path for path, _ in idle_deletes(self._head, paths))} if paths else set()

    def _plan(self, key: Key, sought: Sequence[pa.Array]) -> list[PlannedFile]:
        self._ensure_listable()
        files = plan_files(self._head)
        if key and (len(files) > _UNPRUNED_FILES or sum(file.rows for file in files) > _UNPRUNED_ROWS):
            files = plan_files(self._head, _among(key, sought))
        if len(files) > self._limits.files_read or sum(file.rows for file in files) > self._limits.rows_read:
            raise NeedsSparkError("Too much of the table can match.")
        return files

    def _ensure_listable(self) -> None:
        counts = [manifest.live_files for manifest in self._head.manifests()]
        if None in counts or sum(filter(None, counts)) > self._limits.listed_files:
            raise NeedsSparkError("The table has too many files.")

    def _ensure_rewritable(self, files: Sequence[PlannedFile]) -> None:
        limits = self._limits
        if (
            len(files) > limits.files_read
            or sum(file.size for file in files) > limits.bytes_rewritten
            or sum(file.rows for file in files) > limits.rows_read
        ):
            raise NeedsSparkError("Too much of the table is to be written again.")


class _OldColumns(dict[int, pa.Array]):
    """A row group's columns by their positions in the table, each read when it is first used."""

    def __init__(self, group: RowGroup, columns: Sequence[Column]) -> None:
        super().__init__()
        self._group = group
        self._columns = columns

    def __missing__(self, place: int) -> pa.Array:
        self[place] = self._group.read(self._columns[place])
        return self[place]


def _in_file(group: RowGroup, places: pa.Array) -> pa.Array:
    return pc.add(places.cast(pa.int64()), pa.scalar(group.start, pa.int64()))


def _among(key: Key, sought: Sequence[pa.Array]) -> Filter:
    """Return a filter that the rows with these keys pass."""
    conditions = []
    for chain, array in zip(key, sought, strict=True):
        members = values.comparable(pc.unique(array).drop_null(), chain[-1].type).to_pylist()
        conditions.append(In(ColumnPath(chain), tuple(members)))
    return And(tuple(conditions))
