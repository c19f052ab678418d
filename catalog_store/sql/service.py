"""Checks a query in SQL, queues it for Spark, and reads its result back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from catalog_store.catalog.store import tabulars
from catalog_store.core import Core
from catalog_store.data.queries import QueryResult
from catalog_store.jobs.service import enqueue, ensure_queue_room, new_job
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.limits import MAX_SQL_PARAMETER_VALUES
from catalog_store.model.names import Namespace
from catalog_store.model.records import Job
from catalog_store.model.tables import PointInTime
from catalog_store.sql.binding import Binder
from catalog_store.sql.job_kinds import SQL, SqlParameters, SqlResult
from catalog_store.sql.model.guard import ensure_shallow, generate, parse_query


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
        self._database = core.resources.database

    def submit(
        self, scope: Scope, request: SqlRequest, *, capped: bool, presentation: Mapping[str, Any]
    ) -> Job:
        """The snapshots are chosen now, however long the job then waits."""
        _ensure_bindable(request.parameters)
        query = parse_query(request.sql)
        binder = Binder(self._core, scope, request.parameters)
        binder.bind(query, request.namespace, PointInTime(as_of_ms=request.as_of))
        ensure_shallow(query)
        parameters = SqlParameters(
            text=request.sql,
            sql=generate(query),
            parameters=request.parameters,
            reads=binder.reads,
            capped=capped,
            limited=query.args.get("limit") is not None,
        )
        job = new_job(scope.caller, scope.tenant.id, None, SQL)
        with self._database.write() as connection:
            ensure_queue_room(connection, job, self._core.settings)
            return enqueue(connection, replace(job, result=SqlResult(presentation=presentation)), parameters)

    def result(self, scope: Scope, job: Job, *, capped: bool) -> QueryResult:
        with self._database.read() as connection:
            found = [tabulars.find_by_id(connection, scope, one["id"]) for one in SQL.result_of(job)["reads"]]
        scope.require_somewhere(Permission.READ)
        for tabular in filter(None, found):
            # The caller may have lost a table since it asked.
            scope.require_on(Permission.READ, tabular)
        return self._core.queries.stored_result(scope.tenant if all(found) else None, job, capped=capped)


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
