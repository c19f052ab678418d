"""How long input past each limit takes to be refused, by an API whose memory is capped."""

from pathlib import Path

from benchmarks.report import duration, heading, row, timed
from catalog_store.model.limits import MAX_UPLOAD_BYTES, MIB
from tests.support import excess
from tests.support.servers import peak_memory

_TOO_SLOW_FOR_TESTS = {
    "a gzipped upload of over 10 GiB": lambda: excess.upload(
        "text/csv", excess.gzip_bomb(MAX_UPLOAD_BYTES // MIB + 1, filler=b"x\n")
    )
}


def run(folder: Path) -> None:
    heading("past the limit", "status", "refused in", "the API's peak memory so far")
    with excess.capped_api(folder) as (table, process):
        for limit, make in (excess.REQUESTS | _TOO_SLOW_FOR_TESTS).items():
            request = make()
            seconds, response = timed(lambda: excess.send(table, request))  # noqa: B023
            if response.status_code not in (400, 413, 414):
                raise SystemExit(f"{limit} was answered {response.status_code}.")
            row(limit, response.status_code, duration(seconds), f"{peak_memory(process.pid) / 1e6:.0f} MB")
