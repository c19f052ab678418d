"""`lakeward apply`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import click

from app.cli.client import output
from app.cli.client.apply.document import read_document
from app.cli.client.apply.planning import Change, Planner, naming
from app.cli.client.apply.variables import Variables
from app.cli.client.connection import Connection, RefusalError
from app.cli.client.options import DocumentFile, calls_api

_SECRETS = ("client_id", "client_secret", "secret")


@click.command()
@click.argument("file", type=DocumentFile())
@click.option("--dry-run", is_flag=True, help="Show the differences, and change nothing.")
@click.option("--roll-out", is_flag=True, help="Also bring the tenants of the file's templates up to them.")
@calls_api
def apply(api: Connection, file: Mapping[str, Any], dry_run: bool, roll_out: bool) -> None:
    """Make the server match a YAML file of templates, tenants, principals, sources and webhooks. Nothing is deleted."""
    variables = Variables()
    planner = Planner(api, read_document(variables.substitute(file)), roll_out=roll_out)
    changes = [
        replace(change, differences=list(map(variables.hide, change.differences)))
        for change in planner.changes()
    ]
    reports = [_report_on(change) for change in changes]
    if not output.wants_json():
        _show_diff(changes)
    result: dict[str, Any] = {"dry_run": dry_run, "changes": reports}
    try:
        if not dry_run:
            _make(changes, reports)
    except click.ClickException as error:
        result["error"] = error.error if isinstance(error, RefusalError) else {"message": error.message}
        made = sum(report["applied"] for report in reports)
        raise click.ClickException(
            f"{error.message}\nMade {made:,} of {len(changes):,} changes. Mend this, and run it again."
        ) from None
    finally:
        # Whatever ends the run, the secrets that were made must not be lost.
        if output.wants_json():
            output.as_json(result)
    for name in planner.behind:
        output.note(
            f"Tenants of {name} are behind it. Add --roll-out, or run: lakeward template rollout {name}"
        )
    output.note(_summary(len(changes), dry_run=dry_run))


def _report_on(change: Change) -> dict[str, Any]:
    action = "create" if change.is_new else "update"
    return {
        "action": action,
        "kind": change.kind,
        "name": change.name,
        "differences": change.differences,
        "applied": False,
    }


def _show_diff(changes: Sequence[Change]) -> None:
    for change in changes:
        click.echo(output.printable(f"{'+' if change.is_new else '~'} {change.kind} {change.name}"))
        for line in change.differences:
            click.echo(output.printable(f"    {line}"))


def _make(changes: Sequence[Change], reports: Sequence[dict[str, Any]]) -> None:
    for change, report in zip(changes, reports, strict=True):
        with naming(f"{change.kind} {change.name}"):
            answer = change.make()
        secrets = {key: answer[key] for key in _SECRETS if change.is_new and key in answer}
        report.update(secrets, applied=True)
        if secrets and not output.wants_json():
            shown = " ".join(f"{key}={value}" for key, value in secrets.items())
            click.echo(output.printable(f"Shown this once, for the {change.kind} {change.name}: {shown}"))


def _summary(count: int, *, dry_run: bool) -> str:
    if not count:
        return "The server matches the file."
    return (
        f"A dry run: {output.count(count, 'change')} to make."
        if dry_run
        else f"Made {output.count(count, 'change')}."
    )
