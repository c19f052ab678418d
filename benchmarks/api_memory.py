"""The API's peak memory while it takes or sends 100 MB and 1 GB of CSV."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.report import heading, row
from tests.support.servers import Server, peak_memory

_SIZES = (100_000_000, 1_000_000_000)
_ROW_BYTES = 200
_ROWS_PER_CHUNK = 5000
_CSV = "text/csv"


def _lines(rows: int) -> Iterator[bytes]:
    chance = random.Random(0)
    yield b"id,text\n"
    for start in range(10**9, 10**9 + rows, _ROWS_PER_CHUNK):
        numbers = range(start, start + _ROWS_PER_CHUNK)
        yield "".join(f"{number},{chance.randbytes(94).hex()}\n" for number in numbers).encode()


def run(folder: Path) -> None:
    server = Server(folder, arguments=["--workers", "1"])
    peaks: dict[str, list[int]] = {"upload": [], "download": []}
    try:
        tenant = server.operator.new_tenant()
        for size in _SIZES:
            table, rows = tenant.new_table({"id": "int64", "text": "string"}), size // _ROW_BYTES
            process = _new_process(server)
            written = table.post("rows", data=_lines(rows), headers={"Content-Type": _CSV})["rows_written"]
            peaks["upload"].append(peak_memory(process))

            process = _new_process(server)
            response = table.send("POST", "query", json={}, headers={"Accept": _CSV}, stream=True)
            while response.status_code == 202:
                response = table.send("GET", response.headers["Location"], stream=True)
            read = sum(chunk.count(b"\n") for chunk in response.iter_content(1 << 20)) - 1
            peaks["download"].append(peak_memory(process))
            if not written == read == rows:
                raise SystemExit(f"Of {rows:,} rows, {written:,} were written and {read:,} read.")
    finally:
        server.stop()
    heading("the API's peak memory", "100 MB", "1 GB", "ratio")
    for work, (small, large) in peaks.items():
        row(work, f"{small / 1e6:.0f} MB", f"{large / 1e6:.0f} MB", f"{large / small:.2f}×")


def _new_process(server: Any) -> int:
    """gunicorn replaces it, so that no earlier work counts."""
    old = server.descendants("api_process")[1]
    old.kill()
    old.wait()
    server.wait_for_worker()
    return server.descendants("api_process")[1].pid
