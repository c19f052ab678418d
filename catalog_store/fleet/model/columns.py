"""The columns of one table as all tenants have it. They are matched by name, since field ids are each table's own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from catalog_store.model import types
from catalog_store.model.errors import ConflictError
from catalog_store.model.evolution import is_promotion
from catalog_store.model.filters import conditions
from catalog_store.model.paths import ColumnPath
from catalog_store.model.query import Query
from catalog_store.model.types import Column, DataType

TENANT = Column("_tenant", types.STRING, nullable=False)


class _MismatchError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Merged:
    # `_tenant`, then the others in the order that they were first met.
    columns: tuple[Column, ...]
    # By column, why tenants' types for it cannot be read as one. That stops only a query that uses it.
    conflicts: Mapping[str, ConflictError]


def merge(schemas: Mapping[tuple[Column, ...], str]) -> Merged:
    """Each schema comes with the name of a tenant that has it. A table's own `_tenant` is hidden by ours."""
    holders: dict[str, list[tuple[str, Column]]] = {}
    for schema, tenant in schemas.items():
        for column in schema:
            holders.setdefault(column.name, []).append((tenant, column))
    holders.pop(TENANT.name, None)
    columns = [TENANT]
    conflicts = {}
    for name, held in holders.items():
        merged = _bare(held[0][1])
        for tenant, column in held[1:]:
            try:
                merged = _widest(merged, column)
            except _MismatchError:
                conflicts[name] = _conflict(held, tenant, column)
                break
        columns.append(merged if len(held) == len(schemas) else replace(merged, nullable=True))
    return Merged(tuple(columns), conflicts)


def _conflict(held: Sequence[tuple[str, Column]], tenant: str, column: Column) -> ConflictError:
    other, theirs = next((holder for holder in held if not _fits(holder[1], column)), held[0])
    return ConflictError(
        f"The column {column.name!r} is {theirs.type} in the tenant {other} and {column.type} in {tenant}, "
        "which cannot be read as one type. Leave out the column, or some tenants.",
        field=column.name,
        tenant=tenant,
    )


def _fits(one: Column, other: Column) -> bool:
    try:
        _widest(one, other)
    except _MismatchError:
        return False
    return True


def _bare(column: Column) -> Column:
    """Without its id, and what else is one table's own."""
    members = [_bare(member) for member in types.children(column.type)]
    return Column(column.name, types.with_children(column.type, members), column.nullable)


def _widest(one: Column, other: Column) -> Column:
    return Column(one.name, _widest_type(one.type, other.type), one.nullable or other.nullable)


def _widest_type(one: DataType, other: DataType) -> DataType:
    if types.is_nested(one) and type(one) is type(other):
        first, second = ({member.name: member for member in types.children(t)} for t in (one, other))
        # A key that gained a field would no longer be the same key.
        has_nested_key = isinstance(one, types.MapType) and types.is_nested(one.key.type)
        if has_nested_key and str(first["key"].type) != str(second["key"].type):
            raise _MismatchError
        members = [
            _widest(first[name], second[name])
            if name in first and name in second
            else replace(_bare(member), nullable=True)
            for name, member in (first | second).items()
        ]
        return types.with_children(one, members)
    if is_promotion(other, one):
        return one
    if is_promotion(one, other):
        return other
    raise _MismatchError


def own_chain(columns: Sequence[Column], path: ColumnPath) -> tuple[Column, ...] | None:
    """A path into the merged columns, in one tenant's. None when that tenant lacks it."""
    chain = []
    for step in path.chain:
        if (found := next((column for column in columns if column.name == step.name), None)) is None:
            return None
        chain.append(found)
        columns = types.children(found.type)
    return tuple(chain)


def shown_paths(query: Query) -> list[ColumnPath]:
    """What a query still needs of the rows that have passed its filter."""
    outputs = (*query.outputs, *(order.output for order in query.sort))
    return [output.path for output in outputs if output.path]


def used_paths(query: Query) -> list[ColumnPath]:
    return [*shown_paths(query), *(condition.path for condition in conditions(query.filter))]


def top_columns(paths: Iterable[ColumnPath]) -> tuple[Column, ...]:
    """Those that the paths start at, after `_tenant`, so that there is always one."""
    return tuple({column.name: column for column in (TENANT, *(path.chain[0] for path in paths))}.values())
