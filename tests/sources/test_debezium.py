"""One connector's envelopes reach many tenants, by the routing that a source has."""

import json

import pytest

from catalog_store.capture.routing import queues, routes
from tests.capture.debezium.engine import running
from tests.capture.debezium.envelopes import envelope, with_schema
from tests.sources.apps import assert_same_rows
from tests.support.services import wait_for

PATH = "/api/v1/cdc/debezium"


def send(app, *envelopes, expect=None, **parameters):
    routing = {"tenant_column": "customer", "tenant_name": f"{app.name}-{{value}}", "create_tenants": True}
    return app.server.operator.post(PATH, list(envelopes), params=routing | parameters, expect=expect)


def user(user_id, customer, name="a"):
    return {"id": user_id, "customer": customer, "name": name}


def rows_of(app, value, table="users"):
    tenant = app.tenant(value)
    assert tenant.post("/flush", params={"tenant": tenant.name})["deadLetters"] == 0
    return sorted(app.mirrored(tenant, table), key=lambda row: row["id"])


def waiting(app):
    return [one for one in app.server.operator.get(f"{PATH}/unrouted")["items"] if one["table"] == app.name]


def test_rows_go_to_their_tenants_and_leave_one_that_they_move_from(app):
    first = [envelope("c", n, user(n, n % 2)) for n in (1, 2, 3)]
    assert send(app, *first, None) == {
        "status": "ok",
        "accepted": 3,
        "duplicates": 0,
        "skipped": 1,
        "unrouted": 0,
    }
    assert send(app, *first, None)["status"] == "duplicate"
    send(
        app,
        envelope("u", 4, user(1, 0, "moved"), user(1, 1)),
        envelope("d", 5, before=user(2, 0)),
        *first[2:],
    )
    assert (rows_of(app, 0), rows_of(app, 1)) == ([user(1, 0, "moved")], [user(3, 1)])
    send(app, envelope("c", 6, user(6, 2)), envelope("t", 7), envelope("c", 8, user(8, 1)))
    assert [rows_of(app, value) for value in (0, 1, 2)] == [[], [user(8, 1)], []]


@pytest.mark.long
def test_a_row_that_moves_with_a_null_for_an_array_is_a_dead_letter(app):
    fields = {"id": {"type": "int32"}, "v": {"type": "array", "items": {"type": "double"}}}

    def row(key, customer):
        return {"id": key, "customer": customer, "v": None}

    changes = [
        envelope("c", 1, row(3, 1)),
        envelope("u", 2, row(1, 1), row(1, 0)),
        # With the tenant in the key, Debezium sends a delete and an insert.
        *(envelope("d", 3, before=row(2, 0)), envelope("c", 3, row(2, 1))),
        *(envelope("d", 4, before=row(3, 1)), envelope("c", 4, row(4, 1))),
        envelope("c", 5, row(5, 1)),
        envelope("d", 6, before=row(6, 0)),
    ]
    later = [envelope("c", 6, row(6, 1)), envelope("d", 7, before=row(9, 0)), envelope("c", 8, row(8, 1))]
    for request in (changes, later[:2], later[2:]):
        send(app, *(with_schema(one, **fields) for one in request), key="customer,id")
    tenant = app.tenant(1)
    tenant.post("/flush", params={"tenant": tenant.name})
    assert sorted(one["event"]["after"]["id"] for one in tenant.get("cdc/dead-letters")["items"]) == [1, 2, 6]
    assert tenant.table("users", "default").ids() == [4, 5, 8]


@pytest.mark.long
@pytest.mark.parametrize("mode", ["mirror", "log"])
def test_a_delete_whose_tenant_debezium_may_have_made_up_waits(app, mode):
    def change(op, lsn, key, customer, name=""):
        row = user(key, customer, name)
        payload = envelope(op, lsn, *((None, row) if op == "d" else (row, None)), table=app.name)
        return with_schema(payload, customer={"type": "int32", "default": 1})

    send(app, *(change("c", key, key, 1) for key in (1, 2, 3)), change("c", 4, 4, 2), mode=mode)
    doubtful = [change("d", 5, 4, 1), change("d", 6, 1, 1)]
    assert send(app, *doubtful, change("d", 7, 2, 1, "a real value"), mode=mode)["unrouted"] == 2
    assert sorted(one["row"]["id"] for one in waiting(app)) == [1, 4]
    assert all("column's default" in one["reason"] and one["tenant"] is None for one in waiting(app))
    app.server.operator.delete(f"{PATH}/unrouted")

    kept = [row["id"] for row in rows_of(app, 1, app.name)]
    assert kept == ([3] if mode == "mirror" else [1, 2, 2, 3])
    assert [row["id"] for row in rows_of(app, 2, app.name)] == [4]


@pytest.mark.long
def test_a_move_that_the_replica_identity_hides_is_a_dead_letter(app):
    send(app, envelope("c", 1, user(1, 0)), envelope("c", 2, user(2, 1)))
    assert rows_of(app, 1) == [user(2, 1)]
    updates = [user(1, 1, "moved"), user(2, 1, "b"), user(1, 1, "again")]
    send(app, *(envelope("u", lsn, row) for lsn, row in enumerate(updates, 3)))
    send(app, envelope("c", 6, user(3, 1)), envelope("u", 7, user(3, 1, "b")))
    send(app, envelope("u", 8, user(1, 1), table="keyed"), key="keyed:customer,id")
    tenant = app.tenant(1)
    tenant.post("/flush", params={"tenant": tenant.name})

    letters = {one["event"]["after"]["name"]: one for one in tenant.get("cdc/dead-letters")["items"]}
    assert sorted(letters) == ["again", "moved"]
    assert "replica identity" in letters["moved"]["reason"]
    assert rows_of(app, 1) == [user(2, 1, "b"), user(3, 1, "b")]
    assert rows_of(app, 1, "keyed") == [user(1, 1)]

    tenant.post("cdc/dead-letters/replay", {"ids": [letters["again"]["id"]]})
    assert rows_of(app, 1)[0] == user(1, 1, "again")


@pytest.mark.long
def test_a_later_snapshot_empties_a_tenant_that_it_has_no_rows_for(app):
    def snapshot(lsn, *rows):
        marks = ["first", *["true"] * (len(rows) - 2), "last_in_data_collection"]
        users = [envelope("r", lsn, row, snapshot=mark) for row, mark in zip(rows, marks, strict=True)]
        return [*users, envelope("r", lsn, user(1, 1), table="teams", snapshot="last")]

    send(app, *snapshot(10, user(1, 1), user(2, 2), user(3, 3), user(4, 3)))
    for one in snapshot(20, user(1, 1, "new"), user(4, 3)):
        send(app, one)
    assert [rows_of(app, value) for value in (1, 2, 3)] == [[user(1, 1, "new")], [], [user(4, 3)]]
    assert [table["name"] for table in app.tenant(2).get("namespaces/default/tables")["items"]] == ["users"]


@pytest.mark.long
def test_changes_wait_for_a_tenant_that_is_missing_dropped_or_suspended(app):
    def change(op, lsn, after=None, before=None):
        return envelope(op, lsn, after, before, table=app.name)

    send(app, *(change("c", n, user(n, value)) for n, value in enumerate(["dropped", "suspended"], 1)))
    dropped_id = app.tenant("dropped").get()["id"]
    app.tenant("dropped").delete("?cascade=true")
    app.tenant("suspended").put(body={"state": "suspended"})
    later = [
        change("c", n, user(n, value))
        for n, value in enumerate(["dropped", "suspended", "Bad", None, "ok"], 3)
    ]
    receipt = send(app, *later, change("d", 9, before=user(1, 0)))
    assert (receipt["accepted"], receipt["unrouted"]) == (1, 5)
    assert app.tenant_values() == {"suspended", "ok"}
    assert send(app, change("c", 10, user(10, "missing")), create_tenants=False)["unrouted"] == 1
    reasons = {one["row"]["id"]: one["reason"] for one in waiting(app)}
    wanted = {
        1: "replica identity",
        3: "dropped",
        4: "suspended",
        5: "valid name",
        6: "null",
        10: "does not exist",
    }
    assert {row_id: words for row_id, words in wanted.items() if words in reasons[row_id]} == wanted

    app.server.operator.post(f"/api/v1/dropped/{dropped_id}/restore")
    app.tenant("suspended").put(body={"state": "active"})
    app.server.operator.post(f"{PATH}/unrouted/replay")
    assert [[row["id"] for row in rows_of(app, value, app.name)] for value in ("dropped", "suspended")] == [
        [1, 3],
        [2, 4],
    ]
    app.tenant("missing").put(body={})
    wait_for(lambda: len(waiting(app)) == 3, "a new tenant's changes to go on by themselves")
    app.server.operator.delete(f"{PATH}/unrouted")
    app.server.operator.delete(f"{PATH}/unrouted?tenant={app.name}-0")
    assert waiting(app) == []


@pytest.mark.long
def test_each_schema_goes_to_its_tenant_and_a_shared_table_to_global(app):
    changes = [envelope("c", n, {"id": n}, schema=schema) for n, schema in enumerate(["acme", "globex"], 1)]
    shared = envelope("c", 3, {"id": 3}, table=app.name)
    send(app, *changes, shared, tenant_column=None, tenant_per_schema=True, shared_tables=app.name)
    assert (rows_of(app, "acme"), rows_of(app, "globex")) == ([{"id": 1}], [{"id": 2}])
    home = app.tenant("global", prefixed=False)
    home.post("/flush?tenant=global")
    assert app.mirrored(home, app.name) == [{"id": 3}]
    assert send(app, shared, tenant_column=None, expect=400)["field"] == "tenant_column"


@pytest.mark.exhaustive
def test_debeziums_own_engine_feeds_many_tenants(app, tmp_path):
    app.run("""
        CREATE TABLE users (id int PRIMARY KEY, customer int NOT NULL, name text);
        ALTER TABLE users REPLICA IDENTITY FULL;
        INSERT INTO users SELECT n, n % 3, repeat(md5(n::text), 500) FROM generate_series(1, 30) n
    """)
    with running(app.url, tmp_path, {}) as records:
        send(app, *(json.loads(next(records)) for _ in range(30)))
        app.run("UPDATE users SET customer = customer + 1 WHERE id < 10; DELETE FROM users WHERE id > 25")
        app.run("UPDATE users SET id = 100 WHERE id = 1; INSERT INTO users VALUES (200, 0, 'the last')")
        for record in records:
            send(app, json.loads(record))
            if "the last" in record:
                break
    for value in range(4):
        assert_same_rows(
            rows_of(app, value), [row for row in app.selected("users") if row["customer"] == value]
        )


@pytest.mark.exhaustive
def test_what_debezium_sends_for_a_tenant_outside_the_replica_identity_is_reported(app, tmp_path):
    kinds = {"zero": "int NOT NULL", "preset": "int DEFAULT 1", "unset": "int", "blank": "text NOT NULL"}
    for table, kind in kinds.items():
        app.run(f"""
            CREATE TABLE {table} (
                id int PRIMARY KEY, customer {kind}, made timestamptz NOT NULL DEFAULT now(),
                token uuid NOT NULL DEFAULT gen_random_uuid(), state text DEFAULT 'new', paid numeric(8, 2) NOT NULL
            );
            INSERT INTO {table} (id, customer, paid) SELECT n, n, 5 FROM generate_series(0, 3) n
        """)
    with running(app.url, tmp_path, {"tombstones.on.delete": "false"}) as records:
        send(app, *(json.loads(next(records)) for _ in range(4 * len(kinds))))
        for table in kinds:
            app.run(f"DELETE FROM {table} WHERE id = 2; UPDATE {table} SET customer = 1 WHERE id = 3")
        send(app, *(json.loads(next(records)) for _ in range(2 * len(kinds))))

    listed = app.server.operator.get(f"{PATH}/unrouted")["items"]
    app.server.operator.delete(f"{PATH}/unrouted")
    deletes = {(one["table"], one["row"]["id"]) for one in listed if one["table"] in kinds}
    assert deletes == {(table, 2) for table in kinds}
    tenant = app.tenant(1)
    tenant.post("/flush", params={"tenant": tenant.name})
    moves = {(one["table"], one["event"]["after"]["id"]) for one in tenant.get("cdc/dead-letters")["items"]}
    assert moves == {(table, 3) for table in kinds}


def test_a_queue_that_has_drained_does_not_pass_its_id_to_another_tenants(local_api):
    with local_api.catalog.resources.database.write() as connection:
        routes.add_router(connection, "ids", 0)
        routes.save(connection, "ids", dict.fromkeys("ab", (None, None)))
        found = routes.list_all(connection, "ids")
        first = queues.create(connection, found["a"], "users", 0)
        queues.delete(connection, [first])
        assert queues.create(connection, found["b"], "users", 0).id > first.id
        routes.delete_router(connection, "ids")
