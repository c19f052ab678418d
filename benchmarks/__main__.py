"""`make bench` runs them all, and `make bench ARGS=planning` one. docs/performance.md has the figures."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks import planning, worker_classes, worker_growth
from benchmarks.catalog import compare as catalog

BENCHMARKS = {
    "catalog": catalog.run,
    "planning": planning.compare,
    "planning-scale": planning.scale,
    "worker-growth": worker_growth.run,
    "worker-classes": worker_classes.run,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", SPARK_LOCAL_IP="127.0.0.1")
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory(prefix="lakeward-bench-") as folder:
            BENCHMARKS[name](Path(folder))
