"""Gives a range's text its types, and parts its rows by route. This runs in a Spark task."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.capture.model.shapes import ShapeColumn
from catalog_store.capture.model.tables import ROW_ID
from catalog_store.capture.routing.model import TenantNaming
from catalog_store.capture.rows import checksums
from catalog_store.capture.rows.cells import convert_cells
from catalog_store.capture.rows.checksums import Checksums
from catalog_store.capture.sources.postgres.database.scanning import Range, TableScan
from catalog_store.capture.sources.postgres.model import values
from catalog_store.capture.sources.postgres.model.relations import Attribute
from catalog_store.jobs.private_tables import spool_rows
from catalog_store.model import types
from catalog_store.model.errors import TooLargeError
from catalog_store.model.limits import MIB
from catalog_store.model.types import Column
from catalog_store.rows.options import MACHINE_WRITTEN
from catalog_store.rows.problems import BadValueError
from catalog_store.rows.text_columns import convert_texts

# A route's rows make a file of their own from this size on. Fewer are gathered with those of other ranges.
FILE_BYTES = 8 * MIB
MAX_MISFITS = 100_000
MAX_ROUTES = 100_000
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
# A row's id, and its values as an event has them.
Misfit = tuple[str, dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Piece:
    """One route's rows of a range, with their ids in the last column."""

    rows: int
    decoded_bytes: int
    # Parquet if it is large, and otherwise an Arrow stream.
    content: bytes

    @property
    def is_file(self) -> bool:
        return self.decoded_bytes >= FILE_BYTES


@dataclass(slots=True)
class CopiedRange:
    pieces: dict[str, Piece] = field(default_factory=dict)
    # The rows that have a value which its column cannot hold. They go through the buffer, to become dead letters.
    misfits: defaultdict[str, list[Misfit]] = field(default_factory=lambda: defaultdict(list))


def staged_columns(columns: Sequence[ShapeColumn]) -> list[Column]:
    return [*(column.as_column() for column in columns), ROW_ID]


def as_parquet(batches: Sequence[pa.RecordBatch], columns: Sequence[ShapeColumn]) -> bytes:
    with spool_rows(batches, staged_columns(columns)) as spooled:
        return spooled.path.read_bytes()


@dataclass(frozen=True, slots=True)
class RangeReader:
    """Each method returns None for a range that must be read in halves."""

    scan: TableScan
    columns: Sequence[ShapeColumn]
    naming: TenantNaming
    # That of all rows, if the table has one, and the only ones that are wanted, if not all are.
    route: str | None
    wanted: frozenset[str] | None = None

    def copy(self, part: Range) -> CopiedRange | None:
        if (texts := self.scan.read(part)) is None:
            return None
        rows, unfit = self._typed(texts, part)
        copied = CopiedRange()
        for route, batch in self._by_route(self._routes(texts), rows, unfit):
            if batch.nbytes >= FILE_BYTES:
                content = as_parquet([batch], self.columns)
            else:
                output = pa.BufferOutputStream()
                with pa.ipc.new_stream(output, batch.schema, options=_COMPRESSED) as stream:
                    stream.write_batch(batch)
                content = output.getvalue().to_pybytes()
            copied.pieces[route] = Piece(len(batch), batch.nbytes, content)
        for route, misfit in self._misfits(texts, rows.columns[-1], unfit):
            copied.misfits[route].append(misfit)
        return copied

    def checksum(self, part: Range) -> dict[str, Checksums] | None:
        if (texts := self.scan.read(part)) is None:
            return None
        rows, unfit = self._typed(texts, part)
        is_keyed = bool(self.scan.mirroring.key)
        found = {
            route: checksums.of_source(self.columns, batch.columns, is_keyed=is_keyed)
            for route, batch in self._by_route(self._routes(texts), rows, unfit)
        }
        for route, _ in self._misfits(texts, rows.columns[-1], unfit):
            found.setdefault(route, Checksums()).rows += 1
        return found

    def _typed(self, texts: Sequence[pa.Array], part: Range) -> tuple[pa.RecordBatch, list[int]]:
        """Return the rows with their ids, and the indices of those that have a value which does not fit."""
        arrays = []
        unfit: set[int] = set()
        for array, attribute, column in zip(
            texts, self.scan.mirroring.attributes(), self.columns, strict=True
        ):
            converted, misfits = _convert(array, attribute, column.as_column())
            arrays.append(converted)
            unfit.update(misfits)
        if len(unfit) > MAX_MISFITS:
            raise too_many_misfits(str(self.scan.mirroring.relation))
        arrays.append(self._row_ids(texts, part))
        return pa.record_batch(arrays, [f"c{place}" for place in range(len(arrays))]), sorted(unfit)

    def _row_ids(self, texts: Sequence[pa.Array], part: Range) -> pa.Array:
        """As `changes.row_id_of` spells them."""
        mirroring = self.scan.mirroring
        key = [texts[mirroring.columns.index(number)] for number in mirroring.key]
        if len(key) == 1:
            return key[0]
        if not key:
            numbers = pa.arange(0, len(texts[0])).cast(pa.string())
            return pc.binary_join_element_wise(f"{part.leaf.oid}.{part.start}", numbers, ".")
        escaped = (pc.replace_substring(pc.replace_substring(one, "\\", "\\\\"), ",", "\\,") for one in key)
        return pc.binary_join_element_wise(*escaped, ",")

    def _routes(self, texts: Sequence[pa.Array]) -> pa.Array | None:
        """Return each row's route, as a dictionary array, or None if all have one."""
        mirroring = self.scan.mirroring
        if (tenant := mirroring.relation.attribute(mirroring.tenant_column or 0)) is None:
            return None
        array = texts[mirroring.columns.index(tenant.number)]
        encoded = (pc.utf8_rtrim(array, " ") if tenant.base.name == "bpchar" else array).dictionary_encode(
            "encode"
        )
        if len(encoded.dictionary) > MAX_ROUTES:
            raise too_many_routes(str(mirroring.relation))
        names = pa.array(
            map(self.naming.route_of, encoded.dictionary.to_pylist()), pa.string()
        ).dictionary_encode()
        return pa.DictionaryArray.from_arrays(names.indices.take(encoded.indices), names.dictionary)

    def _by_route(
        self, routes: pa.Array | None, rows: pa.RecordBatch, unfit: Sequence[int]
    ) -> Iterator[tuple[str, pa.RecordBatch]]:
        if unfit:
            fits = pc.invert(pc.is_in(pa.arange(0, len(rows)), pa.array(unfit, pa.int64())))
            rows = rows.filter(fits)
            routes = None if routes is None else routes.filter(fits)
        if routes is None:
            if len(rows):
                yield str(self.route), rows
            return
        order = pc.sort_indices(routes.indices)
        ordered = rows.take(order)
        counts = routes.indices.take(order).value_counts()
        names = routes.dictionary.take(counts.field("values")).to_pylist()
        start = 0
        for name, count in zip(names, counts.field("counts").to_pylist(), strict=True):
            if self._is_wanted(name):
                yield name, ordered.slice(start, count)
            start += count

    def _misfits(
        self, texts: Sequence[pa.Array], row_ids: pa.Array, unfit: Sequence[int]
    ) -> Iterator[tuple[str, Misfit]]:
        if not unfit:
            return
        chosen = [array.take(unfit) for array in texts]
        routes = self._routes(chosen)
        names = [str(self.route)] * len(unfit) if routes is None else routes.to_pylist()
        cells = map(_spelled, chosen, self.scan.mirroring.attributes())
        for name, row_id, *row in zip(names, row_ids.take(unfit).to_pylist(), *cells, strict=True):
            if self._is_wanted(name):
                yield name, (row_id, dict(zip((column.name for column in self.columns), row, strict=True)))

    def _is_wanted(self, route: str) -> bool:
        return self.wanted is None or route in self.wanted


def too_many_misfits(table: str) -> TooLargeError:
    return TooLargeError(
        f"Over {MAX_MISFITS:,} rows of {table} have a value that its column cannot hold, such as NaN in a "
        "numeric, a year past 9999, or an array with more dimensions than the column declares."
    )


def too_many_routes(table: str) -> TooLargeError:
    return TooLargeError(f"{table} has rows of over {MAX_ROUTES:,} tenants: is tenant_column the right one?")


def _convert(texts: pa.Array, attribute: Attribute, column: Column) -> tuple[pa.Array, Mapping[int, object]]:
    """Convert a column just as a flush converts the stream's values."""
    if column.type == types.BOOLEAN:
        return pc.equal(texts, "t"), {}
    if values.is_mostly_plain(attribute.base):
        with suppress(BadValueError):
            return convert_texts(texts, column, MACHINE_WRITTEN), {}
    return convert_cells(_spelled(texts, attribute), column)


def _spelled(texts: pa.Array, attribute: Attribute) -> list[Any]:
    spell = values.speller(attribute.base)
    return [text if text is None or spell is None else spell(text) for text in texts.to_pylist()]
