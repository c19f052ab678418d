"""A filter as a Spark condition.

SQL's logic has three values and a filter's has two. So negation is pushed down to each comparison, which then
says what it does with null. What is left is plain enough for Spark to hand to the table, which prunes by it.
"""

from collections.abc import Sequence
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
from engine import sql

_SIGNS = {"eq": "=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
_OPPOSITES = {"eq": "<>", "lt": ">=", "lte": ">", "gt": "<=", "gte": "<"}
_EXACT_IN_A_DOUBLE = 2**53


def condition(node: Filter, *, negated: bool = False) -> str:
    """True for the rows that match. For the others it is false or null."""
    if isinstance(node, Not):
        return condition(node.child, negated=not negated)
    if isinstance(node, And | Or):
        parts = [condition(child, negated=negated) for child in node.children]
        return _all(parts) if isinstance(node, And) != negated else _any(parts)
    if _can_prune(node):
        return _plain(node, negated)
    test = _on_variant(node) if node.path.type == types.VARIANT else _test(node, sql.path(node.path))
    # `coalesce` also keeps the condition from the table, which would prune wrongly by these.
    return f"({'NOT ' if negated else ''}coalesce({test}, FALSE))"


def _all(parts: Sequence[str]) -> str:
    return _balanced(parts, "AND") if parts else "TRUE"


def _any(parts: Sequence[str]) -> str:
    return _balanced(parts, "OR") if parts else "FALSE"


def _balanced(parts: Sequence[str], operator: str) -> str:
    """A long chain would overflow the stack of whatever walks it."""
    half = len(parts) // 2
    return (
        f"({_balanced(parts[:half], operator)} {operator} {_balanced(parts[half:], operator)})"
        if half
        else parts[0]
    )


def _can_prune(node: Condition) -> bool:
    data_type = node.path.type
    if data_type in types.FLOATS and isinstance(node, Compare | In):
        # Iceberg orders -0.0 before 0.0.
        return 0 not in (node.values if isinstance(node, In) else (node.value,))
    # Writers disagree on the order of UUIDs. Iceberg binds no condition to a nested type.
    return (
        types.is_scalar(data_type)
        and data_type != types.UUID
        and isinstance(node, Compare | In | IsNull | StartsWith)
    )


def _plain(node: Condition, negated: bool) -> str:
    column = sql.path(node.path)
    if not negated:
        return _test(node, column)
    if isinstance(node, IsNull):
        return f"({column} IS NOT NULL)"
    if node.path.type in types.FLOATS or not isinstance(node, Compare):
        return f"({column} IS NULL OR NOT {_test(node, column)})"
    return f"({column} IS NULL OR {column} {_OPPOSITES[node.operator]} {sql.literal(node.value, node.path.type)})"


def _test(node: Condition, column: str) -> str:
    data_type = node.path.type
    if isinstance(node, IsNull):
        return f"({column} IS NULL)"
    if isinstance(node, IsNaN):
        return f"isnan({column})"
    if isinstance(node, In):
        # Spark looks a long list up by its bits, which tell the two zeros apart.
        values = (*node.values, 0.0, -0.0) if data_type in types.FLOATS and 0 in node.values else node.values
        return f"({column} IN ({','.join(sql.literal(value, data_type) for value in values)}))"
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


def _on_variant(node: Condition) -> str:
    """A literal matches only values of its own JSON kind: 1 is neither "1" nor true."""
    variant = sql.path(node.path)
    if isinstance(node, IsNull):
        return f"({variant} IS NULL OR is_variant_null({variant}))"
    if isinstance(node, Compare):
        return _compare_variant(variant, _SIGNS[node.operator], node.value)
    if not isinstance(node, In):
        return _test(node, sql.variant_as(variant, "STRING"))
    operands: dict[str, list[str]] = {}
    for value in node.values:
        operand, spelled = _variant_operands(variant, value)
        operands.setdefault(operand, []).append(spelled)
    return _any([f"({operand} IN ({','.join(values)}))" for operand, values in operands.items()])


def _compare_variant(variant: str, sign: str, value: Any) -> str:
    operand, spelled = _variant_operands(variant, value)
    return f"({operand} {sign} {spelled})"


def _variant_operands(variant: str, value: Any) -> tuple[str, str]:
    if isinstance(value, bool):
        return sql.variant_as(variant, "BOOLEAN"), sql.literal(value, types.BOOLEAN)
    if isinstance(value, str):
        return sql.variant_as(variant, "STRING"), sql.text(value)
    number = sql.variant_number(variant)
    if _EXACT_IN_A_DOUBLE <= abs(value) < 10**37 and value == int(value):
        # Doubles would round two such integers to one. Values beyond the decimal's range are clamped to its ends.
        wide = types.DecimalType(38, 0)
        clamped = sql.cast(f"signum({number}) * 9e37", wide)
        exact = f"coalesce(try_variant_get({variant}, '$', 'decimal(38,0)'), {clamped})"
        return f"IF({number} IS NULL, NULL, {exact})", sql.literal(Decimal(int(value)), wide)
    return number, sql.literal(float(value), types.FLOAT64)
