"""Rewrites an Iceberg table's files with the parts of Iceberg's `rewrite_data_files`: its scan, write and commit.

The procedure itself does not fit a worker that lives for months. Each call leaves a shutdown hook in the JVM,
runs outside the job's group, where it can be neither followed nor cancelled, and needs a second commit to drop
the delete files that it has applied.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, cast

from pyspark.sql import Column, DataFrame

from catalog_store.catalog.formats.iceberg.maintenance import IcebergMaintenance
from catalog_store.formats.base import LiveFile, NeedsSparkError
from catalog_store.formats.iceberg import live_files
from catalog_store.formats.iceberg.properties import REPLACES_ALL_ROWS
from catalog_store.formats.iceberg.scan.changes import changed_files
from catalog_store.formats.iceberg.schemas import chains_by_id
from catalog_store.formats.iceberg.stand_ins import StandIns
from catalog_store.jobs.private_tables import TARGET
from catalog_store.model.errors import CommitFailedError
from catalog_store.model.partitioning import PartitionField
from catalog_store.model.paths import resolve_path
from catalog_store.model.records import new_id
from catalog_store.model.tables import Snapshot
from engine.formats.iceberg.arrow_table import IcebergArrowTable
from engine.formats.iceberg.clustering import transformed
from engine.formats.iceberg.lineage import LINEAGE_COLUMNS, with_lineage_as_metadata
from engine.formats.iceberg.scan_tasks import parse_tasks
from engine.formats.iceberg.table import IcebergSparkTable
from engine.formats.rewriter import Rewriter, WrittenFile
from engine.spark import failures

_STAGING = "staged_rewrites"
# Several splits go into each file, so that the files come out even.
_SPLITS_PER_FILE = 8
_LEAST_SPLIT_BYTES = 4096
# So that a task reads some hundreds of tiny files, and not a hundred thousand.
_FILES_PER_SPLIT = 200


class IcebergRewriter(Rewriter):
    reads_in_order = True

    @cached_property
    def _iceberg(self) -> Any:
        return self.context.jvm.org.apache.iceberg

    @cached_property
    def _loaded(self) -> Any:
        StandIns(cast(IcebergMaintenance, self.maintenance).metadata).ensure_writable()
        whole = IcebergSparkTable.open(self.context, self.table)
        whole.ensure_safe_to_read(whole.head())
        loaded = self.context.load_in_java(TARGET)
        planned = (self.table.schema().schema_id, self.table.partition_specs()[0])
        if (loaded.schema().schemaId(), loaded.spec().specId()) != planned:
            raise CommitFailedError("The table's schema or partitioning changed while the job worked on it.")
        self.context.session.conf.set(
            f"spark.sql.catalog.{_STAGING}", "org.apache.iceberg.spark.SparkRewriteTableCatalog"
        )
        return loaded

    @cached_property
    def _found(self) -> tuple[dict[str, Any], Any]:
        """The scan tasks met so far by their paths, and the rest. The newest come first, as do small files."""
        tasks = self._loaded.newScan().useSnapshot(self.maintenance.head).planFiles()
        self.context.cleanups.callback(tasks.close)
        return {}, tasks.iterator()

    @cached_property
    def _new_files(self) -> list[Any]:
        return []

    @cached_property
    def _idle_deletes(self) -> set[live_files.DeleteKey]:
        snapshot = cast(IcebergMaintenance, self.maintenance).snapshot
        return live_files.idle_deletes(snapshot, {file.path for file in self.replaced})

    def value_of(self, field: PartitionField) -> str:
        chain = resolve_path(self.table.schema().columns, field.column, field="columns").chain
        return transformed(self.context, chain, field.transform)

    def read(self, files: Sequence[LiveFile], target_bytes: int) -> DataFrame:
        tasks = self.context.jvm.java.util.ArrayList()
        for file in files:
            tasks.add(self._task(file))
        return self._read_tasks(tasks, target_bytes)

    def read_replaced(self, paths: Mapping[int, Set[str]], target_bytes: int) -> DataFrame:
        jvm = self.context.jvm
        metadata = cast(IcebergMaintenance, self.maintenance).metadata
        planner = self.context.catalog.resources.planner
        column_ids = chains_by_id(self.table.schema().columns).keys()
        tasks = jvm.java.util.ArrayList()
        for snapshot_id, wanted in paths.items():
            ends = (self.table.snapshot(snapshot_id).parent_id, snapshot_id)
            removed, _ = changed_files(*(planner.open(self.maintenance.files, metadata, end) for end in ends))
            for read in removed:
                chosen = [t for t in read.tasks["file-scan-tasks"] if t["data-file"]["file-path"] in wanted]
                if chosen and not read.deleted_rows:
                    planned = read.tasks | {"file-scan-tasks": chosen}
                    tasks.addAll(parse_tasks(jvm, planned, metadata, self._loaded, column_ids))
        return self._read_tasks(tasks, target_bytes)

    def may_be_sorted(self) -> bool:
        return any(cast(IcebergMaintenance, self.maintenance).metadata.sort_orders.values())

    def replaces_all_rows(self, snapshot: Snapshot) -> bool:
        return REPLACES_ALL_ROWS in snapshot.summary

    def _read_tasks(self, tasks: Any, target_bytes: int) -> DataFrame:
        name = self._stage()
        manager = self._iceberg.spark.ScanTaskSetManager.get()
        manager.stageTasks(self._loaded, name, tasks)
        self.context.cleanups.callback(manager.removeTasks, self._loaded, name)
        split_bytes = max(_LEAST_SPLIT_BYTES, target_bytes // _SPLITS_PER_FILE)
        # With no looking back, the splits hold the files in the order given.
        options = {
            "split-size": split_bytes,
            "lookback": 1,
            "file-open-cost": split_bytes // _FILES_PER_SPLIT,
        }
        rows = self.context.session.read.options(**options).table(f"{_STAGING}.{name}")
        if self.table.format_version < 3:
            return rows
        rows = with_lineage_as_metadata(self.context, rows)
        return rows.select("*", *map(rows.metadataColumn, LINEAGE_COLUMNS))

    def whereabouts(self, rows: DataFrame) -> tuple[Column, Column]:
        return rows.metadataColumn("_file"), rows.metadataColumn("_pos")

    def write(self, rows: DataFrame, max_file_bytes: int) -> list[WrittenFile]:
        name = self._stage()
        coordinator = self._iceberg.spark.FileRewriteCoordinator.get()
        self.context.cleanups.callback(coordinator.clearRewrite, self._loaded, name)
        options = {
            "target-file-size-bytes": str(max_file_bytes),
            "use-table-distribution-and-ordering": "false",
            "fanout-enabled": "false",
            "check-nullability": "false",
        }
        rows.writeTo(f"{_STAGING}.{name}").options(**options).append()
        files = list(coordinator.fetchNewFiles(self._loaded, name).toArray())
        self._new_files.extend(files)
        locate = self.maintenance.files.locate
        return [WrittenFile(locate(f.location()), f.fileSizeInBytes(), f.recordCount()) for f in files]

    def count_idle_deletes(self) -> int:
        return len(self._idle_deletes)

    def publish(self, *, changes_rows: bool) -> None:
        with _conflicts_retried():
            (self._overwrite if changes_rows else self._rewrite)(self._loaded).commit()

    def checkpoint(self) -> None:
        maintenance = cast(IcebergMaintenance, self.maintenance)
        if not maintenance.count_spare_manifests():
            return
        if self.table.takes_arrow_writes():
            with suppress(NeedsSparkError):
                paths = {manifest.path for manifest in maintenance.small_manifests()}
                IcebergArrowTable(self.context, self.table).merge_manifests(paths)
                return
        actions = self._iceberg.spark.actions.SparkActions.get(self.context.session._jsparkSession)
        with _conflicts_retried():
            actions.rewriteManifests(self._loaded).execute()

    def try_out(self) -> tuple[DataFrame, DataFrame]:
        """The draft is never published: the same change then goes to the table, so an append need not undo it."""
        context = self.context
        current = IcebergSparkTable.open(context, context.open_table())
        before = current.read(current.head())
        draft = context.catalog.private_tables.open_draft(
            context.claim.scope, context.claim.job.id, context.loaded, context.loaded.document.parsed
        )
        with _conflicts_retried():
            self._rewrite(context.load_in_java(draft)).commit()
        return before, context.session.table(context.identifier(draft))

    def _rewrite(self, table: Any) -> Any:
        # With the old sequence number, equality deletes that come meanwhile apply to the new files too.
        sequence_number = self._loaded.snapshot(self.maintenance.head).sequenceNumber()
        change = (
            table.newRewrite().validateFromSnapshot(self.maintenance.head).dataSequenceNumber(sequence_number)
        )
        for file in (*(self._task(file).file() for file in self.replaced), *self._deletes_to_drop()):
            change.deleteFile(file)
        for file in self._new_files:
            change.addFile(file)
        return change

    def _overwrite(self, table: Any) -> Any:
        data = self._iceberg.util.DataFileSet.create()
        deletes = self._iceberg.util.DeleteFileSet.create()
        for file in self.replaced:
            data.add(self._task(file).file())
        for delete in self._deletes_to_drop():
            deletes.add(delete)
        change = table.newOverwrite().validateFromSnapshot(self.maintenance.head)
        change.validateNoConflictingData().validateNoConflictingDeletes()
        for file in self._new_files:
            change.addFile(file)
        return change.deleteFiles(data, deletes)

    def _deletes_to_drop(self) -> Iterator[Any]:
        table = self._loaded
        for manifest in (
            table.snapshot(self.maintenance.head).deleteManifests(table.io()) if self._idle_deletes else ()
        ):
            reader = self._iceberg.ManifestFiles.readDeleteManifest(manifest, table.io(), table.specs())
            try:
                yield from (
                    file
                    for file in reader.iterator()
                    if (file.location(), file.contentOffset()) in self._idle_deletes
                )
            finally:
                reader.close()

    def _task(self, file: LiveFile) -> Any:
        found, rest = self._found
        while file.path not in found:
            task = rest.next()
            found[task.file().location()] = task
        return found[file.path]

    def _stage(self) -> str:
        """A name under which Spark reads or writes some files of the table, and commits nothing."""
        name = f"files_{new_id()}"
        tables = self._iceberg.spark.SparkTableCache.get()
        tables.add(name, self._loaded)
        self.context.cleanups.callback(tables.remove, name)
        return name


@contextmanager
def _conflicts_retried() -> Iterator[None]:
    """Start over when another writer fails Iceberg's validation, or wins the race for each of its commits."""
    try:
        yield
    except Exception as error:
        kinds = [kind for kind, _ in failures.causes(error)]
        if any(kind.endswith(".exceptions.ValidationException") for kind in kinds):
            raise CommitFailedError("Other writers kept changing the same files. Try again.") from error
        if any(kind.endswith(".exceptions.CommitFailedException") for kind in kinds):
            raise CommitFailedError("Other writers kept changing the table. Try again.") from error
        raise
