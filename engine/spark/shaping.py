"""A query's selection, groups and order as Spark expressions. A result's columns are `c0`, `c1` and so on."""

from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from catalog_store.model import types
from catalog_store.model.query import Output, Query
from engine.spark import sql

# Spark keeps the top rows of a sort in memory, so it is asked for no more than these.
TOP_ROWS = 100_000


def shaped(rows: DataFrame, query: Query) -> DataFrame:
    """All of the query but its filter, offset and limit."""
    if query.grouped:
        values = [aggregate(output) if output.aggregate else comparable(output) for output in query.outputs]
        return in_groups(rows, query, values)
    keys = [
        (key, order.descending)
        for order in query.sort
        for key in _sort_keys(_value(order.output), order.output)
    ]
    return _sorted(rows, keys).selectExpr(*(f"{_value(o)} AS c{i}" for i, o in enumerate(query.outputs)))


def in_groups(rows: DataFrame, query: Query, values: Sequence[str]) -> DataFrame:
    """`values` has an expression for each of the query's outputs."""
    numbered = list(enumerate(query.outputs))
    keys = {f"c{i}": values[i] for i, output in numbered if not output.aggregate}
    aggregates = {f"c{i}": values[i] for i, output in numbered if output.aggregate}
    groups = grouped(rows, keys, aggregates)
    outputs = [sql.from_transport(f"c{i}", output.column.type) for i, output in numbered]
    # Each step costs an analysis of the whole plan.
    if outputs != [*keys, *aggregates]:
        groups = groups.selectExpr(*(f"{value} AS c{i}" for i, value in enumerate(outputs)))
    places = ((f"c{query.outputs.index(order.output)}", order) for order in query.sort)
    return _sorted(
        groups, [(key, order.descending) for name, order in places for key in _sort_keys(name, order.output)]
    )


def grouped(rows: DataFrame, keys: Mapping[str, str], aggregates: Mapping[str, str]) -> DataFrame:
    """Both are expressions by name."""
    by, totals = (
        [F.expr(f"{value} AS {name}") for name, value in part.items()] for part in (keys, aggregates)
    )
    return rows.groupBy(*by).agg(*totals) if totals else rows.select(*by).distinct()


def comparable(output: Output) -> str:
    """What is grouped by or counted: a variant as its JSON."""
    return sql.to_transport(_value(output), types.VARIANT) if _is_variant(output) else _value(output)


def operand(output: Output) -> str:
    """What is summed, averaged or ranked: of a variant, only its numbers."""
    return sql.variant_number(_value(output)) if _is_variant(output) else _value(output)


def aggregate(output: Output) -> str:
    if output.aggregate in ("$count", "$count_distinct"):
        return f"count({'DISTINCT ' if output.aggregate == '$count_distinct' else ''}{comparable(output)})"
    return sql.cast(f"{str(output.aggregate).removeprefix('$')}({operand(output)})", output.column.type)


def _value(output: Output) -> str:
    return sql.path(output.path) if output.path else "1"


def _is_variant(output: Output) -> bool:
    return output.path is not None and output.path.type == types.VARIANT


def _sort_keys(expression: str, output: Output) -> list[str]:
    if output.column.type != types.VARIANT:
        return [expression]
    # Null, then numbers, then text, then the rest by its JSON.
    number = sql.variant_number(expression)
    text = sql.variant_as(expression, "STRING")
    whole = sql.to_transport(expression, types.VARIANT)
    rank = f"IF({whole} IS NULL, 0, IF({number} IS NOT NULL, 1, IF({text} IS NOT NULL, 2, 3)))"
    return [rank, number, text, whole]


def _sorted(frame: DataFrame, keys: list[tuple[str, bool]]) -> DataFrame:
    return (
        frame.orderBy(*(F.expr(key).desc() if descending else F.expr(key).asc() for key, descending in keys))
        if keys
        else frame
    )
