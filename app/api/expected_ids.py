"""Reads the `Lakeward-Expected-…-Id` headers."""

from collections.abc import Mapping
from dataclasses import replace

from flask import request

from catalog_store.model.access import Caller
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.expected_ids import ExpectedId, Resource


def with_expected_ids(caller: Caller, names: Mapping[Resource, object]) -> Caller:
    """Give the caller the ids that it expects for the names in the request's path."""
    expected = []
    for resource in Resource:
        if (value := request.headers.get(resource.header)) is None:
            continue
        if names.get(resource) is None:
            raise InvalidInputError(
                f"{resource.header} needs a path that names a {resource}.", field=resource.header
            )
        must_be_free = resource == Resource.TENANT and value == "none"
        expected.append(ExpectedId(resource, names[resource], None if must_be_free else value))
    return replace(caller, expected_ids=tuple(expected))
