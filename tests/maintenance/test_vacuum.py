"""What a vacuum takes and keeps in any format."""

from unittest import mock

import pytest

from catalog_store.maintenance import vacuum as vacuum_module
from catalog_store.model.clock import HOUR_MS, rfc3339
from catalog_store.model.errors import UnavailableError
from catalog_store.model.location import Location
from catalog_store.model.records import Lane
from catalog_store.storage.local import LocalStore, local_path
from tests.maintenance.tables import COLUMNS, Writer, append_each, moment, read_ids, snapshot_ids
from tests.maintenance.vacuums import DELETING, LISTED, Folder, run_vacuum, vacuum


def paths(table, **request):
    return {str(Location.parse(file["path"])) for file in table.files(**request)}


def with_a_dead_file(api, table_format, **definition):
    """A table of the row 2, and the file of the row 1, which only its history names."""
    table = api.tenant.new_table(COLUMNS, format=table_format, **definition)
    append_each(table, [1])
    [dead] = paths(table)
    append_each(table, [2])
    Writer(table).delete("id = 1")
    return table, dead


def test_a_dry_run_changes_nothing_and_lists_exactly_what_a_real_run_deletes(any_api, table_format):
    table, dead = with_a_dead_file(any_api, table_format)
    folder = Folder(any_api, table)
    orphan = folder.put("data/orphan one+%41.parquet")
    beside = folder.root.parent / f"{folder.root.parts[-1]}-beside/file"
    folder.store.write(beside, b"not the table's")
    since, current = moment(), table.get()["snapshot_id"]
    append_each(table, [3])
    young = folder.put("data/young.parquet")
    files, history = folder.files(), snapshot_ids(table)

    dry = vacuum(any_api, table, keeping_since=since, dry_run=True)
    assert (folder.files(), snapshot_ids(table)) == (files, history)
    sizes = [folder.store.size(Location.parse(path)) for path in dry["files_to_delete"]]
    real = vacuum(any_api, table, keeping_since=since)

    assert sorted(files - folder.files()) == dry.pop("files_to_delete")
    assert {dead, orphan, young} & folder.files() == {young}
    del dry["preview_id"]
    assert real == dry | {"dry_run": False}
    assert (real["files_scanned"], real["files_deleted"], real["bytes_freed"]) == (
        len(files),
        len(sizes),
        sum(sizes),
    )
    assert snapshot_ids(table) == history[-2:] and real["snapshots_expired"] == len(history) - 2
    assert table.post("plan", {"as_of": rfc3339(since)})["snapshot_id"] == current
    assert (read_ids(table), read_ids(table, current), folder.store.size(beside)) == ([2, 3], [2], 15)
    assert table.post("plan", {"snapshot_id": history[0]}, expect=404)["type"] == "NoSuchSnapshotException"
    assert vacuum(any_api, table, keeping_since=since)["files_deleted"] == 0


def test_a_short_retention_takes_committed_files_but_leaves_uncommitted_ones_for_a_day(api, table_format):
    table, dead = with_a_dead_file(api, table_format)
    folder = Folder(api, table)
    orphan, since = folder.put("data/orphan.parquet"), moment()

    vacuum(api, table, hours=1, keeping_since=since + 22 * HOUR_MS)
    assert {dead, orphan} & folder.files() == {orphan}
    vacuum(api, table, hours=1, keeping_since=since + 23 * HOUR_MS)
    assert orphan not in folder.files()


def test_hidden_files_are_no_orphans_though_a_partition_may_start_with_an_underscore(api, table_format):
    table, _ = with_a_dead_file(api, table_format)
    folder = Folder(api, table)
    hidden = {folder.put(name) for name in ("_checkpoints/offsets/0", ".git/HEAD", "_SUCCESS")}
    orphans = {folder.put(name) for name in ("data/_source=a/x.parquet", "data/.gone.parquet.crc")}
    vacuum(api, table)
    assert (hidden | orphans) & folder.files() == hidden


def test_a_waiting_query_keeps_its_snapshot_until_it_ends(api, table_format):
    table, dead = with_a_dead_file(api, table_format)
    first = snapshot_ids(table)[-3]
    query = table.post("query?wait=0", {"snapshot_id": first}, expect=202)
    api.catalog.job_queue.claim(Lane.QUERY)

    vacuum(api, table)
    assert read_ids(table, first) == [1]
    api.tenant.delete(f"jobs/{query['id']}")
    vacuum(api, table)
    assert dead not in Folder(api, table).files()


def test_a_query_that_comes_during_the_vacuum_keeps_its_files(api, table_format):
    table, dead = with_a_dead_file(api, table_format)
    first = snapshot_ids(table)[-3]
    vacuum(api, table, at={LISTED: lambda: table.post("query?wait=0", {"snapshot_id": first}, expect=202)})
    assert dead in Folder(api, table).files()


def test_a_write_that_is_under_way_keeps_its_files_however_long_it_takes(api, table_format):
    table, _ = with_a_dead_file(api, table_format)
    table.post("rows/delete?wait=0", {"filter": {"id": 9}}, expect=202)
    moment()
    written = Folder(api, table).put("data/not-yet-committed.parquet")
    vacuum(api, table)
    assert written in Folder(api, table).files()


def test_an_append_during_the_vacuum_neither_fails_nor_is_lost(api, table_format):
    table, dead = with_a_dead_file(api, table_format)
    events = {LISTED: lambda: append_each(table, [3]), DELETING: lambda: append_each(table, [4])}
    assert vacuum(api, table, at=events)["errors"] == []
    assert (read_ids(table), dead in Folder(api, table).files()) == ([2, 3, 4], False)


def test_a_rollback_during_the_vacuum_keeps_what_it_brought_back(api, table_format):
    table, _ = with_a_dead_file(api, table_format)
    first = snapshot_ids(table)[-3]
    vacuum(api, table, at={LISTED: lambda: table.post("rollback", {"snapshot_id": first})})
    assert read_ids(table) == [1]


def test_a_table_that_is_dropped_during_the_vacuum_can_be_restored(api, table_format):
    table, dead = with_a_dead_file(api, table_format)
    folder = Folder(api, table)
    result = vacuum(api, table, at={DELETING: table.delete})
    assert (result["files_deleted"], len(result["errors"]), dead in folder.files()) == (0, 1, True)
    api.tenant.post(f"dropped/{api.tenant.get('dropped')['items'][0]['id']}/restore", {})
    assert read_ids(table) == [2]


def test_a_vacuum_that_is_cancelled_before_it_commits_changes_nothing(api, table_format):
    table, _ = with_a_dead_file(api, table_format)
    before = Folder(api, table).files(), snapshot_ids(table)
    job = table.post("vacuum?wait=0", {}, expect=202)
    claim = api.catalog.job_queue.claim(Lane.QUERY)
    run_vacuum(api, claim, moment() + 200 * HOUR_MS, {LISTED: lambda: api.tenant.delete(f"jobs/{job['id']}")})
    assert (Folder(api, table).files(), snapshot_ids(table)) == before


def test_a_needed_file_that_is_there_only_through_a_link_stops_it(api, table_format):
    table, _ = with_a_dead_file(api, table_format)
    [live] = paths(table)
    link = local_path(Location.parse(live))
    link.symlink_to(link.rename(link.with_name("moved.parquet")))

    error = vacuum(api, table, expect=409)

    assert (error["type"], live in error["message"]) == ("DamagedTableException", True)
    assert read_ids(table) == [2]


def test_a_file_that_cannot_be_deleted_is_reported_and_keeps_no_other(api, table_format):
    table, dead = with_a_dead_file(api, table_format)
    folder, delete = Folder(api, table), LocalStore.delete
    orphan = folder.put("data/orphan.parquet")

    def refusing(store, locations):
        if Location.parse(dead) in (locations := list(locations)):
            raise UnavailableError("Storage refused.")
        delete(store, locations)

    files = folder.files()
    with mock.patch.object(LocalStore, "delete", refusing):
        result = vacuum(api, table)
    assert (result["errors"], result["files_deleted"]) == (["Storage refused."], len(files - folder.files()))
    assert {dead, orphan} & folder.files() == {dead}


def test_what_is_beyond_one_run_is_left_for_the_next(api, table_format):
    table = api.tenant.new_table(COLUMNS, format=table_format)
    folder = Folder(api, table)
    orphans = [folder.put(f"data/{n}.parquet") for n in range(3)]
    with mock.patch.object(vacuum_module, "MAX_FILES_PER_VACUUM", 2):
        assert vacuum(api, table, dry_run=True)["files_to_delete"] == orphans[:2]
        runs = [vacuum(api, table) for _ in range(2)]
    assert [(run["files_deleted"], run["files_remaining"]) for run in runs] == [(2, 1), (1, 0)]


@pytest.mark.parametrize("hours", [0, 0.99, -1, "NaN", None])
def test_a_retention_under_an_hour_is_refused(api, hours):
    error = api.tenant.new_table(COLUMNS).post("vacuum", {"retention_hours": hours}, expect=400)
    assert error["field"] == "retention_hours"
