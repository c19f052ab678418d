"""The step before the intake: finds or makes each row's tenant, and shows the rows that wait for theirs."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from catalog_store.access.store import tenant_names
from catalog_store.capture.model.events import MAX_SEQUENCE
from catalog_store.capture.routing import queues, routes
from catalog_store.capture.routing.model import (
    Creation,
    Queue,
    QueuedPart,
    Route,
    UnroutedRow,
    can_have_tenant,
)
from catalog_store.core import Core
from catalog_store.db.queries import in_lots
from catalog_store.model.access import OPERATOR, Caller
from catalog_store.model.errors import (
    CommitStateUnknownError,
    InvalidInputError,
    LakewardError,
    NotFoundError,
)
from catalog_store.model.names import GLOBAL_TENANT
from catalog_store.model.records import Page, PageRequest

# Makes a tenant, given who asks, its name and its fields.
Provision = Callable[[Caller, str, Mapping[str, Any]], object]
# Told, in the transaction that binds them, of the routes that get their first tenant and of those that get another.
OnBind = Callable[[Connection, Sequence[Route], Sequence[Route]], None]
_PAGE_KEY = re.compile(r"([0-9]{1,18})\.([0-9]{1,9})")


class Routing:
    def __init__(self, core: Core, provision: Provision, has_template: Callable[[str], bool]) -> None:
        self._has_template = has_template
        self._database = core.resources.database
        self._tenants = core.tenants
        self._provision = provision

    def ensure_template(self, name: str | None) -> None:
        if name is not None and not self._has_template(name):
            raise InvalidInputError(f"Template does not exist: {name}", field="template")

    def resolve(
        self, router_id: str, names: Collection[str], creation: Creation | None, on_bind: OnBind | None = None
    ) -> dict[str, Route]:
        """Return the routes of these names. With `creation`, a tenant that has never existed is made."""
        with self._database.read() as connection:
            found = routes.named(connection, router_id, names)
        unsettled = sorted(name for name in names if name not in found or not found[name].is_live)
        for lot in in_lots(unsettled):
            if bindings := self._find_tenants(router_id, lot, found, creation):
                found |= self._bind(router_id, bindings, on_bind)
        return found

    def bind_new_tenants(self, router_id: str, on_bind: OnBind | None = None) -> None:
        """Bind the routes whose tenants someone else has made since."""
        with self._database.read() as connection:
            names = routes.with_new_tenant(connection, router_id)
        self.resolve(router_id, names, None, on_bind)

    def list_unrouted(
        self, router_id: str, page: PageRequest, rows_of: Callable[[Queue, QueuedPart], Sequence[UnroutedRow]]
    ) -> Page[UnroutedRow]:
        """Newest first."""
        through, skipped = _read_key(page.after)
        items: list[UnroutedRow] = []
        with self._database.read() as connection:
            for queue, part in queues.newest_first(connection, router_id, through):
                start = skipped if part.id == through else 0
                rows = rows_of(queue, part)[::-1][start:]
                room = (page.size or MAX_SEQUENCE) - len(items)
                items += rows[:room]
                if len(rows) > room:
                    return Page(items, f"{part.id}.{start + room}")
        return Page(items, None)

    def _find_tenants(
        self, router_id: str, names: Sequence[str], known: Mapping[str, Route], creation: Creation | None
    ) -> dict[str, tuple[str | None, str | None]]:
        """Return, for each route that is new or changes, a tenant's id and the reason why it has none."""
        if GLOBAL_TENANT in names:
            self._tenants.global_tenant()
        with self._database.read() as connection:
            tenant_ids = routes.live_tenant_ids(connection, names)
            unbound = [
                name
                for name in names
                if name not in tenant_ids
                and can_have_tenant(name)
                and not (name in known and known[name].tenant_id)
            ]
            since = routes.router_created_at(connection, router_id)
            for name in unbound:
                if changes := tenant_names.changes_since(connection, name, since):
                    tenant_ids[name] = changes[-1].tenant_id
        missing = [name for name in unbound if name not in tenant_ids]
        errors = {name: self._create(name, creation) for name in missing} if creation else {}
        if errors:
            with self._database.read() as connection:
                tenant_ids |= routes.live_tenant_ids(connection, missing)
        return {
            name: (tenant_ids.get(name), errors.get(name))
            for name in names
            if name in tenant_ids
            or name not in known
            or errors.get(name, known[name].error) != known[name].error
        }

    def _create(self, name: str, creation: Creation) -> str | None:
        """Return why the tenant cannot be made, which must stop no other."""
        caller = Caller(f"source:{creation.actor}", creation.actor, OPERATOR)
        try:
            self._provision(caller, name, {"template": creation.template} if creation.template else {})
        except CommitStateUnknownError:
            raise
        except LakewardError as error:
            return f"It could not be made: {error.message}"
        return None

    def _bind(
        self, router_id: str, bindings: Mapping[str, tuple[str | None, str | None]], on_bind: OnBind | None
    ) -> dict[str, Route]:
        with self._database.write() as connection:
            if not routes.lock_router(connection, router_id):
                raise NotFoundError("The source has been dropped.")
            before = {
                name: route.tenant_id for name, route in routes.named(connection, router_id, bindings).items()
            }
            # Someone else may have bound a route meanwhile.
            if changes := {name: new for name, new in bindings.items() if new[0] or not before.get(name)}:
                routes.save(connection, router_id, changes)
            after = routes.named(connection, router_id, bindings)
            bound = [
                route
                for route in after.values()
                if route.is_live and route.tenant_id != before.get(route.name)
            ]
            if on_bind and bound:
                first = [route for route in bound if not before.get(route.name)]
                on_bind(connection, first, [route for route in bound if before.get(route.name)])
        return after


def _read_key(key: str | None) -> tuple[int, int]:
    """Return the id of a page's first part, and how many of its rows earlier pages had."""
    if key is None:
        return MAX_SEQUENCE, 0
    if not (match := _PAGE_KEY.fullmatch(key)):
        raise InvalidInputError("This page token is not from this list.", field="page_token")
    return int(match[1]), int(match[2])
