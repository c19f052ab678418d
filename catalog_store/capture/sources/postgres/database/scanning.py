"""Reads a table's rows as an exported snapshot shows them. A range is read in a Spark task."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.csv
from psycopg import errors, pq, sql

from catalog_store.capture.sources.postgres.database.connection import Connection, connect, value_of
from catalog_store.capture.sources.postgres.database.replication import raise_failure, wait_for_input
from catalog_store.capture.sources.postgres.model.relations import Attribute, Leaf
from catalog_store.capture.sources.postgres.model.tables import Mirroring
from catalog_store.model.errors import ConflictError, TooLargeError
from catalog_store.model.limits import GIB, MIB

# A range is halved if its text turns out longer.
_MAX_TEXT_BYTES = 128 * MIB
_MAX_ROW_BYTES = GIB
_ROWS_PER_FILTERED_RANGE = 250_000
# A place in a table is a block's number times this, plus a row's number in the block.
_PLACES_PER_BLOCK = 2**11
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_INTEGER = re.compile(r"-?[0-9]{1,19}")
# Quoted text is never null, and text that is empty and not quoted always is.
_NULLS = {"null_values": [""], "strings_can_be_null": True, "quoted_strings_can_be_null": False}
_SIZES = """
    SELECT pg_relation_size(oid) / current_setting('block_size')::int, pg_table_size(oid),
           relfilenode = pg_relation_filenode(oid)
    FROM pg_class WHERE oid = %s
"""


@dataclass(frozen=True, slots=True)
class Range:
    leaf: Leaf
    start: int
    end: int
    # About how much of the table it is, large values included.
    size_bytes: float

    def halves(self) -> tuple["Range", "Range"]:
        middle = (self.start + self.end) // 2
        half = replace(self, size_bytes=self.size_bytes / 2)
        return replace(half, end=middle), replace(half, start=middle)


@dataclass(frozen=True, slots=True)
class TableScan:
    url: str = field(repr=False)
    source_id: str
    snapshot: str
    mirroring: Mirroring
    # The tenant column's values whose rows are wanted. With None, all are read.
    values: Sequence[str] | None = None

    def ranges(self, range_bytes: float) -> list[Range]:
        found: list[Range] = []
        for leaf in self.mirroring.relation.leaves:
            with self._reading(leaf) as (connection, blocks, size):
                count = size / range_bytes
                if self.values is not None:
                    # An index may find these rows, and each range would walk it again.
                    explain = sql.SQL("EXPLAIN (FORMAT json) {}").format(self._select(sql.SQL("1"), leaf))
                    rows = value_of(connection, explain)[0]["Plan"]["Plan Rows"]
                    count = min(count, rows / _ROWS_PER_FILTERED_RANGE)
            step = max(1, math.ceil(blocks / max(1, math.ceil(count)))) * _PLACES_PER_BLOCK
            starts = range(0, blocks * _PLACES_PER_BLOCK, step)
            found += (Range(leaf, start, start + step, size / len(starts)) for start in starts)
        return found

    def digits(self, attributes: Sequence[Attribute], range_bytes: float) -> dict[int, tuple[int, int]]:
        """Return, by a `numeric` column's number, the most digits that a value has before its point and after."""
        found = dict.fromkeys((attribute.number for attribute in attributes), (0, 0))
        measures = sql.SQL(", ").join(map(_digits_of, attributes))
        for part in self.ranges(range_bytes) if attributes else ():
            with self._reading(part.leaf) as (connection, _, _):
                [row] = connection.execute(self._select(measures, part.leaf, _inside(part)))
            for number, whole, scale in zip(found, row[::2], row[1::2], strict=True):
                found[number] = (max(found[number][0], whole or 0), max(found[number][1], scale or 0))
        return found

    def read(self, part: Range) -> list[pa.Array] | None:
        """Return each mirrored column as text, or None if the range must be read in halves."""
        # With a first column of our own, no line is empty or starts with what looks like a byte order mark.
        listed = sql.SQL("0, {}").format(_names(self.mirroring.attributes()))
        statement = sql.SQL("COPY ({}) TO STDOUT (FORMAT csv)").format(
            self._select(listed, part.leaf, _inside(part))
        )
        is_one_row = part.end - part.start == 1
        with self._reading(part.leaf) as (connection, _, _):
            text = _copy_out(connection, statement, _MAX_ROW_BYTES if is_one_row else _MAX_TEXT_BYTES)
        if text is None and is_one_row:
            raise TooLargeError(f"A row of {self.mirroring.relation} has over 1 GiB.")
        return None if text is None else _parse(text, len(self.mirroring.columns))

    def _select(self, what: sql.Composable, leaf: Leaf, *conditions: sql.Composable) -> sql.Composed:
        tenant = self.mirroring.relation.attribute(self.mirroring.tenant_column or 0)
        if self.values is not None and tenant is not None:
            conditions = (*conditions, _is_among(tenant, self.values))
        where = sql.SQL(" AND ").join([sql.SQL("true"), *conditions])
        return sql.SQL("SELECT {} FROM ONLY {} WHERE {}").format(
            what, sql.Identifier(leaf.schema, leaf.name), where
        )

    @contextmanager
    def _reading(self, leaf: Leaf) -> Iterator[tuple[Connection, int, int]]:
        """Give a connection in the snapshot, and the leaf's blocks and bytes.

        Each takes its own lock, so that the application's DDL waits for one range at most. A rewrite hides a
        table's rows from older snapshots, so none may have come since.
        """
        connection = connect(self.url, self.source_id)
        try:
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            connection.execute(
                "SET TRANSACTION SNAPSHOT %s; SET LOCAL lock_timeout = '1min'", [self.snapshot]
            )
            ensure_unaltered(connection, self.mirroring, self.mirroring.attributes())
            named = connection.execute(self._select(sql.SQL("tableoid"), leaf, sql.SQL("false"))).pgresult
            blocks, size, is_same_file = connection.execute(_SIZES, [leaf.oid]).fetchone() or (0, 0, False)
            if not is_same_file or named is None or named.ftable(0) != leaf.oid:
                raise _altered(self.mirroring)
            yield connection, blocks, size
        finally:
            connection.close()


def ensure_unaltered(connection: Connection, mirroring: Mirroring, attributes: Sequence[Attribute]) -> None:
    """Raise unless these names still mean these columns. They then do until the transaction ends."""
    relation = mirroring.relation
    table = sql.Identifier(relation.schema, relation.name)
    result = connection.execute(
        sql.SQL("SELECT {} FROM ONLY {} LIMIT 0").format(_names(attributes), table)
    ).pgresult
    for place, attribute in enumerate(attributes):
        if result is None or (result.ftable(place), result.ftablecol(place)) != (
            relation.oid,
            attribute.number,
        ):
            raise _altered(mirroring)


def fetch_row(
    connection: Connection, mirroring: Mirroring, wanted: Sequence[Attribute], where: Mapping[int, str | None]
) -> list[str | None]:
    """Return these columns of a row as text, or nulls if it is gone. `where` has its values by their numbers."""
    relation = mirroring.relation
    known = [attribute for attribute in relation.attributes if attribute.number in where]
    tests = [
        sql.SQL("{} IS NULL" if where[one.number] is None else "{} = {}").format(
            sql.Identifier(one.name), sql.Literal(where[one.number])
        )
        for one in known
    ]
    query = sql.SQL("SELECT {} FROM {} {} WHERE {}").format(
        _names(wanted),
        sql.SQL("" if relation.is_partitioned else "ONLY"),
        sql.Identifier(relation.schema, relation.name),
        sql.SQL(" AND ").join(tests),
    )
    with connection.transaction():
        connection.execute("SET LOCAL statement_timeout = '10s'")
        ensure_unaltered(connection, mirroring, [*wanted, *known])
        result = connection.execute(query).pgresult
    found = [
        result.get_value(0, place) if result and result.ntuples else None for place in range(len(wanted))
    ]
    return [None if value is None else value.decode() for value in found]


def _altered(mirroring: Mirroring) -> ConflictError:
    return ConflictError(f"{mirroring.relation} was altered, truncated or rewritten while it was read.")


def _inside(part: Range) -> sql.Composed:
    bounds = ("({},{})".format(*divmod(at, _PLACES_PER_BLOCK)) for at in (part.start, part.end))
    return sql.SQL("ctid >= {}::tid AND ctid < {}::tid").format(*map(sql.Literal, bounds))


def _names(attributes: Sequence[Attribute]) -> sql.Composed:
    return sql.SQL(", ").join(sql.Identifier(attribute.name) for attribute in attributes)


def _is_among(tenant: Attribute, values: Sequence[str]) -> sql.Composed:
    name = sql.Identifier(tenant.name)
    # A value that another table has may be none of this column's type. A cast of the column would miss its index.
    if tenant.base.name == "uuid":
        return sql.SQL("{} = ANY ({}::uuid[])").format(
            name, sql.Literal(list(filter(_UUID.fullmatch, values)))
        )
    if not tenant.base.name.startswith("int"):
        return sql.SQL("{}::text = ANY ({}::text[])").format(name, sql.Literal(list(values)))
    numbers = [value for value in values if _INTEGER.fullmatch(value) and abs(int(value)) < 2**63]
    return sql.SQL("{} = ANY ({}::bigint[])").format(name, sql.Literal(numbers))


def _digits_of(attribute: Attribute) -> sql.Composed:
    """NaN and the infinities have no scale, and are left out."""
    measures = ["CASE WHEN scale({0}) >= 0 THEN length(ltrim(trunc({0})::text, '-0')) END", "min_scale({0})"]
    name = sql.Identifier(attribute.name)
    if attribute.base.dimensions:
        measures = [f"(SELECT max({one.format('member')}) FROM unnest({{0}}) AS member)" for one in measures]
    return sql.SQL(", ").join(sql.SQL(f"max({one})").format(name) for one in measures)


def _copy_out(connection: Connection, statement: sql.Composed, most_bytes: int) -> bytearray | None:
    """With libpq's own calls, since each row is a message, and psycopg's reader takes several times as long."""
    wire = connection.pgconn
    if (result := wire.exec_(statement.as_bytes(connection))).status != pq.ExecStatus.COPY_OUT:
        raise errors.error_from_result(result)
    receive: Any = wire.get_copy_data
    text = bytearray()
    while True:
        size, row = receive(1)
        if size > 0:
            text += row
        elif len(text) > most_bytes:
            return None
        elif size == 0:
            wait_for_input(wire, None)
        else:
            raise_failure(wire)
            return text


def _parse(text: bytearray, width: int) -> list[pa.Array]:
    if not text:
        return [pa.array([], pa.string())] * width
    names = [f"c{place}" for place in range(width + 1)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(text)),
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(text) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=names[1:],
            check_utf8=False,
            **_NULLS,
        ),
    )
    return [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
    ]
