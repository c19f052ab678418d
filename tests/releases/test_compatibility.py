from copy import deepcopy

import pytest

from tests.api.openapi_checks import openapi_document
from tests.releases.compatibility import breaking_changes


def changed(edit):
    old = openapi_document()
    edit((new := deepcopy(old))["components"]["schemas"], new["paths"])
    return {change.rpartition(": ")[2] for change in breaking_changes(old, new)}


def test_new_routes_fields_and_wider_bounds_break_nothing():
    def grow(schemas, paths):
        paths["/new"] = paths["/health"]
        schemas["Health"]["properties"]["new"] = schemas["Rotation"]["properties"]["new"] = {"type": "string"}
        schemas["Rotation"]["properties"]["grace_seconds"] |= {"maximum": 10**9, "type": "number"}

    assert changed(grow) == set()


@pytest.mark.parametrize(
    ("edit", "found"),
    [
        (lambda _, paths: paths.pop("/health"), {"GET /health is gone"}),
        (lambda s, _: s["Health"]["properties"].pop("status"), {"200.status is gone", "503.status is gone"}),
        (
            lambda s, _: s["Caller"]["properties"]["name"].update(type=["string", "null"]),
            {"200.name changed its type"},
        ),
        (
            lambda s, _: s["Rotation"].update(required=["grace_seconds"]),
            {"request.grace_seconds is now required"},
        ),
        (
            lambda s, _: s["Rotation"]["properties"]["grace_seconds"].update(maximum=1, default=1),
            {"request.grace_seconds has another maximum", "request.grace_seconds has another default"},
        ),
        (
            lambda s, _: s["Grant"]["properties"]["role"].update(enum=["reader"]),
            {"request.role has another enum"},
        ),
    ],
)
def test_what_would_break_a_client_is_found(edit, found):
    assert changed(edit) == found
