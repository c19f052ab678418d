"""A request that says by id which holder of a name it means."""

import pytest

from tests.api.helpers import ID_COLUMNS, unique


@pytest.fixture
def tenant(local_api):
    return local_api.operator.new_tenant()


def expecting(resource, expected_id):
    return {"headers": {f"Lakeward-Expected-{resource}-Id": expected_id}}


@pytest.mark.parametrize("from_template", [False, True])
def test_putting_a_tenant_can_be_held_to_creating_or_to_updating(api, from_template):
    operator = api.operator
    path = f"/api/v1/tenants/{unique()}"
    body = {"template": unique()} if from_template else {}
    if from_template:
        namespace = {"name": "db", "tables": [{"name": "t", "columns": ID_COLUMNS}]}
        operator.put(f"/api/v1/templates/{body['template']}", {"namespaces": [namespace]})

    first = expecting("Tenant", operator.put(path, body, expect=201, **expecting("Tenant", "none"))["id"])
    assert operator.put(path, body, expect=409, **expecting("Tenant", "none"))["field"] == "tenant"
    operator.put(path, body, expect=200, **first)

    operator.delete(f"{path}?cascade=true")
    assert "no longer there" in operator.put(path, body, expect=409, **first)["message"]
    operator.put(path, body, expect=201)
    assert "another" in operator.put(path, {**body, "state": "suspended"}, expect=409, **first)["message"]
    assert operator.get(path)["state"] == "active"
