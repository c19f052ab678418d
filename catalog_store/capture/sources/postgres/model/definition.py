"""What the operator asks of a source."""

import re
from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct

from catalog_store.capture.model.events import Destination
from catalog_store.capture.routing.model import DEFAULT_TENANT_NAME, Creation, TenantNaming
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.names import GLOBAL_TENANT, Namespace, ensure_new_tenant_name

PUBLIC = "public"
# These decide where rows are, and which slot has their changes.
FIXED_FIELDS = (
    *("tenant", "tenant_column", "tenant_per_schema", "tenant_name"),
    *("namespace", "format", "publication", "slot"),
)


class Definition(Struct, frozen=True):
    # With none, all of `public`, or for a tenant per schema, all of the other schemas.
    tables: tuple[str, ...] = ()
    tenant: str | None = None
    tenant_column: str | None = None
    tenant_per_schema: bool = False
    tenant_name: str = DEFAULT_TENANT_NAME
    create_tenants: bool = False
    template: str | None = None
    shared_tables: tuple[str, ...] = ()
    exclude_tables: tuple[str, ...] = ()
    exclude_columns: tuple[str, ...] = ()
    publication: str | None = None
    slot: str | None = None
    namespace: Namespace = ("default",)
    format: str = "iceberg"
    paused: bool = False

    @property
    def naming(self) -> TenantNaming:
        return TenantNaming(self.tenant_name)

    @property
    def destination(self) -> Destination:
        return Destination(self.namespace, format=self.format)

    def creation(self, source_name: str) -> Creation | None:
        return Creation(f"source {source_name}", self.template) if self.create_tenants else None

    def ensure_valid(self) -> None:
        if sum(map(bool, (self.tenant, self.tenant_column, self.tenant_per_schema))) != 1:
            raise InvalidInputError(
                "Give exactly one of `tenant`, `tenant_column` and `tenant_per_schema`.",
                field="tenant_column",
            )
        TenantNaming(self.tenant_name)
        if self.tenant:
            ensure_new_tenant_name(self.tenant, field="tenant")
            if self.tenant_name != DEFAULT_TENANT_NAME:
                raise InvalidInputError("With one tenant, `tenant_name` has no use.", field="tenant_name")
        if self.template and not self.create_tenants:
            raise InvalidInputError("A template is for new tenants: add `create_tenants`.", field="template")
        if lone := [entry for entry in self.exclude_columns if "." not in entry]:
            raise InvalidInputError(f"Name the column {lone[0]} as table.column.", field="exclude_columns")

    def wants(self, schema: str, table: str) -> bool:
        if _matches_any(self.exclude_tables, schema, table):
            return False
        if _matches_any(self.shared_tables, schema, table):
            return True
        if self.tables:
            return _matches_any(self.tables, schema, table)
        return (schema == PUBLIC) != self.tenant_per_schema

    def named_tables(self) -> set[str]:
        """Return the tables that are asked for by name and not by a pattern, each with its schema."""
        named = {qualified(entry) for entry in (*self.tables, *self.shared_tables) if "*" not in entry}
        return {name for name in named if self.wants(*name.split(".", 1))}

    def fixed_route(self, schema: str, table: str, *, has_tenants_rows: bool) -> str | None:
        """Return the route of all the table's rows, or None if each has its own."""
        # Every tenant can be given `global` to read, so a pattern is not enough to put their own rows there.
        shared = [entry for entry in self.shared_tables if "*" not in entry or not has_tenants_rows]
        if _matches_any(shared, schema, table):
            return GLOBAL_TENANT
        return self.naming.route_of(schema) if self.tenant_per_schema else self.tenant

    def exclusion_of(self, schema: str, table: str, column: str) -> str | None:
        """Return the entry of `exclude_columns` that names the column. One with no schema holds in all."""
        names = (f"{table}.{column}", f"{schema}.{table}.{column}")
        return next((e for e in self.exclude_columns if any(map(_pattern(e).fullmatch, names))), None)


def qualified(entry: str) -> str:
    return entry if "." in entry else f"{PUBLIC}.{entry}"


def _matches_any(entries: Iterable[str], schema: str, table: str) -> bool:
    return any(_pattern(qualified(entry)).fullmatch(f"{schema}.{table}") for entry in entries)


@lru_cache(maxsize=4096)
def _pattern(entry: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, entry.split("*"))), re.DOTALL)
