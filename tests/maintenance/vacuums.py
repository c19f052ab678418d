"""Does the worker's part of a vacuum in the test's own process, where the clock can be moved."""

from catalog_store.maintenance.vacuum import Vacuum
from catalog_store.model.clock import HOUR_MS
from catalog_store.model.errors import LakewardError
from catalog_store.model.location import Location
from catalog_store.model.records import Lane
from tests.maintenance.tables import moment
from tests.support.tables import files_in, store_of

LISTED, DELETING = 0.5, 0.6


def run_vacuum(api, claim, now, at=None):
    """`at` has what else happens, by how far the vacuum has got."""
    queue, events = api.catalog.job_queue, dict(at or {})
    try:
        result = Vacuum(api.catalog, claim, now, lambda share: events.pop(share, lambda: None)()).run()
    except LakewardError as error:
        queue.fail(claim, error, again=False)
    else:
        queue.succeed(claim, result)
    assert not events


def vacuum(api, table, *, keeping_since=None, hours=168, at=None, expect=None, **request):
    """Runs it as many hours after `keeping_since` as it retains."""
    job = table.post("vacuum?wait=0", {"retention_hours": hours, **request}, expect=202)
    claim = api.catalog.job_queue.claim(Lane.QUERY)
    assert claim.job.id == job["id"]
    run_vacuum(api, claim, (keeping_since or moment()) + hours * HOUR_MS, at)
    return table.tenant.get(f"jobs/{job['id']}/result", expect=expect)


class Folder:
    """A table's location, as storage has it."""

    def __init__(self, api, table):
        self.store, self.root = store_of(api), Location.parse(table.get()["location"])

    def files(self):
        return set(files_in(self.store, str(self.root)))

    def put(self, name, content=b"stray"):
        self.store.write(self.root / name, content)
        return str(self.root / name)

    def remove(self, path):
        self.store.delete([Location.parse(path)])
