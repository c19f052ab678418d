"""One life of a source's reader. Its housekeeper has taken the lease, and starts another when it ends."""

import os
import signal
import sys
from contextlib import suppress
from threading import Thread

import structlog

from app.cli.supervisor import stop_on_signal, when_orphaned
from catalog_store.capture.sources.postgres.reading.lease import Lease
from catalog_store.capture.sources.postgres.reading.reader import Reader
from catalog_store.logs import configure_logs
from catalog_store.model.errors import LakewardError
from catalog_store.services import Catalog
from catalog_store.settings import read_settings

_RENEWALS_PER_LEASE = 6
_STOP_SECONDS = 2


def main(source_id: str, holder: str) -> None:
    settings = read_settings()
    configure_logs(settings.log_level)
    stop = stop_on_signal()
    when_orphaned(lambda: os.kill(os.getpid(), signal.SIGTERM))
    catalog = Catalog(settings)
    lease = Lease(catalog.resources, source_id, holder)

    def read() -> None:
        try:
            with structlog.contextvars.bound_contextvars(source_id=source_id):
                Reader(catalog.sources, lease, stop).run()
        finally:
            stop.set()

    reading = Thread(target=read, daemon=True)
    reading.start()
    while not stop.wait(settings.job_lease_seconds / _RENEWALS_PER_LEASE):
        with suppress(LakewardError):
            if not lease.renew():
                stop.set()
    reading.join(_STOP_SECONDS)
    with suppress(LakewardError):
        lease.release()
    # The reader may be waiting for Postgres. What it has not stored is read again.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
