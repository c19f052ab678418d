"""Decides which tenants a query reads, at which snapshots and with which columns, from metadata alone."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, TypeVar

from catalog_store.core import Core
from catalog_store.fleet import store as fleet
from catalog_store.fleet.job_kinds import FleetQueryResult
from catalog_store.fleet.model import columns
from catalog_store.fleet.model.filters import TenantFilter, parse_unbound
from catalog_store.formats.base import Table
from catalog_store.model import types
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.errors import LakewardError, NoSuchTableError, NoSuchTenantError
from catalog_store.model.filters import EVERYTHING, Filter
from catalog_store.model.names import TableName, is_tenant_name
from catalog_store.model.query import Query, bind_query
from catalog_store.model.records import Tabular
from catalog_store.model.tables import PointInTime, SchemaVersion, TableVersion
from catalog_store.model.types import Column
from catalog_store.rows.transport import arrow_schema

T = TypeVar("T")
# Planning a tenant mostly waits for its storage.
_THREADS = 8
_UNOPENED = TableVersion(None, SchemaVersion(0, (), ()))


class Skip(StrEnum):
    NO_TABLE = "no_table"
    SUSPENDED = "suspended"
    NO_SNAPSHOT = "no_snapshot"


@dataclass(frozen=True, slots=True)
class Member:
    """A tenant's part in a query. It does not hold the table, since all tenants' metadata may not fit in memory."""

    scope: Scope
    tabular: Tabular
    version: TableVersion = _UNOPENED
    # Bound to the tenant's own columns.
    filter: Filter = EVERYTHING
    files_total: int = 0
    files_matched: int = 0

    @property
    def name(self) -> str:
        return self.scope.tenant.name


@dataclass(frozen=True, slots=True)
class Plan:
    query: Query
    # The merged columns that the query uses.
    columns: tuple[Column, ...]
    # Those with files to read.
    members: Sequence[Member]
    # `stats`, `skipped` and `missing_columns`, as the result shows them.
    report: FleetQueryResult


def blamed(error: LakewardError, tenant: str) -> LakewardError:
    message = f"Tenant {tenant}: {error.message}"
    return LakewardError.from_record({**error.to_record(), "message": message, "tenant": tenant})


@contextmanager
def on_behalf_of(member: Member) -> Iterator[None]:
    try:
        yield
    except LakewardError as error:
        raise blamed(error, member.name) from error


def for_each(members: Sequence[Member], work: Callable[[Member], T]) -> list[T]:
    """The first tenant by name that fails ends it."""

    def run(member: Member) -> T:
        with on_behalf_of(member):
            return work(member)

    with ThreadPoolExecutor(_THREADS) as threads:
        return list(threads.map(run, members))


class Planner:
    def __init__(self, core: Core) -> None:
        self._database = core.resources.database
        self._formats = core.formats

    def open(self, member: Member) -> Table:
        return self._formats.open_found(member.scope, member.tabular)

    def roster(self, caller: Caller, request: Mapping[str, Any]) -> tuple[list[Member], dict[str, Skip]]:
        """The tenants that have the table, and why each of the others cannot take part."""
        caller.require(Permission.READ_ALL)
        table = TableName(tuple(request["namespace"]), request["table"])
        named = request.get("tenants")
        with self._database.read() as connection:
            found = fleet.tables_named(connection, table, named and set(filter(is_tenant_name, named)))
        if absent := set(named or ()) - {tenant.name for tenant, _ in found}:
            raise NoSuchTenantError(f"Tenant does not exist: {min(absent)[:100]}", field="tenants")
        members = []
        skipped = {}
        for tenant, tabular in found:
            scope = Scope(caller, tenant)
            if named:
                scope.require(Permission.READ)
            if tabular is None:
                skipped[tenant.name] = Skip.NO_TABLE
            elif not scope.can_on(Permission.READ, tabular):
                skipped[tenant.name] = Skip.SUSPENDED
            else:
                members.append(Member(scope, tabular))
        if not members:
            raise NoSuchTableError(f"None of the tenants that can be read has the table {table}.")
        return members, skipped

    def plan(self, caller: Caller, request: Mapping[str, Any]) -> Plan:
        holders, skipped = self.roster(caller, request)
        tenants_total = len(holders) + len(skipped)
        # A tenant that the filter rules out by name is never opened, and so cannot fail the query.
        by_name = TenantFilter(parse_unbound(request.get("filter")))
        skipped = {name: reason for name, reason in skipped.items() if by_name.admits(name)}
        admitted = [member for member in holders if by_name.admits(member.name)]
        members = opened = self._pinned(admitted, request.get("as_of_ms"))
        if request.get("as_of_ms") is not None:
            members = [member for member in opened if member.version.snapshot_id is not None]
            skipped |= {m.name: Skip.NO_SNAPSHOT for m in opened if m.version.snapshot_id is None}

        # Even an empty result has columns.
        query = _bound(request, members or opened or self._pinned(holders[:1], None))
        by_columns = TenantFilter(query.filter)
        members = for_each(members, lambda member: self._pruned(member, by_columns))
        scanned = [member for member in members if member.files_matched]
        report: FleetQueryResult = {
            "stats": {
                "tenants_total": tenants_total,
                "tenants_scanned": len(scanned),
                "files_total": sum(member.files_total for member in members),
                "files_scanned": sum(member.files_matched for member in members),
            },
            "skipped": [{"tenant": name, "reason": reason} for name, reason in sorted(skipped.items())],
            "missing_columns": _missing_columns(query, members),
        }
        return Plan(query, columns.top_columns(columns.used_paths(query)), scanned, report)

    def _pinned(self, members: Sequence[Member], as_of_ms: int | None) -> list[Member]:
        # Most tenants have the same schema, which is then kept once.
        schemas: dict[SchemaVersion, SchemaVersion] = {}

        def pin(member: Member) -> Member:
            version = _version_at(table := self.open(member), as_of_ms)
            schema = schemas.setdefault(version.schema, version.schema)
            return replace(member, tabular=table.tabular, version=replace(version, schema=schema))

        return for_each(members, pin)

    def _pruned(self, member: Member, row_filter: TenantFilter) -> Member:
        own = row_filter.within(member.name, member.version.schema.columns)
        total, matched, _ = self.open(member).plan_json(member.version.snapshot_id, own)
        return replace(member, filter=own, files_total=total, files_matched=matched)


def _version_at(table: Table, as_of_ms: int | None) -> TableVersion:
    """A table had no rows before its first snapshot. One whose history has expired may have had, and so fails."""
    earliest = table.earliest_as_of_ms()
    if as_of_ms is not None and (earliest is None or as_of_ms < earliest):
        history = table.snapshots()
        is_whole = not history or history[-1].parent_id is None
        if is_whole and all(snapshot.committed_ms > as_of_ms for snapshot in history):
            return TableVersion(None, table.schema())
    return table.resolve(PointInTime(as_of_ms=as_of_ms))


def _bound(request: Mapping[str, Any], members: Sequence[Member]) -> Query:
    schemas: dict[tuple[Column, ...], str] = {}
    for member in members:
        schemas.setdefault(member.version.schema.columns, member.name)
    merged = columns.merge(schemas)
    query = bind_query(request, merged.columns)
    used = columns.top_columns(columns.used_paths(query))
    for column in used:
        if column.name in merged.conflicts:
            raise merged.conflicts[column.name]
    # Refuses a type that we cannot carry.
    arrow_schema(used)
    return query


def _missing_columns(query: Query, members: Sequence[Member]) -> list[dict[str, Any]]:
    schemas = Counter(member.version.schema.columns for member in members)
    paths = {types.dotted(p.chain): p for p in columns.used_paths(query) if p.chain[0] != columns.TENANT}
    lacking = {
        name: sum(count for schema, count in schemas.items() if columns.own_chain(schema, path) is None)
        for name, path in paths.items()
    }
    return [{"column": name, "tenants": count} for name, count in lacking.items() if count]
