"""An Iceberg table's writes in Arrow. A task writes the files, and this commits them as any client's would be."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from threading import Event
from typing import Any, TypeVar, cast

import pyarrow as pa

from catalog_store.catalog.changes import Edit
from catalog_store.catalog.documents import LoadedTable
from catalog_store.formats.base import LiveFile, NeedsSparkError, Table
from catalog_store.formats.iceberg.commit.apply import update_table
from catalog_store.formats.iceberg.file_names import ensure_distinct_in_files
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.table import IcebergTable
from catalog_store.formats.iceberg.write.editor import MAX_SENT_BYTES, Key, PlanLimits, TableEditor
from catalog_store.formats.iceberg.write.layout import RowLayout
from catalog_store.formats.iceberg.write.new_files import NewFile
from catalog_store.formats.iceberg.write.snapshots import NewSnapshot
from catalog_store.formats.merging import RowMerge, Term
from catalog_store.jobs.private_tables import TARGET, job_table
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import (
    CommitFailedError,
    CommitStateUnknownError,
    LakewardError,
    UnavailableError,
)
from catalog_store.model.limits import MIB
from catalog_store.model.records import Kind
from catalog_store.model.tables import MAIN
from catalog_store.rows.packed import PackedRows
from engine.context import JobContext
from engine.formats.arrow_table import ArrowTable
from engine.formats.iceberg.works import TableWork
from engine.formats.rewriter import WrittenFile

T = TypeVar("T")

# Each is about a tenth of a second of work beside other tables, and a few seconds alone.
_SHARED = PlanLimits(
    listed_files=1_000, files_read=128, rows_read=1_000_000, bytes_rewritten=8 * MIB, seconds=10
)
_ALONE = PlanLimits(
    listed_files=10_000, files_read=256, rows_read=20_000_000, bytes_rewritten=32 * MIB, seconds=120
)
# After so many commits lost to other writers, Spark's writer takes over: it can commit again without writing again.
_MAX_CONFLICTS = 3
_PARTS_AT_A_TIME = 4
# A snapshot was written for these, as they were.
_ASSUMED = (
    "table-uuid",
    "format-version",
    "last-sequence-number",
    "current-schema-id",
    "default-spec-id",
    "default-sort-order-id",
)
_NOT_NEEDED = ("snapshot-log", "metadata-log", "statistics", "partition-statistics")


class IcebergArrowTable(ArrowTable):
    def __init__(self, context: JobContext, table: Table) -> None:
        self._context = context
        self._table = cast(IcebergTable, table)
        self._branch = context.conditions.get("ref") or MAIN
        self._head = table.branch_head(self._branch)
        if context.lost_commits >= _MAX_CONFLICTS:
            raise NeedsSparkError("Other writers keep changing the table.")
        ensure_distinct_in_files(table.schema().columns)

    def append(self, rows: pa.Table) -> None:
        self._commit(self._run(TableEditor.append, _sendable(rows)))

    def overwrite(self, parts: Sequence[Callable[[], PackedRows]]) -> None:
        if len(parts) > 1:
            self._overwrite_in_parts(parts)
        elif (written := self._run(TableEditor.overwrite, parts[0]())) is not None:
            self._commit(written)

    def read(self) -> pa.Table:
        return self._run(TableEditor.read)

    def merge(self, rows: pa.Table, merge: RowMerge) -> None:
        if (written := self._run(TableEditor.merge, _sendable(rows), merge)) is not None:
            self._commit(written)

    def look_up(self, key: Key, sought: Sequence[pa.Array], places: Sequence[int], having: Term) -> pa.Table:
        return self._run(TableEditor.look_up, key, sought, places, having)

    def compact(
        self, files: Sequence[LiveFile], before_commit: Callable[[Sequence[WrittenFile]], None]
    ) -> None:
        written = self._run(TableEditor.compact, {file.path for file in files})
        locate = self._table.files.locate
        before_commit([WrittenFile(locate(path), size, rows) for path, size, rows in written.data_files])
        self._commit(written)

    def merge_manifests(self, paths: Collection[str]) -> None:
        self._commit(self._run(TableEditor.merge_manifests, paths))

    def _overwrite_in_parts(self, parts: Sequence[Callable[[], PackedRows]]) -> None:
        if not RowLayout(self._table.metadata).is_free:
            raise NeedsSparkError("The rows must be partitioned or sorted across tasks.")
        has_failed = Event()

        def write(fetch: Callable[[], PackedRows]) -> list[NewFile]:
            return [] if has_failed.is_set() else self._run(TableEditor.write_files, fetch())

        with ThreadPoolExecutor(_PARTS_AT_A_TIME) as threads:
            futures = [threads.submit(write, fetch) for fetch in parts]
            wait(futures, return_when=FIRST_EXCEPTION)
            has_failed.set()
        added = [file for future in futures if not future.exception() for file in future.result()]
        paths = [file.entry["file_path"] for file in added]
        try:
            for future in futures:
                future.result()
            written = self._run(TableEditor.replace_files, added)
        except Exception:
            self._delete(paths)
            raise
        if written is not None:
            self._commit(replace(written, paths=[*written.paths, *paths]))

    def _delete(self, paths: Sequence[str]) -> None:
        files = self._table.files
        with suppress(LakewardError):
            files.store.delete(map(files.locate, paths))

    def _run(self, method: Callable[..., T], *arguments: Any) -> T:
        context = self._context
        grant = context.catalog.storage_access.for_task(context.claim, self._table.tabular)
        limits = _SHARED if context.is_shared else _ALONE
        return context.run_in_task(TableWork(grant, self._head_alone(), limits, method, arguments))

    def _head_alone(self) -> Json:
        """Return the table's metadata with no history, and with the branch as its main line."""
        document = self._table.metadata.document
        # A head is nearly always the last, so this spares an index of thousands.
        head = next(([s] for s in reversed(document["snapshots"]) if s["snapshot-id"] == self._head), [])
        refs = {MAIN: {"snapshot-id": self._head, "type": "branch"}} if head else {}
        return document | {"snapshots": head, "refs": refs} | dict.fromkeys(_NOT_NEEDED, ())

    def _commit(self, written: NewSnapshot) -> None:
        context = self._context
        assumed = self._table.metadata.document

        def transform(current: LoadedTable) -> Json:
            document = current.document.parsed
            ref = document["refs"].get(self._branch, {"type": "branch"})
            is_moved = ref.get("snapshot-id") != self._head or ref["type"] != "branch"
            if is_moved or any(document[key] != assumed[key] for key in _ASSUMED):
                context.lost_commits += 1
                raise CommitFailedError("Other writers kept changing the table. Try again.")
            now = now_ms()
            snapshot = written.snapshot | {"timestamp-ms": max(now, document["last-updated-ms"])}
            moved = ref | {"ref-name": self._branch, "snapshot-id": snapshot["snapshot-id"]}
            updates = [
                {"action": "add-snapshot", "snapshot": snapshot},
                {"action": "set-snapshot-ref", **moved},
            ]
            return update_table(document, updates, now_ms=now)

        edit = Edit(job_table(TARGET), Kind.TABLE, transform, files_are_durable=True)
        try:
            context.catalog.commits.commit(context.current_scope(), [edit], "table.commit")
        except CommitStateUnknownError as error:
            # The files stay. The job's next attempt learns whether this one committed.
            raise UnavailableError("The catalog did not confirm the commit.") from error
        except LakewardError:
            # Or a table whose commits are refused, as over a quota, would gain orphans with each try.
            self._delete(written.paths)
            raise


def _sendable(rows: pa.Table) -> pa.Table:
    if rows.nbytes > MAX_SENT_BYTES:
        raise NeedsSparkError("The rows are too many for one task.")
    return rows
