"""`lakeward load`."""

import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click

from app.cli.client import output
from app.cli.client.addresses import Address, realm, table_argument
from app.cli.client.connection import Connection, RefusalError, parsed
from app.cli.client.load_errors import LoadRefusalError
from app.cli.client.options import calls_api, given, pairs_option
from app.cli.client.row_files import format_to_read
from app.cli.client.tables import format_option
from catalog_store.rows.formats import UPLOAD_FORMATS
from catalog_store.rows.options import PERCENT_READINGS


@click.command()
@table_argument
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--create", is_flag=True, help="Make the table from the rows, and its tenant, if missing.")
@format_option
@click.option("--mode", type=click.Choice(["append", "overwrite", "upsert"]), help="[default: append]")
@click.option("--merge-schema", is_flag=True, help="Add the columns that the table lacks.")
@click.option("--filter", metavar="JSON", help="An overwrite then replaces only the rows that match.")
@click.option("--ref", metavar="BRANCH")
@click.option("--expected-snapshot", "expected_snapshot_id", metavar="ID")
@click.option(
    "--input-format",
    type=click.Choice(UPLOAD_FORMATS, case_sensitive=False),
    help="By default, from the file's name.",
)
@click.option("--delimiter", help="One character, or `tab`.")
@click.option("--header-row", type=int, metavar="LINE", help="The header's line, from 1.")
@click.option("--skip-rows", type=int, metavar="LINES", help="Lines to leave out after the header.")
@click.option("--skip-last", type=int, metavar="LINES", help="Lines to leave out at the end.")
@click.option("--sheet", help="In a workbook. By default the only one with data.")
@pairs_option(
    "--type", "types", metavar="COLUMN=TYPE", help="For a new column, such as 'amount=decimal(12,2)'."
)
@click.option("--percent", type=click.Choice(PERCENT_READINGS), help="Whether 12% is 0.12 or 12.")
@click.option("--decimal", help="The decimal mark.")
@click.option("--date-format", help="A strptime pattern, such as %d/%m/%Y.")
@click.option("--null", multiple=True, help="A text that means null.")
@click.option("--encoding")
@click.option("--dry-run", is_flag=True, help="Show the columns and the first rows, and store nothing.")
@click.option("--no-wait", is_flag=True, help="Print the job, and return once it is queued.")
@calls_api
def load(
    api: Connection,
    table: Address,
    file: Path,
    table_format: str | None,
    input_format: str | None,
    types: Mapping[str, str],
    no_wait: bool,
    **query: Any,
) -> None:
    """Load a CSV, JSON, NDJSON, Parquet, Arrow or .xlsx file, gzipped, zipped or not. `-` reads standard input."""
    headers = {
        "Content-Type": (UPLOAD_FORMATS[input_format] if input_format else format_to_read(file)).media_type
    }
    dry_run = query["dry_run"]
    if query["create"]:
        _ensure_tenant(api, table.tenant, dry_run=dry_run)
    shows_new_columns = (query["create"] or query["merge_schema"]) and not output.wants_json()
    had = _column_types(api, table) if shows_new_columns else {}
    query = given(**query, types=json.dumps(types) if types else None, format=table_format, wait=0)
    with (
        _offering_choices(),
        _rewindable(file) as source,
        output.upload_progress(source, os.fstat(source.fileno()).st_size) as rows,
    ):
        started = api.start(f"{table.path}/rows", query=query, upload=rows, headers=headers)
    if dry_run:
        _show_preview(parsed(started))
        return
    if no_wait and started.status_code == 202:
        job = parsed(started)
        output.done(job, f"Queued. To follow it: lakeward job wait {job['id']} --tenant {table.tenant}")
        return
    result = parsed(api.follow(started))
    if shows_new_columns:
        new = [f"{name} {spelled}" for name, spelled in _column_types(api, table).items() if name not in had]
        if new:
            output.note(f"New columns: {', '.join(new)}.")
    output.done(result, f"Wrote {output.count(result['rows_written'], 'row')} to {table}.")


def _column_types(api: Connection, table: Address) -> dict[str, str]:
    found = api.find(table.path)
    return {column["name"]: column["type"] for column in found["columns"]} if found else {}


def _show_preview(preview: Mapping[str, Any]) -> None:
    if output.wants_json():
        output.as_json(preview)
        return
    columns = preview["columns"]
    output.listing(columns, "name", "type", "new", empty="The file has no columns.")
    click.echo()
    output.rows([column["name"] for column in columns], preview["sample"])
    click.echo(
        f"\nIt has {output.count(preview['rows'], 'row')}. This was a dry run, and nothing was stored."
    )
    proposals = [f"{one['name']}={one['proposed_type']}" for one in columns if one["proposed_type"]]
    if proposals:
        flags = " ".join(f"--type {shlex.quote(proposal)}" for proposal in proposals)
        click.echo(output.printable(f"For exact sums, add: {flags}"))


def _ensure_tenant(api: Connection, tenant: str, *, dry_run: bool) -> None:
    try:
        api.call("GET", realm(tenant))
    except RefusalError as refusal:
        if refusal.status != 404 or api.call("GET", f"{realm(None)}/me")["role"] != "operator":
            raise
        if dry_run:
            raise click.ClickException(
                f"A dry run makes no tenant. First run: lakeward tenant create {shlex.quote(tenant)}"
            ) from None
        api.call("PUT", realm(tenant), {})
        output.note(f"Made the tenant {tenant}.")


@contextmanager
def _offering_choices() -> Iterator[None]:
    """Add to a refusal the flags that would settle it."""
    try:
        yield
    except RefusalError as refusal:
        raise LoadRefusalError(refusal.error) from None


@contextmanager
def _rewindable(file: Path) -> Iterator[BinaryIO]:
    """A request may be sent again, which a pipe would not allow."""
    if str(file) != "-" and file.is_file():
        with file.open("rb") as opened:
            yield opened
        return
    with click.open_file(file, "rb") as pipe, tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(pipe, copy)
        copy.seek(0)
        yield copy
