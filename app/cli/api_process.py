"""The API under gunicorn, on a socket that `lakeward serve` has opened."""

import os
import signal
import sys
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication

from app.cli.supervisor import when_orphaned
from app.factory import create_app
from app.ingest.sockets import IS_STOPPING
from catalog_store.model.logs import configure_logs
from catalog_store.model.settings import Settings, read_settings
from catalog_store.services.catalog import Catalog


def _tell_sockets_when_stopping(worker: Any) -> None:
    worker.wsgi.extensions[IS_STOPPING] = lambda: not worker.alive


class Server(BaseApplication):
    def __init__(self, settings: Settings, socket_number: int, processes: int) -> None:
        self._settings = settings
        self._options: dict[str, Any] = {
            "bind": f"fd://{socket_number}",
            "workers": processes,
            # Threads start only when they are needed. docs/architecture.md has the reasons for this class.
            "worker_class": "gthread",
            "threads": settings.threads,
            "worker_connections": 4 * settings.threads,
            "keepalive": 75,
            "timeout": 120,
            "graceful_timeout": 10,
            # Room for long names, and for a filter in a URL.
            "limit_request_line": 8190,
            "control_socket_disable": True,
            "loglevel": "warning",
            "proc_name": "lakeward",
            "post_worker_init": _tell_sockets_when_stopping,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return create_app(Catalog(self._settings))


if __name__ == "__main__":
    current = read_settings()
    configure_logs(current.log_level)
    when_orphaned(lambda: os.kill(os.getpid(), signal.SIGTERM))
    Server(current, int(sys.argv[1]), int(sys.argv[2])).run()
