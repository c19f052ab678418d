"""`lakeward tenant`."""

from collections.abc import Mapping
from typing import Any

import click
import requests
import tenacity

from app.cli.client import output
from app.cli.client.addresses import API, realm
from app.cli.client.connection import Connection, RefusalError, parsed
from app.cli.client.options import Command, DocumentFile, JsonText, calls_api, given, pairs_option
from catalog_store.model.expected_ids import Resource

# Each refusal means that another update has gone through.
_UPDATE_ATTEMPTS = 100


@click.group()
def tenant() -> None:
    """List, provision, restore and drop tenants."""


@tenant.command("list")
@calls_api
def list_all(api: Connection) -> None:
    """List tenants, with their usage."""
    output.listing(
        api.items(f"{API}/tenants"),
        *("name", "state", "usage.tables", "usage.size_bytes", "created_at"),
        empty="There are no tenants yet: make one with `lakeward tenant create NAME`.",
    )


@tenant.command()
@click.argument("name")
@calls_api
def show(api: Connection, name: str) -> None:
    """Show a tenant, with its quota and usage."""
    output.record(api.call("GET", realm(name)))


def _settings(command: Command) -> Command:
    for option in (
        click.option(
            "--file", type=DocumentFile(), help="The whole request, as YAML or JSON. Options go on top."
        ),
        pairs_option(
            "--quota",
            "quota",
            metavar="LIMIT=NUMBER",
            help="max_tables, max_bytes, requests_per_second or max_running_jobs; `none` lifts one.",
        ),
        pairs_option("--property", "properties"),
        click.option("--state", type=click.Choice(["active", "read_only", "suspended"])),
        click.option("--template"),
        click.argument("name"),
    ):
        command = option(command)
    return command


def _request(file: Mapping[str, Any] | None, quota: Mapping[str, str], **fields: Any) -> dict[str, Any]:
    limits = {limit: None if number == "none" else JsonText()(number) for limit, number in quota.items()}
    return {**(file or {}), **given(quota=limits, **fields)}


@tenant.command()
@_settings
@calls_api
def create(api: Connection, name: str, **settings: Any) -> None:
    """Make a tenant. If it exists, it gets these settings, so a script can run twice."""
    response = api.send("PUT", realm(name), body=_request(**settings))
    output.done(parsed(response), f"Made {name}." if response.status_code == 201 else f"{name} exists.")


@tenant.command()
@_settings
@calls_api
def update(api: Connection, name: str, **settings: Any) -> None:
    """Change a tenant. What is left out keeps its value."""
    request = _request(**settings)
    # The same call would make a tenant that has been dropped meanwhile.
    same_tenant = {Resource.TENANT.header: api.call("GET", realm(name))["id"]}
    if "properties" in request:
        response = _put_merged(api, name, request, same_tenant)
    else:
        response = api.send("PUT", realm(name), body=request, headers=same_tenant)
    output.done(parsed(response), f"Updated {name}.")


def _is_overtaken(error: BaseException) -> bool:
    return isinstance(error, RefusalError) and error.error.get("field") == "If-Match"


@tenacity.retry(
    retry=tenacity.retry_if_exception(_is_overtaken),
    stop=tenacity.stop_after_attempt(_UPDATE_ATTEMPTS),
    wait=tenacity.wait_random_exponential(multiplier=0.01, max=1),
    reraise=True,
)
def _put_merged(
    api: Connection, name: str, request: Mapping[str, Any], headers: Mapping[str, str]
) -> requests.Response:
    """Add the request's properties to those that the tenant has, since a PUT replaces them all."""
    current = api.send("GET", realm(name), headers=headers)
    properties = {**parsed(current)["properties"], **request["properties"]}
    # A proxy that compresses marks the tag as weak, and release 0.1 sends none.
    unchanged = {"If-Match": current.headers.get("ETag", "*").removeprefix("W/")}
    return api.send(
        "PUT", realm(name), body={**request, "properties": properties}, headers={**headers, **unchanged}
    )


@tenant.command()
@click.argument("name")
@click.option("--cascade", is_flag=True, help="Needed when it has tables.")
@click.option("--purge", is_flag=True, help="Delete its files too, once it can no longer be restored.")
@calls_api
def drop(api: Connection, name: str, cascade: bool, purge: bool) -> None:
    """Drop a tenant. For some days, `lakeward dropped restore` undoes that."""
    output.done(api.call("DELETE", realm(name), cascade=cascade, purge=purge), f"Dropped {name}.")


@tenant.command()
@click.argument("name")
@click.option("--as-of", metavar="TIME", required=True)
@click.option("--dry-run", is_flag=True)
@click.option("--allow-partial", is_flag=True, help="Leave the tables that cannot join in as they are.")
@click.option("--force", is_flag=True, help="Part mirror tables from their sources.")
@calls_api
def restore(api: Connection, name: str, **request: Any) -> None:
    """Put all of a tenant's tables back to one moment, in one transaction."""
    result = api.call("POST", f"{realm(name)}/restore", request)
    if output.wants_json():
        output.as_json(result)
    else:
        output.listing(result["tables"], "namespace", "table", "status", "reason", empty="It has no tables.")
