"""What runs in an executor's Python, for a shared Spark job. It imports no more than those tasks need."""

import gc
import pickle
import resource
import sys
import traceback
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from zipimport import zipimporter

import pyarrow as pa

from catalog_store.formats.base import NeedsSparkError
from catalog_store.model.limits import GIB

# With these, an executor has all that a work imports.
WORK_MODULES = ("engine.formats.iceberg.works",)
# So that one table's wait for the disk or a bucket overlaps another's work.
_THREADS = 8
# A file that a tenant wrote can decode to any size. Past this its work fails, and not the machine.
_MEMORY_BYTES = 3 * GIB


@dataclass(frozen=True, slots=True)
class Declined:
    """Why a work is left to Spark's own reader and writer. `fault` is the traceback, if that was not foreseen."""

    reason: str
    fault: str | None = None


def run_works(works: Sequence[bytes]) -> list[bytes]:
    """Call each of these pickled functions, and return what it gave, pickled. One's failure is only its own."""
    results = list(_threads().map(_run, works))
    _forget_archives()
    return results


def _forget_archives() -> None:
    """Spare the next task a tenth of a second, in which PySpark has each of these importers list its archive again."""
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]


def _run(work: bytes) -> bytes:
    try:
        result = pickle.loads(work)()
    except NeedsSparkError as error:
        result = Declined(str(error))
    except Exception as error:
        # Not its message, which may quote the tenant's rows.
        result = Declined(type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return pickle.dumps(result, pickle.HIGHEST_PROTOCOL)


@cache
def _threads() -> ThreadPoolExecutor:
    """Set the process up, once: Spark keeps it for the next task."""
    # Arrow's own allocator reserves far more than it uses, which the limit would count.
    pa.set_memory_pool(pa.system_memory_pool())
    # It fails where the limit is lower already.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    # PySpark collects garbage after every task, and need not look through the modules.
    gc.freeze()
    return ThreadPoolExecutor(_THREADS)
