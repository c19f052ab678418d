"""`lakeward erase`."""

from collections.abc import Sequence
from typing import Any

import click

from app.cli.client import output
from app.cli.client.addresses import TABLE, Address, realm
from app.cli.client.connection import Connection
from app.cli.client.options import JsonText, calls_api


@click.command()
@click.option(
    "--table",
    "tables",
    type=(TABLE, JsonText()),
    multiple=True,
    required=True,
    metavar=f"{TABLE.name} FILTER",
    help="A table, and the filter of the person's rows in it. Give it once for each table.",
)
@click.option("--dry-run", is_flag=True, help="Say how many rows and snapshots would go.")
@click.option("--force", is_flag=True, help="Delete the branches and tags that hold the rows.")
@calls_api
def erase(api: Connection, tables: Sequence[tuple[Address, Any]], **request: Any) -> None:
    """Erase one person from a tenant's tables and all their history. It cannot be undone."""
    tenant, *others = {table.tenant for table, _ in tables}
    if others:
        raise click.UsageError("The tables must all be one tenant's.")
    listed = [
        {"namespace": table.namespace, "table": table.table, "filter": document} for table, document in tables
    ]
    receipt = api.run(f"{realm(tenant)}/erase", {"tables": listed, **request})
    if output.wants_json():
        output.as_json(receipt)
        return
    figures = ("rows_erased", "events_erased", "snapshots_expired", "snapshots_kept", "refs")
    output.listing(receipt["tables"], "namespace", "table", *figures, empty="")
    for table in (table for table in receipt["tables"] if table.get("rows_in_doubt")):
        rows = output.count(table["rows_in_doubt"], "logged row")
        output.note(
            f"{table['table']} keeps {rows} with an id that the person has had. Check whose they are."
        )
    if receipt["dry_run"]:
        click.echo("\nThis was a dry run, and nothing has changed.")
        return
    click.echo(f"\nThe receipt is {receipt['id']}.")
    if waiting := sum(table["files_waiting"] for table in receipt["tables"]):
        click.echo(
            f"It is complete in a day, when {output.count(waiting, 'file')} that a writer may yet commit can go."
        )
    click.echo("Out of its reach:")
    for place in receipt["out_of_reach"]:
        names = f" Here: {', '.join(place['names'])}." if place["names"] else ""
        click.echo(output.printable(f"- {place['description']}{names}"))
