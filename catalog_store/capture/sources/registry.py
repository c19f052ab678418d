"""The sources of a tenant's changes, and which of them have a socket open on any server."""

from dataclasses import replace
from threading import Lock

from sqlalchemy import Connection

from catalog_store.capture.model.records import ANY_OFFSET, CaptureSource
from catalog_store.capture.store import accounts, sources
from catalog_store.catalog import audit
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import ForbiddenError, InvalidInputError, NotFoundError
from catalog_store.model.names import ensure_name
from catalog_store.model.records import Page, PageRequest, new_id
from catalog_store.resources import Resources

_RENEW_MS = 20_000
# The sockets of a server that was killed count for this long.
_ALIVE_MS = 3 * _RENEW_MS


def alive_since() -> int:
    return now_ms() - _ALIVE_MS


def open_for_sending(connection: Connection, scope: Scope, source_id: str) -> CaptureSource:
    """Its batch numbers span the tenant, so one who may write only a part of that cannot use another's."""
    source = sources.open_named(connection, scope.tenant.id, source_id)
    if source.owner not in (None, scope.caller.key) and not scope.can(Permission.WRITE):
        raise ForbiddenError(
            f"The source {source_id} is another principal's: choose another id, or have it deleted."
        )
    return replace(source, owner=source.owner or scope.caller.key)


class Sources:
    def __init__(self, resources: Resources) -> None:
        self._database = resources.database
        self._server_id = new_id()
        self._open_ids = set[str]()
        self._renewed_at = now_ms()
        self._renewing = Lock()

    def list(self, scope: Scope, page: PageRequest) -> Page[CaptureSource]:
        """Sources span the tenant, so one who sees only a part of it sees none."""
        if not scope.can(Permission.DESCRIBE):
            return Page([], None)
        with self._database.read() as connection:
            return sources.list_all(connection, scope.tenant.id, page, alive_since=alive_since())

    def get(self, scope: Scope, source_id: str) -> CaptureSource:
        with self._database.read() as connection:
            return _existing(connection, scope, source_id)

    def reset(self, scope: Scope, source_id: str, *, delete: bool = False) -> CaptureSource:
        """What it has sent stays, and all that it sends from now on is newer."""
        scope.require(Permission.WRITE)
        with self._database.write() as connection:
            accounts.lock(connection, scope.tenant.id)
            old = _existing(connection, scope, source_id)
            source = replace(
                CaptureSource(old.id) if delete else old,
                epoch=old.epoch + 1,
                last_batch=None,
                last_sequence=None,
                log=_next_log(old),
            )
            sources.save(connection, scope.tenant.id, source, deleted=delete)
            action = "source.delete" if delete else "source.reset"
            audit.append_with_receipt(connection, scope.caller, scope.tenant.id, action, source_id)
        return source

    def connect(self, scope: Scope, socket_id: str, source_id: str, shard: str | None) -> CaptureSource:
        ensure_name(source_id, field="sourceDoId")
        tenant_id = scope.tenant.id
        now = now_ms()
        self._open_ids.add(socket_id)
        with self._database.write() as connection:
            accounts.lock(connection, tenant_id)
            old = open_for_sending(connection, scope, source_id)
            source = replace(old, shard=shard or old.shard, seen_at=now, connected=True)
            sources.save(connection, tenant_id, source)
            sources.add_socket(
                connection,
                socket_id,
                tenant_id=tenant_id,
                source=source_id,
                server_id=self._server_id,
                seen_at=now,
            )
        return source

    def disconnect(self, socket_id: str) -> None:
        if socket_id in self._open_ids:
            self._open_ids.discard(socket_id)
            with self._database.write() as connection:
                sources.remove_socket(connection, socket_id)

    def keep_alive(self) -> None:
        """Every socket calls this often, and now and then one of them renews all of this server's."""
        with self._renewing:
            if now_ms() - self._renewed_at < _RENEW_MS:
                return
            self._renewed_at = now_ms()
        with self._database.write() as connection:
            sources.renew_sockets(connection, self._server_id, tuple(self._open_ids), now=now_ms())


def _next_log(source: CaptureSource) -> dict[str, int | None]:
    """Where we give the sequences, they go on from the old ones, so that a new snapshot can replace the rows."""
    highest = source.highest_sequence
    open_snapshot = ANY_OFFSET if source.log is None else source.log.get("open_snapshot")
    return {"highest": highest, "shift": highest + 1, "open_snapshot": open_snapshot}


def _existing(connection: Connection, scope: Scope, source_id: str) -> CaptureSource:
    try:
        name = ensure_name(source_id, field="source")
        found = sources.find(connection, scope.tenant.id, name, alive_since=alive_since())
    except InvalidInputError:
        found = None
    if found is None or not scope.can(Permission.DESCRIBE):
        raise NotFoundError(f"Source does not exist: {source_id}")
    return found
