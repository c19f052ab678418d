"""Which tenant a row belongs to, and the rows that wait because theirs cannot take them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from catalog_store.model.errors import InvalidInputError
from catalog_store.model.names import RESERVED_TENANTS, is_tenant_name

DEFAULT_TENANT_NAME = "{value}"
# The routes of rows that can have no tenant. No tenant's name has a space.
NULL_ROUTE = " null"
INVALID_ROUTE = " invalid"
_PATTERN = re.compile(r"([a-z0-9_-]*)\{(value|hex)\}([a-z0-9_-]*)")


class TenantNaming:
    """Names a tenant after a value. No value is trimmed or folded, so two never get one name."""

    def __init__(self, pattern: str) -> None:
        if not (match := _PATTERN.fullmatch(pattern)) or not is_tenant_name(f"{match[1]}0{match[3]}"):
            raise InvalidInputError(
                "tenant_name must have {value} or {hex} once, and otherwise only what a tenant's name may, "
                "as in c-{value}.",
                field="tenant_name",
            )
        self._prefix = match[1]
        self._is_hex = match[2] == "hex"
        self._suffix = match[3]

    def route_of(self, value: str | None) -> str:
        if value is None:
            return NULL_ROUTE
        name = self._prefix + (value.encode().hex() if self._is_hex else value) + self._suffix
        return name if is_tenant_name(name) and name not in RESERVED_TENANTS else INVALID_ROUTE

    def value_of(self, name: str) -> str:
        spelled = name.removeprefix(self._prefix).removesuffix(self._suffix)
        return bytes.fromhex(spelled).decode() if self._is_hex else spelled

    def gives(self, name: str) -> bool:
        """Whether any value names this tenant."""
        try:
            return self.route_of(self.value_of(name)) == name
        except ValueError:
            return False


def can_have_tenant(route_name: str) -> bool:
    return route_name not in (NULL_ROUTE, INVALID_ROUTE)


@dataclass(frozen=True, slots=True)
class Creation:
    """How a missing tenant is made, and in whose name."""

    actor: str
    template: str | None


@dataclass(frozen=True, slots=True)
class Route:
    """The way from a router to the tenant of one name."""

    id: int
    name: str
    # The tenant that it was last bound to, which may have been dropped or purged since.
    tenant_id: str | None
    # None once that tenant is purged.
    tenant_state: str | None
    is_dropped: bool
    # Why its tenant could not be made.
    error: str | None

    @property
    def is_live(self) -> bool:
        return self.tenant_state is not None and not self.is_dropped

    @property
    def is_purged(self) -> bool:
        return self.tenant_id is not None and self.tenant_state is None

    def why_not_live(self) -> str:
        if self.name == NULL_ROUTE:
            return "Its tenant is null."
        if self.name == INVALID_ROUTE:
            return (
                "Its tenant's value does not give a valid name, which has up to 63 lowercase letters, digits, "
                "'-' and '_'. With {hex} in tenant_name, any short value does."
            )
        if self.tenant_id is not None:
            return f"The tenant {self.name} has been dropped."
        return f"The tenant {self.name} does not exist. {self.error or ''}".strip()


@dataclass(frozen=True, slots=True)
class Queue:
    """What waits for one route, in order. It exists only while something does."""

    id: int
    route: Route
    # What it is for within the route, such as one of a source's tables.
    subject: str
    rows: int
    size_bytes: int
    # Whether its rows are only counted, since they can be copied from their source.
    is_omitted: bool
    # Why a tenant that exists does not take them, and whether that needs someone's help.
    obstacle: str | None
    is_lasting: bool
    oldest_at: int

    @property
    def reason(self) -> str:
        if not self.route.is_live:
            return self.route.why_not_live()
        return self.obstacle or "It is on its way to the tenant."


@dataclass(frozen=True, slots=True)
class QueuedPart:
    id: int
    rows: int
    size_bytes: int
    received_at: int
    # Its router's to read. An omitted queue has one part, which is empty.
    content: bytes


@dataclass(frozen=True, slots=True)
class UnroutedRow:
    """A change that waits. With no `operation`, it stands for `rows` that are left in the source."""

    tenant: str | None
    table: str
    reason: str
    received_at: int
    operation: str | None = None
    row: Mapping[str, Any] | None = None
    rows: int = 1


@dataclass(frozen=True, slots=True)
class Replay:
    replayed: int
    remaining: int
