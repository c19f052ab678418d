"""One life of a worker's housekeeper. Its supervisor starts another when it ends."""

import os
import signal
from threading import Thread

from app.cli.readers import Readers
from app.cli.supervisor import stop_on_signal, when_orphaned
from catalog_store.logs import configure_logs
from catalog_store.services import Catalog
from catalog_store.settings import read_settings
from engine.housekeeper import Housekeeper


def main() -> None:
    settings = read_settings()
    configure_logs(settings.log_level)
    when_orphaned(lambda: os.kill(os.getpid(), signal.SIGTERM))
    catalog = Catalog(settings)
    stop = stop_on_signal()
    readers = Thread(target=Readers(catalog.resources).run, args=(stop,), daemon=True)
    readers.start()
    Housekeeper(catalog, stop).run()
    readers.join()
    # The jobs that were handed back may still be at work, and are not waited for.
    os._exit(0)


if __name__ == "__main__":
    main()
