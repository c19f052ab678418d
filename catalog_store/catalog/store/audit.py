"""The audit log."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.db.database import upsert_for
from catalog_store.db.queries import fetch_page
from catalog_store.db.schema import audit, jobs
from catalog_store.model.records import AuditRecord, Page, PageRequest

# Starts the key of a counted record that is no refusal.
USE = "use|"
_APPEND = sa.insert(audit)
_APPEND_FOR_JOB = _APPEND.values(
    actor_spans_tenants=sa.select(jobs.c.actor_spans_tenants)
    .where(jobs.c.id == sa.bindparam("job_id"))
    .scalar_subquery()
)


def append(connection: Connection, record: Mapping[str, Any]) -> None:
    connection.execute(_APPEND, {**record, "count": 1})


def append_for_job(connection: Connection, record: Mapping[str, Any], job_id: str) -> None:
    """A job's token does not say what kind of actor asked for the job."""
    values = {name: value for name, value in record.items() if name != "actor_spans_tenants"}
    connection.execute(_APPEND_FOR_JOB, {**values, "count": 1, "job_id": job_id})


@cache
def _counting(dialect: str) -> sa.Insert:
    statement = upsert_for(dialect, audit)
    total = audit.c["count"] + statement.excluded["count"]
    return statement.on_conflict_do_update(index_elements=["refusal_key"], set_={"count": total})


def add_counts(connection: Connection, records: Sequence[Mapping[str, Any]]) -> None:
    connection.execute(_counting(connection.dialect.name), records)


def _from_row(row: RowMapping) -> AuditRecord:
    values = {
        name: row[name]
        for name in (
            "id",
            "at",
            "actor",
            "actor_spans_tenants",
            "action",
            "target",
            "count",
            "details",
            "request_id",
        )
    }
    key = row["refusal_key"]
    return AuditRecord(**values, refused=key is not None and not key.startswith(USE))


def list_audit(
    connection: Connection, tenant_id: str | None, page: PageRequest, equal: Mapping[str, str]
) -> Page[AuditRecord]:
    query = sa.select(audit).filter_by(**equal).where(audit.c.tenant_id == tenant_id)
    return fetch_page(connection, query, audit.c.id, page, _from_row)


def details_since(connection: Connection, tenant_id: str, actions: Collection[str], moment: int) -> list[Any]:
    chosen = (audit.c.tenant_id == tenant_id, audit.c.action.in_(actions), audit.c.at > moment)
    return list(connection.scalars(sa.select(audit.c.details).where(*chosen).order_by(audit.c.id)))
