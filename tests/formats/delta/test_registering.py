"""Tables and commits that `deltalake` wrote, and logs that name what they must not."""

import json
from datetime import UTC, date, datetime
from pathlib import Path
from random import Random
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.data.formats import type_in
from tests.formats.delta.outside import (
    action_in,
    append_with_deltalake,
    ids_in_deltalake,
    register,
    write_entry,
)
from tests.support.filter_oracle import matches
from tests.support.generated import COLUMN_TYPES, random_filter, random_rows


def test_a_registered_table_has_its_history_from_its_oldest_checkpoint_and_later_commits_show(
    tenant, tmp_path
):
    folder = tmp_path / "with space"
    for number in range(4):
        write_deltalake(folder, pa.table({"id": [number, 10 + number]}), mode="append")
        if number == 1:
            DeltaTable(folder).create_checkpoint()
    (folder / "_delta_log" / f"{0:020}.json").unlink()
    table = register(tenant, folder)
    assert [(s["snapshot_id"], s["operation"], s["total_rows"]) for s in table.snapshots()] == [
        ("3", "append", 8),
        ("2", "append", 6),
        ("1", "append", 4),
    ]

    DeltaTable(folder).delete("id = 12")
    shown, files = table.get(), table.files()
    assert (shown["snapshot_id"], shown["row_count"]) == ("4", 7)
    assert sorted(file["path"] for file in files) == sorted(
        f"file://{path}" for path in map(unquote, DeltaTable(folder).file_uris())
    )
    assert tenant.get("namespaces/db/tables")["items"][0]["size_bytes"] == sum(f["size_bytes"] for f in files)
    diff = table.get("diff?from=3")
    assert (len(diff["added_files"]), len(diff["removed_files"]), diff["row_count_change"]) == (1, 1, -1)
    assert [a["details"] for a in tenant.get("audit?action=table.commit")["items"]] == [
        {"snapshot_id": "4", "outside": True}
    ]

    table.post("rollback", {"snapshot_id": "2"})
    assert ids_in_deltalake(table) == [0, 1, 2, 10, 11, 12]


def test_partition_values_that_are_null_or_need_escaping_are_read_and_pruned_by(tenant, tmp_path):
    texts = [None, "a b", "50%", "x/y=z", "é:+#?"]
    moment = datetime(2024, 1, 2, 3, 4, 5, 678, UTC)
    rows = [
        {"id": n, "text": text, "day": date(2024, 1, 1 + n), "at": moment} for n, text in enumerate(texts)
    ]
    write_deltalake(tmp_path / "t", pa.Table.from_pylist(rows), partition_by=["text", "day", "at"])
    table = register(tenant, tmp_path / "t")
    for n, text in enumerate(texts):
        (file,) = table.files(filter={"text": text, "at": {"$gte": moment.isoformat()}})
        assert file["partition"] == {
            "text": text,
            "day": f"2024-01-0{1 + n}",
            "at": "2024-01-02T03:04:05.000678Z",
        }
        assert pq.ParquetFile(Path(file["path"].removeprefix("file://"))).read()["id"].to_pylist() == [n]


def test_the_planner_keeps_every_file_with_a_match_by_deltalakes_statistics(tenant):
    rng, batches = Random(3), []
    table = tenant.new_table({name: type_in("delta", kind) for name, kind in COLUMN_TYPES.items()})
    for start in range(0, 36, 3):
        batches.append(random_rows(rng, 3, first_id=start))
        append_with_deltalake(
            table, [row | {"token": row["token"] and str(row["token"])} for row in batches[-1]]
        )
    paths, rows, pruned = (
        [file["path"] for file in table.files()],
        [row for batch in batches for row in batch],
        0,
    )
    for document in (random_filter(rng, rows) for _ in range(150)):
        planned = {file["path"] for file in table.files(filter=document)}
        needed = {
            path
            for path, batch in zip(paths, batches, strict=True)
            if any(matches(document, row, COLUMN_TYPES) for row in batch)
        }
        assert needed <= planned, document
        pruned += len(planned) < len(paths)
    assert pruned > 50


def test_bounds_that_a_writer_rounded_or_cut_lose_no_file(tenant):
    table = tenant.new_table({"at": "timestamptz", "text": "string", "wide": "decimal(38,0)", "id": "int64"})
    ends = {"at": "2024-01-01T00:00:00.001Z", "text": "prefix", "wide": 1e30, "id": "not a number"}
    statistics = json.dumps({"numRecords": 1, "minValues": ends, "maxValues": ends})
    write_entry(table, 1, {"add": {"path": "a.parquet", "size": 1, "stats": statistics}})
    held = {"at": "2024-01-01T00:00:00.001999Z", "text": "prefix and more", "wide": str(10**30 + 1), "id": 7}
    assert len(table.files(filter=held)) == 1
    for name, value in {"at": "2024-01-01T00:00:00.002Z", "text": "q", "wide": str(2 * 10**30)}.items():
        assert table.files(filter={name: value}) == []


@pytest.mark.parametrize(
    "named",
    [
        {"path": "file:///elsewhere/a.parquet"},
        {"path": "/elsewhere/a.parquet"},
        {"path": "s3://elsewhere/a.parquet"},
        {"path": "../a.parquet"},
        {"path": "%2E%2E/a.parquet"},
        {
            "deletionVector": {
                "storageType": "p",
                "pathOrInlineDv": "file:///elsewhere/v.bin",
                "cardinality": 1,
            }
        },
        {"deletionVector": {"storageType": "u", "pathOrInlineDv": ".." + "0" * 20, "cardinality": 1}},
    ],
)
def test_a_log_that_names_a_file_outside_its_folder_is_not_registered(tenant, tmp_path, named):
    write_deltalake(tmp_path / "t", pa.table({"id": [1]}))
    add = {"path": "a.parquet", "size": 1, "dataChange": True, **named}
    (tmp_path / "t/_delta_log" / f"{1:020}.json").write_text(json.dumps({"add": add}))
    error = register(tenant, tmp_path / "t", expect=400)
    assert (error["field"], error["message"].startswith("The table names a file")) == ("location", True)


def test_only_a_free_folder_in_the_tenants_own_places_is_registered(tenant, tmp_path, tmp_path_factory):
    write_deltalake(elsewhere := tmp_path_factory.mktemp("elsewhere"), pa.table({"id": [1]}))
    assert "not a place for this tenant" in register(tenant, elsewhere, expect=403)["message"]
    assert "has no Delta log" in register(tenant, tmp_path / "nothing", expect=400)["message"]
    table = tenant.new_table({"id": "int64"})
    location = table.get()["location"]
    assert "overlaps" in register(tenant, location, expect=403)["message"]
    table.delete("?purge=true")
    assert register(tenant, f"{location}/_delta_log/").get()["location"] == location
    assert tenant.get("dropped")["items"] == []


def test_a_feature_that_we_lack_is_named_and_stops_writes_or_reads(tenant):
    table = tenant.new_table({"id": "int64"})
    write_entry(
        table,
        1,
        {"protocol": {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["rowTracking"]}},
    )
    assert table.files() == []
    assert "uses rowTracking" in table.patch("", {"properties": {"a": "b"}}, expect=400)["message"]
    features = {"readerFeatures": ["catalogManaged"], "writerFeatures": ["catalogManaged"]}
    write_entry(table, 2, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    assert "needs catalogManaged" in table.post("plan", {}, expect=400)["message"]


def test_commits_carry_their_time_where_the_table_asks_for_it(tenant):
    table = tenant.new_table({"id": "int64"})
    metadata = action_in(table, 0, "metaData") | {"configuration": {"delta.enableInCommitTimestamps": "true"}}
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["inCommitTimestamp"]}
    write_entry(table, 1, {"protocol": protocol}, {"metaData": metadata})
    table.patch("", {"properties": {"a": "b"}})
    committed = datetime.fromisoformat(table.snapshots()[0]["committed_at"])
    assert action_in(table, 2, "commitInfo")["inCommitTimestamp"] == round(committed.timestamp() * 1000)


def test_an_append_only_table_cannot_be_rolled_back(tenant):
    table = tenant.new_table({"id": "int64"}, properties={"delta.appendOnly": "true"})
    append_with_deltalake(table, [{"id": 1}])
    assert "only appends" in table.post("rollback", {"snapshot_id": "0"}, expect=400)["message"]
