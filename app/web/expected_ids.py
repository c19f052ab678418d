"""Reads the `Lakeward-Expected-…-Id` headers."""

from collections.abc import Mapping
from typing import Any, cast

from app.web.calls import Call
from catalog_store.model.access import Scope
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.expected_ids import ExpectedId, Resource
from catalog_store.model.names import Namespace
from catalog_store.services import Catalog

_HEADERS = {resource: resource.header for resource in Resource}


def expected_ids(call: Call, tenant: str | None, arguments: Mapping[str, Any]) -> tuple[ExpectedId, ...]:
    """Return the ids that the request expects for the names in its path."""
    sent = {
        resource: value for resource, name in _HEADERS.items() if (value := call.header(name)) is not None
    }
    if not sent:
        return ()
    is_about_principal = "/principals/<name>" in call.route
    names = {
        Resource.TENANT: tenant,
        Resource.NAMESPACE: arguments["table"].namespace
        if "table" in arguments
        else arguments.get("namespace"),
        Resource.TABLE: arguments.get("table"),
        Resource.PRINCIPAL: arguments["name"] if is_about_principal else None,
    }
    expected = []
    for resource, value in sent.items():
        if names[resource] is None:
            raise InvalidInputError(
                f"{resource.header} needs a path that names a {resource}.", field=resource.header
            )
        must_be_free = resource == Resource.TENANT and value == "none"
        expected.append(ExpectedId(resource, names[resource], None if must_be_free else value))
    return tuple(expected)


def ensure_expected(catalog: Catalog, scope: Scope) -> None:
    """Check the tenant, which the request then knows by its id, and the namespace.

    A table or a principal is checked wherever it is looked up by its name.
    """
    scope.caller.ensure_expected(Resource.TENANT, scope.tenant.name, scope.tenant.id)
    for expected in scope.caller.expected_ids:
        if expected.resource == Resource.NAMESPACE:
            # Finding a table does not look up its namespace.
            catalog.namespaces.get(scope, cast(Namespace, expected.name))
