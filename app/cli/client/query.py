"""`lakeward query`."""

import sys
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import IO, Any

import click
import requests

from app.cli.client import output
from app.cli.client.addresses import API, TABLE, Address, table_argument
from app.cli.client.connection import Connection
from app.cli.client.options import JsonText, calls_api, given, pairs_option, point_in_time
from app.cli.client.row_files import FORMAT_NAMES, format_to_write
from catalog_store.model.limits import MAX_QUERY_ROWS, MIB
from catalog_store.model.names import FLEET_WAREHOUSE
from catalog_store.rows.formats import RowFormat

ROWS_ON_SCREEN = 100
_REASON = itemgetter("reason")


@click.command()
@table_argument
@click.option("--filter", type=JsonText(), help="""Such as '{"amount": {"$gte": 10}}'.""")
@click.option("--select", multiple=True, metavar="COLUMN")
@click.option("--group-by", multiple=True, metavar="COLUMN")
@pairs_option(
    "--aggregate", "aggregate", metavar="NAME=FUNCTION:COLUMN", help="Such as total=sum:amount, or n=count."
)
@click.option("--sort", multiple=True, metavar="COLUMN", help="--sort=-COLUMN sorts downwards.")
@click.option(
    "--limit", type=click.IntRange(0, MAX_QUERY_ROWS), help=f"[default on screen: {ROWS_ON_SCREEN}]"
)
@click.option("--offset", type=int)
@point_in_time
@click.option("--tenant", "tenants", multiple=True, help="For `fleet`: only these tenants.")
@click.option("--into", metavar="NAMESPACE.TABLE", help="For `fleet`: write to this table of `global`.")
@click.option(
    "-o", "--output", "file", type=click.Path(dir_okay=False, path_type=Path), help="Save every row."
)
@click.option("--output-format", type=FORMAT_NAMES, help="Print every row so. With -o, the file's name says.")
@click.option("--exact-csv", is_flag=True, help="Leave text as it is, even if a spreadsheet would run it.")
@calls_api
def query(
    api: Connection,
    table: Address,
    aggregate: Mapping[str, str],
    point: Mapping[str, str],
    into: str | None,
    file: Path | None,
    output_format: RowFormat | None,
    exact_csv: bool,
    **clauses: Any,
) -> None:
    """Query a table, now or as it was. With `fleet` as the tenant, query it in every tenant."""
    request = given(**clauses, **point, aggregate={name: _function(text) for name, text in aggregate.items()})
    if table.tenant == FLEET_WAREHOUSE:
        path = f"{API}/query"
        request = {"namespace": table.namespace, "table": table.table, **request}
    elif into or "tenants" in request:
        raise click.UsageError(f"--tenant and --into need `{FLEET_WAREHOUSE}` as the table's tenant.")
    else:
        path = f"{table.path}/query"

    if into:
        target = TABLE(f"global.{into}")
        request["into"] = {"namespace": target.namespace, "table": target.table}
        output.record(api.run(path, request))
    elif file or output_format:
        row_format = output_format or format_to_write(Path(file or ""))
        if row_format == RowFormat.JSON:
            request.setdefault("limit", MAX_QUERY_ROWS)
        accept = {"Accept": row_format.media_type}
        spelling = {"escape_formulas": "false"} if exact_csv else {}
        response = api.follow(api.start(path, body=request, headers=accept, query=spelling))
        if skipped := int(response.headers.get("Lakeward-Tenants-Skipped", 0)):
            output.note(f"Skipped {output.count(skipped, 'tenant')}, which --json would name.")
        save_whole(response, file) if file else print_whole(response)
    elif output.wants_json():
        print_whole(api.follow(api.start(path, body=request)))
        click.echo()
    else:
        # One more than is shown tells whether there are more.
        result = api.run(path, {"limit": ROWS_ON_SCREEN + 1, **request})
        _show(result, result["rows"][: request.get("limit", ROWS_ON_SCREEN)])


def _function(text: str) -> dict[str, str]:
    function, _, column = text.partition(":")
    return {f"${function}": column or "*"}


def _show(result: Mapping[str, Any], rows: Sequence[Mapping[str, Any]]) -> None:
    output.rows([column["name"] for column in result["columns"]], rows)
    for reason, tenants in groupby(sorted(result.get("skipped", ()), key=_REASON), _REASON):
        output.note(f"Skipped ({reason}): {', '.join(skipped['tenant'] for skipped in tenants)}")
    stats = result["stats"]
    shown = output.count(len(rows), "row")
    if len(rows) < len(result["rows"]):
        shown = f"The first {shown}; --limit or --output gives more"
    total = "" if stats["files_total"] is None else f" of {stats['files_total']:,}"
    output.note(f"{shown}. Files read: {stats['files_scanned']:,}{total}.")


def print_whole(response: requests.Response) -> None:
    _copy(response, sys.stdout.buffer)


def _copy(response: requests.Response, target: IO[bytes]) -> None:
    try:
        target.writelines(response.iter_content(MIB))
    except requests.RequestException:
        raise click.ClickException("The result broke off before its end: run the query again.") from None
    target.flush()


def save_whole(response: requests.Response, file: Path) -> None:
    """A file that is there stays until the whole result has arrived."""
    partial = file.with_name(f".{file.name}.partial")
    try:
        with partial.open("wb") as target:
            _copy(response, target)
        partial.replace(file)
    except OSError as error:
        raise click.FileError(str(file), error.strerror) from None
    finally:
        partial.unlink(missing_ok=True)
    output.note(f"Saved {file}.")
