"""`lakeward tenant adopt`: registers the tables of another Iceberg catalog."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from app.cli.client import output
from app.cli.client.addresses import Address, realm
from app.cli.client.connection import Connection, RefusalError
from app.cli.client.options import calls_api, given, pairs_option
from app.cli.client.tables import register_table
from catalog_store.formats.iceberg.properties import is_refused
from catalog_store.model.names import show_namespace

if TYPE_CHECKING:
    from pyiceberg.catalog import Catalog

_WARNING = (
    "The old catalog must stop writing to these tables, and must neither maintain nor purge them: "
    "each catalog would delete files that the other needs."
)
_SUCCESSES = ("registered", "would register", "already here")


@click.command()
@click.argument("name")
@click.option(
    "--from-catalog",
    "uri",
    metavar="URL",
    required=True,
    help="A REST catalog's, or any `uri` that PyIceberg takes.",
)
@pairs_option("--catalog-property", "properties", help="For PyIceberg, such as warehouse=… or type=glue.")
@click.option("--omit-refused-properties", is_flag=True, help="Leave out table properties such as s3.region.")
@click.option("--dry-run", is_flag=True, help="Check each table, and change nothing.")
@calls_api
def adopt(
    api: Connection,
    name: str,
    uri: str,
    properties: Mapping[str, str],
    omit_refused_properties: bool,
    dry_run: bool,
) -> None:
    """Register all the tables of another Iceberg catalog in a tenant. No data is copied. Fails if any is left out."""
    # It takes a second to import, which no other command should pay.
    from pyiceberg.catalog import load_catalog

    api.call("GET", realm(name))
    try:
        old = load_catalog("adopted", **{"uri": uri, **properties})
        identifiers = list(_tables_below(old, ()))
    except Exception as error:
        raise click.ClickException(f"The catalog cannot be read: {_first_line(error)}") from None
    output.note(_WARNING)
    adoption = _Adoption(api, old, omits=omit_refused_properties, dry_run=dry_run)
    reports = [adoption.report_on(Address(name, tuple(levels), table)) for *levels, table in identifiers]
    output.listing(reports, "namespace", "table", "status", "note", empty="The catalog has no tables.")
    if left := sum(report["status"] not in _SUCCESSES for report in reports):
        raise click.ClickException(f"Left out: {output.count(left, 'table')}. Mend that, and run this again.")


class _Adoption:
    def __init__(self, api: Connection, old: "Catalog", *, omits: bool, dry_run: bool) -> None:
        self._api = api
        self._old = old
        self._omits = omits
        self._dry_run = dry_run

    def report_on(self, address: Address) -> dict[str, Any]:
        try:
            status, note = self._adopt(address)
        except RefusalError as refusal:
            status, note = "refused", refusal.error["message"]
        except click.ClickException:
            raise
        except Exception as error:
            # Each kind of catalog and of storage has errors of its own.
            status, note = "unreadable", _first_line(error)
        return {
            "namespace": show_namespace(address.namespace),
            "table": address.table,
            "status": status,
            "note": note,
        }

    def _adopt(self, address: Address) -> tuple[str, str | None]:
        identifier = (*address.namespace, str(address.table))
        table = self._old.load_table(identifier)
        if (ours := self._find(address.path)) is not None:
            if ours["location"].rstrip("/") != table.location().rstrip("/"):
                return "refused", "The tenant has another table of this name."
            return self._compared(address, table.metadata.current_snapshot_id, "already here", None)
        refused = sorted(filter(is_refused, table.properties))
        if refused and not self._omits:
            return "refused", f"Add --omit-refused-properties to leave out: {', '.join(refused)}."
        note = f"Left out: {', '.join(refused)}." if refused else None
        request = given(
            location=table.metadata_location, omit_properties=refused or None, dry_run=self._dry_run
        )
        register_table(self._api, address, request)
        if self._dry_run:
            return "would register", note
        return self._compared(
            address, self._old.load_table(identifier).metadata.current_snapshot_id, "registered", note
        )

    def _compared(
        self, address: Address, snapshot_id: int | None, status: str, note: str | None
    ) -> tuple[str, str | None]:
        if snapshot_id is None or self._find(f"{address.path}/snapshots/{snapshot_id}") is not None:
            return status, note
        return "diverged", (
            "The old catalog's current snapshot is not here. Unless it has expired here, that catalog has written "
            "since: stop it, drop the table here without --purge, and adopt again."
        )

    def _find(self, path: str) -> Any:
        try:
            return self._api.call("GET", path)
        except RefusalError as refusal:
            if refusal.status != 404:
                raise
        return None


def _tables_below(catalog: "Catalog", namespace: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if namespace:
        yield from catalog.list_tables(namespace)
    for child in catalog.list_namespaces(namespace):
        # A catalog with no nested namespaces may list the parent, or all of them, again.
        if len(child) > len(namespace):
            yield from _tables_below(catalog, child)


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"
