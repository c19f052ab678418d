"""A Delta table with a long history, and the worker's part of a checkpoint, without Spark."""

from contextlib import contextmanager
from unittest import mock

from catalog_store.catalog.formats.delta import commits
from catalog_store.catalog.formats.delta import format as delta_format
from catalog_store.jobs.private_tables import TARGET, job_table
from catalog_store.model.access import Permission
from catalog_store.model.clock import DAY_MS, now_ms
from catalog_store.model.records import Lane
from tests.maintenance.tables import COLUMNS


@contextmanager
def _days_ago(days):
    def then():
        return now_ms() - days * DAY_MS

    with mock.patch.object(commits, "now_ms", then), mock.patch.object(delta_format, "now_ms", then):
        yield


def old_delta_table(tenant):
    """Versions 0 to 4, from 100, 80, 60, 40 and 20 days ago."""
    with _days_ago(100):
        table = tenant.new_table(COLUMNS, "events", format="delta")
    for days in (80, 60, 40, 20):
        with _days_ago(days):
            table.patch("", {"properties": {"age": str(days)}})
    return table


def run_checkpoint(api):
    catalog = api.catalog
    claim = catalog.job_queue.claim(Lane.WRITE)
    table = catalog.formats.open(claim.scope, job_table(TARGET), Permission.READ)
    result = catalog.maintenance.trim_metadata(
        catalog.formats.maintenance_of(claim.scope, table), claim.parameters
    )
    catalog.job_queue.succeed(claim, result)


def checkpoint(api, table, **request):
    job = table.post("checkpoint?wait=0", request, expect=202)
    run_checkpoint(api)
    return table.tenant.get(f"jobs/{job['id']}/result")
