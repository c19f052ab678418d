"""Where a request starts and ends, as far as that needs no Spark: this API has no worker."""

from dataclasses import replace

import pytest

from catalog_store.feed.model.cursors import Place, parse_cursor
from catalog_store.model.access import Permission
from catalog_store.model.names import TableName
from tests.feed import writers
from tests.feed.consuming import feed_jobs, page


@pytest.fixture
def table(local_api):
    return local_api.operator.new_tenant().new_table({"id": "int64"})


def commits(table, count):
    return [writers.append(table, [{"id": number}]) for number in range(count)]


def cursor_after(table, snapshot_id):
    return page(table, after=snapshot_id, to=snapshot_id)["cursor"]


def test_a_poll_that_finds_nothing_new_needs_no_job(table):
    start = page(table)
    assert (start["items"], start["next_page_token"]) == ([], None)
    assert page(table, cursor=start["cursor"]) == start

    [first] = commits(table, 1)
    at_first = page(table, after=first)
    assert page(table, cursor=at_first["cursor"]) == at_first
    assert page(table, after=table.snapshots()[0]["committed_at"]) == at_first
    assert feed_jobs(table.tenant) == []


def test_the_cursor_passes_compactions_and_unwanted_operations_with_no_job(table):
    start, _ = page(table)["cursor"], commits(table, 1)
    first, compacted = table.get()["snapshot_id"], writers.commit(table, "replace")
    expected = {"items": [], "cursor": cursor_after(table, compacted), "next_page_token": None}

    assert page(table, after=first) == expected
    assert page(table, cursor=start, operations="u,d") == expected
    assert page(table, operations="c,u,d") == expected
    assert feed_jobs(table.tenant) == []


def test_asking_again_while_the_job_waits_queues_no_other(table):
    first, _ = commits(table, 2)
    job = page(table, 202, after=first, wait=0)

    assert page(table, 202, after=first, wait=0)["id"] == job["id"]
    assert [one["id"] for one in feed_jobs(table.tenant)] == [job["id"]]


def test_an_offset_whose_snapshot_has_expired_is_refused(table):
    start = page(table)["cursor"]
    first, second, third = commits(table, 3)
    first_time, cursors = (
        table.snapshots()[-1]["committed_at"],
        [cursor_after(table, s) for s in (first, second)],
    )
    writers.expire(table, first, second)

    offsets = [("cursor", one) for one in (start, *cursors)] + [
        ("after", a) for a in (first, second, first_time)
    ]
    for field, value in offsets:
        error = page(table, 409, **{field: value})
        assert (error["type"], error["field"]) == ("OffsetExpiredException", field)
        assert (error["earliest_snapshot_id"], error["retryable"]) == (third, False)
    assert page(table, after=third)["items"] == []


def test_an_offset_that_only_a_tag_keeps_has_expired_too(table):
    first, second, _, _ = commits(table, 4)
    table.put("refs/kept", {"snapshot_id": first})
    writers.expire(table, second)

    assert page(table, 409, after=first)["type"] == "OffsetExpiredException"


def test_an_idle_tables_offset_outlives_its_snapshot_if_only_a_compaction_followed(table):
    [first] = commits(table, 1)
    cursor, compacted = cursor_after(table, first), writers.commit(table, "replace")
    writers.expire(table, first)

    assert page(table, cursor=cursor) == page(table, after=compacted)


def test_an_offset_that_was_rolled_back_is_refused_and_names_the_last_shared_snapshot(table):
    first, second = commits(table, 2)
    kept, undone = cursor_after(table, first), cursor_after(table, second)
    table.post("rollback", {"snapshot_id": first})

    assert page(table, cursor=kept)["cursor"] == kept
    commits(table, 1)
    error = page(table, 409, cursor=undone)
    assert (error["type"], error["common_snapshot_id"]) == ("OffsetRolledBackException", first)
    assert page(table, 409, after=first, to=second)["field"] == "to"


def test_to_may_lie_behind_a_cursor_but_not_behind_after(table):
    first, second = commits(table, 2)
    cursor = cursor_after(table, second)

    assert page(table, cursor=cursor, to=first) == {"items": [], "cursor": cursor, "next_page_token": None}
    assert page(table, 400, after=second, to=first)["field"] == "to"
    assert page(table, to="2000-01-01T00:00:00Z")["items"] == []


def test_a_cursor_works_only_on_its_own_table_and_follows_a_rename(table):
    cursor, name = page(table)["cursor"], table.name
    table.patch("", {"name": "renamed"})
    again = table.tenant.new_table({"id": "int64"}, name)

    assert page(table.tenant.table("renamed"), cursor=cursor)["cursor"] == cursor
    assert "another table" in page(again, 400, cursor=cursor)["message"]


def test_a_cursor_that_was_changed_in_any_place_or_cut_short_is_refused(table):
    cursor = cursor_after(table, commits(table, 1)[0])
    changed = [cursor[:i] + ("A" if cursor[i] != "A" else "B") + cursor[i + 1 :] for i in range(len(cursor))]

    for text in (*changed, "", cursor[:-1], cursor + "A", "\0", "é" * 60, "=" * 60):
        assert page(table, 400, cursor=text)["field"] == "cursor"


def test_a_cursor_that_was_made_up_is_a_clear_error(table):
    real = parse_cursor(cursor_after(table, commits(table, 1)[0]), field="")
    made_up = [
        replace(real, snapshot_id=-(2**63)),
        replace(real, place=Place.IN_COMMIT, snapshot_id=7, read=2**64 - 1),
        replace(real, place=Place.IN_INITIAL_ROWS, schema_id=2**32 - 1),
    ]
    assert {page(table, 409, cursor=str(cursor))["type"] for cursor in made_up} == {"OffsetExpiredException"}
    assert page(table, 400, cursor=str(replace(real, read=5)))["field"] == "cursor"


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ({"after": "yesterday"}, "after"),
        ({"to": "9" * 30}, "to"),
        ({"after": "1", "consumer": "c"}, "consumer"),
        ({"operations": "c,x"}, "operations[1]"),
        ({"operations": ""}, "operations"),
        ({"shape": "round"}, "shape"),
        ({"page_size": 10_001}, "page_size"),
        ({"page_token": "x"}, "page_token"),
        ({"consumer": "a\0b"}, "consumer"),
    ],
)
def test_a_bad_parameter_is_named(table, query, field):
    assert page(table, 400, **query)["field"] == field


def test_commits_keep_their_order_through_an_upgrade_from_format_v1_and_an_expiry(local_api):
    tenant = local_api.operator.new_tenant()
    table = tenant.new_table({"id": "int64"}, properties={"format-version": "1"})
    scope = local_api.catalog.authentication.authenticate(tenant.token, tenant.name).scope()

    def ordinals():
        opened = local_api.catalog.formats.open(scope, TableName(("db",), table.name), Permission.READ)
        return [opened.ordinal(snapshot) for snapshot in reversed(opened.snapshots())]

    [first] = commits(table, 1)
    [in_v1] = ordinals()
    upgrade = {"action": "upgrade-format-version", "format-version": 2}
    table.v1.post("", {"requirements": [], "updates": [upgrade]})
    commits(table, 2)
    seen = ordinals()
    assert in_v1 == seen[0] < seen[1] < seen[2]
    writers.expire(table, first)
    assert ordinals() == seen[1:]
