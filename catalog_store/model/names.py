"""Names of tenants, namespaces and tables. No name ever enters a path or a policy."""

import re
from dataclasses import dataclass
from typing import TypeAlias

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError

Namespace: TypeAlias = tuple[str, ...]

NAMESPACE_SEPARATOR = "\x1f"
# Holds what cross-tenant queries write.
GLOBAL_TENANT = "global"
# No tenant, but the read-only warehouse under /v1 that shows them all.
FLEET_WAREHOUSE = "fleet"
RESERVED_TENANTS = (GLOBAL_TENANT, FLEET_WAREHOUSE)
_TENANT_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


@dataclass(frozen=True, slots=True)
class TableName:
    """Views share their namespace's names with tables."""

    namespace: Namespace
    name: str

    def __post_init__(self) -> None:
        ensure_namespace(self.namespace)
        ensure_name(self.name, field="name")

    def __str__(self) -> str:
        return ".".join((*self.namespace, self.name))


def ensure_name(name: str, *, field: str) -> str:
    if not name or len(name) > limits.MAX_NAME_LENGTH:
        raise InvalidInputError(f"A name has 1 to {limits.MAX_NAME_LENGTH} characters.", field=field)
    if _CONTROL.search(name):
        raise InvalidInputError(f"A name cannot contain control characters: {name!r}", field=field)
    if name in (".", ".."):
        raise InvalidInputError(f"{name!r} cannot be a name, since URLs cannot carry it.", field=field)
    return name


def ensure_namespace(namespace: Namespace, *, field: str = "namespace") -> Namespace:
    if not 1 <= len(namespace) <= limits.MAX_NAMESPACE_DEPTH:
        raise InvalidInputError(f"A namespace has 1 to {limits.MAX_NAMESPACE_DEPTH} levels.", field=field)
    for level in namespace:
        ensure_name(level, field=field)
    if len(join_namespace(namespace).encode()) > limits.MAX_NAMESPACE_BYTES:
        raise InvalidInputError(f"A namespace has at most {limits.MAX_NAMESPACE_BYTES} bytes.", field=field)
    return namespace


def is_tenant_name(name: str) -> bool:
    return len(name) <= limits.MAX_TENANT_NAME_LENGTH and bool(_TENANT_NAME.fullmatch(name))


def ensure_new_tenant_name(name: str, *, field: str) -> None:
    if not is_tenant_name(name):
        raise InvalidInputError(
            f"A tenant's name has up to {limits.MAX_TENANT_NAME_LENGTH} lowercase letters, digits, "
            "'-' and '_', and starts with a letter or digit.",
            field=field,
        )
    if name in RESERVED_TENANTS:
        raise InvalidInputError(f"The tenant name {name!r} is reserved.", field=field)


def join_namespace(namespace: Namespace) -> str:
    return NAMESPACE_SEPARATOR.join(namespace)


def split_namespace(joined: str) -> Namespace:
    return tuple(joined.split(NAMESPACE_SEPARATOR)) if joined else ()


def show_namespace(namespace: Namespace) -> str:
    return ".".join(namespace)
