"""`lakeward dropped`."""

import click

from app.cli.client import output
from app.cli.client.addresses import realm, segment
from app.cli.client.connection import Connection
from app.cli.client.options import calls_api, given

_tenant = click.option("--tenant", help="For its tables and views. Without it, the dropped tenants.")


@click.group()
def dropped() -> None:
    """Undo the drop of a table, a view or a tenant."""


@dropped.command("list")
@_tenant
@calls_api
def list_all(api: Connection, tenant: str | None) -> None:
    """List what can still be restored."""
    output.listing(
        api.items(f"{realm(tenant)}/dropped"),
        *("id", *(["namespace"] if tenant else []), "name", "dropped_at", "restorable_until"),
        empty="Nothing has been dropped."
        if tenant
        else "No tenant has been dropped. For tables, add --tenant.",
    )


@dropped.command()
@click.argument("dropped_id", metavar="ID")
@_tenant
@click.option("--name", help="For when the old name has been taken.")
@calls_api
def restore(api: Connection, dropped_id: str, tenant: str | None, name: str | None) -> None:
    """Bring one back, by the id in the list."""
    restored = api.call("POST", f"{realm(tenant)}/dropped/{segment(dropped_id)}/restore", given(name=name))
    output.done(restored, f"Restored {restored['name']}.")
