"""`make bench` runs them all, and `make bench ARGS=planning` one. docs/performance.md has the figures."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import (
    api_memory,
    capture,
    cluster,
    delta_flush,
    fleet,
    maintenance,
    overhead,
    pruning,
    queries,
    refusals,
    soak,
    sources,
    templates,
    worker_growth,
)
from benchmarks.catalog import compare as catalog
from benchmarks.catalog import nessie
from benchmarks.small_tables import appends, freshness, long_history


def _exhaustive_tests(_folder: Path) -> None:
    subprocess.run(["make", "test-exhaustive", "ARGS="], check=True)


BENCHMARKS: dict[str, Callable[[Path], None]] = {
    "catalog": catalog.run,
    "nessie": nessie.run,
    "overhead": overhead.run,
    "small-queries": queries.small,
    "tpc-h": queries.tpc_h,
    "api-memory": api_memory.run,
    "refusals": refusals.run,
    "planning": pruning.compare,
    "planning-scale": pruning.scale,
    "capture": capture.throughput,
    "capture-scattered": capture.scattered,
    "source-stream": sources.stream,
    "source-copy": sources.first_copy,
    "source-memory": sources.reader_memory,
    "small-tables": freshness.on_local_files,
    "small-tables-s3": freshness.in_a_bucket,
    "small-tables-steady": freshness.steady,
    "small-tables-scale": freshness.scale,
    "small-appends": appends.run,
    "long-history": long_history.run,
    "delta-flush": delta_flush.run,
    "clustering": maintenance.clustering,
    "tenants": templates.run,
    "fleet": fleet.run,
    "fleet-s3": fleet.run_in_bucket,
    "worker-growth": worker_growth.run,
    "worker-maintaining": worker_growth.maintaining,
    "exhaustive-tests": _exhaustive_tests,
    "cluster": cluster.run,
    "soak": soak.run,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", SPARK_LOCAL_IP="127.0.0.1")
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory(prefix="lakeward-bench-") as folder:
            BENCHMARKS[name](Path(folder))
