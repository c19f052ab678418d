"""What unfinished jobs keep from a vacuum, whichever release has queued them."""

import pytest

from catalog_store.model.records import Lane
from tests.maintenance.tables import COLUMNS, Writer, append_each, moment, read_ids, snapshot_ids
from tests.maintenance.vacuums import DELETING, Folder, vacuum
from tests.support.jobs import queue_stored

# By kind, its lane and its parameters as release 0.1 stored them, given a snapshot to read and a time at it.
STORED_BY_0_1 = {
    "query": lambda first, _: (
        Lane.QUERY,
        {"query": {}, "snapshot_id": first, "schema_id": 0, "capped": True},
    ),
    "changes": lambda first, _: (Lane.QUERY, {"steps": [], "oldest_snapshot_id": first}),
    "delete": lambda first, _: (Lane.WRITE, {"filter": {}, "expected_snapshot_id": first, "schema_id": 0}),
    "fleet_query": lambda _, at: (
        Lane.FLEET,
        {"namespace": ["db"], "table": "t", "as_of_ms": at, "capped": True},
    ),
}


def with_history(api, table_format="iceberg"):
    """Return a table of the row 2, its snapshot of the row 1, and a time when that was current."""
    table = api.tenant.new_table(COLUMNS, format=table_format)
    append_each(table, [1])
    first = table.get()["snapshot_id"]
    at = moment()
    append_each(table, [2])
    Writer(table).delete("id = 1")
    moment()
    return table, first, at


@pytest.mark.parametrize("kind", STORED_BY_0_1)
def test_a_job_that_release_0_1_queued_keeps_its_snapshot(api, kind):
    table, first, at = with_history(api)
    lane, parameters = STORED_BY_0_1[kind](int(first), at)
    is_spanning = lane == Lane.FLEET
    job_id = queue_stored(api, table, kind, lane, parameters, spanning=is_spanning)
    if lane == Lane.QUERY:
        api.catalog.job_queue.claim(lane)

    assert vacuum(api, table)["errors"] == []
    assert read_ids(table, first) == [1]
    api.operator.delete(f"{'/api/v1' if is_spanning else api.tenant.base}/jobs/{job_id}")
    vacuum(api, table)
    assert first not in snapshot_ids(table)


def test_a_job_keeps_the_old_files_that_it_is_about_to_add(api):
    table, _, _ = with_history(api)
    folder = Folder(api, table)
    wanted = folder.put("data/wanted.parquet")
    orphan = folder.put("data/orphan.parquet")
    moment()
    table.post("files?wait=0", {"paths": [wanted]}, expect=202)
    vacuum(api, table)
    assert {wanted, orphan} & folder.files() == {wanted}


def test_a_job_on_another_table_keeps_nothing(api):
    api.tenant.new_table(COLUMNS).post("rows/delete?wait=0", {"filter": {"id": 1}}, expect=202)
    table, _, _ = with_history(api)
    vacuum(api, table)
    assert len(snapshot_ids(table)) == 1


def test_a_job_of_an_unknown_kind_keeps_everything_of_its_tenant(any_api, table_format):
    table, first, _ = with_history(any_api, table_format)
    folder = Folder(any_api, table)
    orphan = folder.put("data/orphan.parquet")
    files = folder.files()
    moment()
    job_id = queue_stored(any_api, any_api.tenant.new_table(COLUMNS), "later", Lane.QUERY)

    result = vacuum(any_api, table)
    assert (result["snapshots_expired"], folder.files()) == (0, files)
    assert "of the kind later" in result["errors"][0]

    any_api.tenant.delete(f"jobs/{job_id}")
    vacuum(any_api, table)
    assert (first in snapshot_ids(table), orphan in folder.files()) == (False, False)


def test_a_job_of_an_unknown_kind_that_comes_during_the_vacuum_stops_its_deleting(api):
    table, _, _ = with_history(api)
    Folder(api, table).put("data/orphan.parquet")
    result = vacuum(api, table, at={DELETING: lambda: queue_stored(api, table, "later", Lane.WRITE)})
    assert result["files_deleted"] == 0
    assert "of the kind later" in result["errors"][0]
