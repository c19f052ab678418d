"""Finds which of a key's differing rows was written first or last, from the table's history.

A row's place in today's files says nothing once they have been compacted. So the rows are looked up, by their
content, in the files that they were first written to.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from catalog_store.formats.base import LiveFile, Table
from catalog_store.maintenance.model.duplicates import FIRST, Deduplication
from catalog_store.maintenance.model.origins import Origin, find_origins
from catalog_store.model.errors import ConflictError
from catalog_store.model.tables import FileDiff, Snapshot
from engine.formats.rewriter import Rewriter
from engine.jobs.maintenance.fingerprints import row_hash
from engine.spark import sql

# A moment is a commit's number times this, plus a position in a file.
_POSITIONS = 2**40
_FOREVER = 2**62


class WriteOrder:
    """Its frames call the key's columns `k0`, `k1` and so on, and a row's hash `content`."""

    def __init__(self, rewriter: Rewriter, rule: Deduplication, target_bytes: int) -> None:
        self._rewriter = rewriter
        self._rule = rule
        self._target_bytes = target_bytes
        self.key = [f"k{index}" for index in range(len(rule.key))]
        self.key_values = [
            F.expr(sql.column(path.chain)).alias(name) for name, path in zip(self.key, rule.key, strict=True)
        ]
        columns = rewriter.table.schema().columns
        self.content = F.expr(row_hash(column.name for column in columns)).alias("content")

    def winners(self, versions: DataFrame, files: Sequence[LiveFile]) -> DataFrame:
        """Return the key and `content` of each row that stays, or raise if one cannot be told.

        `versions` has each key's differing contents, with the number of `copies` that the files hold of each.
        """
        spans = self._rewriter.persisted(self._spans(versions, files))
        turn = F.row_number().over(Window.partitionBy(*self.key).orderBy(F.desc("surely"), "content"))
        ranked = spans.withColumn("turn", turn)
        verdicts = ranked.groupBy(*self.key).agg(
            F.expr("max(IF(turn = 1, surely, NULL)) > max(IF(turn > 1, possibly, NULL))").alias("known")
        )
        if (unknown := verdicts.where("NOT known").first()) is not None:
            raise self._unknown_order(unknown)
        return ranked.where("turn = 1").select(*self.key, "content")

    def _spans(self, versions: DataFrame, files: Sequence[LiveFile]) -> DataFrame:
        """How far each version's best copy `surely` and `possibly` lies towards the end that is kept."""
        writes = self._writes(files).join(versions.select(*self.key), self.key, "left_semi")
        # Nothing orders the files of one commit.
        together = Window.partitionBy(*self.key, "commit")
        is_ordered = F.col("in_order") & (F.min("file").over(together) == F.max("file").over(together))
        start = F.col("commit") * _POSITIONS
        exact = start + F.col("position")
        earliest = F.when(is_ordered, exact).when(F.col("is_load"), start).otherwise(-_FOREVER)
        latest = F.when(is_ordered, exact).otherwise(start + _POSITIONS - 1)
        low, high = (-latest, -earliest) if self._rule.keep == FIRST else (earliest, latest)
        moments = writes.select(*self.key, "content", low.alias("low"), high.alias("high"))
        found = moments.groupBy(*self.key, "content").agg(
            F.sort_array(F.collect_list("low")).alias("lows"), F.max("high").alias("high")
        )
        # Some copies may have been deleted since. At worst, those that remain are the least favoured ones.
        surely = F.expr("get(lows, CAST(copies - 1 AS INT))")
        return versions.join(found, [*self.key, "content"], "left").select(
            *self.key,
            "content",
            F.coalesce(surely, F.lit(-_FOREVER)).alias("surely"),
            F.when(surely.isNotNull(), F.col("high")).otherwise(_FOREVER).alias("possibly"),
        )

    def _writes(self, files: Sequence[LiveFile]) -> DataFrame:
        """The rows of the files' origins, each with its commit, file and position."""
        rewriter = self._rewriter
        history = _history(rewriter.table, rewriter.maintenance.head)
        origins = find_origins((file.path for file in files), history, self._is_load)
        frames = []
        for rows in self._read(origins, files):
            path, position = rewriter.whereabouts(rows)
            frames.append(
                rows.select(*self.key_values, self.content, path.alias("path"), position.alias("position"))
            )
        keeps_order = not rewriter.may_be_sorted()
        described = pa.table(
            {
                "path": [origin.path for origin in origins],
                "file": range(len(origins)),
                "commit": [origin.commit for origin in origins],
                "is_load": [origin.is_load for origin in origins],
                "in_order": [origin.is_load and keeps_order for origin in origins],
            }
        )
        described_frame = rewriter.context.session.createDataFrame(described)
        return reduce(DataFrame.union, frames).join(F.broadcast(described_frame), "path").drop("path")

    def _read(self, origins: Sequence[Origin], files: Sequence[LiveFile]) -> Iterator[DataFrame]:
        replaced: defaultdict[int, set[str]] = defaultdict(set)
        current = set()
        for origin in origins:
            if origin.replaced_by is None:
                current.add(origin.path)
            else:
                replaced[origin.replaced_by].add(origin.path)
        if current:
            yield self._rewriter.read([file for file in files if file.path in current], self._target_bytes)
        if replaced:
            yield self._rewriter.read_replaced(replaced, self._target_bytes)

    def _is_load(self, snapshot: Snapshot) -> bool:
        if snapshot.operation == "append" or snapshot.parent_id is None:
            return True
        # A migration overwrites the table too, with rows that are not new.
        same_schema = self._rewriter.table.snapshot(snapshot.parent_id).schema_id == snapshot.schema_id
        return same_schema and self._rewriter.replaces_all_rows(snapshot)

    def _unknown_order(self, key: Sequence[object]) -> ConflictError:
        shown = ", ".join(
            f"{path} = {str(value)[:100]}" for path, value in zip(self._rule.key, key, strict=False)
        )
        end = "first" if self._rule.keep == FIRST else "last"
        tied = "" if self._rule.order_by is None else f" have the same {self._rule.order_by} and"
        return ConflictError(
            f"The rows with {shown}{tied} differ, and the table does not show which was written {end}: they came "
            "in one write that was split or sorted, were rewritten, or are older than its history. Nothing was "
            'changed. Give an order_by that tells them apart, or "keep": "any" if either will do.',
            field="keep",
        )


def _history(table: Table, snapshot_id: int | None) -> Iterator[tuple[Snapshot, FileDiff]]:
    """The snapshot and its ancestors with their changes, for as far back as those are known."""
    retained = {snapshot.snapshot_id for snapshot in table.snapshots()}
    while snapshot_id is not None:
        snapshot = table.snapshot(snapshot_id)
        if snapshot.parent_id is not None and snapshot.parent_id not in retained:
            return
        yield snapshot, table.diff(snapshot.parent_id, snapshot_id)
        snapshot_id = snapshot.parent_id
