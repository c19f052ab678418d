"""Gathers a copy's rows by tenant, and leaves them as files in each one's own storage."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from os import pread
from typing import IO

import msgspec
import pyarrow as pa

from catalog_store.capture.model.events import Event
from catalog_store.capture.model.shapes import Reload, StagedFile
from catalog_store.capture.sources.postgres import copied_rows
from catalog_store.capture.sources.postgres.copied_rows import CopiedRange, Piece
from catalog_store.capture.sources.postgres.copying import CopiedRows, CopyRun
from catalog_store.model.errors import LakewardError
from catalog_store.model.limits import GIB, MIB
from catalog_store.model.records import Tenant, new_id
from catalog_store.rows.json.encoding import json_objects
from engine.context import JobContext

# Small pieces wait on this machine's disk until a tenant has a file's worth, or all together take this much.
_GATHERED_BYTES = 32 * MIB
_MAX_SPOOLED_BYTES = 2 * GIB
# So many rows with no tenant wait as events. The others are only counted, and are copied once they have one.
_MAX_UNROUTED_ROWS = 100_000
_MAX_UNROUTED_BYTES = 32 * MIB
_WRITERS = 4


@dataclass(slots=True)
class _Route:
    tenant: Tenant | None
    rows: int = 0
    files: list[StagedFile] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    # Where each waiting piece is in the spool, and their decoded size together.
    spooled: list[tuple[int, int]] = field(default_factory=list)
    spooled_bytes: int = 0
    is_omitted: bool = False
    error: str | None = None


class Stage:
    def __init__(self, context: JobContext, run: CopyRun, sequence: int, spool: IO[bytes]) -> None:
        self._context = context
        self._run = run
        self._columns = run.shape.columns
        self._sequence = sequence
        self._spool = spool
        self._folder = new_id()
        self._routes: dict[str, _Route] = {}
        self._unrouted_rows = self._unrouted_bytes = self._misfits = 0
        self.rows = 0

    def add(self, copied: CopiedRange) -> None:
        self._open([name for name in {*copied.pieces, *copied.misfits} if name not in self._routes])
        for name, piece in copied.pieces.items():
            self._add_piece(self._routes[name], piece)
        for name, misfits in copied.misfits.items():
            self._add_events(
                self._routes[name], [(row_id, msgspec.json.encode(row)) for row_id, row in misfits]
            )
            self._routes[name].rows += len(misfits)
            self._misfits += len(misfits)
        if self._misfits > copied_rows.MAX_MISFITS:
            raise copied_rows.too_many_misfits(str(self._run.table.relation))
        self.rows = sum(route.rows for route in self._routes.values())
        self._write_gathered(0 if self._spool.tell() > _MAX_SPOOLED_BYTES else _GATHERED_BYTES)

    def finish(self) -> Mapping[str, CopiedRows]:
        self._write_gathered(0)
        return {name: self._outcome(route) for name, route in self._routes.items()}

    def _outcome(self, route: _Route) -> CopiedRows:
        if route.is_omitted:
            return CopiedRows(omitted=route.rows, error=route.error)
        if not route.files:
            return CopiedRows(events=route.events)
        return CopiedRows(
            Reload(self._sequence, self._folder, tuple(route.files), self._columns), route.events
        )

    def _open(self, names: Sequence[str]) -> None:
        if len(self._routes) + len(names) > copied_rows.MAX_ROUTES:
            raise copied_rows.too_many_routes(str(self._run.table.relation))
        if names:
            owners = self._context.catalog.sources.copying.open_stages(self._run, self._folder, names)
            self._routes |= {name: _Route(tenant) for name, tenant in owners.items()}

    def _add_piece(self, route: _Route, piece: Piece) -> None:
        route.rows += piece.rows
        if route.is_omitted:
            return
        if route.tenant is None:
            self._add_unrouted(route, piece)
        elif piece.is_file:
            self._write(route, piece)
        else:
            route.spooled.append((self._spool.tell(), len(piece.content)))
            route.spooled_bytes += piece.decoded_bytes
            self._spool.write(piece.content)

    def _add_unrouted(self, route: _Route, piece: Piece) -> None:
        rows = self._unrouted_rows + piece.rows
        size = self._unrouted_bytes + piece.decoded_bytes
        if piece.is_file or rows > _MAX_UNROUTED_ROWS or size > _MAX_UNROUTED_BYTES:
            route.is_omitted = True
            return
        self._unrouted_rows = rows
        self._unrouted_bytes = size
        *arrays, row_ids = pa.ipc.open_stream(piece.content).read_next_batch().columns
        texts = json_objects(arrays, [column.as_column() for column in self._columns], int64_as_string=False)
        self._add_events(
            route, list(zip(row_ids.to_pylist(), texts.cast(pa.binary()).to_pylist(), strict=True))
        )

    def _add_events(self, route: _Route, rows: Sequence[tuple[str, bytes]]) -> None:
        table = self._run.table.name
        route.events += (
            Event(self._sequence, "INSERT", table, row_id, after=msgspec.Raw(row)) for row_id, row in rows
        )

    def _write_gathered(self, least_bytes: int) -> None:
        due = [
            route for route in self._routes.values() if route.spooled and route.spooled_bytes >= least_bytes
        ]
        self._spool.flush()
        with ThreadPoolExecutor(_WRITERS) as threads:
            list(threads.map(self._write_spooled, due))
        if not least_bytes:
            self._spool.seek(0)
            self._spool.truncate()

    def _write_spooled(self, route: _Route) -> None:
        streams = (pa.ipc.open_stream(pread(self._spool.fileno(), size, at)) for at, size in route.spooled)
        batches = [stream.read_next_batch() for stream in streams]
        content = copied_rows.as_parquet(batches, self._columns)
        self._write(route, Piece(sum(map(len, batches)), route.spooled_bytes, content))
        route.spooled = []
        route.spooled_bytes = 0

    def _write(self, route: _Route, piece: Piece) -> None:
        """One tenant's storage must not hold up the others' copy."""
        if route.tenant is None or route.is_omitted:
            return
        name = f"{len(route.files)}.parquet"
        location = route.tenant.job_folder(self._folder) / name
        try:
            self._context.catalog.resources.warehouse.store(route.tenant, location).write(
                location, piece.content
            )
        except LakewardError as error:
            route.is_omitted = True
            route.error = error.message
        else:
            route.files.append(StagedFile(name, piece.rows, len(piece.content), piece.decoded_bytes))
