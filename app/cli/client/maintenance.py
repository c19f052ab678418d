"""`lakeward table`: maintenance."""

from collections.abc import Sequence
from typing import Any

import click

from app.cli.client import output
from app.cli.client.addresses import Address, table_argument
from app.cli.client.connection import Connection
from app.cli.client.options import JsonText, calls_api, given


@click.command()
@table_argument
@calls_api
def health(api: Connection, table: Address) -> None:
    """Show what a table needs, and what to run about it."""
    output.record(api.call("GET", f"{table.path}/health"))


@click.command()
@table_argument
@click.option("--strategy", type=click.Choice(["bin-packing", "sort", "z-order", "hilbert"]))
@click.option("--column", "columns", multiple=True, help="To sort or cluster by.")
@click.option("--target-file-size-bytes", type=int)
@click.option("--min-files", type=int)
@click.option("--filter", type=JsonText())
@click.option("--verify", is_flag=True, help="Compare the rows before and after.")
@calls_api
def compact(api: Connection, table: Address, **request: Any) -> None:
    """Rewrite small files into large ones."""
    output.record(api.run(f"{table.path}/compact", given(**request)))


@click.command()
@table_argument
@click.option("--key", multiple=True, help="The columns that make two rows the same.")
@click.option("--keep", type=click.Choice(["first", "last", "latest", "any"]))
@click.option("--order-by", help="The column that says which is the latest.")
@calls_api
def deduplicate(api: Connection, table: Address, key: Sequence[str], **request: Any) -> None:
    """Keep one row of each key."""
    output.record(api.run(f"{table.path}/deduplicate", given(primary_key=key, **request)))


@click.command()
@table_argument
@click.option("--retention-hours", type=float, help="How much history to keep.  [default: the policy's]")
@click.option("--dry-run", is_flag=True, help="List what would be deleted.")
@calls_api
def vacuum(api: Connection, table: Address, **request: Any) -> None:
    """Expire old snapshots, and delete the files that nothing needs."""
    result = api.run(f"{table.path}/vacuum", given(**request))
    output.record(result)
    if result["errors"]:
        raise click.ClickException("Some files could not be deleted.")


@click.command()
@table_argument
@click.option("--keep-versions", type=int, help="[default: all that the policy and the table keep]")
@click.option("--dry-run", is_flag=True, help="Count the versions of a Delta table that would be lost.")
@calls_api
def checkpoint(api: Connection, table: Address, **request: Any) -> None:
    """Consolidate a table's metadata, and trim the old. Old versions of a Delta table go with it."""
    output.record(api.run(f"{table.path}/checkpoint", given(**request)))


COMMANDS = (health, compact, deduplicate, vacuum, checkpoint)
