"""Reads the `Lakeward-Expected-…-Id` headers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from flask import request

from app.web.context import catalog
from catalog_store.model.access import Caller, Scope
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.expected_ids import ExpectedId, Resource
from catalog_store.model.names import Namespace


def with_expected_ids(caller: Caller, tenant: str | None, arguments: Mapping[str, Any]) -> Caller:
    """Give the caller the ids that it expects for the names in the request's path."""
    is_about_principal = "/principals/<name>" in str(request.url_rule)
    names = {
        Resource.TENANT: tenant,
        Resource.NAMESPACE: arguments["table"].namespace
        if "table" in arguments
        else arguments.get("namespace"),
        Resource.TABLE: arguments.get("table"),
        Resource.PRINCIPAL: arguments["name"] if is_about_principal else None,
    }
    expected = []
    for resource in Resource:
        if (value := request.headers.get(resource.header)) is None:
            continue
        if names[resource] is None:
            raise InvalidInputError(
                f"{resource.header} needs a path that names a {resource}.", field=resource.header
            )
        must_be_free = resource == Resource.TENANT and value == "none"
        expected.append(ExpectedId(resource, names[resource], None if must_be_free else value))
    return replace(caller, expected_ids=tuple(expected))


def ensure_expected(scope: Scope) -> None:
    """Check the tenant, which the request then knows by its id, and the namespace.

    A table or a principal is checked wherever it is looked up by its name.
    """
    scope.caller.ensure_expected(Resource.TENANT, scope.tenant.name, scope.tenant.id)
    for expected in scope.caller.expected_ids:
        if expected.resource == Resource.NAMESPACE:
            # Finding a table does not look up its namespace.
            catalog().namespaces.get(scope, cast(Namespace, expected.name))
