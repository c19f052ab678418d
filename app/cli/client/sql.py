"""`lakeward sql`."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from app.cli.client import output
from app.cli.client.addresses import API, segment
from app.cli.client.connection import Connection
from app.cli.client.options import calls_api, given, pairs_option
from app.cli.client.query import ROWS_ON_SCREEN, print_whole, save_whole
from app.cli.client.row_files import FORMAT_NAMES, format_to_write
from catalog_store.model import exact_json
from catalog_store.model.errors import InvalidInputError
from catalog_store.rows.formats import RowFormat


@click.command()
@click.argument("tenant")
@click.argument("text", metavar="SQL")
@pairs_option(
    "--parameter", "parameters", metavar="NAME=VALUE", help="For :NAME. JSON if it is that, or else text."
)
@click.option("--namespace", help="Of the tables that are named without one.  [default: default]")
@click.option("--as-of", metavar="TIME", help="A commit time, such as 2026-12-01T00:00:00Z.")
@click.option(
    "-o", "--output", "file", type=click.Path(dir_okay=False, path_type=Path), help="Save every row."
)
@click.option("--output-format", type=FORMAT_NAMES, help="Print every row so. With -o, the file's name says.")
@calls_api
def sql(
    api: Connection,
    tenant: str,
    text: str,
    parameters: Mapping[str, str],
    namespace: str | None,
    as_of: str | None,
    file: Path | None,
    output_format: RowFormat | None,
) -> None:
    """Run one query in Spark SQL over a tenant's tables and views. With - as SQL, read it from standard input."""
    path = f"{API}/tenants/{segment(tenant)}/sql"
    request = given(
        sql=sys.stdin.read() if text == "-" else text,
        parameters={name: _value(value) for name, value in parameters.items()},
        namespace=namespace and namespace.split("."),
        as_of=as_of,
    )
    if file or output_format or output.wants_json():
        row_format = output_format or (format_to_write(file) if file else RowFormat.JSON)
        response = api.follow(api.start(path, body=request, headers={"Accept": row_format.media_type}))
        save_whole(response, file) if file else print_whole(response)
        return
    result = api.run(path, request)
    rows = result["rows"][:ROWS_ON_SCREEN]
    output.rows([column["name"] for column in result["columns"]], rows)
    shown = output.count(len(rows), "row")
    output.note(f"The first {shown}; --output gives all." if len(rows) < len(result["rows"]) else f"{shown}.")


def _value(text: str) -> Any:
    with suppress(InvalidInputError):
        return exact_json.loads(text)
    return text
