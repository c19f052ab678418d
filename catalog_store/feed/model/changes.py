"""What the change feed is made of."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from enum import IntEnum

from catalog_store.capture.model.tables import ROW_ID, SOURCE
from catalog_store.model import types
from catalog_store.model.tables import SchemaVersion
from catalog_store.model.types import Column

_CAPTURED_KEY = (SOURCE.name, ROW_ID.name)


class Operation(IntEnum):
    """In the order that a commit's changes come in, which frees a unique value before it is used again."""

    DELETE = 0
    UPDATE = 1
    CREATE = 2
    READ = 3

    @property
    def letter(self) -> str:
        return self.name[0].lower()


OPERATIONS = {operation.letter: operation for operation in Operation}


@dataclass(frozen=True, slots=True)
class Step:
    """One commit, or else the rows of its snapshot, with which a feed can start."""

    snapshot_id: int
    parent_id: int | None
    # Grows from each commit to the next.
    ordinal: int
    committed_ms: int
    schema_id: int
    # It differs only in a migration, whose earlier rows cannot be read with the new schema.
    before_schema_id: int
    # The operations that it may hold, as far as the metadata tells.
    possible: tuple[int, ...]
    # About how many rows it reads, where the writer counted.
    rows: int = 0
    initial: bool = False

    @property
    def key(self) -> str:
        """Steps with the same key have the same changes, in the same order."""
        return f"{'rows' if self.initial else 'commit'}:{self.snapshot_id}:{self.schema_id}"

    @property
    def migrates(self) -> bool:
        return self.before_schema_id != self.schema_id


@dataclass(frozen=True, slots=True)
class ChangeRun:
    """Consecutive changes of one step, which all have the same operation."""

    operation: Operation
    start: int
    end: int


def runs_of(counts: Sequence[int], wanted: Set[Operation], read: int) -> Iterator[ChangeRun]:
    """The wanted changes past those already read, given how many there are of each operation."""
    end = 0
    for operation, count in zip(Operation, counts, strict=True):
        start = max(end, read)
        end = end + count
        if operation in wanted and start < end:
            yield ChangeRun(operation, start, end)


def key_of(schema: SchemaVersion) -> tuple[str, ...]:
    """What makes a removed row and an added one an update. A table may have nothing."""
    names = {column.name for column in schema.columns}
    return schema.primary_key or (_CAPTURED_KEY if names.issuperset(_CAPTURED_KEY) else ())


def stored_columns(before: SchemaVersion, after: SchemaVersion) -> tuple[Column, ...]:
    """A stored change: the number of its step in the job, its operation, then both images."""
    images = (Column(column.name, column.type) for column in (*before.columns, *after.columns))
    return (Column("step", types.INT32), Column("operation", types.INT32), *images)
