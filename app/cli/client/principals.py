"""`lakeward principal`."""

from collections.abc import Mapping
from typing import Any

import click

from app.cli.client import output
from app.cli.client.addresses import TABLE, TENANT_OR_NAMESPACE, Address, realm, segment
from app.cli.client.connection import Connection
from app.cli.client.options import JsonText, calls_api, given, pairs_option

_tenant = click.option("--tenant", help="Without it, the principals that span tenants.")
_name = click.argument("name")


def _path(tenant: str | None, name: str) -> str:
    return f"{realm(tenant)}/principals/{segment(name)}"


def _show_secret(credential: Mapping[str, str]) -> None:
    output.record(credential)
    if not output.wants_json():
        output.note("The secret is shown this once.")


@click.group()
def principal() -> None:
    """Issue and revoke credentials."""


@principal.command("list")
@_tenant
@calls_api
def list_all(api: Connection, tenant: str | None) -> None:
    """List principals."""
    output.listing(
        api.items(f"{realm(tenant)}/principals"),
        *("name", "role", "client_id", "created_at"),
        empty="There are no principals yet: make one with `lakeward principal create`."
        if tenant
        else "No principal spans tenants. For a tenant's, add --tenant.",
    )


@principal.command()
@_name
@_tenant
@click.option(
    "--role",
    required=True,
    help="In a tenant: reader, writer, admin, none. Across tenants: operator, provisioner, analyst, metrics.",
)
@calls_api
def create(api: Connection, name: str, tenant: str | None, role: str) -> None:
    """Make a principal, and show its secret once."""
    _show_secret(api.call("POST", f"{realm(tenant)}/principals", {"name": name, "role": role}))


@principal.command()
@_name
@_tenant
@click.option("--grace-seconds", type=int, help="How long the old secret still works.")
@calls_api
def rotate(api: Connection, name: str, tenant: str | None, grace_seconds: int | None) -> None:
    """Replace a principal's secret."""
    _show_secret(api.call("POST", f"{_path(tenant, name)}/rotate", given(grace_seconds=grace_seconds)))


@principal.command()
@_name
@_tenant
@calls_api
def delete(api: Connection, name: str, tenant: str | None) -> None:
    """Delete a principal, with its tokens and grants."""
    output.done(api.call("DELETE", _path(tenant, name)), f"Deleted {name}.")


@principal.command()
@_name
@click.option("--role", type=click.Choice(["reader", "writer"]), required=True)
@click.option("--namespace", type=TENANT_OR_NAMESPACE, metavar="TENANT.NAMESPACE")
@click.option("--table", type=TABLE)
@click.option("--filter", type=JsonText(), help="""The only rows shown, such as '{"region": "eu"}'.""")
@click.option("--column", "columns", multiple=True, help="Show only the columns so named.")
@pairs_option("--mask", "masks", metavar="COLUMN=MASK", help="null, hash or last4.")
@calls_api
def grant(
    api: Connection, name: str, role: str, namespace: Address | None, table: Address | None, **terms: Any
) -> None:
    """Grant a role on a namespace and all below it, or on one table, where a reader's can be restricted."""
    if (target := namespace or table) is None or (namespace and table):
        raise click.UsageError("Give either --namespace or --table.")
    request = given(role=role, namespace=target.namespace, table=target.table, **terms)
    granted = api.call("POST", f"{_path(target.tenant, name)}/grants", request)
    if "warning" in granted:
        output.note(f"Warning: {granted['warning']}")
    output.done(granted, f"{name} is a {'restricted ' if given(**terms) else ''}{role} of {target}.")
