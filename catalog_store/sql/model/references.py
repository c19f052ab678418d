"""Finds the tables that a query names, and puts other relations in their places."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

from sqlglot import exp

from catalog_store.model.clock import to_ms
from catalog_store.model.names import TableName
from catalog_store.model.tables import PointInTime
from catalog_store.sql.model.guard import refusal_at

_PREFIX = "lakeward_table_"
_VIEW_PREFIX = f"{_PREFIX}view_"


def relation_name(position: int) -> str:
    """Return the name by which Spark knows one of the query's tables."""
    return f"{_PREFIX}{position}"


def view_name(position: int) -> str:
    return f"{_VIEW_PREFIX}{position}"


def is_view_name(name: str | None) -> bool:
    return name is not None and name.startswith(_VIEW_PREFIX)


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


def replace_with(table: exp.Table, name: str) -> None:
    alias = alias_of(table)
    for part in ("db", "catalog", "version"):
        table.set(part, None)
    table.set("this", exp.to_identifier(name))
    table.set("alias", alias)


def define_views(query: exp.Query, views: Sequence[exp.Query]) -> None:
    """Make each the first of the query's `WITH`, where no name in it can mean a column of the query around it."""
    if views:
        own = query.args["with_"].expressions if query.args.get("with_") else []
        names = (
            exp.TableAlias(this=exp.to_identifier(view_name(position))) for position in range(len(views))
        )
        defined = [exp.CTE(this=view, alias=name) for view, name in zip(views, names, strict=True)]
        query.set("with_", exp.With(expressions=[*defined, *own]))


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


def drop_namespaces(query: exp.Query, tables: Sequence[tuple[exp.Table, TableName]]) -> None:
    """Make `shop.items.qty` into `items.qty`, since a relation keeps only its table's own name.

    A table whose own name something else in the query has too is given its whole name as an alias.
    """
    by_path: dict[tuple[str, ...], list[exp.Table]] = {}
    for table, name in tables:
        if not table.alias:
            by_path.setdefault(tuple(part.lower() for part in (*name.namespace, name.name)), []).append(table)
    uses = Counter(path[-1] for path in by_path)
    uses.update(alias.name.lower() for alias in query.find_all(exp.TableAlias))
    for column in list(query.find_all(exp.Column)):
        parts = column.parts
        spelled = tuple(part.name.lower() for part in parts[:-1])
        if (path := next((spelled[:size] for size in (3, 2) if spelled[:size] in by_path), None)) is None:
            continue
        qualifier = parts[len(path) - 1].copy()
        if uses[path[-1]] > 1:
            qualifier = _quoted(".".join(path))
            for table in by_path[path]:
                table.set("alias", exp.TableAlias(this=qualifier.copy()))
        kept = [qualifier, *(part.copy() for part in parts[len(path) :])]
        for key, part in zip_longest(("this", "table", "db", "catalog"), reversed(kept)):
            column.set(key, part)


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
