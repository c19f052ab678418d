"""Marks the rows that match an erasure's filter, in any of the schemas that the table has had."""

from collections.abc import Sequence
from itertools import chain

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from catalog_store.capture.model import tables
from catalog_store.capture.model.events import Mode
from catalog_store.formats.base import Table
from catalog_store.model import types
from catalog_store.model.filters import Compare, In, conditions, with_chains
from catalog_store.model.paths import resolve_path
from catalog_store.model.tables import SchemaVersion
from catalog_store.model.types import Column, DataType
from catalog_store.rows.names import folded
from engine.context import JobContext
from engine.spark import sql, ticks
from engine.spark.conditions import all_of, condition

Chain = tuple[Column, ...]
_ORIGIN = (tables.SOURCE, tables.ROW_ID, tables.EPOCH, tables.SEQUENCE)


class RowMatcher:
    """The columns that it adds to a frame have names that no table has."""

    def __init__(self, context: JobContext, table: Table, document: object) -> None:
        self.schema = schema = table.schema()
        self.filter = context.bind_filter(document, schema.columns)
        self.is_log = table.definition().properties.get(tables.MODE_PROPERTY) == Mode.LOG
        self._prefix = context.group
        key = schema.primary_key or ([tables.SOURCE.name, tables.ROW_ID.name] if is_captured(schema) else [])
        self.key: list[Chain] = [
            resolve_path(schema.columns, name, field="primary_key").chain for name in key
        ]
        self.key_columns = [self._column(f"key{at}", chain[-1].type) for at, chain in enumerate(self.key)]
        self.origin_columns = [self._column(column.name, column.type) for column in _ORIGIN]
        self.fields: list[Chain] = list(dict.fromkeys(node.path.chain for node in conditions(self.filter)))
        self.field_columns = [
            self._column(f"field{at}", chain[-1].type) for at, chain in enumerate(self.fields)
        ]
        # What those fields hold where a row, or else its `_before`, matches.
        self.value_columns = [self._column(f"value{at}", one[-1].type) for at, one in enumerate(self.fields)]
        self._lineage = {
            one: _lineage(one, schema, table.schemas()) for one in (*self.fields, *self.key, *zip(_ORIGIN))
        }
        flat = with_chains(self.filter, dict(zip(self.fields, zip(self.field_columns), strict=True)))
        # True or false, of the `field_columns`.
        self.condition = f"coalesce({condition(flat, joins=False)}, FALSE)"
        self.matches = self.spare_name("matches")
        # Whether a log's row has the person in its `_before`.
        self.quotes = self.spare_name("quotes")

    def spare_name(self, purpose: str) -> str:
        return f"{self._prefix}_{purpose}"

    def quoted_texts(self) -> list[str]:
        values = (
            node.values if isinstance(node, In) else [node.value]
            for node in conditions(self.filter)
            if isinstance(node, Compare | In)
        )
        return [str(value) for value in chain.from_iterable(values) if value != ""]

    def reads_alike(self, schema: SchemaVersion) -> bool:
        """Whether today's schema shows all that matters of a file that was written with this one."""
        return all(
            (found := self._counterpart(one, schema.columns)) is None or found[-1].id == one[-1].id
            for one in (*self.fields, *self.key)
        )

    def marked(self, rows: DataFrame, columns: Sequence[Column]) -> DataFrame:
        """Add `matches`, `quotes`, and the key's, origin's and values' columns to rows that have these columns."""
        own = earlier = [self._value(one, columns) for one in self.fields]
        if self.is_log and any(column.name == tables.BEFORE.name for column in columns):
            earlier = self._fields_before()
            rows = self._tested(rows, earlier, self.quotes, self._has_fields_before())
        else:
            rows = rows.withColumn(self.quotes, F.lit(False))
        rows = self._tested(rows, own, self.matches, "TRUE")
        for column, value, before in zip(self.value_columns, own, earlier, strict=True):
            chosen = (
                f"IF({self.matches}, {_comparable(value, column.type)}, {_comparable(before, column.type)})"
            )
            rows = rows.withColumn(column.name, F.expr(chosen))
        identity = zip((*self.key_columns, *self.origin_columns), (*self.key, *zip(_ORIGIN)), strict=True)
        return rows.withColumns({column.name: F.expr(self._value(one, columns)) for column, one in identity})

    def _counterpart(self, wanted: Chain, columns: Sequence[Column]) -> Chain | None:
        by_id = _fields_by_id(columns)
        return next((by_id[one] for one in self._lineage[wanted] if one in by_id), None)

    def _value(self, wanted: Chain, columns: Sequence[Column]) -> str:
        if (found := self._counterpart(wanted, columns)) is None:
            return sql.cast("NULL", wanted[-1].type)
        return _converted(sql.column(found), found[-1].type, wanted[-1].type)

    def _tested(self, rows: DataFrame, values: Sequence[str], name: str, provided: str) -> DataFrame:
        names = [column.name for column in self.field_columns]
        rows = rows.withColumns(dict(zip(names, map(F.expr, values), strict=True)))
        return rows.withColumn(name, F.expr(f"{provided} AND {self.condition}")).drop(*names)

    def _fields_before(self) -> list[str]:
        return [
            _converted(sql.variant_or_null(_in_before(one)), types.VARIANT, one[-1].type)
            for one in self.fields
        ]

    def _has_fields_before(self) -> str:
        """Many sources give only the key there, which must not match a filter on nulls."""
        return all_of([f"{_in_before(one[:1])} IS NOT NULL" for one in self.fields])

    def _column(self, purpose: str, data_type: DataType) -> Column:
        return Column(self.spare_name(purpose), data_type)


def is_captured(schema: SchemaVersion) -> bool:
    return {tables.SOURCE.name, tables.ROW_ID.name} <= {column.name for column in schema.columns}


def _in_before(chain: Chain) -> str:
    return sql.members(f"try_parse_json({sql.name(tables.BEFORE.name)})", [column.name for column in chain])


def _comparable(value: str, data_type: DataType) -> str:
    """Spark cannot tell distinct variants or maps apart."""
    if data_type == types.VARIANT:
        return f"to_json({value})"
    return f"IF({value} IS NULL, NULL, '')" if types.is_nested(data_type) else value


def _fields_by_id(columns: Sequence[Column]) -> dict[int, Chain]:
    return {one[-1].id: one for one in types.walk(columns) if types.is_outside_collections(one)}


def _lineage(field: Chain, current: SchemaVersion, schemas: Sequence[SchemaVersion]) -> list[int]:
    """The ids that a field has had, newest first. A rename keeps its id, and a migration its name."""
    today = _fields_by_id(current.columns)
    name = folded(types.dotted(field))
    # The columns of captured rows are known by name alone.
    ids = [field_id for field_id, one in today.items() if folded(types.dotted(one)) == name]
    for schema in schemas:
        fields = _fields_by_id(schema.columns)
        if known := [fields[one] for one in ids if one in fields]:
            name = folded(types.dotted(known[0]))
        else:
            # A field that is still there under another name is another field.
            gone = fields.keys() - today.keys()
            ids.extend(one for one in gone if folded(types.dotted(fields[one])) == name)
    return ids


def _converted(value: str, old: DataType, new: DataType) -> str:
    """A value that the new type cannot hold is null. Of a struct, list or map a filter asks only whether it is null."""
    if old == new or types.is_nested(new):
        return value
    if not (types.is_numeric(old) and types.is_numeric(new)):
        value = f"TRY_CAST({value} AS STRING)"
    if new in types.TICKS:
        return ticks.from_text(value, new)
    return (
        f"try_parse_json({value})" if new == types.VARIANT else f"TRY_CAST({value} AS {sql.type_name(new)})"
    )
