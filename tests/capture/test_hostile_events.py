"""Well-formed events with awkward names and values. Each ends in its table or in the dead letters."""

from random import Random

import pytest

from tests.capture.senders import Sender, event

NAMES = [
    *(
        "2fa",
        "_2fa",
        "a b",
        "a_x20b",
        "a.b",
        "a",
        "A",
        "`",
        "'; --",
        "${env:HOME}",
        "日本語",
        "😀",
        "_xD83D_xDE00",
    ),
    *(
        "_change_type",
        "_commit_version",
        "_metadata",
        "_file",
        "_source",
        "ROW__ID",
        "__row_operation",
        "s",
        "t",
    ),
    *("c0", "at_day", "region_trunc", "a,b;{}()=", " padded ", "x" * 255, "x" * 256, ""),
]
TEXTS = ["", " ", "eu", "__HIVE_DEFAULT_PARTITION__", "null", "a/b=c%2F", "..", "\0", "\n", "😀", "é" * 3000]
MOMENTS = [
    "2026-01-01T00:00:00Z",
    "0001-01-01T00:00:00Z",
    "9999-12-31T23:59:59.999999Z",
    "1582-10-10",
    "soon",
    None,
]
VALUES = [*TEXTS, None, True, 0, -(2**63), 2**70, 1e308, 5e-324, [], {}, {"": [None, {"a": 1}]}]
EVENTS = 60


def rows_for(rng):
    """Each name keeps to one kind of value, since a change of type costs a migration."""
    names = list(NAMES)
    rng.shuffle(names)
    values = {name: rng.choice(VALUES) for name in names}
    for number in range(EVENTS):
        name = names[number % len(names)]
        usual = rng.random() < 0.5
        yield {
            "id": number,
            "region": "eu" if usual else rng.choice([*TEXTS, None]),
            "at": MOMENTS[0] if usual else rng.choice(MOMENTS),
            name: values[name],
        }


@pytest.mark.long
@pytest.mark.parametrize(
    ("table_format", "stack", "seed"),
    [
        ("iceberg", "local_server", 0),
        ("delta", "s3_server", 0),
        *(
            pytest.param(table_format, "local_server", seed, marks=pytest.mark.exhaustive)
            for table_format in ("iceberg", "delta")
            for seed in (1, 2)
        ),
    ],
)
@pytest.mark.parametrize("partition_by", [[], ["region", "day(at)"]], ids=["whole", "partitioned"])
def test_every_event_ends_in_the_table_or_the_dead_letters(request, table_format, stack, seed, partition_by):
    tenant = request.getfixturevalue(stack).operator.new_tenant(table_format=table_format)
    if partition_by:
        tenant.new_table(
            {"id": "int64", "region": "string", "at": "timestamptz"}, "t", partition_by=partition_by
        )
    rows = list(rows_for(Random(seed)))
    sender = Sender(tenant, format=table_format, mode="log" if seed == 2 else "mirror")
    result = sender.flush(*(event(row["id"], "INSERT", str(row["id"]), row) for row in rows))

    refused = {one["event"]["sequence"]: one["reason"] for one in tenant.get("cdc/dead-letters")["items"]}
    stored = tenant.table("t").rows(select=["id", "region"])
    assert stored == [{"id": row["id"], "region": row["region"]} for row in rows if row["id"] not in refused]
    assert (result["eventsFlushed"], result["deadLetters"]) == (len(stored), len(refused))
    assert EVENTS / 2 < len(stored) < EVENTS, refused
    assert [reason for reason in refused.values() if reason.startswith("A flush")] == []
    assert tenant.get("/status")["buffer"]["eventCount"] == 0
    assert tenant.table("t").write([{"id": -1, "region": "uploaded"}])["rows_written"] == 1


@pytest.mark.long
def test_an_event_that_only_spark_refuses_is_found_and_the_rest_go_on(local_server):
    tenant = local_server.operator.new_tenant()
    table = tenant.new_table(
        {"id": "int64", "price": "decimal(4,2)"}, "t", partition_by=["truncate(1000, price)"]
    )
    # Truncated, the lowest price has a digit too many for its partition.
    prices = ["1.00", "-99.99", "2.00"]
    events = (event(n, "INSERT", str(n), {"id": n, "price": price}) for n, price in enumerate(prices))
    assert Sender(tenant).flush(*events)["deadLetters"] == 1
    assert table.ids() == [0, 2]


@pytest.mark.parametrize("names", [("2fa", "_2fa"), ("a b", "a_x20b")])
def test_iceberg_takes_no_two_columns_that_its_files_would_confuse(local_api, names):
    tenant = local_api.operator.new_tenant()
    columns = [{"name": name, "type": "string"} for name in names]
    assert (
        "rename one"
        in tenant.post("namespaces/db/tables", {"name": "t", "columns": columns}, expect=409)["message"]
    )
    tenant.new_table({names[0]: "string"}).patch("schema", {"add": columns[1:]}, expect=409)
