"""What envelopes in awkward orders leave in a mirror. Each case is a source of its own, so they share two flushes."""

from collections import Counter
from typing import NamedTuple

import pytest

from catalog_store.model.clock import DAY_MS, now_ms
from tests.capture.debezium.envelopes import PLACEHOLDER, envelope, send

pytestmark = pytest.mark.long


HOUR_MS = 3_600_000


def row(key, value):
    return {"id": key, "v": value}


def pg(op, lsn, key=None, value=None, *, last_commit=None, **source):
    sequence = f'["{last_commit}","{lsn}"]' if last_commit else f'[null,"{lsn}"]'
    sides = {"d": {"before": {"id": key}}, "t": {}}.get(op, {"after": row(key, value)})
    return envelope(op, lsn, **sides, **{"sequence": sequence, "ts_ms": 1000} | source)


def my(op, file, pos, key, value, *, number=0, **source):
    place = {"file": f"bin.{file:06}", "pos": pos, "row": number, "server_id": 1, "ts_ms": 1000}
    return envelope(op, None, row(key, value), **place | source)


def changed_key(value):
    return [pg("d", 20, 1), pg("c", 20, 2, value), pg("c", 30, 3, "a")]


class Case(NamedTuple):
    # The requests before the first flush, and those before the second.
    first: list
    second: list
    rows: dict
    # Words from the reason of each dead letter.
    letters: tuple = ()
    parameters: dict = {}


CASES = {
    "an_insert_that_waited_for_a_delete": Case(
        [pg("c", 10, 1, "old"), pg("u", 100, 1, "held", last_commit=20), pg("d", 120, 1, last_commit=20)],
        [pg("c", 110, 1, "new", last_commit=130), pg("u", 115, 1, "newer", last_commit=130)],
        {1: "newer"},
    ),
    "an_insert_that_is_replayed_with_a_value_fetched_anew": Case(
        [pg("c", 10, 1, "old"), pg("d", 20, 1)],
        [pg("c", 10, 1, "fetched anew"), pg("d", 20, 1), pg("c", 30, 1, "new")],
        {1: "new"},
    ),
    **{
        f"a_changed_key_that_is_replayed_{name}": Case(
            [pg("c", 10, 1, "large"), changed_key("large"), changed_key(fetched)],
            [],
            {2: "large", 3: "a"},
        )
        for name, fetched in (("with_a_later_value", "later"), ("after_its_row_has_gone", PLACEHOLDER))
    },
    "a_changed_key_that_gets_its_value_from_a_replay": Case(
        [pg("c", 10, 1, "large"), changed_key(PLACEHOLDER), changed_key("large")], [], {2: "large", 3: "a"}
    ),
    "a_changed_key_that_gets_its_value_from_a_later_flush": Case(
        [pg("c", 10, 1, "large"), changed_key(PLACEHOLDER)], [changed_key("large")], {2: "large", 3: "a"}
    ),
    "a_key_of_more_columns_that_comes_late": Case(
        [pg("c", 30, 1, "line 2", ts_ms=2000), pg("c", 10, 1, "line 1")], [], {1: "line 1"}, ("`key`",)
    ),
    "a_commit_that_a_restarted_connector_missed": Case(
        [pg("c", 10, 1, "old"), pg("d", 120, 1, last_commit=20, txId=7)],
        [pg("c", 110, 1, "new", last_commit=20, txId=8)],
        {1: "new"},
    ),
    "a_late_change": Case(
        [pg("u", 30, 1, "new", ts_ms=2000)],
        [pg("c", 10, 1, "old"), pg("c", 20, 2, "late")],
        {1: "new", 2: "late"},
    ),
    "a_failover": Case(
        [my("c", 412, 900, 1, "old"), my("u", 412, 950, 1, "older server")],
        [my("u", 37, 4, 1, "new", server_id=2, ts_ms=5000), [my("u", 412, 900, 1, "delayed")]],
        {1: "new"},
    ),
    "a_failover_with_no_times": Case(
        [my("c", 412, 900, 1, "old", ts_ms=None)],
        [my("u", 37, 4, 1, "new", server_id=2, ts_ms=None)],
        {1: "new"},
    ),
    "a_replicated_change_after_a_failover": Case(
        [my("c", 412, 900, 1, "old", gtid="a:7")], [my("u", 37, 4, 1, "new", gtid="a:8")], {1: "new"}
    ),
    "a_failover_inside_a_transaction": Case(
        [
            [my("c", 412, 100, key, "old", number=key, gtid="a:7") for key in (1, 2)],
            my("u", 412, 900, 1, "new", gtid="a:8"),
        ],
        [[my("u", 37, 100 * key, key, "new", gtid="a:8") for key in (1, 2)]],
        {1: "new", 2: "new"},
    ),
    "a_commit_that_is_stamped_before_a_failover": Case(
        [
            [my("c", 412, 100, key, "old", number=key, gtid="a:7") for key in (1, 2)],
            my("c", 37, 4, 3, "new", gtid="a:8"),
        ],
        [[my("u", 37, 200, key, "new", number=key, gtid="a:9", ts_ms=999) for key in (1, 2)]],
        {1: "new", 2: "new", 3: "new"},
    ),
    "a_compressed_transaction_that_goes_on_after_a_replay": Case(
        [
            [my("c", 1, 50, 1, "0") | read, my("u", 1, 100, 1, "a"), my("u", 1, 100, 1, "b")]
            for read in ({"ts_ns": 1}, {"ts_ns": 2})
        ],
        [my("u", 1, 100, 1, "a")],
        {1: "a"},
    ),
    "a_compressed_transaction": Case(
        [
            [my("u", 1, 100, 1, "row 5", number=5), my("u", 1, 100, 1, "later row 0")],
            my("u", 1, 100, 2, "x", number=900),
        ],
        [my("u", 1, 150, 2, "next transaction")],
        {1: "later row 0", 2: "next transaction"},
    ),
    "a_compressed_transaction_that_changes_a_row_back": Case(
        [[my("u", 1, 100, 1, value) for value in "aba"], my("u", 1, 100, 2, "a"), my("u", 1, 100, 2, "b")],
        [my("u", 1, 100, 2, "a") | {"ts_ns": 2}],
        {1: "a", 2: "a"},
    ),
    "positions_that_start_again": Case(
        [pg("c", 100, 1, "old"), pg("u", 9000, 1, "before"), pg("c", 9100, 2, "before")],
        [pg("u", 100, 1, "after", ts_ms=HOUR_MS), pg("d", 110, 2, ts_ms=HOUR_MS)],
        {1: "after"},
    ),
    "positions_that_may_have_started_again": Case(
        [pg("c", 9000, 1, "before", ts_ms=None)],
        [pg("u", 100, 1, "after", ts_ms=None), pg("c", 110, 2, "new", ts_ms=None)],
        {1: "before", 2: "new"},
        ("reset the source",),
    ),
    "a_key_of_more_columns": Case(
        [pg("c", 10, 1, "line 1"), [pg("c", 20, 2, "line 1"), pg("c", 30, 2, "line 2")]],
        [pg("c", 40, 1, "line 2")],
        {1: "line 1", 2: "line 1"},
        ("`key`", "`key`"),
    ),
    "a_key_of_more_columns_after_a_failover": Case(
        [my("c", 412, 100, 1, "read again")],
        [my("c", 37, pos, 1, f"line {pos}", server_id=2, ts_ms=9000) for pos in (1, 2)],
        {1: "line 1"},
        ("`key`",),
    ),
    "a_key_of_more_columns_in_a_statement_that_is_split": Case(
        [my("c", 1, 100, 1, "line 1")], [my("c", 1, 100, 1, "line 2", number=1)], {1: "line 1"}, ("`key`",)
    ),
    "an_insert_that_a_blocking_snapshot_has_read": Case(
        [
            pg("c", 100, 1, "a"),
            pg("r", 150, 1, "a", ts_ms=9000),
            pg("r", 150, 2, "b", ts_ms=9000, snapshot="last"),
        ],
        [pg("c", 200, 2, "b", last_commit=150, ts_ms=8000), pg("c", 300, 1, "line 2", ts_ms=HOUR_MS)],
        {1: "a", 2: "b"},
        ("`key`",),
    ),
    "a_key_of_more_columns_in_a_snapshot": Case(
        [pg("r", 10, 1, "line 1")], [pg("r", 10, 1, "line 2")], {1: "line 1"}, ("`key`",)
    ),
    "a_key_that_was_given": Case(
        [pg("c", 10, 1, "a")], [pg("c", 20, 1, "b")], {1: "b"}, parameters={"key": "id"}
    ),
    "a_second_snapshot": Case(
        [
            [pg("r", 10, 1, "a"), pg("r", 10, 2, "a", snapshot="last")],
            pg("c", 20, 3, "a"),
            pg("r", 90, 1, "b"),
        ],
        [pg("r", 90, 4, "b", snapshot="last"), pg("c", 80, 5, "open")],
        {1: "b", 4: "b", 5: "open"},
    ),
    "a_second_snapshot_that_has_not_ended": Case(
        [pg("c", 10, 1, "a")], [pg("r", 90, 2, "b", snapshot="first")], {1: "a", 2: "b"}
    ),
    "a_snapshot_that_broke_off": Case(
        [pg("c", 10, 1, "a"), pg("r", 90, 2, "b", snapshot="first")],
        [pg("r", 95, 1, "c", snapshot="last", table="other")],
        {1: "a", 2: "b"},
    ),
    "a_partial_snapshot": Case(
        [pg("c", 10, 1, "a")],
        [pg("r", 90, 2, "b", snapshot="last")],
        {1: "a", 2: "b"},
        parameters={"snapshots": "partial"},
    ),
    "an_incremental_snapshot": Case(
        [pg("c", 10, 1, "a")],
        [envelope("r", None, row(2, "b"), schema="public", snapshot="incremental", sequence='["20","20"]')],
        {1: "a", 2: "b"},
    ),
    "a_truncate": Case(
        [pg("c", 10, 1, "a"), pg("c", 20, 2, "a")],
        [pg("c", 30, 3, "a"), [pg("t", 50), pg("c", 60, 2, "b")], pg("c", 40, 4, "late")],
        {2: "b"},
    ),
    "a_change_from_before_a_truncate": Case([pg("t", 50)], [pg("c", 10, 1, "late")], {}),
    "a_large_value_of_a_row_that_is_missing": Case(
        [pg("u", 20, 1, PLACEHOLDER), pg("c", 30, 2, PLACEHOLDER)], [], {}, ("no such row", "no such row")
    ),
    "a_large_value_of_a_row_that_comes_late": Case(
        [pg("u", 20, 1, PLACEHOLDER), pg("c", 30, 2, PLACEHOLDER)],
        [pg("c", 10, 1, "large"), pg("d", 40, 2)],
        {1: "large"},
    ),
}


@pytest.fixture(scope="module", params=["iceberg", pytest.param("delta", marks=pytest.mark.exhaustive)])
def outcome(request, local_server):
    tenant = local_server.operator.new_tenant()
    for stage in (0, 1):
        for name, case in CASES.items():
            for body in case[stage]:
                send(tenant, body, source=name, format=request.param, **case.parameters)
        assert tenant.post("/flush")["success"]
    return tenant.table("users").rows(), tenant.get("cdc/dead-letters")["items"]


@pytest.mark.parametrize("name", CASES)
def test_a_mirror_is_right_or_has_a_dead_letter_after(outcome, name):
    rows, letters = outcome
    case = CASES[name]
    assert {row["id"]: row["v"] for row in rows if row["_source"] == name} == case.rows
    reasons = [letter["reason"] for letter in letters if letter["source"] == name]
    assert len(reasons) == len(case.letters), reasons
    assert all(words in reason for words, reason in zip(case.letters, reasons, strict=True))


def test_after_a_reset_a_snapshot_replaces_the_rows_and_a_truncate_alone_empties_the_table(local_server):
    tenant = local_server.operator.new_tenant()
    table = tenant.new_table({"id": "int64!", "v": "string"}, "users", primary_key=["id"])
    send(tenant, [pg("r", 500, 1, "a"), pg("r", 500, 2, "a", snapshot="last"), pg("c", 510, 3, "a")])
    send(tenant, pg("c", 10, 9, "of another connector"), source="other")
    tenant.post("/flush")
    assert "schemas=nest" in send(tenant, pg("c", 520, 1, "b", schema="b"), 400)["message"]
    tenant.post("cdc/sources/shop/reset")
    send(tenant, pg("r", 500, 1, "b", snapshot="last"))
    tenant.post("/flush")
    assert [(row["id"], row["v"]) for row in table.rows()] == [(1, "b"), (9, "of another connector")]

    send(tenant, pg("t", 600))
    assert tenant.post("/flush")["eventsFlushed"] == 1
    assert table.ids() == [9]

    send(tenant, pg("r", 700, 1, "c", snapshot="first"))
    tenant.post("cdc/sources/shop/reset")
    send(tenant, pg("r", 700, 2, "c", snapshot="last"))
    tenant.post("/flush")
    assert table.ids() == [1, 2, 9]


def test_a_replay_after_the_day_of_memory_adds_nothing_to_a_log(local_server, new_api):
    tenant = local_server.operator.new_tenant()
    copied = [pg("c", 10, key, "a") for key in (1, 2, 3)]
    keyless = [envelope("c", 50, {"v": "no key"}, ts_ms=2000)] * 2
    last = pg("c", 90, 4, "a", ts_ms=3000)
    send(tenant, [*copied, *keyless, last], mode="log")
    tenant.post("/flush")
    new_api(local_server.environment, local_server.folder).catalog.capture.forget(now_ms() + 2 * DAY_MS)

    assert (
        send(tenant, [*copied, *keyless, last, pg("c", 90, 5, "a", ts_ms=3000)], mode="log")["accepted"] == 7
    )
    tenant.post("/flush")
    assert Counter(row["id"] for row in tenant.table("users").rows()) == Counter([1, 2, 3, None, None, 4, 5])
