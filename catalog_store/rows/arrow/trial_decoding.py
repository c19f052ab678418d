"""Decodes Parquet row groups in a process of its own, which gives up once Arrow holds too much memory.

pyarrow can neither cap nor interrupt a read, and macOS does not enforce a limit on a process's memory.
The process runs this file, so it imports nothing else of ours.
"""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

# A row group's index, the rows in a batch, and the columns to read as dictionaries.
Read = tuple[int, int, list[int]]

_TOO_LARGE = 3
_POLL_SECONDS = 0.002


def fits_in_memory(path: Path, options: Mapping[str, Any], reads: Sequence[Read], max_bytes: int) -> bool:
    """Return whether the reads stay within `max_bytes`. Damage is left for the real read to report."""
    request = json.dumps([str(path), options, reads, max_bytes])
    # -P keeps this folder off the import path.
    trial = subprocess.run([sys.executable, "-P", __file__], input=request, text=True, check=False)
    if trial.returncode == _TOO_LARGE:
        return False
    trial.check_returncode()
    return True


def _decode(path: str, options: Mapping[str, Any], reads: Sequence[Read]) -> None:
    metadata = pq.read_metadata(path)
    for index, rows, dictionaries in reads:
        with pq.ParquetFile(path, metadata=metadata, read_dictionary=dictionaries, **options) as file:
            for _ in file.iter_batches(rows, row_groups=[index], use_threads=False):
                pass


def _main() -> None:
    path, options, reads, max_bytes = json.load(sys.stdin)
    pool = pa.default_memory_pool()
    decoding = ThreadPoolExecutor().submit(_decode, path, options, reads)
    while not decoding.done() and pool.max_memory() <= max_bytes:
        wait([decoding], _POLL_SECONDS)
    is_too_large = pool.max_memory() > max_bytes or isinstance(decoding.exception(), MemoryError)
    # An orderly exit would wait for the decoding.
    os._exit(_TOO_LARGE if is_too_large else 0)


if __name__ == "__main__":
    _main()
