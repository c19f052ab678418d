"""What is read from an envelope, and what is refused. None of this needs Spark."""

import json

import pytest

from catalog_store.services.debezium.envelopes import read_envelopes
from tests.api.test_odd_input import variants
from tests.feed.debezium.envelopes import PLACEHOLDER, envelope, send, with_schema

ROW = {"id": 1}
INSERT = envelope("c", 10, ROW)


@pytest.fixture
def tenant(s3_api):
    return s3_api.operator.new_tenant()


def read(message):
    [only], _ = read_envelopes(json.dumps(message).encode(), ())
    return only


def logical(name, kind="int64", **parameters):
    return {"type": kind, "name": name, "parameters": parameters}


def decimal(scale, **more):
    return logical("org.apache.kafka.connect.data.Decimal", "bytes", scale=str(scale), **more)


@pytest.mark.parametrize(
    ("schema", "sent", "kind", "value"),
    [
        (decimal(2), "AJY=", "decimal(38,2)", "1.50"),
        (decimal(5000), "DA==", "string", "1.2E-4999"),
        (decimal(2), 1.5, "decimal(38,2)", "1.5"),
        (decimal(-2, **{"connect.decimal.precision": "5"}), "DA==", "string", "1200"),
        (
            decimal(1, **{"connect.decimal.precision": "38"}),
            "SztMqFqGxHoJiiI//////w==",
            "decimal(38,1)",
            "9" * 37 + ".9",
        ),
        (logical("org.apache.kafka.connect.data.Date"), -1, "date", "1969-12-31"),
        (logical("io.debezium.time.Date"), -735160, "date", "-0043-03-15"),
        (logical("io.debezium.time.Date"), -2147472691, "date", "0001-01-01"),
        (logical("org.apache.kafka.connect.data.Timestamp"), 1500, "timestamp", "1970-01-01T00:00:01.500000"),
        (logical("io.debezium.time.NanoTimestamp"), 1999, "timestamp", "1970-01-01T00:00:00.000001"),
        (
            logical("io.debezium.time.MicroTimestamp"),
            316516204800000000,
            "timestamp",
            "+12000-01-01T00:00:00",
        ),
        (logical("io.debezium.time.Timestamp"), -9223372036832400000, "timestamp", "0001-01-01T00:00:00"),
        (logical("io.debezium.time.IsoDate", "string"), "2024-02-29Z", "date", "2024-02-29"),
        (logical("io.debezium.time.Time"), 86_400_000, "string", "24:00:00"),
        (logical("io.debezium.time.MicroTime"), -3_000_000_000_010, "string", "-833:20:00.00001"),
        (logical("io.debezium.time.MicroDuration"), 5, "int64", 5),
        ({"type": "struct", "fields": [{"field": "d", **decimal(1)}]}, {"d": "AQ=="}, "None", {"d": "0.1"}),
    ],
)
def test_a_logical_type_becomes_ours(schema, sent, kind, value):
    found = read(with_schema(envelope("c", 1, {"x": sent}), x=schema))
    assert (str(found.readers["x"].type), found.after) == (kind, {"x": value})


def test_binlog_positions_order_by_file_then_offset_then_row():
    places = [("log.000009", 4, 0), ("log.000009", 900, 0), ("log.000009", 900, 1), ("log.000010", 4, 0)]
    positions = [read(envelope("u", None, ROW, file=f, pos=pos, row=row)).position for f, pos, row in places]
    assert positions == sorted(set(positions))


def test_an_incremental_snapshots_row_stands_where_the_stream_was():
    found = read(envelope("r", None, ROW, snapshot="incremental", sequence='["70","75"]'))
    assert (found.position, found.in_lsn_snapshot) == (75, False)


def test_messages_that_change_no_row_are_passed_over(tenant):
    messages = [
        None,
        {"schema": None, "payload": None},
        {"ts_ms": 1},
        {"status": "BEGIN", "id": "7:1", "event_count": None},
        {"source": {}, "ddl": "DROP TABLE users"},
        {"op": "m", "source": {}, "message": {}},
    ]
    assert send(tenant, messages) == {"status": "ok", "accepted": 0, "duplicates": 0, "skipped": 6}
    assert send(tenant, None)["skipped"] == 1
    assert tenant.get("cdc/sources")["items"] == []


def test_an_envelope_counts_once_and_each_schema_is_a_source_of_its_own(tenant):
    elsewhere = envelope("c", 10, ROW, schema="audit")
    assert send(tenant, [INSERT, elsewhere, INSERT]) == {
        "status": "ok",
        "accepted": 2,
        "duplicates": 1,
        "skipped": 0,
    }
    assert send(tenant, INSERT)["status"] == "duplicate"
    assert send(tenant, INSERT, source="other")["status"] == "ok"
    assert [source["id"] for source in tenant.get("cdc/sources")["items"]] == ["other", "shop", "shop.audit"]


@pytest.mark.parametrize(
    ("message", "field", "words"),
    [
        (envelope("t", 11), "op", "truncate is not supported"),
        (envelope("x", 11, ROW), "op", "c, u, d or r"),
        (ROW, "op", "ExtractNewRecordState"),
        (envelope("d", 11), "before", "must be a row"),
        (envelope("c", 11, '{"_id": 1}'), "after", "must be a row"),
        (envelope("c", None, ROW, change_lsn="00000027:00000758:0003"), "source", "no position"),
        (envelope("c", 2**63, ROW), "source", "no position"),
        (envelope("c", 11, ROW, table="a\nb"), "source.table", "control characters"),
        (envelope("c", 11, ROW | {"body": PLACEHOLDER}), "after.body", "new key"),
        (with_schema(envelope("c", 11, {"x": "%%"}), x=decimal(2)), "after.x", "not what its schema says"),
        (
            with_schema(envelope("c", 11, {"x": "AQ=="}), x=decimal(10**9)),
            "after.x",
            "not what its schema says",
        ),
        ({"schema": {"fields": []}, "payload": INSERT}, "schema", "schema of an envelope"),
    ],
)
def test_one_bad_envelope_is_named_and_nothing_is_stored(tenant, message, field, words):
    error = send(tenant, [INSERT, message], 400)
    assert (error["row"], error["field"], words in error["message"]) == (2, field, True)
    assert tenant.get("cdc/sources")["items"] == []


def test_a_writer_of_one_table_stores_nothing_if_it_names_another(tenant):
    tenant.new_table({"id": "int64"}, "users")
    writer = tenant.new_principal("none", "one")
    tenant.post("principals/one/grants", {"role": "writer", "namespace": "db", "table": "users"})

    send(writer, [INSERT, envelope("c", 11, ROW, table="other", schema="audit")], 403)
    assert send(writer, INSERT)["accepted"] == 1


def test_odd_input_is_never_a_server_error(tenant):
    fields = {"id": {"type": "array", "items": decimal(1)}, "d": logical("io.debezium.time.Timestamp")}
    whole = with_schema(envelope("u", 1, {"id": ["AQ=="], "d": 1}, {"id": None}, ts_ms=1), **fields)
    deep = json.dumps(envelope("c", 1, {"x": "deep"})).replace('"deep"', "[" * 400 + "]" * 400)
    bodies = [*map(json.dumps, variants(whole)), deep, "[" * 5000, "{", "1", "[1]", "{},{}", b"\xff"]
    statuses = {tenant.send("POST", "cdc/debezium", data=body).status_code for body in bodies}
    assert statuses == {200, 400}
    for parameters in (
        {"key": ""},
        {"key": ["a", "b"]},
        {"source": "\0"},
        {"format": "csv"},
        {"placeholder": ""},
    ):
        assert send(tenant, INSERT, 400, **parameters)["field"] in parameters


def test_equal_rows_with_no_key_all_count_and_only_once(tenant):
    rows = [envelope("r", 10, {"sku": "a"})] * 3
    assert [send(tenant, rows, mode="log")["accepted"] for _ in range(2)] == [3, 0]


def test_schemas_can_each_have_a_namespace(tenant):
    send(tenant, [INSERT, envelope("c", 10, ROW, schema="audit")], schemas="nest")
    assert sorted(table["namespace"] for table in tenant.get("/status")["tables"]) == ["db", "db\x1faudit"]


def test_mysql_sends_no_placeholder_so_such_text_is_a_value(tenant):
    typed = envelope("c", None, {"id": 1, "name": PLACEHOLDER}, file="log.000001", pos=4)
    assert send(tenant, typed)["accepted"] == 1
