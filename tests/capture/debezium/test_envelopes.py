"""What is read from an envelope, and what is refused. None of this needs Spark."""

import json

import pytest

from catalog_store.capture.sources.debezium.envelopes import read_envelopes
from tests.api.test_odd_input import variants
from tests.capture.debezium.envelopes import PLACEHOLDER, envelope, send, with_schema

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
        (decimal(5000), "DA==", "numeric", "1.2E-4999"),
        (decimal(2), 1.5, "decimal(38,2)", "1.5"),
        (decimal(-2, **{"connect.decimal.precision": "5"}), "DA==", "numeric", "1200"),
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
    positions = [
        read(envelope("u", None, ROW, file=f, pos=pos, row=row)).position.offset for f, pos, row in places
    ]
    assert positions == sorted(set(positions))


def test_an_incremental_snapshots_row_stands_where_the_stream_was():
    found = read(envelope("r", None, ROW, snapshot="incremental", sequence='["70","75"]'))
    assert (found.position.offset, found.in_snapshot) == (75, False)


@pytest.mark.parametrize("wrapped", [(False, False), (True, True), (False, True), (True, False)])
def test_each_envelope_is_read_by_its_own_schema_and_keeps_large_numbers(wrapped):
    payload = envelope("c", 10, {"day": 1, "large": 2**64})
    day = logical("io.debezium.time.Date")
    messages = [with_schema(payload, day=day) if has_schema else payload for has_schema in wrapped]
    envelopes, skipped = read_envelopes(json.dumps([None, *messages]).encode(), ())
    assert [one.after["day"] for one in envelopes] == ["1970-01-02" if has else 1 for has in wrapped]
    assert (skipped, [repr(one.after["large"]) for one in envelopes]) == (1, [f"Decimal('{2**64}')"] * 2)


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
        (envelope("x", 11, ROW), "op", "c, u, d, r or t"),
        (ROW, "op", "ExtractNewRecordState"),
        (envelope("d", 11), "before", "must be a row"),
        (envelope("c", 11, '{"_id": 1}'), "after", "must be a row"),
        (envelope("c", None, ROW, change_lsn="00000027:00000758:0003"), "source", "no position"),
        (envelope("c", 2**63, ROW), "source", "no position"),
        (envelope("c", 11, ROW, table="a\nb"), "source.table", "control characters"),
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


def accepted(tenant, *requests):
    return [send(tenant, request, mode="log")["accepted"] for request in requests]


def keyless(op, lsn, read_at, **more):
    """Debezium stamps each envelope with the time at which it read it."""
    return envelope(op, lsn, {"sku": "a"}) | {"ts_ns": read_at, **more}


@pytest.mark.parametrize("op", ["r", "c"])
def test_equal_rows_with_no_key_count_in_two_requests_and_a_resent_request_does_not(tenant, op):
    first, second = keyless(op, 10, read_at=1), keyless(op, 10, read_at=2)
    assert accepted(tenant, first, first, second, second, first) == [1, 0, 1, 0, 0]


def test_rows_with_no_key_that_a_restarted_connector_reads_again_do_not_count(tenant):
    sent = [keyless("c", lsn, read_at) for read_at, lsn in enumerate([10, 20, 10, 20, 30])]
    assert accepted(tenant, *sent) == [1, 1, 0, 0, 1]
    numbered = [
        keyless("c", 40, read_at, transaction={"total_order": n}) for read_at, n in enumerate([1, 2, 2])
    ]
    assert accepted(tenant, *numbered) == [1, 1, 0]


def test_equal_rows_go_on_counting_after_a_replay_that_is_cut_elsewhere(tenant):
    def rows(read_at, *lsns):
        return [keyless("c", lsn, read_at) for lsn in lsns]

    assert accepted(tenant, rows(1, 10, 20), rows(2, 10, 20), rows(3, 20), rows(4, 30)) == [2, 0, 1, 1]
    assert accepted(tenant, rows(5, 10, 20, 20, 30), rows(6, 30)) == [0, 1]


@pytest.mark.parametrize("op", ["u", "d"])
def test_postgres_updates_or_deletes_one_row_at_a_position_so_another_there_is_a_replay(tenant, op):
    sent = [keyless(op, lsn, read_at, before={"sku": "a"}) for read_at, lsn in enumerate([10, 10, 10, 20])]
    assert accepted(tenant, *sent) == [1, 0, 0, 1]


def binlog(file, transactions, *, skip=0, time_ms=1000):
    """Inserts as one server's binlog has them. `transactions` has the ids of each, and None is a row with no key."""
    changes = [(number, key) for number, keys in transactions.items() for key in keys]
    source = {"file": f"bin.{file:06}", "server_id": 1, "ts_ms": time_ms}
    return [
        envelope("c", None, {"id": key}, pos=100 * at + file, gtid=f"a:{number}", **source)
        for at, (number, key) in enumerate(changes)
    ][skip:]


@pytest.mark.parametrize("file", [37, 500], ids=["lower file", "higher file"])
@pytest.mark.parametrize(
    ("before", "after", "skip", "new"),
    [
        ({7: [1, 2], 8: [3]}, {7: [1, 2], 8: [3], 9: [4]}, 0, 1),
        ({7: [1, 2], 8: [3]}, {7: [1, 2], 8: [3], 9: [4]}, 1, 1),
        ({8: [1, 2]}, {8: [1, 2, 3, 1]}, 0, 2),
        ({8: [1, 2]}, {8: [1, 2, 3, 1]}, 2, 2),
        ({7: [None], 8: [None] * 2}, {7: [None], 8: [None] * 5}, 0, 3),
        ({8: [None] * 2}, {8: [None] * 5}, 2, 3),
    ],
    ids=["whole", "from inside an earlier one", "cut", "resumed", "cut, no key", "resumed, no key"],
)
@pytest.mark.parametrize("singly", [False, True], ids=["one request", "a request each"])
def test_a_log_gets_each_change_once_through_a_failover(tenant, singly, before, after, skip, new, file):
    first, second = binlog(412, before), binlog(file, after, skip=skip)
    assert accepted(tenant, first) == [len(first)]
    if singly:
        assert accepted(tenant, *second) == [0] * (len(second) - new) + [1] * new
    else:
        assert accepted(tenant, second) == [new]


def test_a_table_whose_queue_lagged_gets_its_part_of_a_transaction_after_a_failover(tenant):
    first, second = binlog(5, {7: [1], 8: [2]}), binlog(9, {7: [1]})
    second[0]["source"]["table"] = "orders"
    assert accepted(tenant, first, second) == [2, 1]


def test_a_gtid_that_comes_late_or_is_given_out_again_is_no_repeat(tenant):
    late = binlog(413, {5: [None, None]})
    restored = binlog(1, {7: [1], 8: [2]}, time_ms=99_000)
    assert accepted(tenant, binlog(412, {7: [1], 8: [2]}), *late, restored) == [2, 1, 1, 2]


def test_a_new_snapshot_of_an_idle_database_is_no_repeat(tenant):
    def snapshot(taken_at, read_at):
        place = {"file": "bin.000001", "pos": 157, "ts_ms": taken_at}
        marks = enumerate(["first", "last"])
        return [
            envelope("r", None, {"id": n}, snapshot=mark, **place) | {"ts_ns": read_at} for n, mark in marks
        ]

    taken = [snapshot(1000, 1), snapshot(1000, 2), snapshot(99_000, 3)]
    # The last also deletes the rows that it lacks.
    assert [send(tenant, rows)["accepted"] for rows in taken] == [2, 0, 3]


def test_a_connector_is_not_held_up_by_another_whose_name_starts_alike(tenant):
    tenant.post("namespaces", {"name": "own"})
    writer = tenant.new_principal("none", "one")
    tenant.post("principals/one/grants", {"role": "writer", "namespace": "own"})
    send(tenant, envelope("r", 5, {"id": 1}, name="app.eu", snapshot="first"))
    assert (
        send(writer, envelope("r", 7, {"id": 1}, name="app", snapshot="last"), namespace="own")["accepted"]
        == 1
    )


def test_two_schemas_do_not_share_a_table_with_a_primary_key_unless_asked_to(tenant):
    tenant.new_table({"id": "int64!"}, "users", primary_key=["id"])
    a, b = (envelope("c", 10, ROW, schema=schema) for schema in "ab")
    assert "schemas=nest" in send(tenant, [a, b], 400)["message"]
    send(tenant, a)
    assert send(tenant, b, 400)["field"] == "schemas"
    assert send(tenant, b, source="another_connector")["accepted"] == 1
    assert send(tenant, b, schemas="merge")["accepted"] == 1


def test_a_request_is_stored_whole_or_not_at_all(new_api):
    tenant = new_api({"LAKEWARD_CAPTURE_BUFFER_MB": "1"}).operator.new_tenant()
    large = [envelope("c", 10, ROW | {"text": "x" * 600_000}, schema=schema) for schema in "ab"]
    send(tenant, large, 413)
    assert tenant.get("/status")["buffer"]["eventCount"] == 0


def test_a_batch_of_large_rows_may_fill_the_buffer(tenant):
    rows = [envelope("c", 10 + n, {"id": n, "text": "x" * 100_000}) for n in range(200)]
    assert send(tenant, rows)["accepted"] == 200


def test_schemas_can_each_have_a_namespace(tenant):
    send(tenant, [INSERT, envelope("c", 10, ROW, schema="audit")], schemas="nest")
    assert sorted(table["namespace"] for table in tenant.get("/status")["tables"]) == ["db", "db\x1faudit"]


def test_mysql_sends_no_placeholder_so_such_text_is_a_value(tenant):
    typed = envelope("c", None, {"id": 1, "name": PLACEHOLDER}, file="log.000001", pos=4)
    assert send(tenant, typed)["accepted"] == 1
