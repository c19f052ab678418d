"""What one tenant's files say must not change what is read for another, and a tenant that fails is named."""

from pathlib import Path

import pytest
from pyiceberg.manifest import DataFileContent

from catalog_store.fleet.iceberg_pooling import TENANT_FIELD_ID
from tests.fleet.fleets import COUNT, ORDERS, Fleet, commit_file, orders, position_deletes, write_file
from tests.storage.buckets import minio_storage
from tests.support.services import Minio

pytestmark = pytest.mark.long


def only_file(table):
    [file] = table.files()
    return file["path"]


def test_deletes_apply_to_their_own_tenant_alone(fleet):
    plain, by_position, by_value = (fleet.add(suffix, ORDERS, orders(1, 2, 3)) for suffix in "abc")
    commit_file(
        by_position, position_deletes(by_position, [only_file(plain), only_file(by_position)], [1, 0])
    )
    equal = {"content": DataFileContent.EQUALITY_DELETES, "equality_ids": [2]}
    commit_file(by_value, write_file(by_value, {("amount", 2): [30]}, **equal))
    commit_file(by_value, write_file(by_value, {("id", 1): [4], ("amount", 2): [30]}))
    assert fleet.rows(select=["_tenant", "id"], sort=["_tenant", "id"]) == [
        *(("a", 1), ("a", 2), ("a", 3)),
        *(("b", 2), ("b", 3)),
        *(("c", 1), ("c", 2), ("c", 4)),
    ]


@pytest.mark.parametrize("other", ["int64", "list<int64>"], ids=["vectorised", "by-row"])
def test_a_file_cannot_label_its_rows_as_another_tenants(fleet, other):
    fleet.add("a", ORDERS | {"other": other}, orders(1))
    forger = fleet.add("b", ORDERS | {"other": other})
    commit_file(forger, write_file(forger, {("id", 1): [2], ("_tenant", TENANT_FIELD_ID): [fleet.name("a")]}))
    declared = fleet.add("c")
    fields = [
        {"id": 1, "name": "id", "type": "long", "required": False},
        {"id": 2, "name": "_tenant", "type": "string", "required": False},
    ]
    declared.tenant.v1.post(
        "namespaces/db/tables", {"name": fleet.table, "schema": {"type": "struct", "fields": fields}}
    )
    commit_file(declared, write_file(declared, {("id", 1): [3], ("_tenant", 2): [fleet.name("a")]}))
    rows = fleet.rows(select=["_tenant", "id", "other"], sort=["id"])
    assert rows == [("a", 1, None), ("b", 2, None), ("c", 3, None)]


@pytest.mark.parametrize("which", ["local_server", "s3_server"])
def test_a_manifest_that_names_another_tenants_file_fails_the_query_by_name(request, which):
    fleet = Fleet(request.getfixturevalue(which))
    theirs, forger = only_file(fleet.add("a", ORDERS, orders(1))), fleet.add("b", ORDERS)
    commit_file(forger, write_file(forger, {("id", 1): [0]}, file_path=theirs))
    error = fleet.query(expect=409)
    assert (error["type"], error["tenant"]) == ("DamagedTableException", fleet.name("b"))
    assert error["message"].startswith(
        f"Tenant {fleet.name('b')}: The table names a file outside its location"
    )
    assert fleet.rows(filter={"_tenant": {"$ne": fleet.name("b")}}) == [("a", 1, 10)]


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (Path.unlink, "A file of the table is missing"),
        (lambda file: file.write_text("x" * 9999), "Spark cannot read"),
    ],
    ids=["missing", "corrupt"],
)
def test_a_file_that_spark_cannot_read_fails_the_query_by_name(fleet, damage, reason):
    tables = [fleet.add(suffix, ORDERS, orders(1)) for suffix in "abc"]
    damage(Path(only_file(tables[1]).removeprefix("file://")))
    error = fleet.query(aggregate=COUNT, expect=409)
    assert error["tenant"] == fleet.name("b")
    assert error["message"].startswith(f"Tenant {fleet.name('b')}: {reason}")


def test_each_tenant_is_read_from_its_own_store_with_its_own_access(s3_fleet, minio, request):
    fleet, elsewhere = s3_fleet, Minio()
    request.addfinalizer(elsewhere.remove)
    fleet.add("shared", ORDERS, orders(1))
    fleet.add("own", ORDERS, orders(2), storage=minio_storage(elsewhere))
    fleet.add("disk", ORDERS, orders(3), storage={"location": str(fleet.server.folder / "disk")})
    storage = minio_storage(minio)
    signed = fleet.add("signed", ORDERS, orders(4), storage=storage)
    fleet.server.operator.put(signed.tenant.base, {"storage": storage | {"access": "sign"}})
    assert fleet.rows(select=["_tenant"], sort=["id"]) == [("shared",), ("own",), ("disk",), ("signed",)]
    assert f"/v1/fleet/namespaces/{fleet.name('signed')}" in fleet.server.log.read_text()


def test_a_column_that_one_tenant_dropped_after_an_equality_delete_is_null_only_there(fleet):
    dropper, _ = (fleet.add(name, ORDERS, orders(1, 2)) for name in "ab")
    equal = {"content": DataFileContent.EQUALITY_DELETES, "equality_ids": [2]}
    commit_file(dropper, write_file(dropper, {("amount", 2): [20]}, **equal))
    dropper.patch("schema", {"drop": ["amount"], "migrate": True})
    rows = fleet.rows(select=["_tenant", "id", "amount"], sort=["_tenant", "id"])
    assert rows == [("a", 1, None), ("b", 1, 10), ("b", 2, 20)]
