"""`lakeward table`: definitions and history."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import click

from app.cli.client import output
from app.cli.client.addresses import TENANT_OR_NAMESPACE, Address, realm, table_argument
from app.cli.client.connection import Connection, RefusalError
from app.cli.client.options import DocumentFile, calls_api, given, pairs_option, point_in_time
from catalog_store.model.names import join_namespace

format_option = click.option("--format", "table_format", type=click.Choice(["iceberg", "delta"]))


@click.group("table")
def tables() -> None:
    """Define, inspect, roll back and maintain tables."""


def _tables_below(api: Connection, place: Address) -> Iterator[Any]:
    if place.namespace:
        yield from api.items(f"{place.namespace_path}/tables")
    parent = given(parent=join_namespace(place.namespace) or None)
    for child in api.items(f"{realm(place.tenant)}/namespaces", **parent):
        yield from _tables_below(api, Address(place.tenant, tuple(child["levels"])))


@tables.command("list")
@click.argument("place", type=TENANT_OR_NAMESPACE, metavar=TENANT_OR_NAMESPACE.name)
@calls_api
def list_all(api: Connection, place: Address) -> None:
    """List the tables of a tenant, or of a namespace and all below it."""
    output.listing(
        _tables_below(api, place),
        *("namespace", "name", "format", "size_bytes", "updated_at"),
        empty=f"{place} has no tables yet: make one with `lakeward load TABLE FILE --create`.",
    )


@tables.command()
@table_argument
@calls_api
def show(api: Connection, table: Address) -> None:
    """Show a table's definition and size."""
    described = api.call("GET", table.path)
    if output.wants_json():
        output.as_json(described)
        return
    columns = described.pop("columns")
    output.record(described)
    click.echo()
    output.listing(columns, "name", "type", "nullable", "doc", empty="It has no columns.")


@tables.command()
@table_argument
@pairs_option("--column", "columns", metavar="NAME=TYPE", help="Such as amount='decimal(10,2)'.")
@click.option("--partition-by", multiple=True, help="A column, or a transform such as 'day(ts)'.")
@click.option("--sort-by", multiple=True)
@click.option("--primary-key", multiple=True)
@pairs_option("--property", "properties")
@format_option
@click.option("--file", type=DocumentFile(), help="The definition, as YAML or JSON. Options go on top.")
@calls_api
def create(
    api: Connection,
    table: Address,
    columns: Mapping[str, str],
    table_format: str | None,
    file: Mapping[str, Any] | None,
    **layout: Any,
) -> None:
    """Make a table, and its namespace if that is missing."""
    options = given(name=table.table, columns=_columns(columns), format=table_format, **layout)
    _ensure_namespace(api, table)
    output.done(
        api.call("POST", f"{table.namespace_path}/tables", {**(file or {}), **options}), f"Made {table}."
    )


@tables.command()
@table_argument
@click.argument("location")
@format_option
@click.option("--omit-property", "omit_properties", multiple=True, help="Leave out one that is refused.")
@click.option("--dry-run", is_flag=True, help="Check the table, and change nothing.")
@calls_api
def register(api: Connection, table: Address, table_format: str | None, **request: Any) -> None:
    """Take over a table from its folder, or an Iceberg metadata file. Any other catalog must stop writing to it."""
    found = register_table(api, table, given(format=table_format, **request))
    output.done(found, f"{table} can be registered." if request["dry_run"] else f"Registered {table}.")


def register_table(api: Connection, table: Address, request: Mapping[str, Any]) -> Any:
    """Its namespace is made if that is missing, once the table is known to be fit."""
    path = f"{table.namespace_path}/register"
    checked = api.rehearse("POST", path, {**request, "name": table.table, "dry_run": True})
    if request["dry_run"]:
        return checked
    _ensure_namespace(api, table)
    return api.call("POST", path, {**request, "name": table.table})


def _ensure_namespace(api: Connection, table: Address) -> None:
    try:
        api.call("GET", table.namespace_path)
    except RefusalError:
        api.call("POST", f"{realm(table.tenant)}/namespaces", {"name": table.namespace})


def _columns(types: Mapping[str, str]) -> tuple[dict[str, str], ...]:
    return tuple({"name": name, "type": kind} for name, kind in types.items())


@tables.command()
@table_argument
@pairs_option("--add", "add", metavar="NAME=TYPE")
@pairs_option("--rename", "rename", metavar="OLD=NEW")
@pairs_option("--change-type", "change_type", metavar="NAME=TYPE")
@click.option("--parse-json", multiple=True, metavar="NAME", help="Parse its text as JSON, into a variant.")
@click.option("--make-optional", multiple=True, metavar="NAME")
@click.option("--make-required", multiple=True, metavar="NAME")
@click.option("--drop", multiple=True, metavar="NAME")
@click.option("--migrate", is_flag=True, help="Allow a breaking change.")
@click.option("--dry-run", is_flag=True)
@calls_api
def alter(api: Connection, table: Address, add: Mapping[str, str], **change: Sequence[str]) -> None:
    """Change a table's columns."""
    result = api.run(f"{table.path}/schema", given(add=_columns(add), **change), method="PATCH")
    if output.wants_json():
        output.as_json(result)
        return
    output.listing(result["columns"], "name", "type", "nullable", empty="It has no columns.")
    for breakage in result["breaking"]:
        output.note(f"Breaking, for {breakage['column']}: {breakage['reason']}")


@tables.command()
@table_argument
@click.option("--purge", is_flag=True, help="Delete its files too, once it can no longer be restored.")
@calls_api
def drop(api: Connection, table: Address, purge: bool) -> None:
    """Drop a table. That can be undone for some days."""
    output.done(api.call("DELETE", table.path, purge=purge), f"Dropped {table}.")


@tables.command()
@table_argument
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@calls_api
def snapshots(api: Connection, table: Address, limit: int) -> None:
    """List a table's snapshots, newest first."""
    output.listing(
        islice(api.items(f"{table.path}/snapshots"), limit),
        *("snapshot_id", "committed_at", "operation", "added_rows", "total_rows"),
        empty=f"Nothing has been written to {table} yet.",
    )


@tables.command()
@table_argument
@point_in_time
@click.option("--force", is_flag=True, help="Part a mirror table from its source.")
@calls_api
def rollback(api: Connection, table: Address, point: Mapping[str, str], force: bool) -> None:
    """Make an earlier snapshot current again."""
    snapshot = api.call("POST", f"{table.path}/rollback", {**point, **given(force=force or None)})
    output.done(snapshot, f"{table} is at snapshot {snapshot['snapshot_id']}.")
