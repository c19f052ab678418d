"""How many files a narrow range reads once the flights are clustered, by strategy."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from benchmarks.report import duration, heading, row
from tests.maintenance.flights import FILES, ROWS, cluster, files_planned, load_flights
from tests.support.servers import Server

_PAIRS = (["dep_delay", "distance"], ["tailnum", "distance"])


def clustering(folder: Path, formats: Sequence[str] = ("iceberg", "delta")) -> None:
    with ExitStack() as stack:
        server = Server(folder)
        stack.callback(server.stop)
        heading("format", "strategy", "columns", "files", "read, by column", "estimated skip rate", "time")
        for table_format in formats:
            table = load_flights(server.operator.new_tenant(), table_format)
            loaded = table.get()["snapshot_id"]
            for columns in _PAIRS:
                row(table_format, "as loaded", ", ".join(columns), FILES, _mean_files(table, columns), "", "")
                for strategy in ("sort", "z-order", "hilbert"):
                    result = cluster(table, strategy, columns)
                    assert result["rows_rewritten"] == table.count() == ROWS
                    row(
                        table_format,
                        strategy,
                        ", ".join(columns),
                        result["files_after"],
                        _mean_files(table, columns),
                        ", ".join(f"{result['skip_rate'][column]['after']:.0%}" for column in columns),
                        duration(result["duration_ms"] / 1000),
                    )
                    table.post("rollback", {"snapshot_id": loaded})


def _mean_files(table: object, columns: Sequence[str]) -> str:
    planned = (files_planned(table, column) for column in columns)
    return ", ".join(f"{sum(counts) / len(counts):.1f}" for counts in planned)
