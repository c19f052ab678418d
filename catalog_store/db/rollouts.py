"""What each rollout has done to each tenant."""

from collections.abc import Sequence
from dataclasses import fields

import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.db.database import upsert
from catalog_store.db.queries import fetch_page
from catalog_store.db.schema.tenancy import rollout_reports
from catalog_store.model.records import Page, PageRequest
from catalog_store.model.tenancy.reports import RolloutStatus, TenantOutcome

_NAMES = tuple(field.name for field in fields(TenantOutcome))
_reports = rollout_reports.c


def _from_row(row: RowMapping) -> TenantOutcome:
    return TenantOutcome(**{name: row[name] for name in _NAMES} | {"status": RolloutStatus(row["status"])})


def record(connection: Connection, job_id: str, outcomes: Sequence[TenantOutcome]) -> None:
    """An outcome that is final stays: it was stored with its change, even if the database never confirmed that."""
    statement = upsert(connection, rollout_reports)
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=["job_id", "tenant"],
            set_={name: statement.excluded[name] for name in _NAMES},
            where=_reports.status == RolloutStatus.STARTED.value,
        ),
        [{"job_id": job_id, **{name: getattr(outcome, name) for name in _NAMES}} for outcome in outcomes],
    )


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
