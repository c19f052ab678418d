"""Runs one query over the same table in many tenants."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from pyspark.sql import DataFrame

from catalog_store.fleet.job_kinds import FleetQueryParameters, FleetQueryResult
from catalog_store.fleet.planning import Plan
from catalog_store.jobs.kinds import CommitResult
from catalog_store.model.access import ANALYST, Caller
from catalog_store.model.names import GLOBAL_TENANT, TableName
from engine.context import JobContext
from engine.jobs.data.query import cut, row_limit, save_result
from engine.jobs.fleet.batches import BatchReader, TenantBatch
from engine.jobs.fleet.failing_tenant import naming_the_tenant
from engine.jobs.fleet.partials import GroupParts, RowParts
from engine.jobs.fleet.publishing import publish
from engine.result_files import as_transport
from engine.spark import sql
from engine.spark.conditions import condition
from engine.spark.shaping import shaped


def run(context: JobContext, parameters: FleetQueryParameters) -> FleetQueryResult | CommitResult:
    job = context.claim.job
    fleet = context.catalog.fleet
    context.time_limit = context.catalog.settings.query_timeout_seconds
    plan = fleet.planner.plan(Caller(job.owner, job.actor, ANALYST), parameters)
    matches = condition(context.checked(plan.query.filter))
    context.claim = replace(context.claim, tenant=context.catalog.tenants.global_tenant())

    reader = BatchReader(context, plan.columns)
    batches = reader.batches(plan.members)
    first = next(batches)
    second = next(batches, None)
    if second is not None:
        limit = row_limit(plan.query, capped=parameters["capped"])
        frame = _in_parts(context, plan, reader, chain([first, second], batches), matches, limit)
        return _deliver(context, parameters, plan, frame)
    with naming_the_tenant(context, reader, first), reader.rows(first) as rows:
        return _deliver(context, parameters, plan, shaped(rows.where(matches), plan.query))


def _in_parts(
    context: JobContext,
    plan: Plan,
    reader: BatchReader,
    batches: Iterable[TenantBatch],
    matches: str,
    limit: int | None,
) -> DataFrame:
    """Each batch leaves its part in a private table, so nothing of it stays in memory."""
    query = plan.query
    parts = GroupParts(query) if query.grouped else RowParts(query, limit)
    scratch = context.catalog.private_tables.create(context.claim.scope, context.claim.job.id, parts.columns)
    for batch in batches:
        with naming_the_tenant(context, reader, batch), reader.rows(batch) as rows:
            part = as_transport(parts.of_batch(rows.where(matches)), parts.columns)
            part.writeTo(context.identifier(scratch)).option("check-nullability", "false").append()
    # Bounds can be truncated or leave out NaN, so they must not answer for a minimum or maximum.
    context.session.conf.set("spark.sql.iceberg.aggregate-push-down.enabled", False)
    stored = context.session.table(context.identifier(scratch))
    return parts.combined(
        stored.selectExpr(
            *(sql.from_transport(f"c{i}", column.type) for i, column in enumerate(parts.columns))
        )
    )


def _deliver(
    context: JobContext, parameters: FleetQueryParameters, plan: Plan, frame: DataFrame
) -> FleetQueryResult | CommitResult:
    query = plan.query
    if into := parameters.get("into"):
        target = TableName(tuple(into["namespace"]), into["table"])
        report: FleetQueryResult = {**plan.report, **into, "tenant": GLOBAL_TENANT}
        return publish(context, cut(frame, query.offset, query.limit), query.columns, target, report)
    result, _ = save_result(context, frame, query, capped=parameters["capped"], most_rows=None)
    stored: FleetQueryResult = {**result, **plan.report, "stored_in": context.claim.scope.tenant.id}
    return stored
