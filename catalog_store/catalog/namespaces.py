from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from catalog_store.access.store import tenants
from catalog_store.catalog import audit
from catalog_store.catalog.lookup import existing_namespace
from catalog_store.catalog.store import namespaces, tabulars
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import (
    AlreadyExistsError,
    InvalidInputError,
    NamespaceNotEmptyError,
    UnprocessableError,
)
from catalog_store.model.expected_ids import Resource
from catalog_store.model.limits import MAX_PROPERTIES
from catalog_store.model.names import Namespace, ensure_namespace, show_namespace
from catalog_store.model.records import NamespaceRecord, Page, PageRequest, new_id
from catalog_store.resources import Resources


@dataclass(frozen=True, slots=True)
class PropertyChange:
    namespace: NamespaceRecord
    updated: Sequence[str]
    removed: Sequence[str]
    missing: Sequence[str]


class Namespaces:
    def __init__(self, resources: Resources) -> None:
        self._database = resources.database

    def create(self, scope: Scope, levels: Namespace, properties: Mapping[str, str]) -> NamespaceRecord:
        """Missing parents are made too."""
        scope.require(Permission.DEFINE, ensure_namespace(levels))
        _ensure_few_enough(properties)
        record = NamespaceRecord(new_id(), levels, properties, now_ms())
        with self._database.write() as connection:
            tenants.lock(connection, scope.tenant)
            existing = namespaces.find(connection, scope, levels)
            # An upload with `create` comes here, and must not bring back a namespace that it expected to find.
            scope.caller.ensure_expected(Resource.NAMESPACE, levels, existing.id if existing else None)
            if existing:
                raise AlreadyExistsError(f"Namespace already exists: {show_namespace(levels)}")
            make_missing(connection, scope, levels[:-1])
            namespaces.insert(connection, scope, record)
            audit.append_with_receipt(
                connection, scope.caller, scope.tenant.id, "namespace.create", show_namespace(levels)
            )
        return record

    def get(self, scope: Scope, levels: Namespace) -> NamespaceRecord:
        with self._database.read() as connection:
            return _as_seen(scope, existing_namespace(connection, scope, levels))

    def list(self, scope: Scope, parent: Namespace | None, page: PageRequest) -> Page[NamespaceRecord]:
        """The children of `parent`, where `()` is the top. With None, the namespaces at every depth."""
        with self._database.read() as connection:
            if parent:
                existing_namespace(connection, scope, parent)
            found = namespaces.list_visible(connection, scope, parent, page)
        return Page([_as_seen(scope, record) for record in found.items], found.next_key)

    def change_properties(
        self, scope: Scope, levels: Namespace, updates: Mapping[str, str], removals: Sequence[str]
    ) -> PropertyChange:
        if both := sorted(updates.keys() & set(removals)):
            raise UnprocessableError(f"Cannot both set and remove: {', '.join(both)}")
        with self._database.write() as connection:
            tenants.lock(connection, scope.tenant)
            record = existing_namespace(connection, scope, levels)
            scope.require(Permission.DEFINE, levels)
            removed = record.properties.keys() & set(removals)
            properties = {
                key: value for key, value in record.properties.items() if key not in removed
            } | dict(updates)
            _ensure_few_enough(properties)
            namespaces.set_properties(connection, scope, record, properties)
            audit.append_with_receipt(
                connection, scope.caller, scope.tenant.id, "namespace.update", show_namespace(levels)
            )
        missing = sorted(set(removals) - removed)
        return PropertyChange(
            replace(record, properties=properties), sorted(updates), sorted(removed), missing
        )

    def drop(self, scope: Scope, levels: Namespace) -> None:
        with self._database.write() as connection:
            tenants.lock(connection, scope.tenant)
            record = existing_namespace(connection, scope, levels)
            scope.require(Permission.DEFINE, levels)
            if tabulars.any_live(connection, scope, levels) or namespaces.has_children(
                connection, scope, levels
            ):
                raise NamespaceNotEmptyError(f"Namespace {show_namespace(levels)} is not empty.")
            namespaces.delete(connection, scope, record)
            audit.append_with_receipt(
                connection, scope.caller, scope.tenant.id, "namespace.drop", show_namespace(levels)
            )


def make_missing(connection: Connection, scope: Scope, levels: Namespace) -> None:
    """The namespace and its parents. Hold the tenant's lock."""
    for depth in range(1, len(levels) + 1):
        if not namespaces.find(connection, scope, levels[:depth]):
            namespaces.insert(connection, scope, NamespaceRecord(new_id(), levels[:depth], {}, now_ms()))


def _as_seen(scope: Scope, record: NamespaceRecord) -> NamespaceRecord:
    """A namespace that merely leads to a grant shows its name alone."""
    return record if scope.can(Permission.DESCRIBE, record.levels) else replace(record, properties={})


def _ensure_few_enough(properties: Mapping[str, str]) -> None:
    if len(properties) > MAX_PROPERTIES:
        raise InvalidInputError(f"There can be at most {MAX_PROPERTIES:,} properties.", field="properties")
