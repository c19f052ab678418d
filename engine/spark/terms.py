"""Spells a merge's rules as Spark expressions."""

from collections.abc import Sequence

from catalog_store.formats.merging import Call, New, Old, Term
from catalog_store.model.types import Column
from engine.spark import sql
from engine.spark.conditions import any_of


def spell(term: Term, columns: Sequence[Column], qualifier: str = "") -> str:
    """`qualifier` comes before the table's columns. The incoming rows are `s`, with the columns `c0` and so on."""
    match term:
        case Old(place):
            return qualifier + sql.name(columns[place].name)
        case New(place):
            return f"s.c{place}"
        case Call(function, arguments):
            return _call(function, [spell(argument, columns, qualifier) for argument in arguments])
        case bool():
            return "TRUE" if term else "FALSE"
        case int():
            return str(int(term))
    return sql.text(term)


def _call(function: str, arguments: Sequence[str]) -> str:
    match function:
        case "or":
            return any_of(arguments)
        case "is not true":
            return f"(NOT coalesce({arguments[0]}, FALSE))"
        case "contains":
            return f"array_contains({arguments[0]}, {arguments[1]})"
    return "(" + f" {function.upper()} ".join(arguments) + ")"
