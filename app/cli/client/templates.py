"""`lakeward template`."""

import json
from collections.abc import Mapping
from typing import Any

import click
import yaml

from app.cli.client import output
from app.cli.client.addresses import API, segment
from app.cli.client.connection import Connection
from app.cli.client.options import DocumentFile, calls_api, given
from catalog_store.model import exact_json

_name = click.argument("name")


def _path(name: str) -> str:
    return f"{API}/templates/{segment(name)}"


@click.group()
def template() -> None:
    """Give many tenants the same tables."""


@template.command("list")
@calls_api
def list_all(api: Connection) -> None:
    """List templates."""
    output.listing(
        api.items(f"{API}/templates"),
        *("name", "version", "tenants", "tenants_behind", "created_at"),
        empty="There are no templates yet: make one with `lakeward template put NAME FILE`.",
    )


@template.command()
@_name
@calls_api
def show(api: Connection, name: str) -> None:
    """Print a template's newest version, as YAML that `put` takes."""
    found = api.call("GET", _path(name))
    if output.wants_json():
        output.as_json(found)
    else:
        definition = given(namespaces=found["namespaces"], maintenance=found.get("maintenance"))
        click.echo(yaml.safe_dump(json.loads(exact_json.dumps(definition)), sort_keys=False), nl=False)


@template.command()
@_name
@click.argument("file", type=DocumentFile())
@calls_api
def put(api: Connection, name: str, file: Mapping[str, Any]) -> None:
    """Make a template, or its next version, from a YAML or JSON file."""
    stored = api.call("PUT", _path(name), file)
    output.done(stored, f"{name} is at version {stored['version']}.")


@template.command()
@_name
@calls_api
def delete(api: Connection, name: str) -> None:
    """Delete a template."""
    output.done(api.call("DELETE", _path(name)), f"Deleted {name}.")


@template.command()
@_name
@click.option("--tenant", "tenants", multiple=True, help="Only these tenants.")
@click.option("--dry-run", is_flag=True)
@click.option("--migrate", is_flag=True, help="Allow breaking changes.")
@calls_api
def rollout(api: Connection, name: str, **request: Any) -> None:
    """Bring the template's tenants to its newest version. Fails if any was left behind."""
    result = api.run(f"{_path(name)}/rollout", given(**request))
    if output.wants_json():
        output.as_json(result)
    else:
        output.listing(
            map(_in_words, result["items"]),
            "tenant",
            "status",
            "changes",
            empty=f"No tenant was made from {name}.",
        )
    if behind := result["counts"]["skipped"] + result["counts"]["failed"]:
        raise click.ClickException(f"Left behind: {output.count(behind, 'tenant')}.")


def _in_words(report: Mapping[str, Any]) -> dict[str, Any]:
    def place(item: Mapping[str, Any]) -> str:
        return ".".join(filter(None, (item.get("table"), item.get("column"))))

    changes = [f"{change['change']} {place(change)}" for change in report["changes"]]
    breaking = [f"{place(breakage)}: {breakage['reason']}" for breakage in report["breaking"]]
    return {**report, "changes": breaking or ([report["reason"]] if report["reason"] else changes)}
