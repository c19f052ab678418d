"""Checks a write and queues it for Spark. Whatever can be refused without Spark is refused here."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

from sqlalchemy import Connection

from catalog_store.access import quotas
from catalog_store.catalog import audit, idempotency
from catalog_store.catalog.formats.base import TableFormats
from catalog_store.catalog.namespaces import Namespaces
from catalog_store.data.job_kinds import (
    ADD_FILES,
    IMPORT,
    UPLOADS,
    AddFilesParameters,
    ImportParameters,
    RowChangeParameters,
    UploadParameters,
    WriteConditions,
    WriteResult,
)
from catalog_store.formats.base import Table
from catalog_store.jobs import private_tables
from catalog_store.jobs.job_steps import ensure_expected_snapshot
from catalog_store.jobs.kinds import JobKind, P
from catalog_store.jobs.private_tables import INPUT, PrivateTables, Spooled, spool_rows
from catalog_store.jobs.service import enqueue, ensure_queue_room, new_job
from catalog_store.jobs.store import jobs
from catalog_store.model import types
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import (
    AlreadyExistsError,
    InvalidInputError,
    LakewardError,
    NoSuchTableError,
    QueueFullError,
    QuotaExceededError,
    ViewExistsError,
)
from catalog_store.model.evolution import with_columns
from catalog_store.model.filter_parser import parse_filter
from catalog_store.model.limits import MIB
from catalog_store.model.location import Location
from catalog_store.model.names import TableName
from catalog_store.model.paths import ColumnPath, resolve_path
from catalog_store.model.records import Job, JobState
from catalog_store.model.tables import (
    ORIGIN_COLUMNS,
    define_table,
    ensure_definable_names,
    ensure_unreserved,
    has_origin_columns,
)
from catalog_store.model.types import Column
from catalog_store.resources import Resources
from catalog_store.rows.omissions import staged_columns
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.preview import UploadPreview, preview_upload
from catalog_store.rows.upload import Upload
from catalog_store.rows.values import convert_value

# An upload up to this size waits in the database, and its job shares a Spark job.
_MAX_SMALL_BYTES = MIB


@dataclass(frozen=True, slots=True)
class Load:
    """How rows go into a table."""

    mode: str = "append"
    filter: object = None
    # The format to create a missing table in.
    create: str | None = None
    merge_schema: bool = False
    # `ref` and `expected_snapshot_id`, where given.
    conditions: Mapping[str, Any] = field(default_factory=dict)


def bind_assignments(values: Mapping[str, Any], columns: Sequence[Column]) -> list[tuple[ColumnPath, object]]:
    """An update's `set`, with each value in the transport form."""
    bound = []
    for name, value in values.items():
        path = resolve_path(columns, name, field="set")
        if path.keys:
            raise InvalidInputError(f"A variant is set whole, so {name} cannot be.", field="set")
        if any(other.startswith(f"{name}.") for other in values) and isinstance(path.type, types.StructType):
            raise InvalidInputError(f"{name} cannot be set both whole and in part.", field="set")
        bound.append((path, convert_value(replace(path.leaf, name=name), value)))
    return bound


class Writes:
    def __init__(
        self, resources: Resources, formats: TableFormats, private: PrivateTables, namespaces: Namespaces
    ) -> None:
        self._database = resources.database
        self._formats = formats
        self._private = private
        self._namespaces = namespaces
        self._settings = resources.settings

    def target(self, scope: Scope, name: TableName, load: Load) -> Table | None:
        """Before the body is read, so that a write that cannot happen is refused at once. None is to be created."""
        try:
            table = self._formats.open(scope, name, Permission.WRITE)
        except NoSuchTableError:
            if load.create is None:
                raise
            self._formats.named(load.create)
            scope.require(Permission.WRITE, name.namespace)
            if load.mode == "upsert" or load.conditions.get("ref") not in (None, "main"):
                raise InvalidInputError(
                    "A table made from an upload has no primary key or branches yet.", field="create"
                ) from None
            ensure_expected_snapshot(load.conditions, None)
            self._ensure_not_full(scope, "append")
            return None
        _ensure_loadable(table, load)
        self._ensure_not_full(scope, load.mode)
        return table

    def upload(self, scope: Scope, name: TableName, load: Load, upload: Upload) -> Job:
        table = self.target(scope, name, load)
        known, added = _columns_for(table, load, upload)
        columns = (*known, *added)
        key = _upsert_key(table, load)
        with spool_rows(upload.batches(columns, key), staged_columns(columns, key)) as spooled:
            if table is not None:
                return self._stage(scope, table, load, upload, spooled, added)
            with self._database.write() as connection:
                # Before the table is made, so that a refusal leaves none behind.
                self._ensure_room(connection, scope, _upload_job(scope, "", load, spooled), replaces=0)
            if created := self._create(scope, name, str(load.create), columns):
                return self._stage(scope, created, load, upload, spooled, (), created=True)
        # Another request made the table first, so the rows must fit the columns that it chose.
        return self.upload(scope, name, replace(load, create=None), upload)

    def preview(self, scope: Scope, name: TableName, load: Load, upload: Upload) -> UploadPreview:
        table = self.target(scope, name, load)
        return preview_upload(upload, *_columns_for(table, load, upload), _upsert_key(table, load))

    def change_rows(
        self,
        scope: Scope,
        name: TableName,
        kind: JobKind[RowChangeParameters, WriteResult],
        request: Mapping[str, Any],
        conditions: Mapping[str, Any],
    ) -> Job:
        """`delete` or `update` by filter."""
        table = self._formats.open(scope, name, Permission.WRITE)
        _ensure_loadable(table, Load(conditions=conditions))
        parse_filter(request["filter"], table.schema().columns)
        bind_assignments(request.get("set", {}), table.schema().columns)
        return self.submit(scope, table, kind, cast(RowChangeParameters, {**request, **conditions}))

    def import_files(
        self, scope: Scope, name: TableName, request: Mapping[str, Any], conditions: Mapping[str, Any]
    ) -> Job:
        table = self._formats.open(scope, name, Permission.WRITE)
        # The allowed locations may hold any of the tenant's tables.
        scope.require(Permission.READ)
        _ensure_loadable(table, Load(request["mode"], conditions=conditions))
        self._ensure_not_full(scope, request["mode"])
        ReadOptions(**request.get("options", {}))
        for path in request["paths"]:
            importable(scope, path)
        return self.submit(scope, table, IMPORT, cast(ImportParameters, {**request, **conditions}))

    def add_files(
        self, scope: Scope, name: TableName, request: Mapping[str, Any], conditions: Mapping[str, Any]
    ) -> Job:
        table = self._formats.open(scope, name, Permission.WRITE)
        _ensure_loadable(table, Load(request["mode"], conditions=conditions))
        locations = [Location.parse(path, field="paths") for path in request["paths"]]
        if len(set(locations)) < len(locations):
            raise InvalidInputError("A file is named twice.", field="paths")
        for location in locations:
            if not any(folder.contains(location.parent) for folder in table.tabular.locations):
                raise InvalidInputError(
                    f"{location} is not in the table's location, {table.location}.", field="paths"
                )
        return self.submit(scope, table, ADD_FILES, cast(AddFilesParameters, {**request, **conditions}))

    def submit(self, scope: Scope, table: Table, kind: JobKind[P, Any], parameters: P) -> Job:
        job = new_job(scope.caller, scope.tenant.id, table.tabular.id, kind)
        with self._database.write() as connection:
            ensure_queue_room(connection, job, self._settings)
            _record(connection, scope, table, job)
            return enqueue(connection, job, {**parameters, "schema_id": table.schema().schema_id})

    def _ensure_not_full(self, scope: Scope, mode: str) -> None:
        if mode != "overwrite":
            with self._database.read() as connection:
                quotas.ensure_not_full(connection, scope)

    def _create(
        self, scope: Scope, name: TableName, table_format: str, columns: Sequence[Column]
    ) -> Table | None:
        quiet = scope.without_request_key()
        with suppress(AlreadyExistsError):
            self._namespaces.create(quiet, name.namespace, {})
        try:
            return self._formats.named(table_format).create(quiet, name, define_table(columns))
        except ViewExistsError:
            raise
        except AlreadyExistsError:
            return None

    def _stage(
        self,
        scope: Scope,
        table: Table,
        load: Load,
        upload: Upload,
        spooled: Spooled,
        added: Sequence[Column],
        *,
        created: bool = False,
    ) -> Job:
        additions = [{"name": column.name, "type": str(column.type)} for column in added]
        columns = with_columns(table.schema(), additions).columns
        job = _upload_job(scope, table.tabular.id, load, spooled)
        replaces = 0 if load.mode == "append" else table.tabular.stored_bytes
        parameters: UploadParameters = {
            **cast(WriteConditions, load.conditions),
            "mode": load.mode,
            "filter": load.filter,
            "schema_id": table.schema().schema_id,
            "add": additions,
            "given": upload.given_columns(columns),
            "omitted": upload.omitted_fields(columns),
            "created": created,
            "small": _is_small(load, spooled) and not added and table.takes_arrow_writes(),
        }
        if created and "expected_snapshot_id" in parameters:
            # A Delta table has a snapshot from the start.
            parameters["expected_snapshot_id"] = table.branch_head(None)
        if parameters["small"]:
            job = replace(job, shared_bytes=spooled.decoded_bytes)
            content = spooled.path.read_bytes()
            with self._enqueuing(scope, job, parameters, replaces=replaces) as connection:
                jobs.insert_input(connection, job.id, content)
                _record(connection, scope, table, job, digest=upload.digest)
            return job
        with self._preparing(scope, job, parameters, replaces=replaces):
            scratch = self._private.build(
                scope, job.id, spooled.columns, [self._private.store_file(scope, job.id, spooled)], name=INPUT
            )
            with self._database.write() as connection:
                private_tables.insert(connection, scratch)
                _record(connection, scope, table, job, digest=upload.digest)
                return jobs.update(connection, job.id, state=JobState.QUEUED)

    def _ensure_room(self, connection: Connection, scope: Scope, job: Job, *, replaces: int) -> None:
        ensure_queue_room(connection, job, self._settings)
        quotas.ensure_room_to_stage(connection, scope, job.staged_bytes, replaces=replaces)

    @contextmanager
    def _enqueuing(
        self, scope: Scope, job: Job, parameters: UploadParameters, *, replaces: int
    ) -> Iterator[Connection]:
        """Store the job, if its tenant has room for it, in a transaction that the caller may add to."""
        try:
            with self._database.write() as connection:
                self._ensure_room(connection, scope, job, replaces=replaces)
                enqueue(connection, job, parameters)
                yield connection
        except (QueueFullError, QuotaExceededError):
            if parameters["created"]:
                # `Cleanup` drops a table that was made for a job which never ran.
                with self._database.write() as connection:
                    enqueue(
                        connection, replace(job, state=JobState.PREPARING, finished_at=now_ms()), parameters
                    )
            raise

    @contextmanager
    def _preparing(
        self, scope: Scope, job: Job, parameters: UploadParameters, *, replaces: int
    ) -> Iterator[None]:
        """The job's row comes before its files, so that cleanup finds them whatever happens here."""
        with self._enqueuing(scope, replace(job, state=JobState.PREPARING), parameters, replaces=replaces):
            pass
        try:
            yield
        except LakewardError:
            with suppress(LakewardError), self._database.write() as connection:
                jobs.abandon_preparing(connection, now=now_ms(), job_id=job.id)
            raise


def _columns_for(
    table: Table | None, load: Load, upload: Upload
) -> tuple[Sequence[Column], Sequence[Column]]:
    """Return the table's columns, and those that the upload adds."""
    known = table.schema().columns if table else ()
    added = upload.infer_columns(known) if table is None or load.merge_schema else ()
    if table is None and has_origin_columns(added):
        added = tuple(replace(column, type=ORIGIN_COLUMNS.get(column.name, column.type)) for column in added)
    (ensure_unreserved if table else ensure_definable_names)(added)
    columns = (*known, *added)
    if not columns:
        raise InvalidInputError("The upload has no columns to make a table from.", field="create")
    upload.ensure_types_apply(columns)
    parse_filter(load.filter, columns)
    return known, added


def _upsert_key(table: Table | None, load: Load) -> Sequence[str]:
    return table.schema().primary_key if table and load.mode == "upsert" else ()


def _is_small(load: Load, spooled: Spooled) -> bool:
    size = max(spooled.decoded_bytes, spooled.path.stat().st_size)
    return load.mode != "overwrite" and spooled.rows > 0 and size <= _MAX_SMALL_BYTES


def _upload_job(scope: Scope, table_id: str, load: Load, spooled: Spooled) -> Job:
    return replace(
        new_job(scope.caller, scope.tenant.id, table_id, UPLOADS[load.mode]),
        result=WriteResult(rows_written=spooled.rows),
        staged_bytes=spooled.path.stat().st_size if spooled.rows else 0,
    )


def importable(scope: Scope, path: str) -> Location:
    location = Location.parse(path, field="paths")
    if not any(folder.contains(location) for folder in scope.tenant.allowed_locations):
        raise InvalidInputError(
            f"{path} is not in the tenant's allowed_locations, which the operator sets.", field="paths"
        )
    return location


def _record(connection: Connection, scope: Scope, table: Table, job: Job, **details: str) -> None:
    audit.append(
        connection,
        scope.caller,
        scope.tenant.id,
        "job.submit",
        table.tabular.name,
        kind=job.kind,
        job_id=job.id,
    )
    idempotency.keep_receipt(connection, scope.caller, job_id=job.id, **details)


def _ensure_loadable(table: Table, load: Load) -> None:
    ensure_expected_snapshot(load.conditions, table.branch_head(load.conditions.get("ref")))
    if load.filter is not None and load.mode != "overwrite":
        raise InvalidInputError("A filter bounds only mode=overwrite.", field="filter")
    if load.mode == "upsert" and not table.schema().primary_key:
        raise InvalidInputError(f"{table.tabular.name} has no primary_key to upsert by.", field="mode")
