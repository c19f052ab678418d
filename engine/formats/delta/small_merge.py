"""Merges a few rows into a small Delta table, in one Spark task.

Delta's `MERGE` runs a dozen Spark jobs at any size: it copies its source, replays the log, finds the files to rewrite,
and then rewrites them. Here one join of the whole table finds the files and gives their rows and the change data.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

import orjson
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from catalog_store.formats.delta import properties, schemas
from catalog_store.formats.delta.actions import CHANGE_TYPE, Actions, LoggedFile
from catalog_store.formats.delta.configuration import TableConfiguration
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import LakewardError
from catalog_store.model.limits import MIB
from catalog_store.model.records import new_id
from engine.context import JobContext
from engine.formats.base import Merge
from engine.formats.delta.mounts import Mount
from engine.formats.delta.stored_rows import as_stored
from engine.spark import sql

# Beyond these, reading every column of every file in one task costs more than the jobs that it saves.
_MOST_FILES = 64
_MOST_COLUMNS = 200
_MOST_CELLS = 500_000
_MOST_BYTES = 16 * MIB
_OBSERVATION = "outcome"
_ADAPTIVE = "spark.sql.adaptive.enabled"


class _Action(StrEnum):
    """What happens to a row of the join. A source row that is not inserted has none."""

    COPY = "copy"
    UPDATE = "update"
    INSERT = "insert"
    DELETE = "delete"
    DELETE_UNMATCHED = "delete_unmatched"


def is_small(table_config: TableConfiguration, files: Sequence[LoggedFile], rows: DataFrame) -> bool:
    """Whether `SmallMerge` suits the merge. It writes no deletion vectors, and does not pad `char(n)` keys."""
    if table_config.is_active(properties.DELETION_VECTORS):
        return False
    if schemas.TEXT_LIMIT in table_config.metadata["schemaString"]:
        return False
    if len(table_config.columns) > _MOST_COLUMNS:
        return False
    if len(files) > _MOST_FILES or any(file.rows is None for file in files):
        return False
    table_rows = sum(file.rows or 0 for file in files)
    table_bytes = sum(file.size for file in files)
    if (source := _scratch_size(rows)) is None:
        return False
    source_rows, source_bytes = source
    cells = (table_rows + source_rows) * len(table_config.columns)
    return cells <= _MOST_CELLS and table_bytes + source_bytes <= _MOST_BYTES


def _scratch_size(rows: DataFrame) -> tuple[int, int] | None:
    """Return the rows and bytes of the scratch table that a frame reads. Spark's estimate ignores long values."""
    leaves = rows._jdf.queryExecution().analyzed().collectLeaves()
    if leaves.size() != 1 or leaves.head().nodeName() != "DataSourceV2Relation":
        return None
    snapshot = leaves.head().table().table().currentSnapshot()
    if snapshot is None or (size := snapshot.summary().get("total-files-size")) is None:
        return None
    return int(snapshot.summary().get("total-records")), int(size)


class SmallMerge:
    def __init__(
        self, context: JobContext, draft: Mount, table_config: TableConfiguration, merge: Merge
    ) -> None:
        """`draft` has all the table's files."""
        self._context = context
        self._draft = draft
        self._table_config = table_config
        self._merge = merge
        self._names = [sql.name(column.name) for column in table_config.columns]
        self._has_feed = table_config.is_active(properties.CHANGE_FEED)
        # No column of the table or the source starts with this.
        self._own = f"merge_{new_id()}"

    def run(self, rows: DataFrame) -> Actions:
        """Write the files, and return what a commit of them would say."""
        execution = self._output(self._observed(self._joined(rows)))._jdf.queryExecution()
        actions = self._draft.write(self._planned(execution))
        outcome = orjson.loads(execution.observedMetrics().apply(_OBSERVATION).getString(0))
        removed = self._draft.files_at(outcome["files"])
        actions.removed = [file.removal(now_ms=now_ms()) for file in removed]
        metrics = _metrics(Counter(outcome["rows"]), outcome["source_rows"], actions, removed)
        if metrics["numOutputRows"] != sum(file.rows or 0 for file in actions.added):
            raise LakewardError(
                "The merge wrote another number of rows than it counted, so it is not committed."
            )
        actions.info = {
            "operation": "MERGE",
            "operationMetrics": {name: str(value) for name, value in metrics.items()},
        }
        return actions

    def _planned(self, execution: Any) -> DataFrame:
        """Return a frame that runs this very plan. The writer would make its own, and keep what that observes."""
        session = self._context.session
        adaptive = session.conf.get(_ADAPTIVE)
        # There is no shuffle to adapt to, and planning for one takes as long as the task.
        session.conf.set(_ADAPTIVE, "false")
        tasks = execution.toRdd()
        session.conf.set(_ADAPTIVE, str(adaptive))
        schema = execution.analyzed().schema()
        return DataFrame(session._jsparkSession.internalCreateDataFrame(tasks, schema, False), session)

    def _joined(self, rows: DataFrame) -> DataFrame:
        """Join the source to the table, and give each row its action and its values before and after.

        With one partition on each side, Spark shuffles nothing.
        """
        merge = self._merge
        own = self._own
        target = self._draft.frame().selectExpr("*", f"input_file_name() AS {own}_file").coalesce(1)
        target.createOrReplaceTempView(f"{own}_target")
        rows.coalesce(1).createOrReplaceTempView(f"{own}_source")
        is_new = f"t.{own}_file IS NULL"
        is_given = f"s.{own}_given IS NOT NULL"
        action = f"""CASE
            WHEN {is_new} THEN IF({merge.insert_if}, '{_Action.INSERT}', NULL)
            WHEN NOT ({is_given})
                THEN IF({merge.delete_unmatched_if or "FALSE"}, '{_Action.DELETE_UNMATCHED}', '{_Action.COPY}')
            WHEN {merge.delete_if or "FALSE"} THEN '{_Action.DELETE}'
            WHEN {merge.update_if if merge.updates else "FALSE"} THEN '{_Action.UPDATE}'
            ELSE '{_Action.COPY}'
        END"""
        return self._context.session.sql(f"""
            SELECT /*+ COALESCE(1) */
                t.{own}_file AS file,
                t.{own}_position AS position,
                {is_given} AS is_given,
                {action} AS action,
                {self._row({})} AS before,
                CASE {action}
                    WHEN '{_Action.INSERT}' THEN {self._row(dict.fromkeys(self._names, "NULL") | dict(merge.inserts))}
                    WHEN '{_Action.UPDATE}' THEN {self._row(merge.updates)}
                END AS after
            FROM (SELECT *, monotonically_increasing_id() AS {own}_position FROM {own}_target) t
            FULL JOIN (SELECT *, TRUE AS {own}_given FROM {own}_source) s ON {merge.on}
        """)

    def _row(self, values: Mapping[str, str]) -> str:
        """Return a struct of the table's row, with these values in place of its own."""
        members = (f"{values.get(name, f't.{name}')} AS {name}" for name in self._names)
        return f"struct({', '.join(members)})"

    def _observed(self, joined: DataFrame) -> DataFrame:
        """Keep the new rows and those of files with a change, and have Spark count them as they pass."""
        changes = f"action != '{_Action.COPY}'"
        in_file = "PARTITION BY file ORDER BY position"
        whole_file = f"{in_file} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
        marked = joined.selectExpr(
            "*",
            f"bool_or({changes}) OVER ({whole_file}) AS is_written",
            f"position = lag(position) OVER ({in_file}) AS is_repeat",
            f"bool_or({changes} AND file IS NOT NULL) OVER () AS rewrites",
        )
        counts = ", ".join(f"'{action}', count_if(is_written AND action = '{action}')" for action in _Action)
        outcome = f"""to_json(named_struct(
            'files', collect_set(IF(is_written, file, NULL)), 'source_rows', count_if(is_given), 'rows', map({counts})
        )) AS outcome"""
        is_kept = "IF(is_repeat, raise_error('Several source rows match one row of the table.'), is_written)"
        return marked.observe(_OBSERVATION, F.expr(outcome)).where(is_kept)

    def _output(self, observed: DataFrame) -> DataFrame:
        """Return the rows to write. Delta puts those with a `_change_type` into change data files."""
        kinds = {
            _Action.COPY: "array(NULL)",
            _Action.UPDATE: "array(NULL)",
            _Action.INSERT: "array(NULL)",
        }
        if self._has_feed:
            kinds |= {
                _Action.UPDATE: "array(NULL, 'update_preimage', 'update_postimage')",
                # A commit that only adds files needs no change data.
                _Action.INSERT: "IF(rewrites, array(NULL, 'insert'), array(NULL))",
                _Action.DELETE: "array('delete')",
                _Action.DELETE_UNMATCHED: "array('delete')",
            }
        cases = " ".join(f"WHEN '{action}' THEN {kind}" for action, kind in kinds.items())
        exploded = observed.selectExpr(
            "before", "after", f"explode(CAST(CASE action {cases} END AS ARRAY<STRING>)) AS kind"
        )
        chosen = exploded.selectExpr(
            "IF(after IS NULL OR kind = 'update_preimage', before, after) AS row", "kind"
        )
        if not self._has_feed:
            return as_stored(chosen.selectExpr("row.*"), self._table_config)
        return as_stored(
            chosen.selectExpr("row.*", f"kind AS {CHANGE_TYPE}"), self._table_config, CHANGE_TYPE
        )


def _metrics(
    rows: Counter[str], source_rows: int, actions: Actions, removed: Sequence[LoggedFile]
) -> dict[str, int]:
    """Return the commit's `operationMetrics`, under the names that Delta's `MERGE` gives them."""
    return {
        "numSourceRows": source_rows,
        "numOutputRows": rows[_Action.COPY] + rows[_Action.UPDATE] + rows[_Action.INSERT],
        "numTargetRowsCopied": rows[_Action.COPY],
        "numTargetRowsInserted": rows[_Action.INSERT],
        "numTargetRowsUpdated": rows[_Action.UPDATE],
        "numTargetRowsMatchedUpdated": rows[_Action.UPDATE],
        "numTargetRowsDeleted": rows[_Action.DELETE] + rows[_Action.DELETE_UNMATCHED],
        "numTargetRowsMatchedDeleted": rows[_Action.DELETE],
        "numTargetRowsNotMatchedBySourceDeleted": rows[_Action.DELETE_UNMATCHED],
        "numTargetFilesAdded": len(actions.added),
        "numTargetBytesAdded": sum(file.size for file in actions.added),
        "numTargetFilesRemoved": len(removed),
        "numTargetBytesRemoved": sum(file.size for file in removed),
        "numTargetChangeFilesAdded": len(actions.changes),
    }
