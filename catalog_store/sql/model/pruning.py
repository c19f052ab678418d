"""Finds the plain comparisons in a `WHERE` that all wanted rows of a table pass, as a filter's document.

Spark prunes Iceberg's files itself. This serves Delta's, and tables whose restriction keeps Spark's conditions out.
The filter may let more rows through than the query does, and never fewer.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlglot import exp

from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.filter_parser import parse_filter
from catalog_store.model.types import Column
from catalog_store.sql.model.dialect import TypedLiteral
from catalog_store.sql.model.references import alias_of

_OPERATORS: dict[type[exp.Expr], tuple[str, str]] = {
    exp.EQ: ("$eq", "$eq"),
    exp.GT: ("$gt", "$lt"),
    exp.GTE: ("$gte", "$lte"),
    exp.LT: ("$lt", "$gt"),
    exp.LTE: ("$lte", "$gte"),
}
_INTEGER = re.compile(r"[0-9]{1,18}")
_DATE = re.compile(r"2[0-9]{3}-[0-9]{2}-[0-9]{2}|19[0-9]{2}-[0-9]{2}-[0-9]{2}")
_TIME = re.compile(rf"({_DATE.pattern})([ T][0-9]{{2}}:[0-9]{{2}}:[0-9]{{2}}(\.[0-9]{{1,6}})?Z?)?")
_MOST_PARTS = 20


def implied_filter(
    table: exp.Table, columns: Sequence[Column], parameters: Mapping[str, Any]
) -> dict[str, Any]:
    """Each comparison is false for null, so it holds on either side of an outer join."""
    where = _governing_where(table)
    if where is None:
        return {}
    alias = alias_of(table).name.lower()
    parts = []
    for reference, operator, operands in _comparisons(where.this):
        named = [column for column in columns if column.name.lower() == reference.name.lower()]
        if len(named) == 1 and not reference.db and reference.table.lower() in ("", alias):
            tests = [_test(named[0], operator, _value(operand, parameters)) for operand in operands]
            if all(tests) and len(tests) <= _MOST_PARTS and _binds(part := {"$or": tests}, columns):
                parts.append(part)
    return {"$and": parts[:_MOST_PARTS]} if parts else {}


def _governing_where(table: exp.Table) -> exp.Where | None:
    """Return the `WHERE` in which the table's columns go by their own names, if there is one."""
    clause = table.parent
    select = clause.parent if isinstance(clause, exp.From | exp.Join) else None
    if not isinstance(select, exp.Select) or alias_of(table).columns or select.find(exp.Pivot):
        return None
    if isinstance(clause, exp.Join) and clause.kind in ("SEMI", "ANTI"):
        return None
    if any(join.args.get("using") or join.method for join in select.find_all(exp.Join)):
        return None
    return select.args.get("where")


def _comparisons(node: exp.Expr) -> Iterator[tuple[exp.Column, str, Sequence[exp.Expr]]]:
    """Yield a column, an operator, and values, of which it must hold for one."""
    if isinstance(node, exp.Paren | exp.And):
        for inner in node.iter_expressions():
            yield from _comparisons(inner)
    elif type(node) in _OPERATORS:
        forwards, backwards = _OPERATORS[type(node)]
        if isinstance(node.this, exp.Column):
            yield node.this, forwards, [node.expression]
        elif isinstance(node.expression, exp.Column):
            yield node.expression, backwards, [node.this]
    elif isinstance(node, exp.In) and isinstance(node.this, exp.Column) and node.expressions:
        yield node.this, "$eq", node.expressions
    elif (
        isinstance(node, exp.Between) and isinstance(node.this, exp.Column) and not node.args.get("symmetric")
    ):
        yield node.this, "$gte", [node.args["low"]]
        yield node.this, "$lte", [node.args["high"]]


def _value(node: exp.Expr, parameters: Mapping[str, Any]) -> object:
    if isinstance(node, exp.Placeholder):
        return parameters[node.name]
    if isinstance(node, TypedLiteral):
        is_whole = _DATE.fullmatch(node.name) or not node.to.is_type(exp.DType.DATE)
        return _Moment(node.name) if is_whole else None
    if not isinstance(node, exp.Literal):
        return None
    if node.is_string:
        return node.name
    return int(node.name) if _INTEGER.fullmatch(node.name) else None


class _Moment(str):
    """The text of a date or a time. Spark would cast a text column to compare it with one."""


def _test(column: Column, operator: str, value: object) -> dict[str, Any] | None:
    """None unless Spark is known to compare the two just as a filter does."""
    if column.type in types.INTEGERS and type(value) is int:
        return {column.name: {operator: value}}
    if not isinstance(value, str):
        return None
    if column.type == types.DATE and _DATE.fullmatch(value):
        return {column.name: {operator: str(value)}}
    if column.type in types.TIMESTAMPS and _TIME.fullmatch(value):
        return {column.name: {operator: value.removesuffix("Z")}}
    if column.type == types.STRING and operator == "$eq" and type(value) is str:
        # A Delta column may be a `char(n)`, whose values equal any text that differs only in the spaces at its end.
        stem = value.rstrip(" ")
        return {column.name: {"$gte": stem, "$lt": f"{stem}!"}}
    return None


def _binds(document: Mapping[str, Any], columns: Sequence[Column]) -> bool:
    try:
        parse_filter(document, columns)
    except InvalidInputError:
        return False
    return True
