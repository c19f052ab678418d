"""Checks a query in SQL, and has it answered."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from sqlglot import exp

from catalog_store.core import Core
from catalog_store.data.pinning import PinnedRead
from catalog_store.data.queries import (
    QueryOptions,
    QueryResult,
    count_from_metadata,
    opening_result,
    reuse_key,
)
from catalog_store.jobs.service import new_job
from catalog_store.model import types
from catalog_store.model.access import Scope
from catalog_store.model.clock import HOUR_MS, now_ms
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.limits import MAX_SQL_PARAMETER_VALUES
from catalog_store.model.names import Namespace
from catalog_store.model.records import Job
from catalog_store.model.tables import PointInTime
from catalog_store.model.types import Column
from catalog_store.sql.binders import ReadBinder
from catalog_store.sql.binding import Relation
from catalog_store.sql.job_kinds import SQL, PinnedTable, SqlParameters
from catalog_store.sql.model.guard import generate
from catalog_store.sql.model.references import plain_count_name
from catalog_store.sql.model.reuse import is_repeatable, may_name_caller


@dataclass(frozen=True, slots=True)
class SqlRequest:
    sql: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    # Of the tables that are named without one.
    namespace: Namespace = ("default",)
    as_of: int | None = None


class SqlQueries:
    def __init__(self, core: Core) -> None:
        self._core = core

    def submit(self, scope: Scope, request: SqlRequest, options: QueryOptions) -> Job:
        """The snapshots are chosen now, however long the job then waits."""
        _ensure_bindable(request.parameters)
        binder = ReadBinder(self._core, scope, request.parameters)
        query = binder.bind(request.sql, request.namespace, PointInTime(as_of_ms=request.as_of))
        for tabular in binder.found.values():
            self._core.audit_log.note_read(scope, tabular, "sql")
        reads = [relation.source for relation in binder.relations]
        pinned = [_pinned(relation) for relation in binder.relations]
        result = {
            **opening_result(reads, options),
            "snapshots": {table["name"]: table["snapshot_id"] for table in pinned},
            "named": [tabular.id for tabular in binder.found.values()],
        }
        job = replace(new_job(scope.caller, scope.tenant.id, None, SQL), result=result)
        if name := plain_count_name(query):
            counted = count_from_metadata(job, reads[0], [Column(name, types.INT64)], options)
            if counted:
                return counted
        parameters = SqlParameters(
            text=request.sql,
            sql=generate(query),
            parameters=dict(sorted(request.parameters.items())),
            reads=pinned,
            capped=options.capped,
            limited=query.args.get("limit") is not None,
        )
        key = None if options.fresh else _reuse_key(scope, query, parameters, reads)
        return self._core.queries.start(job, parameters, key)

    def result(self, scope: Scope, job: Job, *, capped: bool) -> QueryResult:
        return self._core.queries.result(scope, job, SQL.result_of(job)["named"], capped=capped)


def _pinned(relation: Relation[PinnedRead]) -> PinnedTable:
    read = relation.source
    return PinnedTable(
        id=read.table.tabular.id,
        name=str(read.table.tabular.name),
        snapshot_id=read.version.snapshot_id,
        schema_id=read.version.schema.schema_id,
        restrictions=read.restrictions,
        wanted=relation.wanted(),
    )


def _reuse_key(
    scope: Scope, query: exp.Query, parameters: SqlParameters, reads: list[PinnedRead]
) -> str | None:
    if not is_repeatable(query, parameters["parameters"]):
        return None
    caller = scope.caller.name if may_name_caller(query) else None
    # A table's text such as '12:00' is cast to a time of today.
    setting = {"tenant": scope.tenant.id, "caller": caller, "day": now_ms() // (24 * HOUR_MS)}
    # Texts that differ in their layout alone are one query.
    return reuse_key(SQL, {**parameters, "text": None, **setting}, reads)


def _ensure_bindable(parameters: Mapping[str, Any]) -> None:
    values = [one for value in parameters.values() for one in (value if isinstance(value, list) else [value])]
    if len(values) > MAX_SQL_PARAMETER_VALUES:
        raise InvalidInputError(
            f"The parameters may have {MAX_SQL_PARAMETER_VALUES:,} values.", field="parameters"
        )
    if not all(value is None or isinstance(value, str | int | Decimal) for value in values):
        raise InvalidInputError(
            "A parameter is text, a number, true, false or null, or a list of those.", field="parameters"
        )
    for name, value in parameters.items():
        members = value if isinstance(value, list) else ()
        if len({int if type(one) is Decimal else type(one) for one in members if one is not None}) > 1:
            raise InvalidInputError(
                f"The list :{name[:100]} mixes text, numbers or booleans.", field="parameters"
            )
