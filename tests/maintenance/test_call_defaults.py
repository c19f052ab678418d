"""What a call leaves out is as in the table's policy."""

import pytest

from catalog_store.model.records import Lane
from tests.cli.commands import Commands
from tests.maintenance.checkpoints import checkpoint, old_delta_table
from tests.maintenance.tables import COLUMNS, append_each, snapshot_ids
from tests.maintenance.vacuums import Folder


def parameters_of(api, table, call, lane=Lane.WRITE, **request):
    table.post(f"{call}?wait=0", request, expect=202)
    claim = api.catalog.job_queue.claim(lane)
    api.catalog.job_queue.succeed(claim, {})
    return claim.parameters


@pytest.mark.parametrize(
    ("policy", "request_body", "oldest"),
    [
        ({}, {}, 3),
        ({"vacuum": {"retention_hours": 70 * 24}}, {}, 1),
        ({"checkpoint": {"keep_versions": 2}}, {}, 2),
        ({"checkpoint": {"keep_versions": 1000}}, {}, 0),
        ({"vacuum": {"retention_hours": 70 * 24}, "checkpoint": {"keep_versions": 1}}, {}, 1),
        ({"vacuum": {"retention_hours": 70 * 24}}, {"keep_versions": 2}, 2),
        ({}, {"keep_versions": 1, "keep_from_snapshot_id": "2"}, 2),
    ],
)
def test_a_delta_checkpoint_keeps_what_the_policy_keeps_as_its_dry_run_says(
    api, policy, request_body, oldest
):
    table = old_delta_table(api.tenant)
    api.tenant.put("maintenance", policy)
    expected = {"snapshots_expired": oldest, "oldest_snapshot_id": str(oldest)}

    assert table.post("checkpoint", {**request_body, "dry_run": True}) == {**expected, "dry_run": True}
    assert len(snapshot_ids(table)) == 5

    assert checkpoint(api, table, **request_body).items() >= expected.items()
    assert snapshot_ids(table) == [str(version) for version in range(oldest, 5)]


def test_the_command_counts_what_a_checkpoint_would_lose(api):
    old_delta_table(api.tenant)
    shown = Commands(api.tenant).json("table", "checkpoint", f"{api.tenant.name}.db.events", "--dry-run")
    assert (shown["snapshots_expired"], api.tenant.get("jobs")["items"]) == (3, [])


def test_an_iceberg_checkpoint_trims_metadata_files_by_the_policy(api):
    table = api.tenant.new_table(COLUMNS)
    append_each(table, range(4))
    table.put("maintenance", {"checkpoint": {"keep_versions": 2}})
    assert checkpoint(api, table)["snapshots_expired"] == 0
    assert sum(path.endswith(".metadata.json") for path in Folder(api, table).files()) == 3


def test_an_iceberg_checkpoint_keeps_more_metadata_files_than_the_log_lists(api):
    table = api.tenant.new_table(COLUMNS, properties={"write.metadata.previous-versions-max": "1"})
    append_each(table, range(4))
    table.put("maintenance", {"checkpoint": {"keep_versions": 3}})
    assert checkpoint(api, table)["metadata_files_deleted"] == 1


@pytest.mark.long
def test_the_worker_keeps_the_delta_versions_that_the_policy_keeps(s3_server):
    properties = {"delta.logRetentionDuration": "interval 0 seconds"}
    table = s3_server.operator.new_tenant().new_table(COLUMNS, format="delta", properties=properties)
    table.put("maintenance", {"vacuum": {"retention_hours": 2160}})
    append_each(table, range(2))
    table.post("checkpoint", {})
    assert snapshot_ids(table) == ["0", "1", "2"]


def test_a_vacuum_keeps_what_the_policy_keeps(api):
    api.tenant.put("maintenance", {"vacuum": {"retention_hours": 2160}})
    assert parameters_of(api, api.tenant.new_table(COLUMNS), "vacuum", Lane.QUERY)["retention_hours"] == 2160


def test_a_compaction_keeps_to_the_clustering_and_the_file_size_of_the_table(api):
    table = api.tenant.new_table(COLUMNS, properties={"write.target-file-size-bytes": str(2**29)})
    policy = {"strategy": "z-order", "columns": ["id", "part"], "min_files": 2}
    table.put("maintenance", {"compaction": policy})
    chosen = {"strategy": "bin-packing", "min_files": 7, "target_file_size_bytes": 2**20}

    assert parameters_of(api, table, "compact", **chosen).items() >= {**chosen, "columns": []}.items()
    assert parameters_of(api, table, "compact").items() >= {**policy, "target_file_size_bytes": 2**29}.items()
