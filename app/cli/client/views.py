"""`lakeward view`."""

import sys

import click

from app.cli.client import output
from app.cli.client.addresses import TENANT_OR_NAMESPACE, Address, Dotted, segment
from app.cli.client.connection import Connection
from app.cli.client.options import calls_api

_VIEW = Dotted("TENANT.NAMESPACE.VIEW", ends_in_table=True)
_address = click.argument("address", type=_VIEW, metavar=_VIEW.name)


def _path(address: Address) -> str:
    return f"{address.namespace_path}/views/{segment(address.table or '')}"


@click.group()
def view() -> None:
    """Name a query, for SQL and engines to read as a table."""


@view.command("list")
@click.argument("address", type=TENANT_OR_NAMESPACE, metavar="TENANT.NAMESPACE")
@calls_api
def list_all(api: Connection, address: Address) -> None:
    """List a namespace's views."""
    if not address.namespace:
        raise click.UsageError("Give a namespace too, as TENANT.NAMESPACE.")
    views = api.items(f"{address.namespace_path}/views")
    output.listing(
        views, "name", "updated_at", empty="There are no views yet: make one with `lakeward view set`."
    )


@view.command("set")
@_address
@click.argument("text", metavar="SQL")
@calls_api
def put(api: Connection, address: Address, text: str) -> None:
    """Create a view, or replace its query. With - as SQL, read it from standard input."""
    stored = api.call("PUT", _path(address), {"sql": sys.stdin.read() if text == "-" else text})
    output.done(stored, f"{address} has {output.count(len(stored['columns']), 'column')}.")


@view.command()
@_address
@calls_api
def show(api: Connection, address: Address) -> None:
    """Show a view's query and columns."""
    stored = api.call("GET", _path(address))
    if not output.wants_json():
        stored["columns"] = [f"{column['name']} {column['type']}" for column in stored["columns"]]
    output.record(stored)


@view.command()
@_address
@calls_api
def drop(api: Connection, address: Address) -> None:
    """Drop a view. It can be restored for some days."""
    output.done(api.call("DELETE", _path(address)), f"Dropped {address}.")
