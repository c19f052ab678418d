"""Tests on a Spark standalone cluster: a master, and two workers, on loopback."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

import requests

from benchmarks.report import heading, row
from tests.support.services import answers, free_port, wait_for

_HOST = "127.0.0.1"
_DRIVER = {"spark.driver.host": _HOST, "spark.driver.bindAddress": _HOST, "spark.sql.shuffle.partitions": "8"}
# The tests run two servers at once, and each gets an executor on both workers.
_SHARE = {"spark.cores.max": "2", "spark.executor.cores": "1"}
_TESTS = (
    "tests/data/test_flights.py",
    "tests/data/test_delta_merges.py",
    "tests/data/test_types_beyond_spark.py::test_a_time_of_day_lives_through_every_kind_of_write",
    "tests/sharing/test_with_spark.py::test_many_tenants_flush_side_by_side_each_in_one_attempt",
    "tests/sharing/test_with_spark.py::test_a_task_writes_to_a_tenants_own_bucket",
)


def run(folder: Path) -> None:
    port = free_port()
    page = free_port()
    master = f"spark://{_HOST}:{port}"
    status = f"http://{_HOST}:{page}/json/"
    with ExitStack() as stack:
        _start(stack, folder, "master.Master", "--port", port, "--webui-port", page)
        wait_for(lambda: answers(status), "Spark's master")
        for number in range(2):
            size = ("--cores", 2, "--memory", "2g", "--work-dir", folder / f"worker-{number}")
            _start(stack, folder, "worker.Worker", "--webui-port", free_port(), *size, master)
        settings = (
            f"LAKEWARD_SPARK_MASTER={master}",
            f"LAKEWARD_SPARK_CONF={json.dumps(_DRIVER | _SHARE)}",
            f"PYSPARK_PYTHON={sys.executable}",
        )
        test = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            *_TESTS,
            "--basetemp",
            str(folder / "test"),
        ]
        subprocess.run([*test, *(f"--setting={setting}" for setting in settings)], check=True)
        workers = requests.get(status, timeout=60).json()["workers"]
    logs = [
        [log.read_text() for log in home.glob("app-*/*/stderr")] for home in sorted(folder.glob("worker-*"))
    ]
    tasks = [sum(text.count("Finished task") for text in texts) for texts in logs]
    if len(workers) != 2 or not all(tasks):
        raise SystemExit(f"The tests passed, but not on both workers: they ran {tasks} tasks.")
    heading("Spark worker", "tasks run")
    for number, count in enumerate(tasks, 1):
        row(number, count)


def _start(stack: ExitStack, folder: Path, daemon: str, *arguments: object) -> None:
    home = str(files("pyspark"))
    environment = os.environ | {"SPARK_HOME": home, "SPARK_SCALA_VERSION": "2.13"}
    environment["SPARK_MASTER_OPTS"] = "-Dspark.master.rest.enabled=false"
    command = [f"{home}/bin/spark-class", f"org.apache.spark.deploy.{daemon}", "--host", _HOST]
    log = stack.enter_context((folder / "cluster.log").open("ab"))
    process = subprocess.Popen([*command, *map(str, arguments)], env=environment, stdout=log, stderr=log)
    stack.enter_context(process)
    stack.callback(process.terminate)
