"""Whether the worker's threads and heap stay level over 2,000 jobs, on MinIO, where each job opens the most."""

import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.report import heading, row
from engine.spark.java import find_java
from tests.support.servers import Server
from tests.support.services import Minio

_JOBS = 2_000
_TENANTS = 500
_REPORTED = (200, 500, 1_000, 1_500, 2_000)


@contextmanager
def _on_minio(folder: Path) -> Iterator[Any]:
    with ExitStack() as stack:
        minio = Minio()
        stack.callback(minio.remove)
        server = Server(folder, minio.new_warehouse())
        stack.callback(server.stop)
        heading(
            "jobs",
            "JVM threads",
            "JVM sockets and files",
            "live heap",
            "JVM memory",
            "Python threads",
            "Python memory",
        )
        yield server


def maintaining(folder: Path, rounds: int = 60) -> None:
    """A round is a write, a checkpoint and a compaction, in each format by turns."""
    with _on_minio(folder) as server:
        tenant = server.operator.new_tenant()
        tables = [tenant.new_table({"id": "int64"}, format=name) for name in ("iceberg", "delta")]
        for number in range(rounds):
            table = tables[number % 2]
            table.write([{"id": number}])
            table.post("checkpoint", {})
            result = table.post("compact", {"strategy": "sort", "columns": ["id"], "verify": number % 3 == 0})
            assert (result["files_after"], result["rows"]) == (1, number // 2 + 1)
            if (number + 1) % (rounds // 3) == 0:
                _report(server, 3 * (number + 1))


def run(folder: Path) -> None:
    with _on_minio(folder) as server:
        tables = [server.operator.new_tenant().new_table({"id": "int64"}) for _ in range(_TENANTS)]
        for number in range(_JOBS):
            table = tables[number // 2 % _TENANTS]
            if number % 2:
                table.rows(filter={"id": {"$gte": 0}})
            else:
                table.write([{"id": number}])
            if number + 1 in _REPORTED:
                _report(server, number + 1)


def _report(server: Any, jobs: int) -> None:
    (jvm,), (worker,) = server.descendants("SparkSubmit"), server.descendants("worker_process")
    jcmd = [str(Path(find_java()).resolve().with_name("jcmd")), str(jvm.pid)]
    # The first collection only tells Spark's cleaner what it can release.
    subprocess.run([*jcmd, "GC.run"], check=True, capture_output=True)
    time.sleep(3)
    histogram = subprocess.run(
        [*jcmd, "GC.class_histogram"], check=True, capture_output=True, text=True
    ).stdout
    heap = int(re.findall(r"^Total +[0-9]+ +([0-9]+)", histogram, re.MULTILINE)[0])
    memory = worker.memory_info().rss
    row(
        jobs,
        jvm.num_threads(),
        jvm.num_fds(),
        f"{heap / 1e6:.0f} MB",
        f"{jvm.memory_info().rss / 1e6:.0f} MB",
        worker.num_threads(),
        f"{memory / 1e6:.0f} MB",
    )
