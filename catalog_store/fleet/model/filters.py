"""What a filter across tenants says about one of them, to prune by. Spark still applies the whole filter."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from catalog_store.fleet.model.columns import TENANT, own_chain
from catalog_store.model import limits, types
from catalog_store.model.filter_parser import parse_filter
from catalog_store.model.filters import (
    EVERYTHING,
    NOTHING,
    And,
    Compare,
    Condition,
    Filter,
    In,
    IsNull,
    Matches,
    Not,
    Or,
    StartsWith,
)
from catalog_store.model.paths import ColumnPath
from catalog_store.model.types import Column

_OPERATORS = {"eq": operator.eq, "lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}


def parse_unbound(document: object) -> Filter:
    """Before any table is opened. Every column but `_tenant` passes for a variant, which takes any literal."""
    names = dict.fromkeys(islice(_names_in(document), limits.MAX_FILTER_CONDITIONS))
    return parse_filter(document, [TENANT, *(Column(name, types.VARIANT) for name in names)])


def _names_in(document: object, depth: int = 0) -> Iterator[str]:
    if not isinstance(document, dict) or depth > limits.MAX_FILTER_DEPTH:
        return
    for key, value in document.items():
        if key not in ("$and", "$or", "$nor", "$not"):
            yield key
        else:
            for part in value if isinstance(value, list) else [value]:
                yield from _names_in(part, depth + 1)


class TenantFilter:
    """Each answer matches every row that the filter does, and perhaps more."""

    def __init__(self, row_filter: Filter) -> None:
        self._filter = row_filter
        self._listed: dict[int, frozenset[str]] = {}

    def admits(self, tenant: str) -> bool:
        def decide(node: Condition) -> Filter | None:
            return self._by_name(node, tenant) if node.path.chain[0] == TENANT else None

        return _narrowed(self._filter, decide) != NOTHING

    def within(self, tenant: str, columns: Sequence[Column]) -> Filter:
        """Bound to the tenant's own columns."""

        def decide(node: Condition) -> Filter | None:
            return self._by_name(node, tenant) if node.path.chain[0] == TENANT else _rebound(node, columns)

        return _narrowed(self._filter, decide)

    def _by_name(self, node: Condition, tenant: str) -> Filter | None:
        match node:
            case Matches():
                # Only Java can tell.
                return None
            case Compare():
                return _constant(_OPERATORS[node.operator](tenant, node.value))
            case StartsWith():
                return _constant(tenant.startswith(node.prefix))
            case In():
                if id(node) not in self._listed:
                    self._listed[id(node)] = frozenset(node.values)
                return _constant(tenant in self._listed[id(node)])
        return NOTHING


def _rebound(node: Condition, columns: Sequence[Column]) -> Filter | None:
    if (chain := own_chain(columns, node.path)) is None:
        return _constant(isinstance(node, IsNull))
    own = chain[-1].type
    merged = node.path.type
    if own != merged and own not in types.INTEGERS:
        # The literal is of a wider type than the tenant's statistics.
        return None
    return replace(node, path=ColumnPath((*chain[:-1], replace(chain[-1], type=merged)), node.path.keys))


def _constant(matches: bool) -> Filter:
    return EVERYTHING if matches else NOTHING


def _narrowed(node: Filter, decide: Callable[[Condition], Filter | None], unknown: bool = True) -> Filter:
    """`unknown` stands for a condition that `decide` cannot judge. Below a negation, that must be false."""
    if isinstance(node, Not):
        inner = _narrowed(node.child, decide, not unknown)
        return _constant(inner == NOTHING) if inner in (EVERYTHING, NOTHING) else Not(inner)
    if not isinstance(node, And | Or):
        return decide(node) or _constant(unknown)
    neutral, decisive = (EVERYTHING, NOTHING) if isinstance(node, And) else (NOTHING, EVERYTHING)
    parts = tuple(part for child in node.children if (part := _narrowed(child, decide, unknown)) != neutral)
    return decisive if decisive in parts else type(node)(parts)
