"""Templates, their versions, and which of a tenant's tables and columns came from one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from catalog_store.model.names import Namespace, TableName, join_namespace
from catalog_store.model.tables import TableDefinition
from catalog_store.sql.model.views import View

MAX_TEMPLATE_TABLES = 1_000
MAX_TEMPLATE_VIEWS = 200
MAX_TEMPLATE_NAMESPACES = 1_000
_UNSET = object()


def table_key(name: TableName) -> str:
    return join_namespace((*name.namespace, name.name))


@dataclass(frozen=True, slots=True)
class TemplateVersion:
    """One version of a template. It never changes, and its number is never used again."""

    template_id: str
    name: str
    version: int
    created_at: int
    created_by: str


@dataclass(frozen=True, slots=True)
class Lineage:
    """One column through all of a template's versions, with the names that it has had, the latest last."""

    id: str
    names: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class TemplateTable:
    name: TableName
    format: str
    definition: TableDefinition
    # One for each of the definition's columns, in their order.
    lineages: tuple[Lineage, ...]


@dataclass(frozen=True, slots=True)
class TemplateContent:
    """What a version asks of a tenant. Namespaces come with their properties, and tables by `table_key`."""

    version: TemplateVersion
    namespaces: Mapping[Namespace, Mapping[str, str]]
    tables: Mapping[str, TemplateTable]
    maintenance: Mapping[str, Any]
    views: Mapping[TableName, View]


@dataclass(frozen=True, slots=True)
class Binding:
    """The table that a template's table is in one tenant, and its field ids by lineage. Both outlast a rename."""

    entry_id: str
    field_ids: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Membership:
    """The version that a tenant has reached, with a binding for each of its tables."""

    template_id: str
    version: int
    bindings: Mapping[str, Binding] = field(default_factory=dict)


def merged(actual: Mapping[str, Any], before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    """A tenant's settings with what the template changed between two versions. The rest stays as the tenant has it."""
    result = dict(actual)
    for key in {**before, **after}:
        old = before.get(key, _UNSET)
        new = after.get(key, _UNSET)
        if old == new:
            continue
        if isinstance(old, Mapping) or isinstance(new, Mapping):
            new = merged(actual.get(key, {}), before.get(key, {}), after.get(key, {})) or _UNSET
        if new is _UNSET:
            result.pop(key, None)
        else:
            result[key] = new
    return result
