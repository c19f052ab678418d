"""Jobs as other releases store them, and a housekeeper in the test's own process."""

from contextlib import contextmanager
from threading import Event, Thread

from catalog_store.jobs.service import enqueue
from catalog_store.model.clock import now_ms
from catalog_store.model.records import Job, new_id
from engine.housekeeper import Housekeeper
from engine.jobs.housekeeper_handlers import HANDLERS


def queue_stored(api, table, kind, lane, parameters=None, *, spanning=False):
    """Queue a job past the API's checks, for a table or else across tenants, and return its id."""
    target = (None, None) if spanning else (table.tenant.get()["id"], table.get()["id"])
    job = Job(new_id(), *target, kind, lane, "someone", "someone", now_ms())
    with api.catalog.resources.database.write() as connection:
        return enqueue(connection, job, parameters or {}).id


@contextmanager
def running_housekeeper(api, *handlers):
    """`handlers` take the place of those of the same kinds."""
    stop = Event()
    by_kind = {one.kind: one for one in (*HANDLERS, *handlers)}
    thread = Thread(target=Housekeeper(api.catalog, stop, list(by_kind.values())).run)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
