"""The file that `lakeward apply` takes. The server checks what is inside each part."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeVar

import click
import msgspec
from msgspec import UNSET, Struct, UnsetType

from catalog_store.events.model import ensure_types, ensure_url
from catalog_store.model.access import GLOBAL_ROLES, GRANT_ROLES, TENANT_ROLES
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.names import Namespace, show_namespace, split_namespace

_Part = TypeVar("_Part")


class Grant(Struct, forbid_unknown_fields=True):
    role: str
    namespace: str | list[str]
    table: str | None = None
    filter: dict[str, Any] | UnsetType | None = UNSET
    columns: list[str] | UnsetType | None = UNSET
    # YAML reads the mask `null` as no value.
    masks: dict[str, str | None] | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        _ensure_role(self.role, GRANT_ROLES)
        if self.restricts and (self.table is None or self.role != "reader"):
            raise ValueError("Only a reader's grant on one table takes a filter, columns or masks")

    @property
    def levels(self) -> Namespace:
        return split_namespace(self.namespace) if isinstance(self.namespace, str) else tuple(self.namespace)

    @property
    def target(self) -> str:
        return ".".join(filter(None, (show_namespace(self.levels), self.table)))

    @property
    def restricts(self) -> bool:
        return any(stated(self, "filter", "columns", "masks").values())


class GlobalPrincipal(Struct, forbid_unknown_fields=True):
    role: str

    def __post_init__(self) -> None:
        _ensure_role(self.role, GLOBAL_ROLES)


class Principal(Struct, forbid_unknown_fields=True):
    role: str
    grants: list[Grant] | None = None

    def __post_init__(self) -> None:
        _ensure_role(self.role, TENANT_ROLES)
        grants = self.grants or []
        counts = Counter((grant.levels, grant.table) for grant in grants)
        for grant in grants:
            if counts[grant.levels, grant.table] > 1:
                raise ValueError(f"There are two grants on {grant.target}. Join them into one")
            # Or its secret would read everything, once the grant had been refused.
            if grant.restricts and self.role != "none":
                raise ValueError(f"The role {self.role} reads {grant.target} whole. Give it the role none")
            if grant.restricts and any(_is_above(other, grant) for other in grants):
                raise ValueError(f"A grant on its namespace reads {grant.target} whole. Grant each table")


class Maintenance(Struct, forbid_unknown_fields=True):
    compaction: dict[str, Any] | UnsetType | None = UNSET
    vacuum: dict[str, Any] | UnsetType | None = UNSET
    checkpoint: dict[str, Any] | UnsetType | None = UNSET


class Tenant(Struct, forbid_unknown_fields=True):
    template: str | UnsetType = UNSET
    state: str | UnsetType = UNSET
    properties: dict[str, str] | UnsetType = UNSET
    quota: dict[str, Any] | UnsetType | None = UNSET
    storage: dict[str, str] | UnsetType = UNSET
    allowed_locations: list[str] | UnsetType = UNSET
    principals: dict[str, Principal] | None = None
    capture: dict[str, Any] | None = None
    maintenance: Maintenance | None = None


class Webhook(Struct, forbid_unknown_fields=True):
    url: str | UnsetType = UNSET
    types: list[str] | UnsetType | None = UNSET
    tenants: list[str] | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        if self.url is not UNSET:
            ensure_url(self.url)
        if self.types is not UNSET:
            ensure_types(self.types)


class _Parts(Struct, forbid_unknown_fields=True):
    templates: dict[str, Any] | None = None
    tenants: dict[str, Any] | None = None
    principals: dict[str, Any] | None = None
    sources: dict[str, Any] | None = None
    webhooks: dict[str, Any] | None = None


class Document(Struct):
    templates: dict[str, dict[str, Any]]
    tenants: dict[str, Tenant]
    principals: dict[str, GlobalPrincipal]
    sources: dict[str, dict[str, Any]]
    webhooks: dict[str, Webhook]


def read_document(content: Mapping[str, Any]) -> Document:
    # Keys that start with x- are a place for YAML's anchors.
    own = {key: value for key, value in content.items() if not key.startswith("x-")}
    parts = _converted(own, _Parts, "The file")
    return Document(
        _each(parts.templates, dict[str, Any], "template"),
        _each(parts.tenants, Tenant, "tenant"),
        _each(parts.principals, GlobalPrincipal, "principal"),
        _each(parts.sources, dict[str, Any], "source"),
        _each(parts.webhooks, Webhook, "webhook"),
    )


def stated(part: Struct | None, *names: str) -> dict[str, Any]:
    """Return those of the fields, by default of all, that the file gives."""
    if part is None:
        return {}
    chosen = names or part.__struct_fields__
    return {name: value for name in chosen if (value := getattr(part, name)) is not UNSET}


def _each(parts: Mapping[str, Any] | None, shape: type[_Part], kind: str) -> dict[str, _Part]:
    return {
        name: _converted({} if part is None else part, shape, f"The {kind} {name}")
        for name, part in (parts or {}).items()
    }


def _converted(content: Any, shape: type[_Part], what: str) -> _Part:
    try:
        return msgspec.convert(content, shape)
    except (msgspec.ValidationError, InvalidInputError) as error:
        raise click.ClickException(f"{what} is not valid: {str(error).removesuffix('.')}.") from None


def _ensure_role(role: str, roles: Mapping[str, object]) -> None:
    if role not in roles:
        raise ValueError(f"The role {role} is none of {', '.join(roles)}")


def _is_above(wide: Grant, narrow: Grant) -> bool:
    return wide.table is None and narrow.levels[: len(wide.levels)] == wide.levels
