"""A whole tenant, back to one moment."""

from unittest import mock

import pytest

from catalog_store.model.clock import DAY_MS, now_ms
from catalog_store.model.errors import UnavailableError
from catalog_store.storage.local import LocalStore
from tests.api.openapi_checks import ensure_described
from tests.support.tables import ID, append, read_ids, run_purges, stored_rows
from tests.templates.helpers import columns_of, moment


@pytest.fixture
def tenant(local_api):
    return local_api.operator.new_tenant()


def filled(tenant, name, *batches, **definition):
    table = tenant.new_table(ID, name, **definition)
    for ids in batches:
        append(table, ids)
    return table


def outcomes(result):
    return {one["table"]: one["status"] for one in result["tables"]}


def expire_all_but_current(table):
    ids = [int(snapshot["snapshot_id"]) for snapshot in table.snapshots()[1:]]
    table.v1.post("", {"requirements": [], "updates": [{"action": "remove-snapshots", "snapshot-ids": ids}]})


def test_every_table_goes_back_and_a_second_restore_undoes_the_first(api):
    tenant, other = api.operator.new_tenant(), filled(api.operator.new_tenant(), "changed")
    changed, _, was_empty = (
        filled(tenant, "changed", [1]),
        filled(tenant, "same", [2]),
        filled(tenant, "was_empty"),
    )
    first, then = changed.get()["snapshot_id"], moment()
    tables = [changed, was_empty, filled(tenant, "later"), other]
    filled(tenant, "later_and_empty")
    for table in tables:
        append(table, [9])
    last, before_restore = changed.get()["snapshot_id"], moment()

    rows = stored_rows(api)
    dry = tenant.post("restore", {"as_of": then, "dry_run": True})
    assert stored_rows(api) == rows
    response = tenant.send("POST", "restore", json={"as_of": then})

    ensure_described("POST", "/api/v1/tenants/<tenant>/restore", response)
    result = response.json()
    assert [(one["table"], one["status"], one["reason"]) for one in result["tables"]] == [
        ("changed", "restored", None),
        ("later", "emptied", "It was made after that moment."),
        ("later_and_empty", "unchanged", None),
        ("same", "unchanged", None),
        ("was_empty", "emptied", "It had no rows then."),
    ]
    assert (outcomes(dry), result["complete"]) == (outcomes(result), True)
    assert (result["tables"][0]["from_snapshot_id"], result["tables"][0]["to_snapshot_id"]) == (last, first)
    assert [read_ids(table) for table in tables] == [[1], [], [], [9]]
    assert set(outcomes(tenant.post("restore", {"as_of": then})).values()) == {"unchanged"}

    tenant.post("restore", {"as_of": before_restore})
    assert [read_ids(table) for table in tables] == [[1, 9], [9], [9], [9]]


@pytest.mark.parametrize("version", ["1", "2"])
def test_an_emptied_table_shows_that_in_its_history_and_takes_new_rows(tenant, version):
    then = moment()
    table = filled(tenant, "t", [1, 2], properties={"format-version": version})
    tenant.post("restore", {"as_of": then})
    found, emptied = table.get(), table.get(f"snapshots?as_of={moment()}")["items"][0]
    assert (found["row_count"], found["size_bytes"], emptied["operation"], emptied["removed_rows"]) == (
        0,
        0,
        "delete",
        2,
    )
    append(table, [3])
    assert (read_ids(table), table.get()["row_count"]) == ([3], 1)


def test_the_columns_and_partitions_are_those_of_the_moment_and_not_of_the_last_write(tenant):
    # The metadata file of that moment will be gone.
    forgetful = {
        "write.metadata.delete-after-commit.enabled": "true",
        "write.metadata.previous-versions-max": "1",
    }
    table = filled(tenant, "t", [1], properties=forgetful)
    table.patch("schema", {"add": [{"name": "earlier", "type": "date"}]})
    table.put("partition-spec", {"partition_by": ["earlier"]})
    then = moment()
    assert outcomes(tenant.post("restore", {"as_of": then})) == {"t": "unchanged"}
    table.patch("schema", {"add": [{"name": "later", "type": "date"}], "rename": {"id": "key"}})
    table.put("partition-spec", {"partition_by": []})
    assert outcomes(tenant.post("restore", {"as_of": then})) == {"t": "restored"}
    assert (columns_of(table), table.get()["partition_by"]) == ({**ID, "earlier": "date"}, ["earlier"])


def test_tables_that_cannot_join_in_are_named_and_need_allow_partial(tenant):
    fine, expired, dropped = (filled(tenant, name, [1]) for name in ("fine", "expired", "dropped"))
    mirror = filled(tenant, "mirror", [1], properties={"lakeward.capture.mode": "mirror"})
    filled(tenant, "quiet_mirror", [1], properties={"lakeward.capture.mode": "mirror"})
    filled(tenant, "dropped_before").delete()
    then = moment()
    for table in (fine, expired, mirror):
        append(table, [2])
    expire_all_but_current(expired)
    dropped.delete()
    filled(tenant, "came_and_went").delete()

    error = tenant.post("restore", {"as_of": then}, expect=409)
    assert [one["table"] for one in error["skipped"]] == ["db.dropped", "db.expired", "db.mirror"]
    assert all(
        words in error["message"] for words in ("dropped after", "history has expired", '"force": true')
    )
    assert read_ids(fine) == [1, 2]

    result = tenant.post("restore", {"as_of": then, "allow_partial": True})
    skipped = dict.fromkeys(("dropped", "expired", "mirror"), "skipped")
    assert (result["complete"], outcomes(result)) == (
        False,
        {**skipped, "fine": "restored", "quiet_mirror": "unchanged"},
    )
    assert [read_ids(table) for table in (fine, expired, mirror)] == [[1], [1, 2], [1, 2]]
    tenant.post("restore", {"as_of": then, "allow_partial": True, "force": True})
    assert read_ids(mirror) == [1]


def test_a_failure_on_the_last_table_leaves_every_table_as_it_was(local_api, tenant):
    tables = [filled(tenant, name, [1]) for name in "ab"]
    then = moment()
    for table in tables:
        append(table, [2])
    rows, write, last = stored_rows(local_api), LocalStore.write, tables[-1].get()["id"]

    def failing(store, location, data):
        if last in location.parts:
            raise UnavailableError("The disk is full.")
        write(store, location, data)

    with mock.patch.object(LocalStore, "write", failing):
        tenant.post("restore", {"as_of": then}, expect=503)
    assert stored_rows(local_api) == rows


def test_a_write_that_lands_between_the_plan_and_the_transaction_goes_back_too(local_api, tenant):
    table, then, commit = filled(tenant, "t", [1]), moment(), local_api.catalog.commits.commit

    def overtaken(scope, changes, action, *rest):
        if action == "table.rollback":
            append(table, [2])
        return commit(scope, changes, action, *rest)

    with mock.patch.object(local_api.catalog.commits, "commit", overtaken):
        assert outcomes(tenant.post("restore", {"as_of": then})) == {"t": "restored"}
    assert read_ids(table) == [1]


def test_it_is_audited_and_refuses_the_future(tenant):
    assert tenant.post("restore", {"as_of": "2999-01-01T00:00:00Z"}, expect=400)["field"] == "as_of"
    assert tenant.post("restore", {"as_of": (then := moment())})["tables"] == []
    [record] = tenant.get("audit?action=tenant.rollback")["items"]
    assert record["details"] == {"as_of": then, "skipped": 0}


def test_a_table_that_is_gone_for_good_is_named(new_api):
    tenant = (api := new_api()).operator.new_tenant()
    filled(tenant, "earlier").delete()
    purged, unregistered, then = filled(tenant, "purged"), filled(tenant, "unregistered"), moment()
    purged.delete(), unregistered.v1.post("unregister"), filled(tenant, "later").delete()
    api.catalog.cleanup.expire(now_ms() + 8 * DAY_MS)
    assert len(run_purges(api)) == 3
    skipped = tenant.post("restore", {"as_of": then}, expect=409)["skipped"]
    assert sorted(one["table"] for one in skipped) == ["db.purged", "db.unregistered"]
