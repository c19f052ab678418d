"""Delta's Spark runtime. It works on drafts, and what it writes there becomes one commit to the table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self, cast

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from catalog_store.catalog.formats.delta.commits import Proposal
from catalog_store.formats.base import Table
from catalog_store.formats.delta import edits, footers
from catalog_store.formats.delta.actions import Actions, LoggedFile
from catalog_store.formats.delta.configuration import TableConfiguration
from catalog_store.formats.delta.table import DeltaTable
from catalog_store.formats.delta.transaction import Transaction, still_applies
from catalog_store.jobs.job_steps import ensure_expected_snapshot
from catalog_store.model import types
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import CommitFailedError, ConflictError, InvalidInputError
from catalog_store.model.evolution import Evolution
from catalog_store.model.filters import EVERYTHING, Filter
from catalog_store.model.location import Location
from catalog_store.model.tables import TableVersion
from catalog_store.model.types import Column
from engine.context import JobContext
from engine.formats.base import Merge, SparkTable
from engine.formats.delta.mounts import Mount
from engine.formats.delta.small_merge import SmallMerge, is_small
from engine.formats.delta.stored_rows import as_stored, with_hidden
from engine.spark import sql
from engine.spark.conditions import condition


class DeltaSparkTable(SparkTable):
    def __init__(self, context: JobContext, table: Table, transaction: Transaction | None = None) -> None:
        """With a `transaction`, its writes gather there and commit nothing."""
        super().__init__(context, table)
        self.delta = cast(DeltaTable, table)
        self._transaction = transaction
        self._files_read = 0

    @staticmethod
    def use_file_settings(context: JobContext, compression: str, row_group_bytes: int) -> None:
        context.session.conf.set("spark.sql.parquet.compression.codec", compression)
        context.session.conf.set("parquet.block.size", row_group_bytes)

    def condition(self, row_filter: Filter) -> str:
        return condition(row_filter, joins=False)

    def read(
        self, version: TableVersion, *, counts_only: bool = False, matching: Filter = EVERYTHING
    ) -> DataFrame:
        number = self.delta.version if version.snapshot_id is None else version.snapshot_id
        if self._transaction is not None and number == self.delta.version:
            self._transaction.has_read = True
            return self.read_files(self._transaction.files())
        return self.read_files(self.delta.data_files(number, matching), self.delta.config_at(number))

    def read_files(self, files: Sequence[LoggedFile], source: TableConfiguration | None = None) -> DataFrame:
        """By default with today's columns. The frame has Spark's `_metadata` column too."""
        source = source or self._table_config
        self._files_read = len(files)
        frame = Mount(self.context, self.delta, source, files, write=False).frame()
        return frame.select(*(sql.name(column.name) for column in source.columns))

    @classmethod
    def files_scanned(cls, frame: DataFrame, tables: Sequence[Self]) -> int:
        return sum(table._files_read for table in tables)

    def append(self, rows: DataFrame) -> None:
        self._table_config.ensure_takes_new_rows()
        with self.gathering() as table:
            table.transaction.add(table.write_files(self.arranged(rows)))

    def overwrite(self, rows: DataFrame) -> None:
        with self.gathering() as table:
            table.transaction.remove(table.transaction.files(), now_ms=now_ms())
            table.append(rows)
            table.transaction.info["operationParameters"] = {"mode": "Overwrite"}

    def overwrite_where(self, condition: str, rows: DataFrame | None) -> None:
        if rows is None:
            self.delete(condition)
            return
        self._table_config.ensure_takes_new_rows()
        with self.editing(condition) as draft:
            writer = (
                as_stored(self.arranged(rows), self._table_config)
                .write.format("delta")
                .options(**draft.options)
            )
            writer.mode("overwrite").option("replaceWhere", condition).save(draft.url)

    def qualifier(self) -> str:
        return "t"

    def merge(self, rows: DataFrame, merge: Merge) -> None:
        self._table_config.ensure_takes_new_rows()
        with self.gathering() as table:
            transaction = table.transaction
            table_config = transaction.table_config
            files = transaction.files()
            if is_small(table_config, files, rows):
                draft = Mount(self.context, self.delta, table_config, files, write=True)
                transaction.has_read = True
                transaction.add(SmallMerge(self.context, draft, table_config, merge).run(rows))
            else:
                table._merge_by_statement(rows, merge)

    def _merge_by_statement(self, rows: DataFrame, merge: Merge) -> None:
        rows.createOrReplaceTempView(source := f"{self.context.group}_rows")
        clauses = [f"WHEN MATCHED AND {merge.delete_if} THEN DELETE"] if merge.delete_if else []
        if merge.updates:
            changes = ", ".join(f"t.{name} = {value}" for name, value in merge.updates.items())
            clauses.append(f"WHEN MATCHED AND {merge.update_if} THEN UPDATE SET {changes}")
        names = ", ".join(f"t.{name}" for name in merge.inserts)
        values = ", ".join(merge.inserts.values())
        clauses.append(f"WHEN NOT MATCHED AND {merge.insert_if} THEN INSERT ({names}) VALUES ({values})")
        if merge.delete_unmatched_if:
            clauses.append(f"WHEN NOT MATCHED BY SOURCE AND {merge.delete_unmatched_if} THEN DELETE")
        with self.editing(merge.on) as draft:
            self.context.session.sql(
                f"MERGE INTO {draft.identifier} t USING {source} s ON {merge.on} {' '.join(clauses)}"
            )

    def delete(self, condition: str) -> None:
        with self.editing(condition) as draft:
            self.context.session.sql(f"DELETE FROM {draft.identifier} WHERE {condition}")

    def update(self, condition: str, assignments: Sequence[tuple[str, str]]) -> None:
        self._table_config.ensure_takes_values()
        self._ensure_required_fields_set(condition, [column for column, _ in assignments])
        changes = ", ".join(f"{column} = {value}" for column, value in assignments)
        with self.editing(condition) as draft:
            self.context.session.sql(f"UPDATE {draft.identifier} SET {changes} WHERE {condition}")

    def add_files(self, files: Sequence[Location], *, overwrite: bool) -> None:
        self._table_config.ensure_takes_new_rows()
        with self.gathering() as table:
            transaction = table.transaction
            present = table.transaction.files()
            if overwrite:
                transaction.remove(present, now_ms=now_ms())
            elif again := self.delta.locations_of(file.action for file in present).intersection(files):
                raise ConflictError(
                    f"{min(map(str, again))} is in the table already, and its rows would count twice.",
                    field="paths",
                )
            added = [footers.describe_file(self.delta, file, now_ms=now_ms()) for file in files]
            self.context.note_result(
                rows_written=sum(file.rows or 0 for file in added), files_added=len(files)
            )
            transaction.add(Actions({"operation": "WRITE"}, added=added))

    @contextmanager
    def as_one_commit(self, evolution: Evolution | None, action: str) -> Iterator["DeltaSparkTable"]:
        base = self.delta
        transaction = Transaction(
            base.writable_state().files, base.table_config, {"operation": "UPDATE SCHEMA"}
        )
        rewrites = evolution is not None and edits.needs_rewrite(base.table_config, evolution.columns)
        if evolution is not None:
            transaction.table_config = edits.with_columns(base.table_config, evolution, rewritten=rewrites)
            transaction.has_read = bool(evolution.breaking) or rewrites
        yield (table := DeltaSparkTable(self.context, base, transaction))
        old_paths = {path for path, _ in transaction.before} if rewrites else ()
        if narrow := [file for file in transaction.files() if file.key[0] in old_paths]:
            table.replace_files(
                narrow,
                self.arranged(table.read_files(narrow), transaction.table_config),
                transaction.info["operation"],
            )
        actions = transaction.squashed(base.table_config)

        def propose(current: DeltaTable) -> Proposal:
            ensure_expected_snapshot(self.context.conditions, current.version)
            if not still_applies(actions, base, current, has_read=transaction.has_read):
                self.context.catalog.job_queue.note_conflict(self.context.claim.lease)
                raise CommitFailedError("Other writers kept changing the table. Try again.")
            return Proposal(actions)

        if not actions.is_empty:
            self.context.catalog.delta.commits.commit(self.context.claim.scope, base.tabular, propose, action)

    @property
    def transaction(self) -> Transaction:
        """Of a table that `gathering` or `as_one_commit` gave."""
        return cast(Transaction, self._transaction)

    @contextmanager
    def gathering(self, action: str = "table.commit") -> Iterator["DeltaSparkTable"]:
        """This table if it is part of a larger commit, and otherwise one that commits when the block ends."""
        if self._transaction is not None:
            yield self
        else:
            with self.as_one_commit(None, action) as table:
                yield table

    @contextmanager
    def editing(self, condition: str) -> Iterator[Mount]:
        """A draft with all the table's files, for a Delta statement that changes the rows which meet `condition`."""
        with self.gathering() as table:
            transaction = table.transaction
            conf = self.context.session.conf
            named = [
                column for column in transaction.table_config.columns if sql.name(column.name) in condition
            ]
            draft = Mount(
                self.context,
                self.delta,
                transaction.table_config,
                transaction.files(),
                write=True,
                skip_by=named,
            )
            # A statement takes no options, and names a table by its path.
            settings = {**draft.options, "spark.sql.runSQLOnFiles": "true"}
            for key, value in settings.items():
                conf.set(key, value)
            yield draft
            conf.set("spark.sql.runSQLOnFiles", "false")
            transaction.has_read = True
            for actions in draft.commits():
                transaction.add(actions)

    def write_files(self, rows: DataFrame) -> Actions:
        """Data files of the rows, at least one for each of the frame's partitions. They are in no version yet."""
        draft = Mount(self.context, self.delta, self._table_config, (), write=True)
        actions = draft.write(as_stored(rows, self._table_config))
        metrics = {
            "numFiles": len(actions.added),
            "numOutputRows": sum(file.rows or 0 for file in actions.added),
            "numOutputBytes": sum(file.size for file in actions.added),
        }
        actions.info = {
            "operation": "WRITE",
            "operationParameters": {"mode": "Append", "partitionBy": "[]"},
            "operationMetrics": {name: str(value) for name, value in metrics.items()},
        }
        return actions

    def replace_files(
        self,
        old: Sequence[LoggedFile],
        new: DataFrame | Sequence[LoggedFile],
        operation: str,
        *,
        data_change: bool = False,
    ) -> None:
        """It commits on top of others' appends. Without `data_change` the rows must be the same."""
        with self.gathering() as table:
            added = table.write_files(new).added if isinstance(new, DataFrame) else new
            removed = [file.removal(now_ms=now_ms(), data_change=data_change) for file in old]
            flagged = [file.flagged(data_change=data_change) for file in added]
            table.transaction.add(Actions({"operation": operation}, added=flagged, removed=removed))

    def arranged(self, rows: DataFrame, target: TableConfiguration | None = None) -> DataFrame:
        """Each partition's rows together, so that they make few files, and in the table's sort order."""
        target = target or self._table_config
        rows = with_hidden(rows, target)
        partitions = [F.col(sql.name(partition.field.column.name)) for partition in target.partitions]
        order = [(F.desc if down else F.asc)(sql.column(chain)) for chain, down in target.sort_columns]
        if partitions:
            return rows.hint("rebalance", *partitions).sortWithinPartitions(*partitions, *order)
        return rows.orderBy(*order) if order else rows

    @property
    def _table_config(self) -> TableConfiguration:
        return self.delta.table_config if self._transaction is None else self._transaction.table_config

    def _ensure_required_fields_set(self, condition: str, assigned: Sequence[str]) -> None:
        """Refuse to set a field of a null struct that has other required fields, which Delta would leave null."""

        def is_reached(chain: Sequence[Column]) -> bool:
            return any(path.startswith(f"{sql.column(chain)}.") for path in assigned)

        for chain in types.walk(self._table_config.columns):
            parent = chain[:-1]
            if chain[-1].nullable or not any(column.nullable for column in parent) or not is_reached(parent):
                continue
            if sql.column(chain) in assigned or is_reached(chain):
                continue
            if not self.read(self.head()).where(f"({condition}) AND {sql.column(parent)} IS NULL").isEmpty():
                raise InvalidInputError(
                    f"{types.dotted(parent)} is null in a matching row, so {types.dotted(chain)}, "
                    "which is required, must be set too.",
                    field="set",
                )
