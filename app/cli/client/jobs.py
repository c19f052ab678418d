"""`lakeward job`."""

from itertools import islice

import click

from app.cli.client import output
from app.cli.client.addresses import realm, segment
from app.cli.client.connection import Connection, parsed
from app.cli.client.options import calls_api, given

_tenant = click.option("--tenant", help="Without it, the jobs that span tenants.")
_id = click.argument("job_id", metavar="ID")


def _path(tenant: str | None, job_id: str) -> str:
    return f"{realm(tenant)}/jobs/{segment(job_id)}"


@click.group()
def job() -> None:
    """Watch and cancel what runs on the workers."""


@job.command("list")
@_tenant
@click.option("--state", type=click.Choice(["queued", "running", "succeeded", "failed", "cancelled"]))
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@calls_api
def list_all(api: Connection, tenant: str | None, state: str | None, limit: int) -> None:
    """List jobs, newest first."""
    output.listing(
        islice(api.items(f"{realm(tenant)}/jobs", **given(state=state)), limit),
        *("id", "kind", "state", "submitted_by", "created_at"),
        empty="There are no such jobs."
        if tenant
        else "No such job spans tenants. For a tenant's, add --tenant.",
    )


@job.command()
@_id
@_tenant
@calls_api
def show(api: Connection, job_id: str, tenant: str | None) -> None:
    """Show a job's state and progress."""
    output.record(api.call("GET", _path(tenant, job_id)))


@job.command()
@_id
@_tenant
@calls_api
def wait(api: Connection, job_id: str, tenant: str | None) -> None:
    """Wait for a job, and show its result or fail with its error."""
    started = api.start(f"{_path(tenant, job_id)}/result", method="GET")
    output.record(parsed(api.follow(started, owned=False)))


@job.command()
@_id
@_tenant
@calls_api
def cancel(api: Connection, job_id: str, tenant: str | None) -> None:
    """Cancel a job. One that has finished stays as it ended."""
    ended = api.call("DELETE", _path(tenant, job_id))
    output.done(ended, f"The job ended as {ended['state']}.")
