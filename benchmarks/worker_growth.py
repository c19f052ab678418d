"""Whether the worker's threads and heap stay level over 500 jobs, on MinIO, where each job opens the most."""

import re
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.report import heading, row
from engine.jars import find_java
from tests.support.servers import Server
from tests.support.services import Minio

_JOBS = 500
_TENANTS = 50
_REPORT_EVERY = 100


def run(folder: Path) -> None:
    with ExitStack() as stack:
        minio = Minio()
        stack.callback(minio.remove)
        server = Server(folder, minio.new_warehouse())
        stack.callback(server.stop)
        tables = [server.operator.new_tenant().new_table({"id": "int64"}) for _ in range(_TENANTS)]
        heading(
            "jobs", "JVM threads", "JVM sockets and files", "live heap", "Python threads", "Python memory"
        )
        for number in range(_JOBS):
            table = tables[number // 2 % _TENANTS]
            if number % 2:
                table.rows(filter={"id": {"$gte": 0}})
            else:
                table.write([{"id": number}])
            if (number + 1) % _REPORT_EVERY == 0:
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
        worker.num_threads(),
        f"{memory / 1e6:.0f} MB",
    )
