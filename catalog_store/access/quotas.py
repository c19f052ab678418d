"""A tenant's limits on tables and bytes. Only growth is refused, so a tenant past one can always shrink."""

from sqlalchemy import Connection

from catalog_store.access.store import tenants
from catalog_store.jobs.store import jobs
from catalog_store.model.access import Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import QuotaExceededError
from catalog_store.model.records import Tenant

# In every refusal's message, which is all of it that comes back through Spark.
OVER_QUOTA = "over its quota"


def ensure_room(connection: Connection, scope: Scope, *, tables: int = 0, size_bytes: int = 0) -> None:
    """Call it in the transaction that adds this much, before it does and before it locks any other row."""
    quota = scope.tenant.quota
    counts_tables = tables > 0 and quota.max_tables is not None
    counts_bytes = size_bytes > 0 and quota.max_bytes is not None
    if not (counts_tables or counts_bytes):
        return
    # Held until the change is stored, so that two changes cannot both take the last of the room.
    tenant = tenants.lock(connection, scope.tenant)
    quota = tenant.quota
    (has_tables, has_bytes) = tenants.stored(connection, [tenant.id])[tenant.id]
    if counts_tables and quota.max_tables is not None and has_tables + tables > quota.max_tables:
        raise QuotaExceededError(
            f"This would give {tenant.name} {has_tables + tables:,} tables, {OVER_QUOTA} of {quota.max_tables:,}.",
            field="quota.max_tables",
        )
    if counts_bytes and quota.max_bytes is not None:
        # A job is not held up by its own upload, nor by those that are queued behind it.
        staged = 0 if scope.caller.lease else jobs.staged_bytes(connection, tenant.id, now=now_ms())
        if has_bytes + staged + size_bytes > quota.max_bytes:
            raise _too_many_bytes(tenant, has_bytes, staged)


def ensure_room_to_stage(connection: Connection, scope: Scope, size_bytes: int, *, replaces: int) -> None:
    """Refuse an upload that does not fit beside the tables and the other uploads. Call it as `ensure_room`.

    `replaces` is the most that the write can remove, so that a full tenant can still overwrite a table.
    """
    if scope.tenant.quota.max_bytes is None:
        return
    tenant = tenants.lock(connection, scope.tenant)
    if tenant.quota.max_bytes is None:
        return
    _, has_bytes = tenants.stored(connection, [tenant.id])[tenant.id]
    staged = jobs.staged_bytes(connection, tenant.id, now=now_ms())
    if staged + size_bytes > max(tenant.quota.max_bytes - has_bytes, 0) + replaces:
        raise _too_many_bytes(tenant, has_bytes, staged, f"this upload of {size_bytes:,}")


def ensure_not_full(connection: Connection, scope: Scope) -> None:
    """Spares the work of a write that adds rows and is sure to be refused. The commit has the last word."""
    tenant = scope.tenant
    if tenant.quota.max_bytes is not None:
        _, has_bytes = tenants.stored(connection, [tenant.id])[tenant.id]
        if has_bytes >= tenant.quota.max_bytes:
            raise _too_many_bytes(tenant, has_bytes)


def _too_many_bytes(
    tenant: Tenant, has_bytes: int, staged: int = 0, what: str = "this"
) -> QuotaExceededError:
    queued = f" and has {staged:,} more in queued uploads" if staged else ""
    remedy = "Wait for those jobs or cancel them, delete" if staged else "Delete"
    return QuotaExceededError(
        f"{tenant.name} stores {has_bytes:,} bytes{queued}, and with {what} it would be {OVER_QUOTA} of "
        f"{tenant.quota.max_bytes:,}. {remedy} rows or tables, or have the quota raised.",
        field="quota.max_bytes",
    )
