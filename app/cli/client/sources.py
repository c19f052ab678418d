"""`lakeward source`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import click

from app.cli.client import output
from app.cli.client.addresses import API, segment
from app.cli.client.connection import Connection, RefusalError
from app.cli.client.options import calls_api, given

_name = click.argument("name")
_SUMMARY = (
    "name",
    "url",
    "state",
    "error",
    "lag_bytes",
    "lag_seconds",
    "unrouted_rows",
    "dead_letters",
    "retained_bytes",
    "slot",
    "publication",
)
_FIELD = re.compile(r"`([a-z_]+)`")


def _path(name: str) -> str:
    return f"{API}/sources/{segment(name)}"


@click.group()
def source() -> None:
    """Mirror a Postgres's tables in tenants."""


@source.command()
@_name
@click.argument("database_url", envvar="LAKEWARD_SOURCE_URL", required=False)
@click.option("--tenant-column", metavar="COLUMN", help="Each row goes to the tenant that this column names.")
@click.option(
    "--tenant-per-schema", is_flag=True, default=None, help="Each schema goes to a tenant of its own."
)
@click.option("--tenant", metavar="NAME", help="All rows go to this tenant.")
@click.option("--tenant-name", metavar="PATTERN", help="Such as c-{value}.  [default: {value}]")
@click.option("--create-tenants/--no-create-tenants", default=None, help="Make the tenants that are missing.")
@click.option("--template", metavar="NAME", help="For the tenants that are made.")
@click.option("--table", "tables", multiple=True, metavar="PATTERN", help="[default: public.*]")
@click.option(
    "--shared-table", "shared_tables", multiple=True, metavar="PATTERN", help="Goes to the tenant global."
)
@click.option("--exclude-table", "exclude_tables", multiple=True, metavar="PATTERN", help="Left out.")
@click.option(
    "--exclude-column", "exclude_columns", multiple=True, metavar="TABLE.COLUMN", help="Never read."
)
@click.option("--namespace", help="[default: default]")
@click.option("--format", type=click.Choice(["iceberg", "delta"]), help="[default: iceberg]")
@click.option("--publication", metavar="NAME", help="Use this one, and make none.")
@click.option("--slot", metavar="NAME", help="Use this one, and make none.")
@click.option("--dry-run", is_flag=True, help="Only run the checks.")
@calls_api
def add(api: Connection, name: str, database_url: str | None, dry_run: bool, **definition: Any) -> None:
    """Check a database and start to mirror it, or change a source.

    DATABASE_URL is postgresql://user:password@host/database. LAKEWARD_SOURCE_URL keeps it out of the shell's history.
    """
    if definition["namespace"]:
        definition["namespace"] = definition["namespace"].split(".")
    try:
        stored = api.call("PUT", _path(name), given(url=database_url, **definition), dry_run=dry_run)
    except RefusalError as refusal:
        if output.wants_json():
            raise
        if "problems" not in refusal.error:
            raise click.ClickException(output.printable(_with_flags(refusal.error["message"]))) from None
        _print_problems(refusal.error["problems"])
        raise click.ClickException(
            f"{output.count(len(refusal.error['problems']), 'check')} failed."
        ) from None
    if output.wants_json():
        output.as_json(stored)
        return
    skipped = [table for table in stored["tables"] if table["state"] == "skipped"]
    _print_problems([table["problems"][0] for table in skipped], "Skipped: ")
    _print_problems(stored["warnings"], "Warning: ")
    tables = output.count(len(stored["tables"]) - len(skipped), "table")
    if dry_run:
        click.echo(f"All checks pass. {name} would mirror {tables}.")
    else:
        click.echo(f"{name} mirrors {tables}. To wait for the rows: lakeward source sync {name}")


@source.command("list")
@calls_api
def list_all(api: Connection) -> None:
    """List sources."""
    output.listing(
        api.items(f"{API}/sources"),
        *("name", "state", "lag_seconds", "unrouted_rows", "url"),
        empty="There are no sources yet: add one with `lakeward source add NAME URL`.",
    )


@source.command()
@_name
@calls_api
def show(api: Connection, name: str) -> None:
    """Show a source's state and lag, and each table's progress."""
    found = api.call("GET", _path(name))
    if output.wants_json():
        output.as_json(found)
        return
    output.record({field: found[field] for field in _SUMMARY})
    click.echo()
    output.listing(
        (_in_words(table, found["state"]) for table in found["tables"]),
        *("name", "state", "rows_copied", "note"),
        empty="Its tables are being looked up." if found["state"] == "copying" else "It has no tables.",
    )


@source.command()
@_name
@calls_api
def sync(api: Connection, name: str) -> None:
    """Wait until all that is committed by now can be queried. Fails if a tenant cannot take its changes."""
    result = api.run(f"{_path(name)}/sync", None)
    if output.wants_json():
        output.as_json(result)
    elif result["behind"]:
        output.listing(result["behind"], "tenant", "table", "reason", empty="")
    _note_unrouted(name, result)
    _note_orphaned(name, result)
    if not result["complete"]:
        raise click.ClickException(f"Some of {name}'s changes are not in their tables.")
    if not output.wants_json():
        click.echo(f"The tenants have all that {name} had committed.")


@source.command()
@_name
@calls_api
def verify(api: Connection, name: str) -> None:
    """Compare each tenant's tables with the source, by counts and checksums. Fails if any differs."""
    result = api.run(f"{_path(name)}/verify", None)
    if output.wants_json():
        output.as_json(result)
    elif result["matches"]:
        compared = output.count(result["tables_compared"], "table")
        click.echo(f"No differences in {compared}, with {output.count(result['rows_compared'], 'row')}.")
    else:
        output.listing(
            result["differences"],
            "tenant",
            "table",
            "source_rows",
            "mirror_rows",
            "columns",
            "reason",
            empty="",
        )
    _note_unrouted(name, result)
    _note_orphaned(name, result)
    if not result["matches"]:
        found = output.count(result["difference_count"], "difference")
        raise click.ClickException(
            f"Found {found}. To copy again: lakeward source resync {name} --table TABLE"
        )


@source.command()
@_name
@click.option("--table", "tables", multiple=True, help="[default: all]")
@calls_api
def resync(api: Connection, name: str, tables: Sequence[str]) -> None:
    """Copy tables again. Their old rows stay readable meanwhile."""
    stored = api.call("POST", f"{_path(name)}/resync", given(tables=tables))
    output.done(stored, f"{name} is being copied again. To wait for the rows: lakeward source sync {name}")


@source.command()
@_name
@click.option("--replay", is_flag=True, help="Send on those whose tenants now take them.")
@calls_api
def unrouted(api: Connection, name: str, replay: bool) -> None:
    """List the newest changes that wait for their tenants."""
    if replay:
        result = api.call("POST", f"{_path(name)}/unrouted/replay")
        output.done(
            result,
            f"Sent on {output.count(result['replayed'], 'row')}. Still waiting: {result['remaining']:,}.",
        )
    else:
        items = api.call("GET", f"{_path(name)}/unrouted")["items"]
        output.listing(
            items, "tenant", "table", "operation", "rows", "row", "reason", empty="No change waits."
        )


@source.command()
@_name
@calls_api
def pause(api: Connection, name: str) -> None:
    """Stop reading a source."""
    stored = api.call("PUT", _path(name), {"paused": True})
    output.done(
        stored, f"Paused {name}. Its slot keeps the WAL, which takes room in the database, until you resume."
    )


@source.command()
@_name
@calls_api
def resume(api: Connection, name: str) -> None:
    """Read a paused source again, from where it stopped."""
    output.done(api.call("PUT", _path(name), {"paused": False}), f"Resumed {name}.")


@source.command()
@_name
@click.option("--force", is_flag=True, help="Even if its slot cannot be dropped.")
@calls_api
def drop(api: Connection, name: str, force: bool) -> None:
    """Drop a source, with the slot and the publication that were made for it. The tenants' tables stay."""
    output.done(
        api.call("DELETE", _path(name), force=force), f"Dropped {name}. Its tenants keep their tables."
    )


def _print_problems(problems: Sequence[Mapping[str, Any]], label: str = "") -> None:
    for problem in problems:
        output.note(label + _with_flags(problem["message"]))
        if problem["fix"]:
            output.note(f"    {problem['fix']}")


def _with_flags(message: str) -> str:
    """The server names its fields, and this command has flags for them."""
    flags = {option.name: option.opts[0] for option in add.params if isinstance(option, click.Option)}
    return _FIELD.sub(lambda match: flags.get(match[1], match[0]), message)


def _note_orphaned(name: str, result: Mapping[str, Any]) -> None:
    for one in result["orphaned"]:
        output.note(
            f"{name} no longer has or takes the table {one['table']}, so its mirrors in "
            f"{output.count(one['tenants'], 'tenant')} are not updated."
        )


def _note_unrouted(name: str, result: Mapping[str, Any]) -> None:
    if rows := result["unrouted_rows"]:
        output.note(f"Without a tenant: {output.count(rows, 'row')}. See `lakeward source unrouted {name}`.")


def _in_words(table: Mapping[str, Any], source_state: str) -> dict[str, Any]:
    state = f"copying, {table['progress']:.0%}" if table["state"] == "copying" else table["state"]
    if source_state in ("paused", "failed") and table["state"] in ("copying", "streaming"):
        state = "stopped"
    notes = [table["error"]] if table["error"] else [problem["message"] for problem in table["problems"]]
    if table["columns_left_out"] and not notes:
        notes = [f"Without {', '.join(table['columns_left_out'])}."]
    return {**table, "state": state, "note": list(map(_with_flags, notes))}
