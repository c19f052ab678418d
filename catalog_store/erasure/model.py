"""An erasure, and how far it has come with each table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypedDict

from msgspec import Struct

from catalog_store.erasure.versions import RowVersion
from catalog_store.model.errors import ConflictError
from catalog_store.model.names import TableName

MAX_TABLES = 100
MAX_KEYS = 1_000_000


class ErasureState(StrEnum):
    RUNNING = "running"
    # All else is done, and files that a writer may be about to commit are left for a day.
    WAITING = "waiting"
    COMPLETE = "complete"
    FAILED = "failed"


class TableStep(StrEnum):
    CHECK = "check"
    ERASE = "erase"
    DONE = "done"
    # Its check failed, so no table is touched.
    REFUSED = "refused"
    FAILED = "failed"


class TableFigures(TypedDict, total=False):
    rows_erased: int
    rows_in_doubt: int
    events_erased: int
    snapshots_expired: int
    snapshots_kept: int
    refs: Sequence[str]
    files_deleted: int
    files_waiting: int


@dataclass(frozen=True, slots=True)
class ErasureTable:
    erasure_id: str
    place: int
    entry_id: str
    name: TableName
    step: TableStep
    report: TableFigures
    job_id: str | None = None
    rounds: int = 0
    error: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Erasure:
    """Its id is that of its job."""

    id: str
    tenant_id: str
    actor: str
    dry_run: bool
    force: bool
    created_at: int
    state: ErasureState = ErasureState.RUNNING
    # When the last of its tables' jobs ended.
    erased_at: int | None = None
    finished_at: int | None = None
    # When it is to be looked at next.
    due_at: int | None = 0
    out_of_reach: Sequence[Mapping[str, Any]] = ()
    tables: Sequence[ErasureTable] = ()


class Findings(Struct):
    """What decides whose the rows are, which the erasure itself goes on to delete."""

    schema_id: int
    # The matching rows' keys, as an Arrow stream.
    keys: bytes
    matches: Sequence[tuple[str, int]]
    versions: Sequence[RowVersion]


class Progress(Struct):
    """What a table's job notes before each step that a second attempt could not find out about."""

    events: int = 0
    rows_in_doubt: int = 0
    snapshots: set[int] = set()
    refs: set[str] = set()
    released: set[str] = set()
    findings: Findings | None = None


def refs_refusal(table: TableName, refs: Sequence[str]) -> ConflictError:
    return ConflictError(
        f"These branches and tags of {table} hold the rows: {', '.join(refs)}. "
        'Add "force": true to delete them, with all else that only they have.',
        field="force",
        refs=list(refs),
    )
