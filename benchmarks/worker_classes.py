"""Which gunicorn worker class keeps serving beside 500 open WebSockets, on SQLite."""

import os
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from typing import Any

import psutil
import requests

from benchmarks.report import duration, heading, row, timed
from tests.support.client import Operator
from tests.support.servers import ADMIN_TOKEN
from tests.support.services import answers, free_port, wait_for

_SOCKETS = 500
_LOADS = 300
_LOCK_SECONDS = 2
_CLASSES = {
    "gthread, 32 threads": ["--worker-class", "gthread", "--threads", "32"],
    "gthread, 1,024 threads": ["--worker-class", "gthread", "--threads", "1024"],
    "gevent": ["--worker-class", "gevent"],
}


def run(folder: Path) -> None:
    heading(
        "worker class", "load, no sockets", f"load, {_SOCKETS} sockets", "load while a write waits", "memory"
    )
    for index, (label, options) in enumerate(_CLASSES.items()):
        row(label, *_try(folder / str(index), options))


def _try(data_dir: Path, options: list[str]) -> list[str]:
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "gunicorn",
        "--bind",
        f"127.0.0.1:{port}",
        "--worker-connections",
        "4096",
    ]
    command += ["--no-control-socket", "--log-level", "critical", *options, "benchmarks.socket_app:build()"]
    environment = os.environ | {"LAKEWARD_DATA_DIR": str(data_dir), "LAKEWARD_ADMIN_TOKEN": ADMIN_TOKEN}
    with ExitStack() as stack:
        master = psutil.Popen(command, env=environment, stderr=subprocess.DEVNULL)
        stack.callback(lambda: [process.kill() for process in (master, *master.children())[::-1]])
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/health"), "gunicorn")
        table = Operator(f"http://127.0.0.1:{port}", ADMIN_TOKEN).new_tenant().new_table({"id": "int64"})
        alone = _median_load(table)
        sockets = [stack.enter_context(_upgrading(port)) for _ in range(_SOCKETS)]
        try:
            opened = sum(b" 101 " in connection.recv(4096) for connection in sockets)
        except TimeoutError:
            serves = answers(f"http://127.0.0.1:{port}/health")
            return [duration(alone), "sockets not accepted" if serves else "no answer", "", ""]
        if opened != _SOCKETS:
            raise SystemExit("A WebSocket was refused.")
        beside, held_up = _median_load(table), _load_while_a_write_waits(table, data_dir)
        memory = master.children()[0].memory_info().rss
        return [duration(alone), duration(beside), duration(held_up), f"{memory / 1e6:.0f} MB"]


def _upgrading(port: int) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port), timeout=10)
    connection.sendall(
        b"GET /echo HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    )
    return connection


def _median_load(table: Any) -> float:
    return median(timed(table.v1.get)[0] for _ in range(_LOADS))


def _load_while_a_write_waits(table: Any, data_dir: Path) -> float:
    """Another process holds SQLite's write lock, as a worker's commit does. SQLite waits for it in C."""
    with (
        closing(sqlite3.connect(data_dir / "catalog.db", check_same_thread=False)) as other,
        ThreadPoolExecutor() as pool,
    ):
        other.execute("BEGIN IMMEDIATE")
        pool.submit(
            requests.put,
            f"{table.url}/api/v1/tenants/waits",
            headers={"Authorization": f"Bearer {ADMIN_TOKEN}"},
        )
        time.sleep(0.2)
        load = pool.submit(timed, table.v1.get)
        time.sleep(_LOCK_SECONDS)
        other.rollback()
        return load.result()[0]
