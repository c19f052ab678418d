"""Release 0.1 from the repository's history, for the benchmarks that compare with it."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.support.servers import Server

RELEASE = "24f567d"
_PACKAGES = ("app", "catalog_store", "engine", "migrations")


def released_server(
    folder: Path, environment: Mapping[str, str] | None = None, arguments: Sequence[str] = ()
) -> Server:
    """Start that release's `lakeward serve`, on today's libraries."""
    source = folder / "source"
    source.mkdir(parents=True)
    archive = subprocess.run(
        ["git", "archive", RELEASE, *_PACKAGES],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        check=True,
    )
    subprocess.run(["tar", "-x", "-C", str(source)], input=archive.stdout, check=True)
    return Server(folder, {**(environment or {}), "PYTHONPATH": str(source)}, arguments)
