"""Which snapshots go, and that the others stay readable by every engine."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
import sqlalchemy as sa
from deltalake import CommitProperties
from deltalake.exceptions import DeltaError

from tests.clients.engines import attach_duckdb
from tests.erasure.marker import Marker, database_of, erase
from tests.feed import writers
from tests.formats.delta.outside import append_with_deltalake, ids_in_deltalake, open_with_deltalake
from tests.support.services import wait_for
from tests.support.tables import read_ids

COLUMNS = {"id": "int64!", "email": "string"}
FORMATS = ["iceberg", pytest.param("delta", marks=pytest.mark.long)]


@pytest.fixture
def found(local_server):
    return Marker(local_server)


def new_table(server, table_format="iceberg", columns=COLUMNS, **definition):
    return server.operator.new_tenant(table_format=table_format).new_table(columns, "t", **definition)


def add(table, **emails):
    """Each name is an id after an underscore."""
    return table.write([{"id": int(key[1:]), "email": email} for key, email in emails.items()])["snapshot_id"]


def ids_for_others(table):
    if table.tenant.format == "delta":
        return ids_in_deltalake(table)
    assert [row for (row,) in attach_duckdb(table.tenant)("SELECT id FROM t ORDER BY id")] == read_ids(table)
    return read_ids(table)


@pytest.mark.parametrize("table_format", FORMATS)
def test_only_the_history_that_held_the_rows_goes(local_server, found, table_format):
    table = new_table(local_server, table_format, partition_by=["email"])
    earlier = add(table, _1="a", _2="b")
    held = add(table, _3="a", _4=found.text)
    table.post("rows/delete", {"filter": {"email": found.text}})
    later = add(table, _5="c")
    times = {one["snapshot_id"]: one["committed_at"] for one in table.snapshots()}
    snapshots = table.snapshots()

    [preview] = erase(table, {"email": found.text}, dry_run=True)["tables"]
    # A Delta log loses the version that made the table too.
    expiring = 2 if table_format == "delta" else 1
    assert (preview["rows_erased"], preview["snapshots_expired"]) == (0, expiring)
    assert preview["snapshots_kept"] == len(snapshots) - expiring
    assert (table.snapshots(), table.tenant.get("erasures")["items"]) == (snapshots, [])

    assert erase(table, {"email": found.text})["tables"][0]["snapshots_expired"] == expiring
    assert found.places() == set()
    assert table.ids(as_of=times[earlier]) == [1, 2]
    assert table.ids(snapshot_id=later) == table.ids() == ids_for_others(table) == [1, 2, 3, 5]
    assert "expired" in table.query(snapshot_id=held, expect=404)["message"]
    assert "expired" in table.query(as_of=times[held], expect=404)["message"]
    assert table.get(f"changes?after={earlier}", expect=409)["type"] == "OffsetExpiredException"
    if table_format == "delta":
        assert ids_in_deltalake(table, earlier) == [1, 2]
        for version in (earlier, held):
            with pytest.raises(DeltaError, match="metadata"):
                open_with_deltalake(table).load_as_version(datetime.fromisoformat(times[version]))
        latest = open_with_deltalake(table)
        latest.load_as_version(datetime.now(UTC))
        assert latest.version() == int(later)
    add(table, _6="a")
    assert table.post("vacuum", {})["errors"] == []
    assert table.ids({"email": "a"}) == [1, 3, 6]


@pytest.mark.long
def test_a_delta_version_that_goes_only_for_a_quoted_text_is_counted(local_server, found):
    table = new_table(local_server, "delta")
    add(table, _1="a")
    note = CommitProperties(custom_metadata={"userMetadata": f"asked by {found.text}"})
    open_with_deltalake(table).delete("id = 1", commit_properties=note)
    before = len(table.snapshots())

    [preview] = erase(table, {"email": found.text}, dry_run=True)["tables"]
    [receipt] = erase(table, {"email": found.text})["tables"]
    assert len(table.snapshots()) == before - 1
    for figures in (preview, receipt):
        assert (figures["snapshots_expired"], figures["snapshots_kept"]) == (1, before - 1)
    assert found.places() == set()
    assert erase(table, {"email": found.text})["tables"][0]["snapshots_expired"] == 0


def test_a_writer_that_built_on_the_old_manifests_starts_over(local_server, found):
    table = new_table(local_server)
    add(table, _1="a", _2=found.text)
    table.post("rows/delete", {"filter": {"email": found.text}})
    head = table.get()["snapshot_id"]
    erase(table, {"email": found.text})
    stale = {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": int(head)}
    table.v1.post(body={"requirements": [stale], "updates": []}, expect=409)
    assert table.ids(snapshot_id=head) == [1]


def test_a_tag_or_branch_that_holds_the_rows_needs_force(local_server, found):
    table = new_table(local_server)
    other = table.tenant.new_table(COLUMNS, "other")
    add(other, _1=found.text)
    table.put("refs/before", {"snapshot_id": add(table, _1="a")})
    table.put("refs/audit", {"snapshot_id": add(table, _2=found.text)})
    table.put("refs/trial", {"type": "branch"})
    request = (other, {"email": found.text}, (table, {"email": found.text}))

    error = erase(*request, expect=409)
    assert (error["field"], error["refs"]) == ("force", ["audit", "trial"])
    assert error["message"].startswith("Nothing was erased.")
    assert (other.ids(), table.ids()) == ([1], [1, 2])

    assert erase(*request, force=True)["tables"][1]["refs"] == ["audit", "trial"]
    assert [ref["name"] for ref in table.get("refs")["items"]] == ["before", "main"]
    assert (other.ids(), table.ids(), table.ids(ref="before")) == ([], [1], [1])
    assert [one["state"] for one in table.tenant.get("erasures")["items"]] == ["complete", "failed"]
    assert found.places() == set()


@pytest.mark.parametrize("table_format", FORMATS)
def test_a_rows_earlier_versions_go_unless_it_is_now_anothers(local_server, found, table_format):
    table = new_table(local_server, table_format, primary_key=["id"])
    add(table, _1=found.text, _2="a", _3="b")
    table.write([{"id": 2, "email": "new"}], mode="upsert")
    table.write([{"id": 1, "email": "new"}, {"id": 2, "email": "heir"}], mode="upsert")
    assert erase(table, {"email": "new"})["tables"][0]["rows_erased"] == 1
    assert table.rows() == [{"id": 2, "email": "heir"}, {"id": 3, "email": "b"}]
    assert found.places() == set()


@pytest.mark.long
@pytest.mark.parametrize("table_format", ["iceberg", "delta"])
def test_rows_are_found_under_earlier_names_and_types(local_server, found, table_format):
    table = new_table(local_server, table_format, {"id": "int64!", "who": "string", "email": "string"})
    table.write([{"id": 1, "who": "1"}, {"id": 2, "who": "7", "email": found.text}])
    table.post("rows/delete", {"filter": {"id": 2}})
    table.patch("schema", {"change_type": {"who": "int64"}, "migrate": True})
    table.patch("schema", {"rename": {"who": "user"}})
    table.patch("schema", {"drop": ["email"], "migrate": True})
    table.write([{"id": 3, "user": 7}])
    assert erase(table, {"user": 7})["tables"][0]["rows_erased"] == 1
    assert table.rows() == [{"id": 1, "user": 1}]
    assert found.places() == set()


def test_a_column_that_had_the_filters_name_is_not_taken_for_it(local_server):
    table = new_table(local_server, columns={"id": "int64!", "owner": "int64"})
    table.write([{"id": 1, "owner": 7}])
    table.patch("schema", {"rename": {"owner": "team"}})
    table.patch("schema", {"add": [{"name": "owner", "type": "int64"}]})
    table.write([{"id": 2, "owner": 7}])
    erase(table, {"owner": 7})
    assert table.ids() == [1]


@pytest.mark.long
@pytest.mark.parametrize(
    ("table_format", "properties"),
    [
        ("iceberg", {"format-version": "1"}),
        ("iceberg", {"write.delete.mode": "merge-on-read"}),
        ("iceberg", {"format-version": "3", "write.delete.mode": "merge-on-read"}),
        ("delta", {"delta.enableDeletionVectors": "true", "delta.checkpointInterval": "2"}),
    ],
    ids=["v1", "position-deletes", "v3", "delta-vectors"],
)
def test_rows_that_a_delete_only_hides_go(local_server, found, table_format, properties):
    table = new_table(local_server, table_format, properties=properties)
    add(table, _1="a", _2=found.text, _3="b", _4=found.text)
    table.post("rows/delete", {"filter": {"id": {"$in": [2, 3]}}})
    assert erase(table, {"email": found.text})["tables"][0]["rows_erased"] == 1
    assert found.places() == set()
    add(table, _5="c")
    assert table.ids() == [1, 5]


def test_an_equality_delete_that_names_the_person_goes(local_server, found):
    table = new_table(local_server)
    add(table, _1="a", _2="b")
    writers.upsert_by_equality(table, "email", ["b", found.text])
    erase(table, {"email": found.text})
    assert found.places() == set()
    assert table.ids() == [1]


@pytest.mark.long
def test_a_table_that_deltalake_wrote_with_partitions_in_its_paths(local_server, found):
    table = new_table(local_server, "delta", partition_by=["email"])
    for rows in ({1: "a"}, {2: "a", 3: found.text}, {4: "b"}):
        append_with_deltalake(table, [{"id": key, "email": email} for key, email in rows.items()])
    open_with_deltalake(table).create_checkpoint()
    # That writes Iceberg's manifests, which have the partitions too.
    table.v1.get()
    note = CommitProperties(custom_metadata={"userMetadata": f"{found.text} asked for it"})
    open_with_deltalake(table).delete(f"email = '{found.text}'", commit_properties=note)
    assert erase(table, {"email": found.text})["state"] == "complete"
    assert found.places() == set()
    assert ids_in_deltalake(table) == table.ids() == [1, 2, 4]
    assert ids_in_deltalake(table, 1) == [1]


def test_a_file_that_a_writer_may_yet_commit_goes_a_day_later(local_server, found):
    table = new_table(local_server)
    add(table, _1="a")
    folder = Path(table.get()["location"].removeprefix("file://"), "data")
    old, young = folder / "old.parquet", folder / "young.parquet"
    for path in (old, young):
        path.write_text(found.text)
    long_ago = (time.time() - 2 * 86_400,) * 2
    os.utime(old, long_ago)
    receipt = erase(table, {"email": found.text})
    assert (receipt["state"], receipt["finished_at"], receipt["tables"][0]["files_waiting"]) == (
        "waiting",
        None,
        1,
    )
    assert found.places() == {str(young)}

    os.utime(young, long_ago)
    with database_of(local_server) as connection:
        connection.execute(sa.text("UPDATE erasures SET due_at = 0 WHERE id = :id"), receipt)
    wait_for(lambda: table.tenant.get(f"erasures/{receipt['id']}")["state"] == "complete", "the last files")
    assert found.places() == set()
    assert table.ids() == [1]
