"""`lakeward load`."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click

from app.cli.client import output
from app.cli.client.addresses import Address, realm, table_argument
from app.cli.client.connection import Connection, RefusalError, parsed
from app.cli.client.options import calls_api, given
from app.cli.client.row_files import FORMAT_NAMES, format_to_read
from app.cli.client.tables import format_option
from catalog_store.rows.formats import RowFormat


class _LoadRefusalError(RefusalError):
    def format_message(self) -> str:
        lines = [self.message]
        for choice in self.error.get("choices", ()):
            flag = f"--{choice['option'].replace('_', '-')} {shlex.quote(str(choice['value']))}"
            lines.append(output.printable(f"  {flag} reads it as: {choice['example']}"))
        return "\n".join(lines)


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
@click.option("--input-format", type=FORMAT_NAMES, help="By default, from the file's name.")
@click.option("--delimiter", help="One character, or `tab`.")
@click.option("--header-row", type=int, metavar="LINE", help="The header's line, from 1.")
@click.option("--decimal", help="The decimal mark.")
@click.option("--date-format", help="A strptime pattern, such as %d/%m/%Y.")
@click.option("--null", multiple=True, help="A text that means null.")
@click.option("--encoding")
@click.option("--no-wait", is_flag=True, help="Print the job, and return once it is queued.")
@calls_api
def load(
    api: Connection,
    table: Address,
    file: Path,
    table_format: str | None,
    input_format: RowFormat | None,
    no_wait: bool,
    **query: Any,
) -> None:
    """Load a CSV, JSON, NDJSON, Parquet or Arrow file, gzipped or not. `-` reads standard input."""
    headers = {"Content-Type": (input_format or format_to_read(file)).media_type}
    if query["create"]:
        _ensure_tenant(api, table.tenant)
    query = given(**query, format=table_format, wait=0)
    with (
        _offering_choices(),
        _rewindable(file) as source,
        output.upload_progress(source, os.fstat(source.fileno()).st_size) as rows,
    ):
        started = api.start(f"{table.path}/rows", query=query, upload=rows, headers=headers)
    if no_wait and started.status_code == 202:
        job = parsed(started)
        output.done(job, f"Queued. To follow it: lakeward job wait {job['id']} --tenant {table.tenant}")
        return
    result = parsed(api.follow(started))
    output.done(result, f"Wrote {output.count(result['rows_written'], 'row')} to {table}.")


def _ensure_tenant(api: Connection, tenant: str) -> None:
    try:
        api.call("GET", realm(tenant))
    except RefusalError as refusal:
        if refusal.status != 404 or api.call("GET", f"{realm(None)}/me")["role"] != "operator":
            raise
        api.call("PUT", realm(tenant), {})
        output.note(f"Made the tenant {tenant}.")


@contextmanager
def _offering_choices() -> Iterator[None]:
    """Add to a refusal the flags that would settle it."""
    try:
        yield
    except RefusalError as refusal:
        raise _LoadRefusalError(refusal.error) from None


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
