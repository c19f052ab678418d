import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.feed.consuming import brief, changes_after, drain, feed_jobs, page
from tests.formats.delta.outside import register

pytestmark = pytest.mark.exhaustive


def row(number, value="a"):
    return {"id": number, "v": value}


@pytest.mark.parametrize(
    "properties",
    [{}, {"delta.enableChangeDataFeed": "false", "delta.enableDeletionVectors": "true"}],
    ids=["change-data", "deletion-vectors-alone"],
)
def test_only_the_rows_that_changed_show_and_a_rollback_is_a_commit(s3_server, properties):
    table = s3_server.operator.new_tenant().new_table(
        {"id": "int64!", "v": "string"},
        format="delta",
        primary_key=["id"],
        partition_by=["v"],
        properties=properties,
    )
    start = page(table)["cursor"]
    assert feed_jobs(table.tenant) == []
    first = table.write([row(1), row(2), row(3)])["snapshot_id"]
    table.write([row(1, "b"), row(2), row(9)], mode="upsert")
    table.post("rollback", {"snapshot_id": first})

    changes, _ = drain(table, cursor=start)
    assert brief(changes) == [
        *(("c", None, row(n)) for n in (1, 2, 3)),
        ("u", row(1), row(1, "b")),
        ("c", None, row(9)),
        ("d", row(9), None),
        ("u", row(1, "b"), row(1)),
    ]
    assert [change["_source"]["snapshot_id"] for change in changes] == list("1112233")


def test_a_rename_and_a_migration_show_as_they_do_in_iceberg(tenant):
    table = tenant.new_table({"id": "int64!", "old": "int64"}, format="delta", primary_key=["id"])
    first = table.write([{"id": 1, "old": 10}, {"id": 2, "old": 20}])["snapshot_id"]
    table.patch("schema", {"rename": {"old": "v"}})
    table.post("rows/delete", {"filter": {"id": 2}})
    table.patch("schema", {"change_type": {"v": "string"}, "migrate": True})

    assert changes_after(table, first) == [("d", row(2, 20), None), ("u", row(1, 10), row(1, "10"))]


@pytest.mark.parametrize("change_data", ["true", "false"])
def test_another_writers_table_has_the_same_feed_with_change_data_on_or_off(
    local_server, tmp_path, change_data
):
    folder, configuration = tmp_path / "t", {"delta.enableChangeDataFeed": change_data}
    write_deltalake(folder, pa.Table.from_pylist([row(1), row(2), row(2)]), configuration=configuration)
    table = register(local_server.operator.new_tenant(allowed_locations=[str(tmp_path)]), folder)
    DeltaTable(folder).update({"v": "'b'"}, predicate="id = 1")
    write_deltalake(folder, pa.Table.from_pylist([row(3)]), mode="append")
    DeltaTable(folder).optimize.compact()
    DeltaTable(folder).delete("id = 2")

    assert (folder / "_change_data").exists() == (change_data == "true")
    assert changes_after(table, "0") == [
        ("d", row(1), None),
        ("c", None, row(1, "b")),
        ("c", None, row(3)),
        *[("d", row(2), None)] * 2,
    ]


def test_a_version_whose_files_another_engine_has_vacuumed_has_expired(local_server, tmp_path):
    folder = tmp_path / "t"
    for number in (1, 2):
        write_deltalake(folder, pa.Table.from_pylist([row(number)]), mode="overwrite")
    DeltaTable(folder).vacuum(0, dry_run=False, enforce_retention_duration=False)
    table = register(local_server.operator.new_tenant(allowed_locations=[str(tmp_path)]), folder)

    assert page(table, 409, after="0")["type"] == "OffsetExpiredException"
    assert brief(drain(table)[0]) == [("r", None, row(2))]
