"""Two API servers and two workers on one Postgres and one MinIO, and the faults that can strike them."""

import os
import subprocess
import time
from contextlib import ExitStack, suppress

import psutil

from tests.support.servers import ADMIN_TOKEN, LAKEWARD, Server, descendants, is_alive
from tests.support.services import Minio, Postgres, wait_for


class Installation(ExitStack):
    def __init__(self, folder, **settings):
        super().__init__()
        self.postgres, self.minio = Postgres(), Minio()
        self.callback(self.postgres.remove)
        self.callback(self.minio.remove)
        environment = self.minio.new_warehouse() | settings
        environment |= {
            "LAKEWARD_DATABASE_URL": self.postgres.new_database(),
            "LAKEWARD_ADMIN_TOKEN": ADMIN_TOKEN,
            "LAKEWARD_SECRET_KEY": "the-installations-secret-key",
        }
        self.servers, self._workers = [], []
        for number in range(2):
            (home := folder / str(number)).mkdir()
            self.servers.append(server := Server(home, environment, ["--no-worker", "--workers", "1"]))
            self.callback(server.stop)
            with (home / "worker.log").open("wb") as log:
                variables = os.environ | environment | {"LAKEWARD_URL": server.url}
                worker = subprocess.Popen([LAKEWARD, "worker"], env=variables, cwd=home, stderr=log)
            self._workers.append(self.enter_context(worker))
            self.callback(worker.terminate)
        self.faults = {
            "an API process is killed": lambda chance: self._kill_api(chance, depth=1),
            "gunicorn is killed": lambda chance: self._kill_api(chance, depth=0),
            "`serve` is killed": self._kill_serve,
            "a worker is killed": lambda chance: self._kill_in_worker(
                chance, chance.choice(["worker_process", "housekeeper_process"])
            ),
            "a JVM is killed": lambda chance: self._kill_in_worker(chance, "SparkSubmit"),
            "Postgres restarts": lambda chance: _interrupt(self.postgres, chance.uniform(0, 3)),
            "the storage is out": lambda chance: _interrupt(self.minio, chance.uniform(1, 8)),
        }

    def _kill_api(self, chance, depth):
        server = chance.choice(self.servers)
        wait_for(lambda: len(server.descendants("api_process")) == 2, "gunicorn and its one process")
        _kill(server.descendants("api_process")[depth])

    def _kill_serve(self, chance):
        """Nothing supervises the supervisor, so it is started again as systemd would."""
        server = chance.choice(self.servers)
        family = server.descendants()
        server.process.kill()
        server.process.wait()
        wait_for(lambda: not any(map(is_alive, family)), "the orphans to stop")
        server.start()

    def _kill_in_worker(self, chance, word):
        worker = chance.choice(self._workers)
        _kill(wait_for(lambda: descendants(worker.pid, word), word)[0])


def _kill(process):
    with suppress(psutil.NoSuchProcess):
        process.kill()


def _interrupt(service, seconds):
    service.stop()
    time.sleep(seconds)
    service.start()
