"""Finds the tables that a query names, and puts other relations in their places."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from sqlglot import exp

from catalog_store.model.clock import to_ms
from catalog_store.model.tables import PointInTime
from catalog_store.sql.model.guard import refusal_at

_PREFIX = "lakeward_table_"


def relation_name(position: int) -> str:
    """Return the name by which Spark knows one of the query's tables."""
    return f"{_PREFIX}{position}"


def stored_tables(query: exp.Query) -> list[exp.Table]:
    """Return the references that mean a table or a view, and not a function or a `WITH`."""
    for named in query.find_all(exp.CTE):
        if named.alias.lower().startswith(_PREFIX):
            raise refusal_at(named, f"Names that start with {_PREFIX} are reserved.")
    tables = (table for table in query.find_all(exp.Table) if not isinstance(table.this, exp.Anonymous))
    return [table for table in tables if table.db or table.name.lower() not in _names_in_reach(table)]


def name_of(table: exp.Table) -> list[exp.Identifier]:
    names = [part for part in table.parts if isinstance(part, exp.Identifier)]
    if len(names) < len(table.parts):
        raise refusal_at(table, "A table must be given by its name.")
    return names


def point_of(table: exp.Table, parameters: Mapping[str, Any]) -> PointInTime | None:
    if (version := table.args.get("version")) is None:
        return None
    given = version.expression.this if isinstance(version.expression, exp.Cast) else version.expression
    value = parameters.get(given.name) if isinstance(given, exp.Placeholder) else None
    text = given.name if isinstance(given, exp.Literal) else str(value or "")
    if version.name == "VERSION" and (text or value == 0):
        is_id = not text or (text.isascii() and text.isdigit() and len(text) < 20)
        return PointInTime(snapshot_id=int(text or 0)) if is_id else PointInTime(ref=text)
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return PointInTime(as_of_ms=to_ms(moment if moment.tzinfo else moment.replace(tzinfo=UTC)))
    raise refusal_at(
        table, "AS OF needs a snapshot's id, a branch, a tag, or a time such as '2026-12-01 00:00:00'."
    )


def replace_with_relation(table: exp.Table, position: int) -> None:
    alias = alias_of(table)
    for part in ("db", "catalog", "version"):
        table.set(part, None)
    table.set("this", exp.to_identifier(relation_name(position)))
    table.set("alias", alias)


def replace_with_view(table: exp.Table, view: exp.Query) -> None:
    following = {part: table.args.get(part) for part in ("joins", "pivots")}
    table.replace(exp.Subquery(this=view, alias=alias_of(table), **following))


def select_by_name(query: exp.Query, taken: Sequence[str], names: Sequence[str]) -> exp.Select:
    pairs = zip(taken, names, strict=True)
    columns = [exp.Alias(this=exp.Column(this=_quoted(old)), alias=_quoted(new)) for old, new in pairs]
    return exp.Select(expressions=columns, from_=exp.From(this=exp.Subquery(this=query)))


def select_by_position(query: exp.Query, names: Sequence[str]) -> exp.Select:
    alias = exp.TableAlias(this=_quoted("view"), columns=[_quoted(name) for name in names])
    return exp.Select(expressions=[exp.Star()], from_=exp.From(this=exp.Subquery(this=query, alias=alias)))


def plain_count_name(query: exp.Query) -> str | None:
    """If a bound query is `SELECT count(*) FROM` one table and no more, return its column's name."""
    if (
        not isinstance(query, exp.Select)
        or _parts(query) != {"expressions", "from_"}
        or len(query.expressions) > 1
    ):
        return None
    table = query.args["from_"].this
    if not isinstance(table, exp.Table) or _parts(table) != {"this", "alias"} or table.args["alias"].columns:
        return None
    [output] = query.expressions
    call = output.unalias()
    is_count = isinstance(call, exp.Anonymous) and call.name.lower() == "count"
    if (
        is_count
        and table.name == relation_name(0)
        and call.expressions in ([exp.Star()], [exp.Literal.number(1)])
    ):
        return output.alias or "count(1)"
    return None


def drop_namespaces(query: exp.Query, tables: Sequence[exp.Table]) -> None:
    """Make `shop.items.qty` into `items.qty`, since a relation keeps only its table's own name."""
    qualified = {(table.db.lower(), table.name.lower()) for table in tables if not table.alias}
    for column in query.find_all(exp.Column):
        if not column.catalog and (column.db.lower(), column.table.lower()) in qualified:
            column.set("db", None)


def alias_of(table: exp.Table) -> exp.TableAlias:
    return table.args.get("alias") or exp.TableAlias(this=name_of(table)[-1].copy())


def _quoted(name: str) -> exp.Identifier:
    return exp.to_identifier(name, quoted=True)


def _parts(node: exp.Expr) -> set[str]:
    return {part for part, value in node.args.items() if value}


def _names_in_reach(node: exp.Expr) -> Iterator[str]:
    """A `WITH` gives its names to its query, and each to those that follow it."""
    while (parent := node.parent) is not None:
        if isinstance(parent, exp.With):
            yield from (named.alias.lower() for named in parent.expressions[: node.index])
        elif (clause := parent.args.get("with_")) and clause is not node:
            yield from (named.alias.lower() for named in clause.expressions)
        node = parent
