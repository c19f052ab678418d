"""Stored changes as JSON, in either shape."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import count, repeat

import orjson
import pyarrow as pa

from catalog_store.feed.model.changes import ChangeRun, Operation, Step
from catalog_store.formats.base import Table
from catalog_store.model.clock import rfc3339
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.names import join_namespace
from catalog_store.model.types import Column
from catalog_store.rows.formats import RowFormat
from catalog_store.rows.results import WriteOptions, encode_rows

ENVELOPE = "envelope"
DELTA = "delta"
# Room for the changes of one step, in `_seq`.
_CHANGES_PER_STEP = 10**12
# What Delta calls the before and the after image of each operation.
_DELTA_TYPES = {
    Operation.DELETE: ("delete", None),
    Operation.UPDATE: ("update_preimage", "update_postimage"),
    Operation.CREATE: (None, "insert"),
    Operation.READ: (None, "insert"),
}
_DELTA_COLUMNS: Set[str] = {"_change_type", "_commit_version", "_commit_timestamp"}


@dataclass(frozen=True, slots=True)
class ChangeEncoder:
    table: Table
    shape: str
    int64_as_string: bool

    def spell(self, step: Step, run: ChangeRun, batches: Iterator[pa.RecordBatch]) -> Iterator[bytes]:
        """Each change as one object, or in Delta's shape as up to two, with a comma between."""
        before, after = (self.table.schema(i).columns for i in (step.before_schema_id, step.schema_id))
        images = self._images(batches, before, after, run.operation)
        if self.shape == ENVELOPE:
            return self._envelopes(step, run, images)
        if taken := _DELTA_COLUMNS & {column.name for column in (*before, *after)}:
            raise InvalidInputError(
                f"The table has a column {min(taken)} of its own, so it cannot take Delta's shape.",
                field="shape",
            )
        return _delta_rows(step, run, images)

    def _images(
        self,
        batches: Iterator[pa.RecordBatch],
        before: Sequence[Column],
        after: Sequence[Column],
        operation: Operation,
    ) -> Iterator[tuple[bytes, bytes]]:
        has_before, has_after = _DELTA_TYPES[operation]
        for batch in batches:
            yield from zip(
                self._rows(batch, 2, before) if has_before else repeat(b"null"),
                self._rows(batch, 2 + len(before), after) if has_after else repeat(b"null"),
                strict=False,
            )

    def _rows(self, batch: pa.RecordBatch, first: int, columns: Sequence[Column]) -> Iterator[bytes]:
        image = batch.select(range(first, first + len(columns)))
        for lines in encode_rows([image], columns, RowFormat.NDJSON, WriteOptions(self.int64_as_string)):
            yield from lines.split(b"\n")[:-1]

    def _envelopes(
        self, step: Step, run: ChangeRun, images: Iterator[tuple[bytes, bytes]]
    ) -> Iterator[bytes]:
        name = self.table.tabular.name
        source = {
            "namespace": join_namespace(name.namespace),
            "table": name.name,
            "table_id": self.table.tabular.id,
            "snapshot_id": str(step.snapshot_id),
            "schema_id": step.schema_id,
        }
        prefix = f"{step.snapshot_id}:r{step.schema_id}" if step.initial else str(step.snapshot_id)
        constant = {"_ts": str(step.committed_ms * 1_000_000), "_source": source}
        for index, (before, after) in zip(count(run.start), images):
            change = {
                "_id": f"{prefix}:{index}",
                "_seq": str(step.ordinal * _CHANGES_PER_STEP + index),
                "_op": run.operation.letter,
                "_before": orjson.Fragment(before),
                "_after": orjson.Fragment(after),
            }
            yield orjson.dumps(change | constant)


def _delta_rows(step: Step, run: ChangeRun, images: Iterator[tuple[bytes, bytes]]) -> Iterator[bytes]:
    commit = {"_commit_version": str(step.snapshot_id), "_commit_timestamp": rfc3339(step.committed_ms)}
    endings = [
        kind and b"," + orjson.dumps({"_change_type": kind} | commit)[1:]
        for kind in _DELTA_TYPES[run.operation]
    ]
    for pair in images:
        yield b",".join(row[:-1] + ending for row, ending in zip(pair, endings, strict=True) if ending)
