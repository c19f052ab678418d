"""Envelopes, through to the table."""

import base64

import pytest

from tests.capture.debezium.envelopes import PLACEHOLDER, envelope, send, with_schema

pytestmark = pytest.mark.long


def test_a_declared_key_wins_and_a_changed_key_moves_the_row(tenant):
    table = tenant.new_table(
        {"code": "string!", "id": "int64", "body": "string"}, "users", primary_key=["code"]
    )
    old, new = {"code": "a", "id": 1, "body": "x"}, {"code": "b", "id": 1, "body": "x"}
    send(
        tenant, [envelope("u", 20, new, old), envelope("c", 10, old), envelope("c", 30, new | {"code": "c"})]
    )
    send(tenant, envelope("c", 40, {"code": "d", "id": 2, "body": "?"}), placeholder="?", lost_values="null")
    send(tenant, envelope("r", 5, {"code": "e", "id": 3, "body": PLACEHOLDER}))
    tenant.post("/flush")

    assert table.rows(select=["code", "body"], sort=["code"]) == [
        {"code": code, "body": body} for code, body in zip("bcde", ["x", "x", None, PLACEHOLDER], strict=True)
    ]


@pytest.mark.parametrize(("filler", "default"), [("", None), ("none", "none")])
def test_a_delete_by_a_key_that_debezium_made_up_is_a_dead_letter(tenant, filler, default):
    def change(op, lsn, code):
        row = {"id": lsn, "code": code}
        payload = envelope(op, lsn, *((None, row) if op == "d" else (row, None)))
        return with_schema(payload, code={"type": "string", "default": default})

    send(tenant, [change("c", 1, "a"), change("d", 2, filler), change("d", 3, "never sent")], key="code")
    tenant.post("/flush")
    (letter,) = tenant.get("cdc/dead-letters")["items"]
    assert (letter["event"]["before"]["id"], "replica identity" in letter["reason"]) == (2, True)

    send(tenant, [change("c", 4, filler), change("d", 5, filler)], key="code")
    tenant.post("/flush")
    assert [row["code"] for row in tenant.table("users").rows()] == ["a"]
    assert [one["event"]["before"]["id"] for one in tenant.get("cdc/dead-letters")["items"]] == [2]


def test_a_later_snapshot_overrules_earlier_changes_but_not_a_transaction_that_was_open_during_it(tenant):
    def change(op, lsn, number, value):
        return envelope(op, lsn, {"id": number, "v": value})

    send(tenant, [change("r", 100, 1, "first"), change("r", 100, 2, "first")])
    send(tenant, [change("u", 110, 1, "streamed"), change("u", 120, 2, "streamed")])
    send(tenant, [change("u", 130, 1, "again"), change("r", 900, 1, "second")])
    send(tenant, change("u", 890, 2, "open"))
    send(tenant, [change("r", 900, 2, "second"), change("r", 100, 1, "first")])
    tenant.post("/flush")

    assert [row["v"] for row in tenant.table("users").rows()] == ["second", "open"]


def test_json_is_parsed_for_a_variant_and_a_plain_numeric_is_a_decimal(tenant):
    def typed(lsn, key, prefs, unscaled, scale):
        amount = {"scale": scale, "value": base64.b64encode(unscaled.to_bytes(4)).decode()}
        return with_schema(
            envelope("c", lsn, {"id": key, "prefs": prefs, "note": "12", "amount": amount}),
            id={"type": "int64"},
            prefs={"type": "string", "name": "io.debezium.data.Json"},
            note={"type": "string"},
            amount={"type": "struct", "name": "io.debezium.data.VariableScaleDecimal"},
        )

    table = tenant.new_table({"id": "int64", "prefs": "variant", "note": "variant"}, "users")
    tenant.put("cdc/settings", {"decimal": ","})
    send(tenant, [typed(10, 1, '{"plan": "free"}', 99906, 4), typed(20, 2, '"paid"', 119913, 4)])
    send(tenant, envelope("c", 30, {"id": 3, "prefs": '{"plan": "free"}', "note": "no schema"}))
    tenant.post("/flush")

    assert [list(row.values()) for row in table.rows(select=["prefs", "note"])] == [
        [{"plan": "free"}, "12"],
        ["paid", "12"],
        [{"plan": "free"}, "no schema"],
    ]
    assert table.query(aggregate={"most": {"$max": "amount"}})["rows"] == [{"most": "11.9913"}]
