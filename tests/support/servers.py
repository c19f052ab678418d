"""Lakeward itself: as the real command with its worker, or as the API alone inside the test's process."""

import os
import re
import subprocess
import sys
from pathlib import Path
from threading import Thread
from unittest import mock

import psutil
import requests
from werkzeug.serving import make_server

from app.factory import create_app
from catalog_store.db.migrate import upgrade
from catalog_store.services import Catalog
from catalog_store.settings import read_settings
from tests.support.client import Operator
from tests.support.services import answers, free_port, wait_for

LAKEWARD = str(Path(sys.executable).with_name("lakeward"))
ADMIN_TOKEN = "the-operators-test-token"


class Server:
    """`lakeward serve`. The worker takes some seconds more than the API, and jobs simply wait for it."""

    def __init__(self, folder, environment=None, arguments=()):
        self.folder, self.log = Path(folder), Path(folder) / "server.log"
        self.url = f"http://127.0.0.1:{free_port()}"
        self.environment = {"LAKEWARD_ADMIN_TOKEN": ADMIN_TOKEN, **(environment or {})}
        self.operator = Operator(self.url, ADMIN_TOKEN)
        self.arguments = [
            "--port",
            self.url.rpartition(":")[2],
            "--data-dir",
            str(self.folder / "data"),
            *arguments,
        ]
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            command = [LAKEWARD, "serve", *self.arguments]
            self.process = subprocess.Popen(
                command, env=os.environ | self.environment, cwd=self.folder, stdout=log, stderr=log
            )
        wait_for(
            lambda: self.process.poll() is not None or answers(f"{self.url}/health"), "the API", seconds=300
        )
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def wait_for_worker(self):
        wait_for(
            lambda: requests.get(f"{self.url}/health", timeout=30).json()["checks"]["worker"] == "ok",
            "the worker",
        )

    def descendants(self, containing=""):
        return descendants(self.process.pid, containing)


class InProcess:
    """The API over real HTTP with no worker, whose `catalog` a test can reach into."""

    def __init__(self, folder, environment=None):
        self.folder = Path(folder)
        self.environment = {
            "LAKEWARD_ADMIN_TOKEN": ADMIN_TOKEN,
            "LAKEWARD_DATA_DIR": str(self.folder / "data"),
            **(environment or {}),
        }
        # The keys are in the environment only while the server reads them, so that no client can find them there.
        with mock.patch.dict(os.environ, self.environment):
            self.catalog = Catalog(read_settings())
            upgrade(self.catalog.resources.database)
            self.catalog.resources.warehouse.check()
        self.app = create_app(self.catalog)
        self._server = make_server("127.0.0.1", 0, self.app, threaded=True)
        Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.port}"
        self.operator = Operator(self.url, ADMIN_TOKEN)

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        self.catalog.close()


def descendants(pid, containing=""):
    """The processes that one has started, by a word in their command line."""
    children = psutil.Process(pid).children(recursive=True)
    return [
        child for child in children if containing in " ".join(child.as_dict(["cmdline"])["cmdline"] or ())
    ]


def peak_memory(pid):
    return 1024 * int(re.findall(r"VmHWM:\s+([0-9]+)", Path(f"/proc/{pid}/status").read_text())[0])


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
