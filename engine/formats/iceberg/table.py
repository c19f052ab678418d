"""Iceberg's Spark runtime, talking to our own /v1."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self, cast

import orjson
from pyspark.sql import DataFrame, DataFrameWriterV2
from pyspark.sql import functions as F

from catalog_store.catalog.lookup import further_table_name
from catalog_store.formats.base import Table
from catalog_store.formats.iceberg import footers
from catalog_store.formats.iceberg.commit import edits
from catalog_store.formats.iceberg.file_names import ensure_distinct_in_files
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.properties import (
    MERGE_MODE,
    MERGE_ON_READ,
    NAME_MAPPING,
    REPLACES_ALL_ROWS,
)
from catalog_store.formats.iceberg.stand_ins import StandIns
from catalog_store.formats.iceberg.table import IcebergTable
from catalog_store.formats.iceberg.trimmed import pinned_name, spark_can_cluster
from catalog_store.jobs.private_tables import TARGET
from catalog_store.model import types
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import ConflictError
from catalog_store.model.evolution import Evolution
from catalog_store.model.filters import EVERYTHING, Filter
from catalog_store.model.location import Location
from catalog_store.model.records import Lane
from catalog_store.model.tables import MAIN, TableVersion
from catalog_store.model.types import Column
from engine.context import JobContext
from engine.formats.base import Merge, SparkTable
from engine.formats.iceberg.clustering import ALREADY_CLUSTERED, Clustering
from engine.formats.iceberg.data_files import data_file
from engine.spark import sql
from engine.spark.scala import members

_VECTORISED = "spark.sql.iceberg.vectorization.enabled"
# For a merge of few rows. A Bloom filter of their keys spares the other rows the shuffle, and a hash join
# the sort. A MERGE passes over hints and cannot broadcast, but gets no filter if its rows are few enough to.
_SMALL_SOURCE = {
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.optimizer.runtime.bloomFilter.applicationSideScanSizeThreshold": "16m",
    "spark.sql.optimizer.runtime.bloomFilter.creationSideThreshold": "1t",
    "spark.sql.adaptive.maxShuffledHashJoinLocalMapThreshold": "64m",
}


def needs_row_reader(read: Sequence[Column]) -> bool:
    """The vectorised one fails on a variant inside a list or map, and on booleans as Arrow writes them."""
    return any(
        chain[-1].type == types.BOOLEAN or (chain[1:] and chain[-1].type == types.VARIANT)
        for chain in types.walk(read)
    )


def choose_reader(context: JobContext, read: Sequence[Column]) -> None:
    if needs_row_reader(read):
        context.session.conf.set(_VECTORISED, False)
    else:
        context.session.conf.unset(_VECTORISED)


class IcebergSparkTable(SparkTable):
    def __init__(
        self, context: JobContext, table: Table, name: str = TARGET, draft: TableMetadata | None = None
    ) -> None:
        """To write to a draft of the table, give the draft's name and metadata."""
        super().__init__(context, table)
        self._iceberg = cast(IcebergTable, table)
        self._name = name
        self._written = written = draft or self._iceberg.metadata
        self._clustering = None if spark_can_cluster(written) else Clustering(context, written)
        choose_reader(context, [column for schema in table.schemas() for column in schema.columns])

    def read(
        self, version: TableVersion, *, counts_only: bool = False, matching: Filter = EVERYTHING
    ) -> DataFrame:
        self.ensure_safe_to_read(version)
        StandIns(self._iceberg.metadata).ensure_readable(version.snapshot_id)
        session = self.context.session
        # Bounds can be truncated or leave out NaN, so they are trusted for nothing but counts.
        session.conf.set("spark.sql.iceberg.aggregate-push-down.enabled", counts_only)
        name = pinned_name(version)
        if self.context.claim.job.entry_id is None:
            name = further_table_name(self.table.tabular.id, name)
        if self.context.claim.job.lane == Lane.QUERY:
            return self.context.load_once(name)
        return session.table(self.context.identifier(name))

    @classmethod
    def files_scanned(cls, frame: DataFrame, tables: Sequence[Self]) -> int:
        plan = frame._jdf.queryExecution().optimizedPlan()
        scanned = 0
        for leaf in (
            leaf for one in (plan, *members(plan.subqueriesAll())) for leaf in members(one.collectLeaves())
        ):
            # A count from the manifests is a local scan, which has no metrics.
            if (
                leaf.nodeName() == "DataSourceV2ScanRelation"
                and "LocalScan" not in leaf.scan().getClass().getName()
            ):
                metrics = leaf.scan().reportDriverMetrics()
                scanned += next(
                    (metric.value() for metric in metrics if metric.name() == "resultDataFiles"), 0
                )
        return scanned

    def append(self, rows: DataFrame) -> None:
        self._writer(rows).append()

    def overwrite(self, rows: DataFrame) -> None:
        self._writer(rows).option(f"snapshot-property.{REPLACES_ALL_ROWS}", "true").overwrite(F.lit(True))

    def qualifier(self) -> str:
        return self._target()

    def merge(self, rows: DataFrame, merge: Merge) -> None:
        # Spark 4.1 cannot plan the SQL statement from a temporary view of an Iceberg table.
        writer = rows.alias("s").mergeInto(self._target(), F.expr(merge.on))
        if merge.delete_if:
            writer = writer.whenMatched(F.expr(merge.delete_if)).delete()
        writer = writer.whenMatched(F.expr(merge.update_if)).update(_parsed(merge.updates))
        writer = writer.whenNotMatched(F.expr(merge.insert_if)).insert(_parsed(merge.inserts))
        if merge.delete_unmatched_if:
            writer = writer.whenNotMatchedBySource(F.expr(merge.delete_unmatched_if)).delete()
        if self._clustering:
            self._clustering.execute(writer._jwriter.mergeCommand())
        else:
            writer.merge()

    def merge_few(self, rows: DataFrame, merge: Merge, *, read: Sequence[Column], true_of_all: str) -> None:
        if self._iceberg.metadata.properties.get(MERGE_MODE) == MERGE_ON_READ:
            choose_reader(self.context, read)
            for option, value in _SMALL_SOURCE.items():
                self.context.session.conf.set(option, value)
            # Spark makes a Bloom filter only of rows that pass a comparison.
            rows = rows.where(true_of_all)
        self.merge(rows, merge)

    def delete(self, condition: str) -> None:
        self._execute(f"DELETE FROM {self._target()} WHERE {condition}")

    def update(self, condition: str, assignments: Sequence[tuple[str, str]]) -> None:
        changes = ", ".join(f"{column} = {value}" for column, value in assignments)
        self._execute(f"UPDATE {self._target()} SET {changes} WHERE {condition}")

    def add_files(self, files: Sequence[Location], *, overwrite: bool) -> None:
        table = self._iceberg
        iceberg = self.context.jvm.org.apache.iceberg
        self.ensure_safe_to_read(self.head())
        StandIns(table.metadata).ensure_writable()
        if not overwrite:
            self._ensure_new(files)
        described = [footers.describe_file(table.files.store, file, table.metadata) for file in files]
        self.context.note_result(
            rows_written=sum(file.data_file["record-count"] for file in described), files_added=len(files)
        )
        known = orjson.loads(table.metadata.properties.get(NAME_MAPPING, "[]"))
        mapping_json = orjson.dumps(footers.name_mapping(table.schema().columns, known)).decode()
        mapping = iceberg.mapping.NameMappingParser.fromJson(mapping_json)

        loaded = self.context.load_in_java(self._name)
        transaction = loaded.newTransaction()
        transaction.updateProperties().set(NAME_MAPPING, mapping_json).commit()
        change = transaction.newOverwrite() if overwrite else transaction.newAppend()
        if overwrite:
            change.overwriteByRowFilter(iceberg.expressions.Expressions.alwaysTrue())
            change.set(REPLACES_ALL_ROWS, "true")
        for file in described:
            (change.addFile if overwrite else change.appendFile)(data_file(iceberg, loaded, mapping, file))
        change.toBranch(self.branch or MAIN).commit()
        transaction.commitTransaction()

    @contextmanager
    def as_one_commit(self, evolution: Evolution | None, action: str) -> Iterator[SparkTable]:
        context = self.context
        private = self.context.catalog.private_tables
        base = context.loaded
        scope = context.claim.scope
        document = (
            edits.with_schema(self._iceberg, evolution, now_ms=now_ms())
            if evolution
            else base.document.parsed
        )
        name = private.open_draft(scope, context.claim.job.id, base, document)
        yield IcebergSparkTable(context, self.table, name, TableMetadata(document))
        private.publish_draft(scope, name, base, action)

    def _ensure_new(self, files: Sequence[Location]) -> None:
        table = self._iceberg
        plan = self.context.catalog.resources.planner.plan(
            table.files, table.metadata, self.head().snapshot_id, EVERYTHING
        )
        if again := {table.files.locate(file.path) for file in plan.files}.intersection(files):
            raise ConflictError(
                f"{min(map(str, again))} is in the table already, and its rows would count twice.",
                field="paths",
            )

    def _target(self) -> str:
        ensure_distinct_in_files(self._written.schema().columns)
        StandIns(self._written).ensure_writable()
        # A commit reads the manifests, even when the write reads no rows.
        self.ensure_safe_to_read(self.head())
        branch = "" if self.branch in (None, MAIN) else f".{sql.name(f'branch_{self.branch}')}"
        return self.context.identifier(self._name) + branch

    def _execute(self, statement: str) -> None:
        session = self.context.session
        if self._clustering:
            self._clustering.execute(session._jsparkSession.sessionState().sqlParser().parsePlan(statement))
        else:
            session.sql(statement)

    def _writer(self, rows: DataFrame) -> DataFrameWriterV2:
        options = {"check-nullability": "false"}
        if self._clustering:
            rows = self._clustering.arrange(rows)
            options |= ALREADY_CLUSTERED
        return rows.writeTo(self._target()).options(**options)


def _parsed(assignments: Mapping[str, str]) -> dict[str, Any]:
    return {column: F.expr(value) for column, value in assignments.items()}
