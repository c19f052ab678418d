"""Splits a query into what each batch can do alone and what needs them all, so that the answer stays exact."""

from dataclasses import replace

from pyspark.sql import DataFrame

from catalog_store.fleet.model.columns import shown_paths, top_columns
from catalog_store.model import types
from catalog_store.model.paths import ColumnPath
from catalog_store.model.query import Output, Query
from catalog_store.model.type_parser import MAX_DECIMAL_PRECISION
from catalog_store.model.types import Column, DataType, DecimalType
from engine.spark import shaping, sql

_WHOLE = DecimalType(MAX_DECIMAL_PRECISION, 0)


class RowParts:
    """Each batch keeps the rows that could be in the result."""

    def __init__(self, query: Query, limit: int | None) -> None:
        self._query = query
        self.columns = top_columns(shown_paths(query))
        self._most = None if limit is None else query.offset + limit

    def of_batch(self, rows: DataFrame) -> DataFrame:
        """It has `columns`, as `c0`, `c1` and so on."""
        outputs = tuple(Output(column, ColumnPath((column,))) for column in self.columns)
        if self._most is None or self._most > shaping.TOP_ROWS:
            return shaping.shaped(rows, replace(self._query, outputs=outputs, sort=()))
        return shaping.shaped(rows, replace(self._query, outputs=outputs)).limit(self._most)

    def combined(self, parts: DataFrame) -> DataFrame:
        return shaping.shaped(parts.toDF(*(column.name for column in self.columns)), self._query)


class GroupParts:
    """Each batch keeps its groups with their totals. A value to be counted once is part of the key until the end."""

    def __init__(self, query: Query) -> None:
        self._query = query
        # Each is an expression over a batch's rows, with its place and its type.
        self._keys: dict[str, tuple[str, DataType]] = {}
        self._totals: dict[str, tuple[str, DataType]] = {}
        self._finals = [self._split(output) for output in query.outputs]

    @property
    def columns(self) -> list[Column]:
        return [Column(name, data_type) for name, data_type in (self._keys | self._totals).values()]

    def of_batch(self, rows: DataFrame) -> DataFrame:
        """It has `columns`, as `c0`, `c1` and so on."""
        keys, totals = ({name: e for e, (name, _) in part.items()} for part in (self._keys, self._totals))
        return shaping.grouped(rows, keys, totals).toDF(*(f"c{i}" for i in range(len(self.columns))))

    def combined(self, parts: DataFrame) -> DataFrame:
        named = parts.toDF(*(column.name for column in self.columns))
        return shaping.in_groups(named, self._query, self._finals)

    def _split(self, output: Output) -> str:
        """The output, as an expression over the batches' groups."""
        result = output.column.type
        if output.aggregate is None or output.aggregate == "$count_distinct":
            source = output.path.type if output.path else result
            key = self._keep(
                self._keys, shaping.comparable(output), types.STRING if source == types.VARIANT else source
            )
            return f"count(DISTINCT {key})" if output.aggregate else key
        if output.aggregate == "$avg":
            return self._average(output)
        total = self._keep(self._totals, shaping.aggregate(output), result)
        if output.aggregate == "$count":
            return f"coalesce(sum({total}), 0L)"
        return sql.cast(f"{output.aggregate.removeprefix('$')}({total})", result)

    def _average(self, output: Output) -> str:
        value = shaping.operand(output)
        result = output.column.type
        source = output.path.type if output.path else result
        wide: DataType = _WHOLE if source in types.INTEGERS else types.FLOAT64
        if isinstance(source, DecimalType):
            wide = DecimalType(MAX_DECIMAL_PRECISION, source.scale)
        total = f"sum({self._keep(self._totals, f'sum({sql.cast(value, wide)})', wide)})"
        count = f"nullif(sum({self._keep(self._totals, f'count({value})', types.INT64)}), 0)"
        if isinstance(result, DecimalType):
            return _quotient(total, count, result)
        return f"{sql.cast(total, types.FLOAT64)} / {count}"

    def _keep(self, part: dict[str, tuple[str, DataType]], expression: str, data_type: DataType) -> str:
        return part.setdefault(expression, (f"part{len(self._keys) + len(self._totals)}", data_type))[0]


def _quotient(total: str, count: str, result: DecimalType) -> str:
    """Rounded half up, as Spark's average is. Its division keeps six places, so this counts in the last place."""
    units = _shifted(total, result.scale, _WHOLE)
    rest = f"({units} % {count})"
    rounding = f"IF(2 * abs({rest}) >= {count}, IF({rest} < 0, -1, 1), 0)"
    return _shifted(
        f"{sql.cast(f'({units} - {rest}) / {count}', _WHOLE)} + {rounding}", -result.scale, result
    )


def _shifted(number: str, places: int, result: DecimalType) -> str:
    """As text, since a product of decimals is rounded too."""
    return sql.cast(f"concat({sql.cast(number, types.STRING)}, 'E{places}')", result)
