"""A separate Spark session, and a second worker."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.formats.delta.outside import (
    action_in,
    append_with_deltalake,
    ids_in_deltalake,
    plain_spark_settings,
    register,
    run_in_another_spark,
    spark_settings,
)
from tests.support.servers import LAKEWARD, Server
from tests.support.services import wait_for

pytestmark = pytest.mark.exhaustive


def test_we_read_and_change_what_another_spark_wrote_and_it_uses_our_table(s3_server, local_server, tmp_path):
    ours = s3_server.operator.new_tenant(table_format="delta").new_table(
        {"id": "int64", "at": "timestamptz"},
        partition_by=["day(at)"],
        properties={"delta.checkpointInterval": "1"},
    )
    ours.write([{"id": 1, "at": "2024-01-01T12:00:00Z"}])
    shared, settings = spark_settings(ours)
    folder = tmp_path / "theirs"
    theirs = f"delta.`{folder}`"
    seen = run_in_another_spark(
        tmp_path,
        settings,
        f"CREATE TABLE {theirs} (id BIGINT, `a note` STRING, part STRING) USING delta PARTITIONED BY (part) "
        "TBLPROPERTIES ('delta.columnMapping.mode' = 'name', 'delta.enableDeletionVectors' = 'true', "
        "'delta.checkpointPolicy' = 'v2', 'delta.checkpointInterval' = '3')",
        f"INSERT INTO {theirs} VALUES (1, 'a', NULL), (2, 'b', 'x/y=z %é'), (3, 'c', 'x/y=z %é'), (4, 'd', 'x/y=z %é')",
        f"DELETE FROM {theirs} WHERE id = 2",
        f"ALTER TABLE {theirs} RENAME COLUMN `a note` TO note",
        f"INSERT INTO {shared} (id, at) VALUES (2, TIMESTAMP '2024-01-02 12:00:00')",
        f"SELECT id FROM {shared} ORDER BY id",
    )
    assert (seen, ours.ids({"at": {"$gte": "2024-01-02"}})) == ([[1], [2]], [2])

    assert len([*folder.glob("deletion_vector_*.bin"), *folder.glob("_delta_log/_sidecars/*.parquet")]) == 2
    for version in range(3):
        (folder / "_delta_log" / f"{version:020}.json").unlink()
    table = register(local_server.operator.new_tenant(allowed_locations=[str(folder)]), folder)
    rows = [
        {"id": 1, "note": "a", "part": None},
        *({"id": n, "note": note, "part": "x/y=z %é"} for n, note in ((3, "c"), (4, "d"))),
    ]
    assert (table.rows(), table.get()["row_count"]) == (rows, 3)
    table.post("rows/delete", {"filter": {"note": "c"}})
    table.write([{"id": 5, "part": "new"}])
    table.patch("", {"properties": {"brings": "a checkpoint"}})
    assert (folder / "_delta_log" / f"{6:020}.checkpoint.parquet").exists()
    assert table.ids() == ids_in_deltalake(table) == [1, 4, 5]


def test_another_spark_goes_on_using_its_tables_after_we_have_changed_them(tmp_path):
    clustered, counted = (f"delta.`{tmp_path}/tables/{name}`" for name in ("clustered", "counted"))
    run_in_another_spark(
        tmp_path,
        plain_spark_settings(),
        f"CREATE TABLE {clustered} (id BIGINT, at TIMESTAMP, state STRING DEFAULT 'new', note STRING) "
        "USING delta CLUSTER BY (at) TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported', "
        "'delta.enableDeletionVectors' = 'true', 'delta.enableInCommitTimestamps' = 'true', "
        "'delta.dataSkippingStatsColumns' = 'id,at,note', 'delta.checkpointInterval' = '1', "
        "'delta.checkpoint.writeStatsAsJson' = 'false', 'delta.checkpoint.writeStatsAsStruct' = 'true')",
        f"INSERT INTO {clustered} SELECT id, TIMESTAMP '2024-01-01 00:00:00.0015', 'old', 'a' FROM range(1, 3)",
        f"CREATE TABLE {counted} (id BIGINT) USING delta "
        "TBLPROPERTIES ('delta.minReaderVersion' = '1', 'delta.minWriterVersion' = '6')",
        f"INSERT INTO {counted} VALUES (5)",
    )
    (tmp_path / "tables/clustered/_delta_log" / f"{0:020}.json").unlink()
    server = Server(tmp_path, {"LAKEWARD_MAINTENANCE_JOBS": "0"})
    try:
        tenant = server.operator.new_tenant(allowed_locations=[str(tmp_path / "tables")])
        table = register(tenant, tmp_path / "tables/clustered", name="clustered")
        moments = ("2024-01-01T00:00:00.0015Z", "2024-01-01T00:00:00.002Z")
        assert [len(table.files(filter={"at": moment})) for moment in moments] == [1, 0]
        table.write([{"id": 3, "at": "2024-02-01T00:00:00Z"}])
        table.post("rows/delete", {"filter": {"id": 1}})
        assert action_in(table, 3, "add")["deletionVector"]["cardinality"] == 1
        table.patch("schema", {"drop": ["at"], "migrate": True}, expect=409)
        table.patch("schema", {"rename": {"at": "seen at"}, "drop": ["note"], "migrate": True})

        table = register(tenant, tmp_path / "tables/counted", name="counted")
        table.write([{"id": 6, "unit price": 7}], merge_schema="true")
    finally:
        server.stop()

    seen = run_in_another_spark(
        tmp_path,
        plain_spark_settings(),
        f"ALTER TABLE {clustered} SET TBLPROPERTIES ('delta.checkpointInterval' = '100')",
        f"OPTIMIZE {clustered}",
        f"SELECT id, state FROM {clustered} WHERE `seen at` > '2024-01-01' "
        f"UNION ALL SELECT id, CAST(`unit price` AS STRING) FROM {counted} ORDER BY id",
    )
    assert seen == [[2, "old"], [3, "new"], [5, None], [6, "7"]]


def test_two_workers_and_deltalake_appending_to_one_table_on_minio_lose_nothing(s3_server, tmp_path):
    tenant = s3_server.operator.new_tenant(table_format="delta")
    table, log, sent = tenant.new_table({"id": "int64"}), tmp_path / "worker.log", []
    settings = {"LAKEWARD_URL": s3_server.url, "LAKEWARD_DATA_DIR": str(s3_server.folder / "data")}
    with log.open("wb") as output:
        worker = subprocess.Popen(
            [LAKEWARD, "worker"],
            env=os.environ | s3_server.environment | settings,
            stdout=output,
            stderr=output,
        )

    def append(number):
        mine = tenant.table(table.name)
        return mine.write([{"id": number}]) if number % 4 else append_with_deltalake(mine, [{"id": number}])

    def both_have_worked():
        numbers = range(len(sent), len(sent) + 8)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(append, numbers))
        sent.extend(numbers)
        jobs = [job["id"] for job in tenant.get("jobs?page_size=1000")["items"]]
        return all(any(job in text for job in jobs) for text in (log.read_text(), s3_server.log.read_text()))

    try:
        wait_for(lambda: "worker ready" in log.read_text(), "the second worker", seconds=300)
        wait_for(both_have_worked, "each worker to take a job", seconds=600)
    finally:
        worker.terminate()
        worker.wait(60)
    assert table.ids() == ids_in_deltalake(table) == sent
    assert table.commit_count() == len(sent)
