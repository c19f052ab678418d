"""A filter as a Spark condition.

SQL's logic has three values and a filter's has two. So negation is pushed down to each comparison, which then
says what it does with null. What is left is plain enough for Spark to hand to the table, which prunes by it.
"""

from collections.abc import Sequence, Set
from decimal import Decimal
from typing import Any

from catalog_store.model import types
from catalog_store.model.filters import (
    And,
    Compare,
    Condition,
    Filter,
    In,
    IsNaN,
    IsNull,
    Not,
    Or,
    StartsWith,
)
from catalog_store.model.types import DataType
from engine.spark import sql

_SIGNS = {"eq": "=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
_OPPOSITES = {"eq": "<>", "lt": ">=", "lte": ">", "gt": "<=", "gte": "<"}
_EXACT_IN_A_DOUBLE = 2**53
_LISTED_VALUES = 1000


def condition(
    node: Filter, *, negated: bool = False, joins: bool = True, unprunable: Set[int] = frozenset()
) -> str:
    """True for the rows that match. For the others it is false or null.

    Without `joins`, even a very long list is spelled out, for statements that take no subquery.
    Conditions on the columns whose ids are `unprunable` are kept from the table.
    """
    if isinstance(node, Not):
        return condition(node.child, negated=not negated, joins=joins, unprunable=unprunable)
    if isinstance(node, And | Or):
        parts = [
            condition(child, negated=negated, joins=joins, unprunable=unprunable) for child in node.children
        ]
        return all_of(parts) if isinstance(node, And) != negated else any_of(parts)
    if _can_prune(node, negated) and node.path.leaf.id not in unprunable:
        return _plain(node, negated, joins)
    test = (
        _on_variant(node, joins)
        if node.path.type == types.VARIANT
        else _test(node, sql.path(node.path), joins)
    )
    if not any(column.nullable for column in node.path.chain):
        # Spark would remove `coalesce` from a test that cannot be null, and prune by it after all.
        test = f"array_contains(array({test}), TRUE)"
    # `coalesce` also keeps the condition from the table, which would prune wrongly by these.
    return f"({'NOT ' if negated else ''}coalesce({test}, FALSE))"


def all_of(parts: Sequence[str]) -> str:
    return _balanced(parts, "AND") if parts else "TRUE"


def any_of(parts: Sequence[str]) -> str:
    return _balanced(parts, "OR") if parts else "FALSE"


def _balanced(parts: Sequence[str], operator: str) -> str:
    """A long chain would overflow the stack of whatever walks it."""
    half = len(parts) // 2
    return (
        f"({_balanced(parts[:half], operator)} {operator} {_balanced(parts[half:], operator)})"
        if half
        else parts[0]
    )


def _can_prune(node: Condition, negated: bool) -> bool:
    data_type = node.path.type
    if data_type in types.FLOATS and isinstance(node, Compare | In):
        # Iceberg orders -0.0 before 0.0, and its bounds leave out NaN, which every negation matches.
        return not negated and 0 not in (node.values if isinstance(node, In) else (node.value,))
    # Writers disagree on the order of UUIDs. Iceberg binds no condition to a nested type.
    return (
        types.is_scalar(data_type)
        and data_type != types.UUID
        and isinstance(node, Compare | In | IsNull | StartsWith)
    )


def _plain(node: Condition, negated: bool, joins: bool) -> str:
    column = sql.path(node.path)
    if isinstance(node, IsNull):
        return f"({column} IS {'NOT ' if negated else ''}NULL)"
    if not negated:
        # A delete drops a whole file if its bounds match, and Iceberg takes a missing count of NaNs or of nulls
        # for none.
        is_value = f"NOT isnan({column})" if node.path.type in types.FLOATS else f"{column} IS NOT NULL"
        return f"({_test(node, column, joins)} AND {is_value})"
    if not isinstance(node, Compare):
        return f"({column} IS NULL OR NOT {_test(node, column, joins)})"
    return f"({column} IS NULL OR {column} {_OPPOSITES[node.operator]} {sql.literal(node.value, node.path.type)})"


def _test(node: Condition, column: str, joins: bool) -> str:
    data_type = node.path.type
    if isinstance(node, IsNull):
        return f"({column} IS NULL)"
    if isinstance(node, IsNaN):
        return f"isnan({column})"
    if isinstance(node, In):
        # Spark looks a long list up by its bits, which tell the two zeros apart.
        values = (*node.values, 0.0, -0.0) if data_type in types.FLOATS and 0 in node.values else node.values
        return _membership(column, values, data_type, joins)
    if isinstance(node, Compare):
        test = f"{column} {_SIGNS[node.operator]} {sql.literal(node.value, data_type)}"
        # To Spark, NaN is greater than every number.
        return (
            f"({test} AND NOT isnan({column}))"
            if data_type in types.FLOATS and node.operator[0] == "g"
            else f"({test})"
        )
    if isinstance(node, StartsWith):
        return f"startswith({column}, {sql.text(node.prefix)})"
    return f"rlike({column}, {sql.text(node.pattern)})"


def _membership(operand: str, values: Sequence[Any], data_type: DataType, joins: bool) -> str:
    if len(values) <= _LISTED_VALUES or not joins:
        return f"({operand} IN ({','.join(sql.literal(value, data_type) for value in values)}))"
    # Spark takes seconds to parse a very long list, so it becomes a join. Its range can still prune.
    low, high = (sql.literal(end(values), data_type) for end in (min, max))
    in_range = (
        "" if data_type in (*types.FLOATS, types.UUID) else f"{operand} >= {low} AND {operand} <= {high} AND "
    )
    return f"({in_range}{operand} IN ({sql.values_query(values, data_type)}))"


def _on_variant(node: Condition, joins: bool) -> str:
    """A literal matches only values of its own JSON kind: 1 is neither "1" nor true."""
    variant = sql.path(node.path)
    if isinstance(node, IsNull):
        return f"({variant} IS NULL OR is_variant_null({variant}))"
    if isinstance(node, Compare):
        operand, data_type, typed = _variant_operand(variant, node.value)
        return f"({operand} {_SIGNS[node.operator]} {sql.literal(typed, data_type)})"
    if not isinstance(node, In):
        return _test(node, sql.variant_as(variant, "STRING"), joins)
    by_operand: dict[tuple[str, DataType], list[Any]] = {}
    for value in node.values:
        operand, data_type, typed = _variant_operand(variant, value)
        by_operand.setdefault((operand, data_type), []).append(typed)
    return any_of(
        [
            _membership(operand, values, data_type, joins)
            for (operand, data_type), values in by_operand.items()
        ]
    )


def _variant_operand(variant: str, value: Any) -> tuple[str, DataType, Any]:
    """What to compare a literal with, the type of both, and the literal as that type."""
    if isinstance(value, bool):
        return sql.variant_as(variant, "BOOLEAN"), types.BOOLEAN, value
    if isinstance(value, str):
        return sql.variant_as(variant, "STRING"), types.STRING, value
    number = sql.variant_number(variant)
    if _EXACT_IN_A_DOUBLE <= abs(value) < 10**37 and value == int(value):
        # Doubles would round two such integers to one. Values beyond the decimal's range are clamped to its ends.
        wide = types.DecimalType(38, 0)
        clamped = sql.cast(f"signum({number}) * 9e37", wide)
        exact = f"coalesce(try_variant_get({variant}, '$', 'decimal(38,0)'), {clamped})"
        return f"IF({number} IS NULL, NULL, {exact})", wide, Decimal(int(value))
    return number, types.FLOAT64, float(value)
