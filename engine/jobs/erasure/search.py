"""Finds the files, in all of a table's snapshots, that hold the person's rows or earlier versions of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from functools import reduce
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from catalog_store.capture.model import tables
from catalog_store.capture.model.ordering import rank
from catalog_store.capture.rows.tombstones import Erased
from catalog_store.catalog.formats.erasure import HistoryEraser
from catalog_store.catalog.formats.maintenance import TableMaintenance
from catalog_store.erasure.captured import CapturedTable
from catalog_store.erasure.model import MAX_KEYS, Findings
from catalog_store.erasure.versions import (
    ErasedLives,
    Life,
    LiveRow,
    RowVersion,
    count_in_doubt,
    erased_lives,
    log_versions,
    whole_keys,
)
from catalog_store.formats.base import RowFile, Table
from catalog_store.model import types
from catalog_store.model.errors import CommitFailedError, DamagedTableError
from catalog_store.model.location import Location
from catalog_store.model.types import Column
from catalog_store.rows.transport import arrow_type
from engine.context import JobContext
from engine.formats import in_spark, spark_format
from engine.jobs.erasure.events import EventSearch
from engine.jobs.erasure.matched_rows import key_text, too_many_rows
from engine.jobs.erasure.matching import RowMatcher, is_captured
from engine.result_files import collect_rows
from engine.spark import sql
from engine.spark.conditions import all_of
from engine.staging import stage, staged_value

_BOUNDS = [Column(name, types.DecimalType(38, 0)) for name in Life._fields]


class Search:
    """It follows the table as others commit, and reads again only what that calls for."""

    def __init__(
        self,
        context: JobContext,
        table: Table,
        document: object,
        captured: CapturedTable,
        earlier: Findings | None,
    ) -> None:
        self._context = context
        self._captured = captured
        self.matcher = RowMatcher(context, table, document)
        self.events = EventSearch(context, table, self.matcher, captured)
        self.matched = self.events.matched
        self.lives: ErasedLives = {}
        self.rows_in_doubt = 0
        # They outlast the rows and events that they were read from.
        self._versions: Sequence[RowVersion] = ()
        if earlier and earlier.schema_id == self.matcher.schema.schema_id:
            self.matched.recall(earlier)
            self._versions = earlier.versions
        self._erased_keys: DataFrame | None = None
        self._seen = set[str]()
        self._by_filter = set[str]()
        self._by_key = set[str]()
        # Whether a missing file held the person cannot be known, and its snapshots cannot be read.
        self._missing = set[str]()
        self._path = Column(self.matcher.spare_name("path"), types.STRING)
        self._is_erased = self.matcher.spare_name("is_erased")

    @property
    def paths(self) -> set[str]:
        return self._by_filter | self._by_key | self._missing

    def findings(self) -> Findings:
        return self.matched.as_findings(self._versions)

    def erased(self) -> Erased:
        return self.matched.as_events_know_them(whole_keys(self.lives, self._versions))

    def catch_up(self, table: Table, eraser: HistoryEraser) -> None:
        if table.schema() != self.matcher.schema:
            raise CommitFailedError("The table's schema changed during the erasure.")
        files = eraser.row_files()
        if self._seen and all(file.path in self._seen for file in files):
            return
        maintenance = self._context.catalog.formats.maintenance_of(self._context.claim.scope, table)
        stored = {str(file.location) for file in maintenance.stored_files()}
        current = {str(maintenance.files.locate(file.path)) for file in maintenance.live_files()}
        self._missing = {file.path for file in files} - stored
        if lost := self._missing & current:
            raise DamagedTableError(f"{len(lost):,} of the table's data files are gone, such as {min(lost)}.")
        files = [file for file in files if file.path in stored]
        unseen = [file for file in files if file.path not in self._seen]
        self._find_matches(table, unseen, current)
        waiting = (one for one in self.events.versions if one.key in self.matched.keys)
        present = [*self._live_versions(table), *waiting]
        still_there = set(present)
        self._versions = [*(one for one in self._versions if one not in still_there), *present]
        lives = erased_lives(self.matched.matches, self._versions)
        if lives != self.lives:
            self.lives = lives
            self._erased_keys = self._staged(lives)
            self._by_key.clear()
            unseen = files
        if lives and (rows := self._stored_rows(table, unseen, current)):
            found = self._with_keys(rows, self._erased_keys).where(self._is_erased).select(self._path.name)
            self._by_key.update(self._located(maintenance, found.distinct().toArrow()[0].to_pylist()))
        self._by_filter = self._located(maintenance, self._by_filter)
        self._seen.update(file.path for file in files)

    def count_live(self, table: Table) -> tuple[int, int]:
        """Return how many of the table's rows go, and how many others lose their `_before`."""
        rows = self._with_keys(self._live_rows(table), self._erased_keys)
        quoting = f"{self.matcher.quotes} AND NOT {self._goes}"
        [(erased, quoted)] = rows.selectExpr(f"count_if({self._goes})", f"count_if({quoting})").collect()
        return erased, quoted

    def without_them(self, rows: DataFrame) -> DataFrame:
        """For rows with today's columns."""
        matcher = self.matcher
        left = self._with_keys(matcher.marked(rows, matcher.schema.columns), self._erased_keys).where(
            f"NOT {self._goes}"
        )
        if matcher.is_log:
            left = left.withColumn(
                tables.BEFORE.name, F.expr(f"IF({matcher.quotes}, NULL, {tables.BEFORE.name})")
            )
        return left.select(*map(sql.name, rows.columns))

    @property
    def _goes(self) -> str:
        return f"({self.matcher.matches} OR {self._is_erased})"

    def _find_matches(self, table: Table, files: Sequence[RowFile], current: Set[str]) -> None:
        matcher = self.matcher
        if (rows := self._stored_rows(table, files, current)) is None:
            return
        whole = {file.path for file in files if file.has_whole_rows}
        columns = (
            self._path,
            Column(matcher.matches, types.BOOLEAN),
            *matcher.origin_columns,
            *matcher.key_columns,
            *(matcher.value_columns if is_captured(matcher.schema) else ()),
        )
        found = self._collected(rows.where(f"{matcher.matches} OR {matcher.quotes}"), columns)
        for path, matches, source, row_id, epoch, sequence, *rest in found:
            self._by_filter.add(path)
            if str(Location.parse(path)) not in whole:
                continue
            if matches:
                self.matched.add(rest[: len(matcher.key)], source, row_id, rank(epoch or 0, sequence or 0))
            if values := rest[len(matcher.key) :]:
                self.matched.add_values(values)

    def _live_versions(self, table: Table) -> Iterator[RowVersion]:
        matcher = self.matcher
        if not self.matched.keys:
            return
        keys = self._staged({key: [Life()] for key in self.matched.keys})
        rows = self._with_keys(self._live_rows(table), keys).where(self._is_erased)
        starts = Column(matcher.spare_name("starts"), types.BOOLEAN)
        is_insert = f"{tables.OPERATION.name} = 'INSERT'" if matcher.is_log else "FALSE"
        rows = rows.withColumn(starts.name, F.expr(is_insert))
        if matcher.is_log:
            is_whole = f"{tables.OPERATION.name} <> 'DELETE' AND {tables.UNCHANGED.name} IS NULL"
            rows = rows.where(f"{matcher.matches} OR ({is_whole})")
        columns = (
            Column(matcher.matches, types.BOOLEAN),
            starts,
            *matcher.origin_columns,
            *matcher.key_columns,
        )
        found = [
            LiveRow(matches, bool(is_start), source, row_id, epoch, sequence or 0, key_text(key))
            for matches, is_start, source, row_id, epoch, sequence, *key in self._collected(rows, columns)
        ]
        # Of rows that share a key, one that does not match comes last, and so stays.
        found.sort(key=lambda row: not row.matches)
        if matcher.is_log:
            in_doubt = count_in_doubt(found, self._captured.has_been_reset)
            self.rows_in_doubt = max(self.rows_in_doubt, in_doubt)
            yield from log_versions(found, self._captured.has_been_reset)
            return
        names = {str(key[-1]) for key in self.matched.keys.values()} | self.matched.keys.keys()
        rank_of = self._captured.ranking(names)
        for row in found:
            ranked = rank_of(row.source, row.key if matcher.schema.primary_key else row.row_id, row.sequence)
            yield RowVersion(row.key, row.source, ranked, row.matches)

    def _live_rows(self, table: Table) -> DataFrame:
        source = in_spark(self._context, table)
        return self.matcher.marked(source.read(source.head()), self.matcher.schema.columns)

    def _stored_rows(self, table: Table, files: Sequence[RowFile], current: Set[str]) -> DataFrame | None:
        """A file is read with the schema that it came under, and a current one with today's."""
        matcher = self.matcher
        by_schema = defaultdict(list)
        for file in files:
            schema = table.schema(table.snapshot(file.snapshot_id).schema_id)
            if file.path in current:
                by_schema[matcher.schema.schema_id].append(
                    replace(file, snapshot_id=table.branch_head(None) or 0)
                )
            if file.path not in current or not matcher.reads_alike(schema):
                by_schema[schema.schema_id].append(file)
        kept = [self._path, *matcher.origin_columns, *matcher.key_columns, *matcher.value_columns]
        frames = []
        for schema_id, some in by_schema.items():
            schema = table.schema(schema_id)
            rows = spark_format(table).read_stored(self._context, table, some, schema, self._path.name)
            marked = matcher.marked(rows, schema.columns)
            frames.append(marked.select(matcher.matches, matcher.quotes, *(column.name for column in kept)))
        return reduce(DataFrame.union, frames) if frames else None

    def _staged(self, lives: ErasedLives) -> DataFrame | None:
        if not lives:
            return None
        flat = [(key, life) for key, some in lives.items() for life in some]
        rows = self.matched.as_arrow([key for key, _ in flat])
        for at, bound in enumerate(_BOUNDS):
            rows = rows.append_column(bound.name, pa.array([life[at] for _, life in flat], arrow_type(bound)))
        columns = (*self.matcher.key_columns, *_BOUNDS)
        return stage(self._context, rows, columns).selectExpr(
            *(f"{staged_value(at, one)} AS {self._of_life(one)}" for at, one in enumerate(columns))
        )

    def _with_keys(self, rows: DataFrame, lives: DataFrame | None) -> DataFrame:
        """Add a column that says whether a row is a version of one of these."""
        if lives is None:
            return rows.withColumn(self._is_erased, F.lit(False))
        first, last = map(self._of_life, _BOUNDS)
        *_, epoch, sequence = self.matcher.origin_columns
        ranked = f"coalesce({epoch.name}, 0) * {rank(1, 0)}BD + greatest({sequence.name}, 0)"
        tests = [
            *(f"{one.name} = {self._of_life(one)}" for one in self.matcher.key_columns),
            f"{ranked} BETWEEN {first} AND {last}",
        ]
        joined = rows.join(F.broadcast(lives), F.expr(all_of(tests)), "left")
        return joined.withColumn(self._is_erased, F.col(first).isNotNull()).drop(*lives.columns)

    def _of_life(self, column: Column) -> str:
        return self.matcher.spare_name(f"life_{column.name}")

    def _collected(self, rows: DataFrame, columns: Sequence[Column]) -> Iterable[tuple[Any, ...]]:
        distinct = rows.selectExpr(*(f"{one.name} AS c{at}" for at, one in enumerate(columns))).distinct()
        collected = collect_rows(distinct.limit(MAX_KEYS + 1))
        if collected is None or len(collected) > MAX_KEYS:
            raise too_many_rows()
        return zip(*(column.to_pylist() for column in collected.columns), strict=True)

    @staticmethod
    def _located(maintenance: TableMaintenance, paths: Iterable[str]) -> set[str]:
        return {str(maintenance.files.locate(path)) for path in paths}
