"""What the database keeps about tenants, principals, namespaces, tables and jobs."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, TypeVar

from catalog_store.model.location import Location
from catalog_store.model.names import Namespace, TableName
from catalog_store.model.restrictions import Restriction

T = TypeVar("T")

JOBS_FOLDER = "_jobs"


def new_id() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True, slots=True)
class PageRequest:
    """`after` is the key of the last item already seen. No `size` means everything."""

    size: int | None = None
    after: str | None = None


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: Sequence[T]
    next_key: str | None


class TenantState(StrEnum):
    ACTIVE = "active"
    READ_ONLY = "read_only"
    SUSPENDED = "suspended"


@dataclass(frozen=True, slots=True)
class Quota:
    """None is no limit."""

    max_tables: int | None = None
    max_bytes: int | None = None
    requests_per_second: float | None = None
    max_running_jobs: int | None = None


@dataclass(frozen=True, slots=True)
class Tenant:
    id: str
    name: str
    state: TenantState
    properties: Mapping[str, str]
    # The tenant's folder: new tables and jobs' files go below it.
    root: Location
    allowed_locations: tuple[Location, ...]
    # The operator's `storage` settings, if any, less the keys, which are encrypted in `storage_secret`.
    storage: Mapping[str, Any] | None
    storage_secret: str | None
    created_at: int
    dropped_at: int | None = None
    purge: bool = False
    purging: bool = False
    quota: Quota = Quota()

    @property
    def any_location(self) -> Location:
        """What namespaces give as their `location`. A table that is asked for below it gets its default one."""
        return self.root / "_default"

    def job_folder(self, job_id: str) -> Location:
        return self.root / JOBS_FOLDER / job_id


@dataclass(frozen=True, slots=True)
class Usage:
    tables: int = 0
    size_bytes: int = 0
    running_jobs: int = 0
    queued_jobs: int = 0


@dataclass(frozen=True, slots=True)
class Principal:
    """`id` is the OAuth client id. One without a tenant spans them all."""

    id: str
    tenant_id: str | None
    name: str
    role: str
    created_at: int
    rotated_at: int | None = None


@dataclass(frozen=True, slots=True)
class Grant:
    """On one table or view, or else on a namespace and all below it."""

    id: str
    role: str
    namespace: Namespace
    entry_id: str | None = None
    table: str | None = None
    # A stored grant has at most one. A browser's token has its maker's, and then its own.
    restrictions: tuple[Restriction, ...] = ()
    # Such a grant allows nothing until its table is restored.
    is_on_dropped: bool = False


@dataclass(frozen=True, slots=True)
class NamespaceRecord:
    id: str
    levels: Namespace
    properties: Mapping[str, str]
    created_at: int


class Kind(StrEnum):
    TABLE = "table"
    VIEW = "view"


class TabularState(StrEnum):
    # Created with `stage-create`: it holds its location, but not its name.
    STAGED = "staged"
    LIVE = "live"
    # Seen by one job alone: an upload, a result or a draft.
    PRIVATE = "private"
    DROPPED = "dropped"
    PURGING = "purging"


GONE = (TabularState.DROPPED, TabularState.PURGING)


@dataclass(frozen=True, slots=True)
class Tabular:
    """A table or a view, without its metadata document."""

    id: str
    tenant_id: str
    name: TableName
    kind: Kind
    format: str
    state: TabularState
    # Every folder that it has ever written to, since its files stay where they were written.
    locations: tuple[Location, ...]
    metadata_location: str | None
    version: int
    created_at: int
    updated_at: int
    size_bytes: int = 0
    job_id: str | None = None
    dropped_at: int | None = None
    purge: bool = False
    # Its folders hold the files of a table that was forgotten but not purged, so they are never deleted.
    shares_folders: bool = False
    # What its other branches hold beyond `size_bytes`, which is the main line's.
    branch_bytes: int = 0

    def was_dropped_since(self, moment_ms: int) -> bool:
        """Whether it existed then, and does not now."""
        return self.state in GONE and self.created_at <= moment_ms < (self.dropped_at or 0)

    @property
    def stored_bytes(self) -> int:
        return self.size_bytes + self.branch_bytes


class JobState(StrEnum):
    # Never shown: its upload is still on its way to the warehouse, and the row lets a crash be cleaned up.
    PREPARING = "preparing"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (JobState.QUEUED, JobState.RUNNING)


class Lane(StrEnum):
    """Each lane has its own threads in a worker, so that a query never waits behind a load."""

    QUERY = "query"
    WRITE = "write"
    # Queries across tenants, and work on the catalog itself: neither takes a tenant's slot.
    FLEET = "fleet"
    CATALOG = "catalog"
    # Scans of a source's tables, which may take hours.
    SOURCE = "source"
    # Clones and exports of a tenant, likewise.
    TRANSFER = "transfer"


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    tenant_id: str | None
    entry_id: str | None
    # The name of a `JobKind`, and a `Lane`. A later release may have queued a job with others.
    kind: str
    lane: str
    # Who asked: `Caller.key` and `Caller.name`.
    owner: str
    actor: str
    created_at: int
    state: JobState = JobState.QUEUED
    result: Mapping[str, Any] | None = None
    error: Mapping[str, Any] | None = None
    progress: float = 0
    attempts: int = 0
    # The attempts that count towards giving up: none that was handed back, or that waited out an outage.
    failures: int = 0
    outage_since: int | None = None
    conflicts: int = 0
    started_at: int | None = None
    finished_at: int | None = None
    # Whether its files and private tables are gone.
    cleaned: bool = False
    # The size of its upload, which waits in the warehouse until the job ends.
    staged_bytes: int = 0
    # Set for a write that is small enough to share a Spark job: about how many bytes of rows the worker holds for it.
    shared_bytes: int | None = None
    # Queries that have the same one give the same result, so only one of them needs to run.
    reuse_key: str | None = None
    actor_spans_tenants: bool | None = None


@dataclass(frozen=True, slots=True)
class AuditRecord:
    id: int
    at: int
    actor: str
    # None for the server's own work, and in what release 0.1 recorded.
    actor_spans_tenants: bool | None
    action: str
    target: str
    refused: bool
    count: int
    details: Mapping[str, Any]
    request_id: str | None


@dataclass(frozen=True, slots=True)
class Receipt:
    """What is remembered of a request that carried an `Idempotency-Key`."""

    fingerprint: str
    details: Mapping[str, Any]
    status: int | None = None
    body: bytes | None = None
