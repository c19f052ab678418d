"""What is decided and refused before Spark starts."""

import random
import shutil

import pytest

from catalog_store.fleet.model.columns import TENANT
from catalog_store.fleet.model.filters import TenantFilter, parse_unbound
from catalog_store.model import types
from catalog_store.model.access import SYSTEM
from catalog_store.model.errors import LakewardError
from catalog_store.model.filter_parser import parse_filter
from catalog_store.model.records import Lane
from tests.fleet.fleets import COUNT, ORDERS, Fleet, append, moment, ms, orders
from tests.support.client import Client
from tests.support.tables import spanning, unique


@pytest.fixture
def fleet(local_api):
    return Fleet(local_api)


def plan(fleet, **terms):
    return fleet.server.catalog.fleet.planner.plan(SYSTEM, fleet.request(**terms) | {"namespace": ["db"]})


def refusal(fleet, **terms):
    with pytest.raises(LakewardError) as caught:
        plan(fleet, **terms)
    return caught.value


def scanned(fleet, **terms):
    return {m.name.removeprefix(fleet.prefix): m.files_matched for m in plan(fleet, **terms).members}


def test_tenants_and_files_are_pruned_by_name_by_statistics_and_by_missing_columns(api):
    fleet = Fleet(api)
    fleet.add("a", ORDERS, orders(1, 2), orders(8, 9))
    fleet.add("b", {"note": "string", "amount": "int32", "id": "int32"}, orders(8), [{"id": 3, "note": "x"}])
    a = fleet.name("a")
    assert scanned(fleet) == {"a": 2, "b": 2}
    assert scanned(fleet, filter={"id": 8}) == {"a": 1, "b": 1}
    assert scanned(fleet, filter={"id": {"$gt": 2**40}}) == {}
    assert scanned(fleet, filter={"note": "x"}) == {"b": 1}
    assert scanned(fleet, filter={"note": {"$ne": "x"}}) == {"a": 2, "b": 1}
    assert scanned(fleet, filter={"$or": [{"_tenant": a}, {"id": 3}]}) == {"a": 2, "b": 1}
    assert scanned(fleet, filter={"$nor": [{"_tenant": a, "id": {"$lt": 5}}]}) == {"a": 1, "b": 2}
    assert scanned(fleet, filter={"_tenant": {"$not": {"$regex": "a$"}}}) == {"a": 2, "b": 2}
    assert plan(fleet, filter={"_tenant": {"$gt": a}, "id": 3}).report["stats"] == {
        "tenants_total": 2,
        "tenants_scanned": 1,
        "files_total": 2,
        "files_scanned": 1,
    }


def random_filter(draw, depth):
    """A document, and the function of a tenant and an `n` that it stands for."""
    if depth == 0:
        name, number = draw.choice("abc"), draw.randrange(2)
        return draw.choice(
            [
                ({"_tenant": name}, lambda t, _: t == name),
                ({"_tenant": {"$lt": name}}, lambda t, _: t < name),
                ({"_tenant": {"$nin": [name, None]}}, lambda t, _: t != name),
                ({"_tenant": {"$regex": f"{name}$"}}, lambda t, _: t == name),
                ({"_tenant": {"$regex": f"^{name}"}}, lambda t, _: t == name),
                ({"n": number}, lambda _, n: n == number),
            ]
        )
    (one, first), (other, second) = (random_filter(draw, draw.randrange(depth)) for _ in "ab")
    word, combine = draw.choice([("$and", all), ("$or", any), ("$nor", lambda both: not any(both))])
    return {word: [one, other]}, lambda t, n: combine([first(t, n), second(t, n)])


def test_a_tenant_is_ruled_out_only_if_no_row_of_it_can_match():
    draw, ruled_out = random.Random(3), 0
    for _ in range(500):
        document, matches = random_filter(draw, 4)
        bound = parse_filter(document, [TENANT, types.Column("n", types.INT32)])
        for tenant in "abc":
            admitted = TenantFilter(parse_unbound(document)).admits(tenant)
            assert admitted == TenantFilter(bound).admits(tenant)
            assert admitted or not (matches(tenant, 0) or matches(tenant, 1)), (document, tenant)
            ruled_out += not admitted
    assert ruled_out > 300


def test_a_tenant_that_cannot_be_planned_is_named_unless_the_filter_rules_it_out(fleet):
    fleet.add("a", ORDERS, orders(1))
    shutil.rmtree(fleet.add("b", ORDERS, orders(2)).get()["location"].removeprefix("file://"))
    error = refusal(fleet)
    assert (error.type_name, error.details) == ("DamagedTableException", {"tenant": fleet.name("b")})
    assert scanned(fleet, filter={"_tenant": fleet.name("a")}) == {"a": 1}


def test_history_that_has_expired_is_an_error_and_not_an_empty_tenant(fleet):
    table = fleet.add("a", ORDERS, orders(1))
    then, oldest = moment(table), int(table.get()["snapshot_id"])
    append(table, orders(2))
    assert plan(fleet, as_of_ms=ms(then) - 1).report["skipped"] == [
        {"tenant": fleet.name("a"), "reason": "no_snapshot"}
    ]
    table.v1.post("", {"updates": [{"action": "remove-snapshots", "snapshot-ids": [oldest]}]})
    assert refusal(fleet, as_of_ms=ms(then)).message.startswith(
        f"Tenant {fleet.name('a')}: Older history has expired"
    )


def test_types_that_cannot_be_read_as_one_stop_only_a_query_that_uses_them(fleet):
    for suffix, kind in (("a", "int32"), ("b", "int64"), ("c", "string")):
        fleet.add(suffix, {"id": "int64", "code": kind})
    assert refusal(fleet).message.startswith(
        f"The column 'code' is int32 in the tenant {fleet.name('a')} and string in {fleet.name('c')},"
    )
    assert [column.name for column in plan(fleet, select=["id"]).columns] == ["_tenant", "id"]


def test_columns_that_some_tenants_lack_are_nullable_and_counted(fleet):
    fleet.add("a", {"id": "int32!", "at": "struct<x:int32>", "price": "decimal(5,2)!"})
    fleet.add("b", {"id": "int64!", "at": "struct<x:int32,y:int32>", "price": "decimal(9,2)!"})
    fleet.add("c", {"id": "int32!"})
    planned = plan(fleet, select=["id", "at.y", "price"])
    assert [(c.name, str(c.type), c.nullable) for c in planned.query.columns] == [
        ("id", "int64", False),
        ("at.y", "int32", True),
        ("price", "decimal(9,2)", True),
    ]
    assert planned.report["missing_columns"] == [
        {"column": "at.y", "tenants": 2},
        {"column": "price", "tenants": 1},
    ]


def test_a_suspended_tenant_is_listed_or_if_named_refused(fleet):
    fleet.add("a", ORDERS, orders(1))
    fleet.server.operator.put(fleet.add("b", ORDERS, orders(2)).tenant.base, {"state": "suspended"})
    assert scanned(fleet, tenants=None) == {"a": 1}
    assert {"tenant": fleet.name("b"), "reason": "suspended"} in plan(fleet, tenants=None).report["skipped"]
    assert fleet.query(expect=403)["message"] == f"The tenant {fleet.name('b')} is suspended."


@pytest.mark.parametrize(
    ("terms", "status", "field"),
    [
        ({"tenants": ["nobody"]}, 404, "tenants"),
        ({"tenants": ["a\0\ud800"]}, 400, None),
        ({"tenants": ["a\0b"]}, 404, "tenants"),
        ({"tenants": []}, 400, "tenants"),
        ({"table": "absent"}, 404, None),
        ({"table": "a\0b"}, 400, "table"),
        ({"snapshot_id": "1"}, 400, "snapshot_id"),
        ({"as_of": "yesterday"}, 400, "as_of"),
        ({"filter": {"_tenant": 1}}, 400, "filter._tenant"),
        ({"filter": {"id": {"$near": 1}}}, 400, "filter.id"),
        ({"into": "undotted"}, 400, "into"),
        ({"into": "db."}, 400, "into"),
        ({"into": {"table": "t"}}, 400, "into.namespace"),
        ({"into": "db.t"}, 403, None),
    ],
)
def test_what_can_be_refused_at_once_starts_no_job(fleet, terms, status, field):
    fleet.add("a", ORDERS)
    assert fleet.query(expect=status, **terms).get("field") == field
    assert fleet.analyst.get("/api/v1/jobs")["items"] == []


def test_a_repeated_request_is_the_same_job(fleet):
    fleet.add("a", ORDERS)
    options = {"expect": 202, "headers": {"Idempotency-Key": unique()}}
    first, second = (fleet.analyst.post("/api/v1/query?wait=0", fleet.request(), **options) for _ in "ab")
    assert first["id"] == second["id"]
    assert fleet.analyst.delete(f"/api/v1/jobs/{first['id']}")["state"] == "cancelled"


def test_queries_across_tenants_take_no_slot_of_a_tenants_and_their_token_only_reads(new_api):
    fleet = Fleet(api := new_api())
    table, operator = fleet.add("a", ORDERS), spanning(api, "operator")
    for _ in range(3):
        operator.post("/api/v1/query?wait=0", fleet.request(aggregate=COUNT, into="db.t"), expect=202)
    own, queue = table.post("query?wait=0", {}, expect=202), api.catalog.job_queue
    assert queue.claim(Lane.QUERY).job.id == own["id"]
    assert (queue.claim(Lane.QUERY), queue.claim(Lane.WRITE)) == (None, None)

    api.catalog.tenants.global_tenant()
    job = Client(api.url, queue.claim(Lane.FLEET).token)
    path = f"/v1/fleet/namespaces/{fleet.name('a')}%1Fdb/tables/{fleet.table}"
    job.get(f"{path}/credentials", expect=200)
    job.post(path, {"updates": []}, expect=403)
    job.get(table.v1.base, expect=404)
    job.post("/api/v1/query", fleet.request(), expect=403)
    table.post("query?wait=0", {}, expect=202)
    Client(api.url, queue.claim(Lane.QUERY).token).get(f"{path}/credentials", expect=404)
