"""What each rollout has done to each tenant."""

from collections.abc import Sequence
from dataclasses import fields, replace

import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.db.database import upsert
from catalog_store.db.queries import fetch_page
from catalog_store.model.records import Page, PageRequest
from catalog_store.templates.model.reports import RolloutStatus, TenantOutcome
from catalog_store.templates.schema import rollout_reports

_NAMES = tuple(field.name for field in fields(TenantOutcome))
_reports = rollout_reports.c
_FORGET_STARTED = sa.delete(rollout_reports).where(
    _reports.job_id == sa.bindparam("job"),
    _reports.tenant == sa.bindparam("name"),
    _reports.status == RolloutStatus.STARTED,
)


def _from_row(row: RowMapping) -> TenantOutcome:
    return replace(TenantOutcome(**{name: row[name] for name in _NAMES}), status=RolloutStatus(row["status"]))


def record(connection: Connection, job_id: str, outcomes: Sequence[TenantOutcome]) -> None:
    """An outcome that is final stays: it was stored with its change, even if the database never confirmed that."""
    connection.execute(_FORGET_STARTED, [{"job": job_id, "name": outcome.tenant} for outcome in outcomes])
    rows = [{"job_id": job_id, **{name: getattr(outcome, name) for name in _NAMES}} for outcome in outcomes]
    connection.execute(upsert(connection, rollout_reports).on_conflict_do_nothing(), rows)


def list_outcomes(
    connection: Connection, job_id: str, page: PageRequest, status: str | None = None
) -> Page[TenantOutcome]:
    query = sa.select(rollout_reports).where(_reports.job_id == job_id)
    query = query if status is None else query.where(_reports.status == status)
    return fetch_page(connection, query, _reports.tenant, page, _from_row)


def count(connection: Connection, job_id: str) -> dict[str, int]:
    """By status."""
    query = sa.select(_reports.status, sa.func.count()).where(_reports.job_id == job_id)
    return dict(connection.execute(query.group_by(_reports.status)).all())
