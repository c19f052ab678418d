"""The file that `lakeward apply` takes. The server checks what is inside each part."""

import os
import re
from collections.abc import Mapping
from typing import Any

import click
import msgspec
from msgspec import UNSET, Struct, UnsetType

from catalog_store.model import exact_json

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}")


class Grant(Struct, forbid_unknown_fields=True):
    role: str
    namespace: str | list[str]
    table: str | None = None
    filter: dict[str, Any] | UnsetType | None = UNSET
    columns: list[str] | UnsetType | None = UNSET
    # YAML reads the mask `null` as no value.
    masks: dict[str, str | None] | UnsetType | None = UNSET


class Principal(Struct, forbid_unknown_fields=True):
    role: str
    grants: list[Grant] = []


class Tenant(Struct, forbid_unknown_fields=True):
    template: str | UnsetType = UNSET
    state: str | UnsetType = UNSET
    properties: dict[str, str] | UnsetType = UNSET
    quota: dict[str, Any] | UnsetType = UNSET
    storage: dict[str, str] | UnsetType = UNSET
    allowed_locations: list[str] | UnsetType = UNSET
    principals: dict[str, Principal] = {}
    capture: dict[str, Any] = {}
    maintenance: dict[str, dict[str, Any]] = {}


class Document(Struct, forbid_unknown_fields=True):
    templates: dict[str, dict[str, Any]] = {}
    tenants: dict[str, Tenant | None] = {}
    # Those that span tenants.
    principals: dict[str, Principal] = {}
    sources: dict[str, dict[str, Any]] = {}
    webhooks: dict[str, dict[str, Any]] = {}


def read_document(content: Mapping[str, Any]) -> Document:
    # Through JSON, so that its numbers compare with the server's.
    parsed = _substituted(exact_json.loads(exact_json.dumps(content)))
    try:
        document = msgspec.convert(parsed, Document)
    except msgspec.ValidationError as error:
        raise click.ClickException(f"The file is not valid: {error}.") from None
    if granted := [name for name, principal in document.principals.items() if principal.grants]:
        raise click.ClickException(f"The principal {granted[0]} spans tenants, and so can have no grants.")
    return document


def stated(part: Struct, *names: str) -> dict[str, Any]:
    """Return those of the fields that the file gives."""
    return {name: value for name in names if (value := getattr(part, name)) is not UNSET}


def _substituted(value: Any) -> Any:
    """In values alone, and after parsing, so that a secret's own characters mean nothing."""
    if isinstance(value, dict):
        return {key: _substituted(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_substituted(member) for member in value]
    return _VARIABLE.sub(_from_environment, value) if isinstance(value, str) else value


def _from_environment(match: re.Match[str]) -> str:
    if match[1]:
        return match[0][1:]
    if not (value := os.environ.get(match[2])):
        raise click.ClickException(f"The file needs the environment variable {match[2]}, which is not set.")
    return value
