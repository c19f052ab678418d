"""Notices that two copies of one catalog use the warehouse, and stops both from deleting files.

A clone of a disk or a cluster holds nothing that the original does not. So every running server keeps writing a new
mark into the warehouse, each recorded in the database first. A mark that the database never recorded is another copy's.

Which copy is the real one only the operator knows. The one that finds a foreign mark therefore leaves a dispute beside
it, and neither deletes until `adopt`.
"""

import secrets
from contextlib import suppress
from enum import StrEnum

from sqlalchemy import Connection

from catalog_store.db import installation
from catalog_store.db.database import lock_globally
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import MissingFileError, UnavailableError
from catalog_store.model.location import Location
from catalog_store.resources import Resources
from catalog_store.storage.base import Store

_FOLDER = "_catalogs"
_MARK = "mark"
_DISPUTE = "dispute"
_MAX_MARK_BYTES = 1024
# A slow server may write its mark after later ones. It is still known until this many have followed it.
_MARKS_REMEMBERED = 256
# Tenants may read it, so it names no path.
_REFUSAL = (
    "No files are deleted, because another copy of this catalog has used the warehouse. "
    "The operator must stop one copy for good, and run `lakeward db adopt` on the other."
)


class Standing(StrEnum):
    ALONE = "alone"
    # The mark is another copy's.
    BEHIND = "behind"
    # The mark is ours, and another copy has found it.
    DISPUTED = "disputed"


class WarehouseMark:
    def __init__(self, resources: Resources) -> None:
        self._database = resources.database
        self._warehouse = resources.warehouse

    @property
    def _store(self) -> Store:
        return self._warehouse.own_store()

    def advance(self, *, unless_within_ms: int = 0) -> Standing:
        """Move the mark on, unless it is another copy's or is that recent, and return where this catalog stands."""
        folder = self._own_folder()
        standing, found = self._look(folder)
        if standing != Standing.BEHIND and not _is_recent(found, unless_within_ms):
            self._write_mark(folder, keep=found)
        return standing

    def adopt(self) -> None:
        """Take the warehouse from any other copy, and end the dispute."""
        folder = self._own_folder()
        self._write_mark(folder, keep=None)
        self._store.delete([folder / _DISPUTE])
        self._record(Standing.ALONE)

    def ensure_alone(self) -> None:
        """Look at the warehouse, and raise `UnavailableError` if another copy may need the files there."""
        standing, _ = self._look(self._own_folder())
        if standing != Standing.ALONE:
            raise UnavailableError(_REFUSAL)

    def was_alone(self) -> bool:
        """Return what the last look of any server found, for frequent callers. It does not ask the storage."""
        with self._database.read() as connection:
            return not installation.is_contested(connection)

    def _own_folder(self) -> Location:
        """Return this catalog's folder of marks, since unrelated catalogs may share a warehouse."""
        with self._database.read() as connection:
            catalog_id = installation.read(connection, installation.CATALOG_ID)
        if catalog_id is None:
            with self._database.write() as connection:
                lock_globally(connection, _MARK)
                catalog_id = installation.record_catalog_id(connection)
        return self._warehouse.root / _FOLDER / catalog_id

    def _look(self, folder: Location) -> tuple[Standing, str | None]:
        """Return the standing and the warehouse's mark. A catalog that is behind leaves its dispute."""
        # The file first: a mark that one of our servers has written is in the database by then.
        found = self._read_mark(folder)
        with self._database.read() as connection:
            is_foreign = found is not None and found not in _recorded_marks(connection)
        is_disputed = self._store.size(folder / _DISPUTE) is not None
        standing = Standing.ALONE
        if is_foreign:
            standing = Standing.BEHIND
        elif is_disputed:
            standing = Standing.DISPUTED
        self._record(standing)
        if is_foreign and not is_disputed:
            # A copy that may not write here cannot delete either, and is behind all the same.
            with suppress(UnavailableError):
                self._store.write(folder / _DISPUTE, _REFUSAL.encode())
        return standing, found

    def _read_mark(self, folder: Location) -> str | None:
        try:
            return self._store.read(folder / _MARK, max_bytes=_MAX_MARK_BYTES).decode(errors="replace")
        except MissingFileError:
            return None

    def _write_mark(self, folder: Location, *, keep: str | None) -> None:
        """Record a new mark, then write it. `keep` stays ours, since the write may fail any number of times."""
        mark = f"{now_ms()}-{secrets.token_hex(8)}"
        with self._database.write() as connection:
            lock_globally(connection, _MARK)
            earlier = _recorded_marks(connection)
            kept = [old for old in earlier[:-_MARKS_REMEMBERED] if old == keep]
            marks = [*kept, *earlier[-_MARKS_REMEMBERED:], mark]
            installation.write(connection, installation.WAREHOUSE_MARKS, " ".join(marks))
        self._store.write(folder / _MARK, mark.encode())

    def _record(self, standing: Standing) -> None:
        is_alone = standing == Standing.ALONE
        if is_alone == self.was_alone():
            return
        with self._database.write() as connection:
            if is_alone:
                installation.delete(connection, installation.CONTESTED)
            else:
                installation.write(connection, installation.CONTESTED, standing)


def _recorded_marks(connection: Connection) -> list[str]:
    return (installation.read(connection, installation.WAREHOUSE_MARKS) or "").split()


def _is_recent(mark: str | None, within_ms: int) -> bool:
    """A mark begins with its time."""
    return mark is not None and 0 <= now_ms() - int(mark.partition("-")[0]) < within_ms
