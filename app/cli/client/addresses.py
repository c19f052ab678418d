"""Dotted names, such as `acme.sales.orders`, and their paths in the API."""

import csv
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import click

from catalog_store.model.names import join_namespace

API = "/api/v1"


def segment(name: str) -> str:
    if name in ("", ".", ".."):
        # A client would resolve it, and so call another route.
        raise click.UsageError(f"{name!r} cannot be a name.")
    return quote(name, safe="")


def realm(tenant: str | None) -> str:
    """A tenant's path, or with none, that of what spans tenants."""
    return API if tenant is None else f"{API}/tenants/{segment(tenant)}"


@dataclass(frozen=True, slots=True)
class Address:
    tenant: str
    namespace: tuple[str, ...] = ()
    table: str | None = None

    @property
    def namespace_path(self) -> str:
        return f"{realm(self.tenant)}/namespaces/{segment(join_namespace(self.namespace))}"

    @property
    def path(self) -> str:
        return f"{self.namespace_path}/tables/{segment(self.table or '')}"

    def __str__(self) -> str:
        parts = (self.tenant, *self.namespace, *([self.table] if self.table else []))
        return ".".join(
            '"' + part.replace('"', '""') + '"' if "." in part or '"' in part else part for part in parts
        )


class Dotted(click.ParamType[Address]):
    """A part that holds a dot goes in double quotes, as in SQL."""

    def __init__(self, name: str, *, ends_in_table: bool) -> None:
        self.name = name
        self._ends_in_table = ends_in_table

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Address:
        try:
            parts = next(csv.reader([value], delimiter=".", strict=True))
        except csv.Error:
            parts = []
        if not all(parts) or len(parts) < (3 if self._ends_in_table else 1):
            self.fail(f"{value!r} is not {self.name}.", param, ctx)
        if self._ends_in_table:
            return Address(parts[0], tuple(parts[1:-1]), parts[-1])
        return Address(parts[0], tuple(parts[1:]))


TABLE = Dotted("TENANT.NAMESPACE.TABLE", ends_in_table=True)
TENANT_OR_NAMESPACE = Dotted("TENANT[.NAMESPACE]", ends_in_table=False)
table_argument = click.argument("table", type=TABLE, metavar=TABLE.name)
