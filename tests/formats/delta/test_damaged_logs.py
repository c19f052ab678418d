"""The errors and the two recoveries that docs/delta.md describes."""

from pathlib import Path
from unittest import mock

import pytest

from catalog_store.formats.delta.log import DeltaLog
from catalog_store.model.errors import UnavailableError
from tests.formats.delta.outside import append_with_deltalake, entry_path, ids_in_deltalake, log_folder

DAMAGE = {
    "cut short": lambda content: content[:-20],
    "empty": lambda content: b"",
    "not text": lambda content: b"\xff\x00" * 50,
    "another shape": lambda content: content.replace(b'"size":', b'"size":-'),
}


@pytest.fixture
def table(tenant):
    """The catalog has seen versions 1 and 2, each of one row."""
    table = tenant.new_table({"id": "int64"})
    for number in (1, 2):
        append_with_deltalake(table, [{"id": number}])
    assert table.get()["snapshot_id"] == "2"
    return table


def ensure_named(table, path):
    for error in (
        table.post("plan", {}, expect=409),
        table.patch("", {"properties": {"a": "b"}}, expect=409),
    ):
        assert (error["type"], str(path) in error["message"]) == ("DamagedTableException", True), error


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_new_entry_that_is_damaged_is_named_and_a_good_copy_mends_it(table, damage):
    path = entry_path(table, 3)
    append_with_deltalake(table, [{"id": 3}])
    good = path.read_bytes()
    path.write_bytes(DAMAGE[damage](good))
    ensure_named(table, path)
    assert str(path) in table.query(expect=409)["message"]
    assert (table.get()["snapshot_id"], table.get()["row_count"], len(table.files(snapshot_id="2"))) == (
        "2",
        None,
        2,
    )

    path.write_bytes(good)
    assert (table.get()["snapshot_id"], table.get()["row_count"]) == ("3", 3)


@pytest.mark.parametrize(
    "lose", [Path.unlink, lambda path: path.write_bytes(path.read_bytes().split(b"\n")[0])]
)
@pytest.mark.parametrize("later_commits", [0, 2])
def test_a_rollback_gets_past_an_entry_that_is_gone_or_lost_whole_lines(table, lose, later_commits):
    for number in range(later_commits):
        append_with_deltalake(table, [{"id": 10 + number}])
    assert len(table.files()) == 2 + later_commits
    lose(path := entry_path(table, 2))
    ensure_named(table, path)
    assert len(table.files(snapshot_id="1")) == 1

    assert table.post("rollback", {"snapshot_id": "1"})["snapshot_id"] == str(3 + later_commits)
    append_with_deltalake(table, [{"id": 4}])
    assert (ids_in_deltalake(table), table.get()["row_count"], len(table.files())) == ([1, 4], 2, 2)
    assert str(path) in table.post("plan", {"snapshot_id": "2"}, expect=409)["message"]


def test_a_rollback_gets_past_an_entry_that_was_never_whole(table):
    entry_path(table, 3).write_text('{"add": {"path": "par')
    table.post("rollback", {"snapshot_id": "2"})
    assert [snapshot["snapshot_id"] for snapshot in table.snapshots()] == ["4", "2", "1", "0"]
    assert (ids_in_deltalake(table), len(table.files())) == ([1, 2], 2)


def test_a_rollback_whose_checkpoint_fails_says_to_roll_back_again(table):
    entry_path(table, 3).write_text('{"add": {"path": "par')
    with mock.patch.object(DeltaLog, "write_checkpoint", side_effect=UnavailableError("Storage is down.")):
        assert "Roll back again" in table.post("rollback", {"snapshot_id": "2"}, expect=409)["message"]
    table.post("rollback", {"snapshot_id": "2"})
    assert (ids_in_deltalake(table), len(table.files())) == ([1, 2], 2)


def test_a_damaged_checkpoint_is_passed_over_while_the_entries_remain(table):
    for number in range(3, 12):
        table.patch("", {"properties": {"n": str(number)}})
    (checkpoint,) = log_folder(table).glob("*.parquet")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    assert len(table.files()) == 2
    entry_path(table, 0).unlink()
    ensure_named(table, checkpoint)


def test_a_rollback_to_files_that_are_gone_changes_nothing(table):
    gone = table.files()[1]["path"]
    table.post("rollback", {"snapshot_id": "1"})
    Path(gone.removeprefix("file://")).unlink()
    assert gone in table.post("rollback", {"snapshot_id": "2"}, expect=409)["message"]
    assert table.get()["snapshot_id"] == "3"
