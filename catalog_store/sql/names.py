"""Finds what a query's name means. A name that is not quoted matches in any case."""

from collections.abc import Sequence

from sqlalchemy import Connection
from sqlglot import exp

from catalog_store.catalog.store import namespaces, tabulars
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import NoSuchTableError
from catalog_store.model.names import Namespace, TableName, ensure_name
from catalog_store.model.records import Kind, PageRequest, Tabular
from catalog_store.sql.model.guard import did_you_mean, position_of, refusal, refusal_at
from catalog_store.sql.model.references import name_of

_MOST_LISTED = PageRequest(10_000)
_MOST_NAMESPACES_SEARCHED = 20


def find_named(connection: Connection, scope: Scope, table: exp.Table, default: Namespace) -> Tabular:
    """What the caller may not see is as missing as what is not there."""
    parts = name_of(table)
    if len(parts) == 1:
        parts[:0] = (exp.to_identifier(level, quoted=True) for level in default)
    *levels, last = (ensure_name(part.name, field="sql") for part in parts)
    name = TableName(tuple(levels), last)
    exact = tabulars.find(connection, scope, name)
    if exact is not None and scope.can_on(Permission.DESCRIBE, exact):
        return exact
    listed = [one.levels for one in namespaces.list_visible(connection, scope, None, _MOST_LISTED).items]
    alike = [namespace for namespace in listed if _matches(parts[:-1], namespace)]
    near = _visible_in(connection, scope, alike)
    found = [one for one in near if _matches(parts[-1:], [one.name.name])]
    if len(found) > 1:
        raise refusal_at(table, f"{name} could be {found[0].name} or {found[1].name}: put it in backticks.")
    if found:
        return found[0]
    others = _visible_in(connection, scope, [one for one in listed if one not in alike])
    same = [str(one.name) for one in others if one.name.name.casefold() == last.casefold()]
    hint = f" Did you mean {same[0]}?" if same else did_you_mean(str(name), [str(one.name) for one in near])
    placed = refusal(f"Table does not exist: {name}.{hint}", *position_of(table))
    raise NoSuchTableError(placed.message, field=placed.field, **placed.details)


def _visible_in(connection: Connection, scope: Scope, searched: Sequence[Namespace]) -> list[Tabular]:
    return [
        tabular
        for namespace in searched[:_MOST_NAMESPACES_SEARCHED]
        for kind in Kind
        for tabular in tabulars.list_visible(connection, scope, namespace, kind, _MOST_LISTED, None).items
    ]


def _matches(parts: Sequence[exp.Identifier], names: Sequence[str]) -> bool:
    return len(parts) == len(names) and all(
        part.name == name if part.quoted else part.name.casefold() == name.casefold()
        for part, name in zip(parts, names, strict=True)
    )
