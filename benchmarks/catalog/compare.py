"""Our catalog beside Iceberg's Java REST server and a bare Flask route, on one Postgres and one disk."""

import os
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

_PEER = Path(__file__).with_name("peer")


def run(folder: Path) -> None:
    with ExitStack() as stack:
        postgres = Postgres()
        stack.callback(postgres.remove)
        database = postgres.new_database()
        server = Server(folder, {"LAKEWARD_DATABASE_URL": database}, ["--no-worker"])
        stack.callback(server.stop)
        tenant = server.operator.new_tenant()
        ours = Catalog(server.url + tenant.v1.base, {"Authorization": f"Bearer {tenant.token}"})
        our_trials, peer_trials = trials(ours), trials(_start_peer(stack, folder, postgres.new_database()))

        heading("work", "Lakeward, a second", "beside", "a second", "ratio")
        for work in our_trials:
            _report(work, "the peer", *in_turn(our_trials[work], peer_trials[work]))
        bare = partial(load_rate, _start_bare(stack, folder, database, Writer(ours, 10).loaded()), {})
        work = next(iter(our_trials))
        _report(work, "bare Flask", *in_turn(our_trials[work], bare))


def _report(work: str, other: str, our_rate: float, its_rate: float) -> None:
    row(work, f"{our_rate:,.0f}", other, f"{its_rate:,.0f}", f"{our_rate / its_rate:.2f}×")


def _start_peer(stack: ExitStack, folder: Path, database: str) -> Catalog:
    port, address = free_port(), urlsplit(database)
    jdbc = f"jdbc:postgresql://127.0.0.1:{address.port}{address.path}?user={address.username}"
    java = ["java", "-cp", maven.compiled(_PEER / "Peer.java", _PEER / "pom.xml", folder), "Peer"]
    _start(stack, [*java, str(port), jdbc, str(folder / "peer")], f"http://127.0.0.1:{port}/v1/config")
    return Catalog(f"http://127.0.0.1:{port}/v1")


def _start_bare(stack: ExitStack, folder: Path, database: str, answer: bytes) -> str:
    (file := folder / "answer.json").write_bytes(answer)
    address, processes = f"127.0.0.1:{free_port()}", min(os.cpu_count() or 1, 4)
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
    _start(stack, command, url := f"http://{address}/t")
    return url


def _start(stack: ExitStack, command: list[str], url: str) -> None:
    process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
    stack.callback(process.terminate)
    wait_for(lambda: answers(url), url)
