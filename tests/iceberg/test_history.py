"""Snapshots, refs, statistics, and the two logs."""

from pathlib import Path

import orjson

from catalog_store.model.clock import HOUR_MS, now_ms
from tests.iceberg.bodies import (
    create_table,
    files_in,
    set_properties,
    set_ref,
    snapshot_of,
    statistics_file,
    update,
)


def logged(metadata):
    return [entry["snapshot-id"] for entry in metadata["snapshot-log"]]


def adding(metadata, snapshot_id, **others):
    return update("add-snapshot", snapshot=snapshot_of(metadata, snapshot_id, **others))


def test_the_snapshot_log_follows_main_alone_and_skips_a_requests_intermediate_snapshots(table):
    base = table.append(1, timestamp_ms=5000)
    assert base["snapshot-log"] == [{"timestamp-ms": 5000, "snapshot-id": 1}]
    metadata = table.commit(
        *[adding(base, 2), set_ref("main", 2)],
        *[adding(base, 3, sequence_number=3), set_ref("main", 3)],
        *[adding(base, 4, sequence_number=4), set_ref("side", 4)],
    )
    assert (logged(metadata), metadata["current-snapshot-id"], metadata["last-sequence-number"]) == (
        [1, 3],
        3,
        4,
    )


def test_a_rollback_is_logged_at_its_own_time(table):
    table.append(1, timestamp_ms=5000)
    table.append(2, timestamp_ms=6000)
    metadata = table.commit(set_ref("main", 1))
    assert metadata["snapshot-log"][2:] == [{"timestamp-ms": metadata["last-updated-ms"], "snapshot-id": 1}]


def test_a_writers_clock_cannot_put_the_log_ahead_or_out_of_order(table):
    ahead = table.append(1, timestamp_ms=now_ms() + 24 * HOUR_MS)
    behind = table.append(2, timestamp_ms=1000)
    assert [entry["timestamp-ms"] for entry in behind["snapshot-log"]] == [ahead["last-updated-ms"]] * 2


def test_a_server_whose_clock_is_behind_does_not_turn_the_table_back(table, monkeypatch):
    before = table.append(1)
    monkeypatch.setattr("catalog_store.catalog.rest.service.now_ms", lambda: 1000)
    assert table.append(2)["last-updated-ms"] == before["last-updated-ms"]


def test_removing_a_snapshot_drops_its_statistics_and_the_log_up_to_it(table):
    for snapshot_id in (1, 2, 3):
        folder = table.append(snapshot_id)["location"]
    for snapshot_id in (1, 2):
        file = statistics_file(snapshot_id, f"{folder}/{snapshot_id}.stats")
        table.commit(
            update("set-statistics", statistics=file),
            update("set-partition-statistics", partition_statistics=file),
        )
    metadata = table.commit(update("remove-snapshots", snapshot_ids=[2, 99]))
    remaining = [
        [m["snapshot-id"] for m in metadata[key]]
        for key in ("snapshots", "statistics", "partition-statistics")
    ]
    assert (remaining, logged(metadata)) == ([[1, 3], [1], [1]], [3])


def test_statistics_are_replaced_and_removed_by_snapshot(table):
    folder = table.append(1)["location"]
    old, new = (statistics_file(1, f"{folder}/{name}") for name in ("old", "new"))
    for kind in ("statistics", "partition-statistics"):
        assert table.commit(*(update(f"set-{kind}", **{kind: file}) for file in (old, new)))[kind] == [new]
        assert table.commit(update(f"remove-{kind}", snapshot_id=1))[kind] == []


def test_an_expiry_that_races_with_a_tag_is_a_conflict(table):
    table.append(1)
    table.append(2)
    table.commit(set_ref("kept", 1, "tag"))
    expiry = update("remove-snapshots", snapshot_ids=[1])
    assert table.refusal(expiry, status=409) == "Cannot remove snapshot 1: tag kept names it"
    assert list(table.commit(update("remove-snapshot-ref", ref_name="kept"), expiry)["refs"]) == ["main"]


def test_refs_keep_their_retention_and_main_can_be_removed(table):
    table.append(1)
    table.commit(set_ref("b", 1, min_snapshots_to_keep=2, max_ref_age_ms=5, max_snapshot_age_ms=None))
    metadata = table.commit(update("remove-snapshot-ref", ref_name="main"))
    assert metadata["current-snapshot-id"] == -1
    assert metadata["refs"] == {
        "b": {"snapshot-id": 1, "type": "branch", "min-snapshots-to-keep": 2, "max-ref-age-ms": 5}
    }


def test_snapshots_and_refs_that_no_engine_could_load_are_refused(table):
    base = table.append(1)
    for cause, refused in {
        "Snapshot already exists for id: 1": adding(base, 1),
        "snapshot-id cannot be -1": adding(base, -1),
        "sequence-number is required": adding(base, 2, sequence_number=None),
        "first-row-id cannot be negative": adding(base, 2, first_row_id=-1, added_rows=1),
        "added-rows is required": adding(base, 2, first_row_id=0),
        "schema-id must be between": adding(base, 2, schema_id=2**31),
        "summary.rows must be a string": adding(base, 2, summary={"rows": 1}),
        "unknown snapshot: 9": set_ref("main", 9),
        "Cannot set main to a tag": set_ref("main", 1, "tag"),
        "Tags do not support min-snapshots-to-keep": set_ref("t", 1, "tag", min_snapshots_to_keep=1),
        "max-ref-age-ms must be greater than 0": set_ref("t", 1, max_ref_age_ms=0),
    }.items():
        assert cause in table.refusal(refused)


def test_v1_snapshots_have_no_sequence_numbers(tenant):
    table = create_table(tenant, version=1)
    base = table.append(1, sequence_number=0)
    assert table.refusal(adding(base, 2, sequence_number=1)) == "sequence-number must be 0 in format v1."
    table.commit(update("upgrade-format-version", format_version=2))
    assert table.append(2)["last-sequence-number"] == 1


def test_commits_to_different_branches_conflict_on_sequence_numbers_and_row_ids(tenant):
    table = create_table(tenant, version=3)
    stale = table.append(1)
    assert table.commit(adding(stale, 2), set_ref("side", 2))["next-row-id"] == 20
    assert "older than last sequence number 2" in table.refusal(adding(stale, 3), status=409)
    assert "next-row-id: 10 < 20" in table.refusal(adding(stale, 3, sequence_number=3), status=409)
    assert "first-row-id is required" in table.refusal(adding(stale, 3, sequence_number=3, first_row_id=None))
    assert table.append(3, first_row_id=100, added_rows=5)["next-row-id"] == 105


def test_the_metadata_log_is_capped_and_each_file_holds_its_version(local_api, tenant):
    table = create_table(tenant, properties={"write.metadata.previous-versions-max": "2"})
    versions = [table.get(), *(table.post("", {"updates": [set_properties({"n": n})]}) for n in "123")]
    assert table.metadata()["metadata-log"] == [
        {
            "timestamp-ms": version["metadata"]["last-updated-ms"],
            "metadata-file": version["metadata-location"],
        }
        for version in versions[1:3]
    ]
    for version in versions:
        file = Path(version["metadata-location"].removeprefix("file://"))
        assert orjson.loads(file.read_bytes()) == version["metadata"]


def test_files_that_leave_the_log_are_deleted_when_the_table_asks(api):
    asking = {
        "write.metadata.previous-versions-max": "0",
        "write.metadata.delete-after-commit.enabled": "true",
    }
    table = create_table(api.operator.new_tenant(), properties=asking)
    files = [table.post("", {"updates": [set_properties({"n": n})]})["metadata-location"] for n in "123"]
    assert files_in(api, table.metadata()["location"]) == files[1:]


def test_snapshots_refs_trims_only_the_snapshots_and_has_its_own_tag(table):
    for snapshot_id in (1, 2, 3):
        table.append(snapshot_id)
    table.commit(set_ref("first", 1, "tag"))
    whole, trimmed = (table.send("GET", f"?snapshots={which}") for which in ("all", "refs"))
    expected = whole.json()
    del expected["metadata"]["snapshots"][1]
    assert trimmed.json() == expected
    assert (
        table.send("GET", "?snapshots=refs", headers={"If-None-Match": whole.headers["ETag"]}).status_code
        == 200
    )
    assert table.get("?snapshots=some", expect=400)["field"] == "snapshots"


def test_an_etag_holds_until_the_table_changes_or_is_made_again(api):
    table = create_table(api.operator.new_tenant())
    tag = dict(table.send("GET").raw.headers)["ETag"]

    def status():
        return table.send("GET", headers={"If-None-Match": tag}).status_code

    assert status() == 304
    table.delete()
    create_table(table.tenant)
    assert status() == 200
    tag = table.send("GET").headers["ETag"]
    table.append(1)
    assert status() == 200
