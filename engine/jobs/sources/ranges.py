"""Reads a table's ranges side by side, each in a Spark task."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import TypeVar

from catalog_store.capture.sources.postgres.database.scanning import Range, TableScan
from catalog_store.formats.base import NeedsSparkError
from catalog_store.model.errors import JobCancelledError
from catalog_store.model.limits import MIB
from engine.context import JobContext

T = TypeVar("T")

# A task would cost more than reading so little does.
_READ_HERE_BYTES = MIB


def read_ranges(
    context: JobContext, scan: TableScan, read: Callable[[Range], T | None]
) -> Iterator[tuple[T, float]]:
    """Yield each range's result, with the share of the table that is then done. `read` gives None to ask for halves."""
    ranges = scan.ranges(context.catalog.settings.source_range_mb * MIB)
    total = sum(part.size_bytes for part in ranges) or 1
    done = 0.0
    waiting = list(reversed(ranges))
    running: dict[Future[T | None], Range] = {}
    most = context.catalog.settings.source_copy_connections
    with ThreadPoolExecutor(most) as threads:
        while waiting or running:
            if context.stopped.is_set():
                raise JobCancelledError("The job was stopped.")
            while waiting and len(running) < most:
                part = waiting.pop()
                running[threads.submit(_read, context, read, part, is_small=total <= _READ_HERE_BYTES)] = part
            finished = wait(running, return_when=FIRST_COMPLETED).done.pop()
            part = running.pop(finished)
            if (result := finished.result()) is None:
                waiting += reversed(part.halves())
            else:
                done += part.size_bytes
                yield result, done / total


def _read(context: JobContext, read: Callable[[Range], T | None], part: Range, *, is_small: bool) -> T | None:
    if not is_small:
        with suppress(NeedsSparkError):
            return context.run_in_task(partial(read, part))
    # Also where the executors cannot reach the database, and to learn why a task has failed.
    return read(part)
