"""Writes and reads both formats through a server of its own, with its own catalog, in a folder of the warehouse."""

import os
import re
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import click

from app.cli.check.model import Step
from app.cli.client.addresses import Address, realm
from app.cli.client.connection import Connection, parsed
from catalog_store.model.errors import SetupError

_ROWS = [{"id": 1}, {"id": 2}]
_SECONDS = 180
_NOT_INHERITED = ("LAKEWARD_DATABASE_URL", "LAKEWARD_URL", "LAKEWARD_BASE_PATH")
_REMEDY = "Check the LAKEWARD_SPARK_ settings, and that Spark reaches the store."


def round_trip_step(warehouse: str) -> Step:
    def run() -> str:
        with _server(warehouse) as (api, log):
            try:
                api.call("PUT", realm("check"), {})
                for table_format in ("iceberg", "delta"):
                    _write_and_read(api, table_format)
            except click.ClickException as error:
                raise SetupError(f"{error.message} {_last_line(log)}") from None
        return "wrote and queried an Iceberg table and a Delta table"

    return Step("Spark", run, (("Spark", _REMEDY),), needs="delete")


def _write_and_read(api: Connection, table_format: str) -> None:
    path = Address("check", ("db",), table_format).path
    _finished(api, f"{path}/rows", {"create": "true", "format": table_format}, _ROWS)
    found = _finished(api, f"{path}/query", {}, {"sort": ["id"]})["rows"]
    if found != _ROWS:
        raise SetupError(f"The {table_format} table gave {found} for {_ROWS}.")


def _finished(api: Connection, path: str, query: dict[str, str], body: object) -> Any:
    headers = {"Content-Type": "application/json"}
    response = api.start(path, query=query, body=body, headers=headers)
    return parsed(api.follow(response, seconds=_SECONDS))


@contextmanager
def _server(warehouse: str) -> Iterator[tuple[Connection, Path]]:
    token = secrets.token_urlsafe()
    environment = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    environment |= {
        "LAKEWARD_WAREHOUSE": warehouse,
        "LAKEWARD_ADMIN_TOKEN": token,
        "LAKEWARD_LOG_LEVEL": "error",
    }
    with tempfile.TemporaryDirectory(prefix="lakeward-check-") as folder:
        log = Path(folder, "log")
        command = [
            sys.executable,
            "-c",
            "from app.cli.main import main; main()",
            "serve",
            "--port=0",
            "--workers=1",
        ]
        with (
            log.open("w") as errors,
            subprocess.Popen(
                [*command, f"--data-dir={folder}/data"],
                env=environment,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            ) as process,
        ):
            try:
                if not (url := re.search(r"http://\S+", cast(IO[str], process.stdout).readline())):
                    raise SetupError(_last_line(log).removeprefix("Error: "))
                yield Connection(url[0], token), log
            finally:
                process.terminate()


def _last_line(log: Path) -> str:
    return log.read_text(errors="replace").strip().rpartition("\n")[2][:1000]
