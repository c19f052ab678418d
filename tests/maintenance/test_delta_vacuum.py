"""What only Delta has for a vacuum to mind: its log, and the files of its change data feed."""

import os

import pytest

from catalog_store.jobs.private_tables import TARGET, job_table
from catalog_store.model.access import Permission
from catalog_store.model.clock import now_ms
from catalog_store.model.records import Lane
from tests.maintenance.tables import COLUMNS, Writer, append_each, moment, read_ids, rows_of, snapshot_ids
from tests.maintenance.vacuums import Folder, vacuum


@pytest.fixture
def table(api):
    """Versions 0 to 3."""
    made = api.tenant.new_table(COLUMNS, format="delta")
    append_each(made, range(3))
    return made


def names_in(folder, subfolder):
    return sorted(path.rpartition("/")[2].lstrip("0") for path in folder.files() if f"/{subfolder}/" in path)


def test_the_log_then_starts_with_a_checkpoint_and_other_writers_carry_on(api, table):
    since = moment()
    append_each(table, [3])
    vacuum(api, table, keeping_since=since)
    kept = ["3.checkpoint.parquet", "3.json", "4.json", "_last_checkpoint"]
    assert names_in(Folder(api, table), "_delta_log") == kept
    append_each(table, [4])
    assert [read_ids(table, version) for version in snapshot_ids(table)] == [
        list(range(n)) for n in (3, 4, 5)
    ]


def test_a_damaged_checkpoint_is_written_again_before_the_entries_that_stood_in_for_it_go(api, table):
    Folder(api, table).put(f"_delta_log/{3:020}.checkpoint.parquet", b"damaged")
    assert vacuum(api, table)["snapshots_expired"] == 3
    assert read_ids(table) == [0, 1, 2]


def test_change_files_go_with_their_version(api, table):
    writer, folder = Writer(table), Folder(api, table)
    writer.append(rows_of([3, 4, 5]))
    writer.delete("id = 3")
    [earlier] = names_in(folder, "_change_data")
    writer.delete("id = 4")
    later = set(names_in(folder, "_change_data")) - {earlier}
    vacuum(api, table)
    assert set(names_in(folder, "_change_data")) == later != set()


@pytest.mark.parametrize("name", ["logRetentionDuration", "deletedFileRetentionDuration"])
def test_the_tables_own_retention_keeps_more(api, table, name):
    table.patch("", {"properties": {f"delta.{name}": "interval 8 days"}})
    assert vacuum(api, table)["snapshots_expired"] == 0
    assert vacuum(api, table, hours=9 * 24)["snapshots_expired"] == 4


def test_an_entry_that_cannot_be_read_stops_it_since_it_may_name_any_file(api, table):
    folder = Folder(api, table)
    folder.put("named-by-the-entry.parquet")
    entry = folder.put(f"_delta_log/{4:020}.json", b'{"add": {"path": "named-by')
    files = folder.files()
    assert entry in table.post("vacuum", {}, expect=409)["message"]
    assert (folder.files(), table.get("health")["status"]) == (files, "damaged")


@pytest.mark.parametrize("name", ["metadata/v1.metadata.json", f"inner/_delta_log/{0:020}.json"])
def test_a_folder_that_another_table_is_in_too_is_left_alone(api, table, name):
    folder = Folder(api, table)
    other = folder.put(name)
    assert other in vacuum(api, table, expect=409)["message"]
    assert snapshot_ids(table) == ["0", "1", "2", "3"]


def test_an_old_file_counts_from_its_removal_even_once_the_log_no_longer_shows_it(api, table):
    table.patch("", {"properties": {"delta.deletedFileRetentionDuration": "interval 30 days"}})
    removed = table.files(filter={"id": 0})[0]["path"]
    os.utime(removed.removeprefix("file://"), (0, 0))
    Writer(table).delete("id = 0")
    append_each(table, [3])
    moment()
    table.post("checkpoint?wait=0", {"keep_versions": 1}, expect=202)
    claim = api.catalog.job_queue.claim(Lane.WRITE)
    opened = api.catalog.formats.open(claim.scope, job_table(TARGET), Permission.READ)
    assert api.catalog.formats.maintenance_of(claim.scope, opened).trim_metadata_files(1, now_ms())
    api.catalog.job_queue.succeed(claim, {})

    vacuum(api, table)
    assert removed in Folder(api, table).files()
    vacuum(api, table, hours=31 * 24)
    assert removed not in Folder(api, table).files()
