"""Local files are on the disk, with the folders that lead to them, before anything relies on them."""

import pytest

from catalog_store.model.location import Location
from catalog_store.storage import fsync
from catalog_store.storage.local import LocalStore
from tests.support.fsyncs import record_fsyncs


@pytest.fixture
def synced(monkeypatch):
    return record_fsyncs(monkeypatch)


def at(path):
    return Location.parse(str(path))


def test_sync_reaches_files_their_checksums_and_every_folder_above_them(tmp_path, synced):
    folder = tmp_path / "data/day=1"
    folder.mkdir(parents=True)
    files = [folder / "a.parquet", folder / ".a.parquet.crc", folder / ("b" * 255)]
    for file in files:
        file.write_bytes(b"rows")

    LocalStore().sync([at(files[0]), at(files[2]), at(tmp_path / "no/such/file")])

    assert {*files, folder, folder.parent, tmp_path} <= set(synced)
    assert len(synced) == len(set(synced))


def test_a_write_syncs_the_folders_that_it_makes(tmp_path, synced):
    LocalStore().write(at(tmp_path / "table/metadata/1.json"), b"{}")

    assert {tmp_path / "table/metadata", tmp_path / "table", tmp_path} <= set(synced)


def test_a_folder_is_synced_again_only_if_it_has_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(fsync, "_SETTLED_NS", -1)
    store = LocalStore()
    store.write(at(tmp_path / "table/1.json"), b"{}")
    monkeypatch.undo()
    synced = record_fsyncs(monkeypatch)
    before = (tmp_path / "table").stat().st_ctime_ns
    while (tmp_path / "table").stat().st_ctime_ns == before:
        (tmp_path / "table").touch()

    store.write(at(tmp_path / "table/2.json"), b"{}")

    assert tmp_path / "table" in synced
    assert tmp_path not in synced
