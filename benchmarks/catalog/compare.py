"""Our catalog beside Iceberg's Java REST server and a bare Flask route, on one Postgres and one disk."""

import os
import shlex
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.catalog.workload import Catalog, Writer, in_turn, load_rate, trials
from benchmarks.report import heading, row
from tests.support import maven
from tests.support.servers import Server
from tests.support.services import Postgres, answers, free_port, wait_for

HEADINGS = ("work", "Lakeward, a second", "beside", "a second", "ratio")
_PEER = Path(__file__).with_name("peer")


def run(folder: Path) -> None:
    with ExitStack() as stack:
        postgres = Postgres()
        stack.callback(postgres.remove)
        database = postgres.new_database()
        ours = start_ours(stack, folder, {"LAKEWARD_DATABASE_URL": database})
        our_trials = trials(ours)
        peer_trials = trials(_start_peer(stack, folder, postgres.new_database()))

        heading(*HEADINGS)
        for work in our_trials:
            report(work, "the peer", *in_turn(our_trials[work], peer_trials[work]))
        bare = partial(load_rate, _start_bare(stack, folder, database, Writer(ours, 10).loaded()), {})
        work = next(iter(our_trials))
        report(work, "bare Flask", *in_turn(our_trials[work], bare))


def report(work: str, other: str, our_rate: float, its_rate: float) -> None:
    row(work, f"{our_rate:,.0f}", other, f"{its_rate:,.0f}", f"{our_rate / its_rate:.2f}×")


def start_ours(stack: ExitStack, folder: Path, environment: dict[str, str]) -> Catalog:
    server = Server(folder, environment, ["--no-worker"])
    stack.callback(server.stop)
    tenant = server.operator.new_tenant()
    return Catalog(server.url + tenant.v1.base, {"Authorization": f"Bearer {tenant.token}"})


def jdbc_url(database: str) -> str:
    address = urlsplit(database)
    return f"jdbc:postgresql://127.0.0.1:{address.port}{address.path}?user={address.username}"


def _start_peer(stack: ExitStack, folder: Path, database: str) -> Catalog:
    port = free_port()
    jdbc = jdbc_url(database)
    java = ["java", "-cp", maven.compiled(_PEER / "Peer.java", _PEER / "pom.xml", folder), "Peer"]
    start(stack, [*java, str(port), jdbc, str(folder / "peer")], f"http://127.0.0.1:{port}/v1/config")
    return Catalog(f"http://127.0.0.1:{port}/v1")


def _start_bare(stack: ExitStack, folder: Path, database: str, answer: bytes) -> str:
    (file := folder / "answer.json").write_bytes(answer)
    address = f"127.0.0.1:{free_port()}"
    processes = min(os.cpu_count() or 1, 4)
    command = [
        sys.executable,
        "-m",
        "gunicorn",
        f"--bind={address}",
        f"--workers={processes}",
        "--threads=1024",
    ]
    command += ["--worker-connections=4096", "--no-control-socket"]
    command += [f"benchmarks.catalog.bare_app:build({database!r}, {str(file)!r})"]
    start(stack, command, url := f"http://{address}/t")
    return url


def start(stack: ExitStack, command: list[str], url: str) -> None:
    process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
    stack.callback(process.terminate)
    wait_for(lambda: process.poll() is not None or answers(url), url, 300)
    if process.returncode is not None:
        raise SystemExit(f"This ended at once: {shlex.join(command)}")
