import pytest

from catalog_store.feed import consumers
from tests.feed import writers
from tests.feed.consuming import page


@pytest.fixture
def table(api):
    return api.operator.new_tenant().new_table({"id": "int64"}, "t")


def test_a_consumer_is_stored_listed_moved_and_deleted(table):
    start = page(table)["cursor"]
    made = table.put("consumers/b", {"cursor": start}, expect=201)
    table.put("consumers/a", {"cursor": None}, expect=201)
    assert (made["name"], made["cursor"], made["state"], made["created_by"]) == (
        "b",
        start,
        "current",
        "admin",
    )
    assert table.get("consumers/b") == made

    head = writers.append(table, [{"id": 1}])
    assert table.get("consumers/b") == made | {"state": "behind"}
    moved = table.put("consumers/b", {"cursor": page(table, after=head)["cursor"]}, expect=200)
    assert (moved["state"], moved["snapshot_id"], moved["created_at"]) == (
        "current",
        head,
        made["created_at"],
    )

    first = table.get("consumers?page_size=1")
    assert [(one["name"], one["state"]) for one in first["items"]] == [("a", "behind")]
    assert table.get(f"consumers?page_token={first['next_page_token']}")["items"] == [moved]

    table.delete("consumers/b", expect=204)
    table.get("consumers/b", expect=404)
    assert page(table, 404, consumer="b")["field"] == "consumer"
    actions = [record["action"] for record in table.tenant.get("audit")["items"]]
    assert [a for a in actions if "consumer" in a] == [
        "consumer.delete",
        "consumer.create",
        "consumer.create",
    ]


def test_reading_goes_on_from_the_stored_cursor_and_leaves_it(table):
    stored = page(table, after=writers.append(table, [{"id": 1}]))["cursor"]
    table.put("consumers/c", {"cursor": stored})
    compacted = writers.commit(table, "replace")

    assert page(table, consumer="c") == page(table, after=compacted)
    assert table.get("consumers/c")["cursor"] == stored


def test_a_consumer_shows_that_it_cannot_go_on(table):
    snapshots = [writers.append(table, [{"id": n}]) for n in range(3)]
    for name, snapshot_id in zip("abc", snapshots, strict=True):
        table.put(f"consumers/{name}", {"cursor": page(table, after=snapshot_id, to=snapshot_id)["cursor"]})
    table.post("rollback", {"snapshot_id": snapshots[1]})
    writers.expire(table, snapshots[0])

    assert [one["state"] for one in table.get("consumers")["items"]] == ["expired", "current", "rolled_back"]
    assert page(table, 409, consumer="c")["field"] == "consumer"


def test_of_two_who_expect_the_same_cursor_only_the_first_moves_it(table):
    start = page(table)["cursor"]
    table.put("consumers/c", {"cursor": start, "expected_cursor": None})

    error = table.put("consumers/c", {"cursor": None, "expected_cursor": None}, expect=409)
    assert error["actual_cursor"] == table.get("consumers/c")["cursor"] == start


def test_a_reader_changes_its_own_consumers_and_a_writer_anyones(table):
    own, other, writer = (
        table.tenant.new_principal(role).table("t") for role in ("reader", "reader", "writer")
    )
    own.put("consumers/c", {"cursor": None}, expect=201)

    other.put("consumers/c", {"cursor": None}, expect=403)
    other.delete("consumers/c", expect=403)
    writer.put("consumers/c", {"cursor": None}, expect=200)
    own.delete("consumers/c", expect=204)


def test_consumers_follow_their_table_and_not_its_name(table):
    table.put("consumers/c", {"cursor": (cursor := page(table)["cursor"])})
    table.delete()
    dropped = table.tenant.get("dropped")["items"][0]["id"]
    again = table.tenant.new_table({"id": "int64"}, "t")

    assert again.get("consumers")["items"] == []
    assert again.put("consumers/c", {"cursor": cursor}, expect=400)["field"] == "cursor"
    again.patch("", {"name": "other"})
    table.tenant.post(f"dropped/{dropped}/restore")
    assert table.get("consumers/c")["cursor"] == cursor


def test_bad_input_and_one_consumer_too_many_store_nothing(table, monkeypatch):
    monkeypatch.setattr(consumers, "MAX_CONSUMERS", 1)
    for body in ({}, {"cursor": "x"}, {"cursor": 1}, {"cursor": "\ud800"}):
        table.put("consumers/c", body, expect=400)
    table.put(f"consumers/{'x' * 256}", {"cursor": None}, expect=400)
    table.put("consumers/only", {"cursor": None}, expect=201)
    table.put("consumers/more", {"cursor": None}, expect=409)

    assert [one["name"] for one in table.get("consumers")["items"]] == ["only"]
