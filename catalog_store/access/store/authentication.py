"""The one query behind every request: who holds the credential, the tenant it names, and perhaps a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.access.store import tenants as tenant_rows
from catalog_store.catalog.store import tabulars as tabular_rows
from catalog_store.db.hot_query import HotQuery
from catalog_store.db.json_rows import JsonRow
from catalog_store.db.schema import credentials, grants, jobs, principals, tabulars, tenants
from catalog_store.model.access import JobLease
from catalog_store.model.names import TableName, join_namespace
from catalog_store.model.records import JobState, Lane, Tabular, Tenant

_HOME = tenants.alias("home")
_HAS_GRANTS = sa.exists().where(grants.c.principal_id == principals.c.id).label("has_grants")
_WITHOUT_ENTRY = (
    *credentials.c,
    principals.c.name,
    principals.c.role,
    jobs.c.lane,
    jobs.c.entry_id,
    jobs.c.actor,
    _HOME.c.id,
    _HOME.c.dropped_at,
    _HAS_GRANTS,
    *tenants.c,
)
_ROWS = {False: JsonRow(_WITHOUT_ENTRY), True: JsonRow((*_WITHOUT_ENTRY, *tabular_rows.COLUMNS))}
_LONGEST_REMEMBERED = 4096


@dataclass(frozen=True, slots=True)
class CredentialHolder:
    """A principal, a job, or with neither, the operator."""

    principal_id: str | None
    name: str | None
    role: str | None
    tenant_id: str | None
    has_grants: bool
    lease: JobLease | None
    issued_for: str | None


@dataclass(frozen=True, slots=True)
class CredentialLookup:
    holder: CredentialHolder | None
    tenant: Tenant | None
    tabular: Tabular | None


@cache
def _query(dialect: str, with_tabular: bool) -> HotQuery:
    now = sa.bindparam("now", type_=sa.BigInteger)
    unexpired = sa.or_(credentials.c.expires_at.is_(None), credentials.c.expires_at > now)
    leased = sa.and_(
        jobs.c.state == JobState.RUNNING, jobs.c.attempts == credentials.c.attempt, jobs.c.due_at > now
    )
    source = (
        # One row even without a stored credential, since the operator's token and OIDC tokens have none.
        sa.select(sa.literal_column("1").label("one"))
        .subquery()
        .outerjoin(credentials, sa.and_(credentials.c.digest == sa.bindparam("digest"), unexpired))
        .outerjoin(principals, principals.c.id == credentials.c.principal_id)
        .outerjoin(jobs, sa.and_(jobs.c.id == credentials.c.job_id, leased))
        .outerjoin(_HOME, _HOME.c.id == sa.func.coalesce(principals.c.tenant_id, jobs.c.tenant_id))
        .outerjoin(tenants, sa.and_(tenants.c.name == sa.bindparam("tenant"), tenant_rows.IS_LIVE))
    )
    if with_tabular:
        named = sa.and_(
            tabulars.c.namespace == sa.bindparam("namespace"), tabulars.c.name == sa.bindparam("table")
        )
        source = source.outerjoin(
            tabulars, sa.and_(tabulars.c.tenant_id == tenants.c.id, named, tabular_rows.IS_LIVE)
        )
    statement = sa.select(_ROWS[with_tabular].expression(dialect)).select_from(source)
    return HotQuery(f"authenticate_{with_tabular}", statement, dialect)


def look_up(
    connection: Connection, digest: str, tenant: str, table: TableName | None, *, now: int
) -> CredentialLookup:
    parameters: dict[str, str | int] = {"digest": digest, "tenant": tenant, "now": now}
    if table:
        parameters |= {"namespace": join_namespace(table.namespace), "table": table.name}
    with_tabular = table is not None
    answer = _query(connection.dialect.name, with_tabular).scalar(connection, parameters)
    return (_remembered if len(answer) <= _LONGEST_REMEMBERED else _read)(answer, with_tabular)


def _read(answer: str, with_tabular: bool) -> CredentialLookup:
    row = _ROWS[with_tabular].read(answer)
    return CredentialLookup(
        _holder(row),
        tenant_rows.from_row(row) if row[tenants.c.id] else None,
        tabular_rows.from_row(row) if with_tabular and row[tabulars.c.id] else None,
    )


# Keyed by the database's whole answer, so it cannot be stale.
_remembered = lru_cache(maxsize=1024)(_read)


def _holder(row: Mapping[Any, Any]) -> CredentialHolder | None:
    job_id = row[credentials.c.job_id]
    lane = row[jobs.c.lane]
    if row[credentials.c.digest] is None or row[_HOME.c.dropped_at] is not None or (job_id and lane is None):
        return None
    return CredentialHolder(
        principal_id=row[credentials.c.principal_id],
        name=row[principals.c.name] or row[jobs.c.actor],
        role=row[principals.c.role],
        tenant_id=row[_HOME.c.id],
        has_grants=row[_HAS_GRANTS],
        lease=JobLease(job_id, row[credentials.c.attempt], row[jobs.c.entry_id], lane == Lane.WRITE)
        if job_id
        else None,
        issued_for=row[credentials.c.issued_for],
    )
