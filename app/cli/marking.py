"""Keeps the warehouse's mark moving for as long as `lakeward serve` or `lakeward worker` runs."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from threading import Event, Thread

import structlog

from catalog_store.catalog.warehouse_mark import Standing, WarehouseMark
from catalog_store.model.errors import SetupError
from catalog_store.services import Catalog
from catalog_store.settings import Settings

_EVERY_SECONDS = 20
# Storage that hangs must not keep the API from starting.
_START_WAIT_SECONDS = 5
_ADVICE = "stop the other copy for good and run `lakeward db adopt`"


@contextmanager
def keeping_mark(settings: Settings) -> Iterator[None]:
    """Raise `SetupError` if another copy has moved the mark on, and otherwise move it until the block ends."""
    catalog = Catalog(settings)
    mark = WarehouseMark(catalog.resources)
    first: Future[Standing | None] = Future()
    stop = Event()

    def keep() -> None:
        first.set_result(_advance(mark, unless_within_ms=0))
        while not stop.wait(_EVERY_SECONDS):
            # However many servers there are, one of them moves it.
            standing = _advance(mark, unless_within_ms=_EVERY_SECONDS * 1000 // 2)
            _report(standing)

    with closing(catalog):
        Thread(target=keep, daemon=True).start()
        try:
            with suppress(TimeoutError):
                if first.result(_START_WAIT_SECONDS) == Standing.BEHIND:
                    raise SetupError(
                        f"Another copy of this catalog has used {catalog.resources.warehouse.root} since this "
                        "database was copied or backed up, and the two would delete each other's files: use that "
                        f"copy, or {_ADVICE} on this one. Neither deletes files until one is adopted."
                    )
                _report(first.result())
            yield
        finally:
            stop.set()


def _advance(mark: WarehouseMark, *, unless_within_ms: int) -> Standing | None:
    """Return None in an outage, or while the database waits for its migration."""
    try:
        return mark.advance(unless_within_ms=unless_within_ms)
    except Exception as error:
        structlog.get_logger().warning("the warehouse's mark was not moved", cause=str(error)[:2000])
        return None


def _report(standing: Standing | None) -> None:
    if standing not in (None, Standing.ALONE):
        structlog.get_logger().error(
            "another copy of this catalog has used the warehouse, so no files are deleted",
            advice=f"if this copy is to stay, {_ADVICE}",
            standing=standing,
        )
