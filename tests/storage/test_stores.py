"""What every `Store` does alike."""

import random

import pytest

from catalog_store.model.errors import (
    DamagedTableError,
    InvalidInputError,
    MissingFileError,
    TooLargeError,
    UnavailableError,
)
from catalog_store.model.limits import MIB
from catalog_store.model.location import Location
from catalog_store.storage import s3
from catalog_store.storage.confined import TableFiles
from catalog_store.storage.local import LocalStore
from catalog_store.storage.profile import BucketProfile


def minio_store(minio, secret_key=None):
    return s3.S3Store(BucketProfile(minio.endpoint, None, minio.access_key, secret_key or minio.secret_key))


@pytest.fixture(scope="module", params=["files", "minio"])
def store(request):
    return LocalStore() if request.param == "files" else minio_store(request.getfixturevalue("minio"))


@pytest.fixture
def root(store, request, tmp_path):
    if isinstance(store, LocalStore):
        return Location.parse(str(tmp_path / "root"))
    return Location.parse(f"s3://{request.getfixturevalue('minio').new_bucket()}/root")


def listed(store, folder):
    return {file.location.key.removeprefix(f"{folder.key}/"): file.size for file in store.list(folder)}


@pytest.mark.parametrize("name", ["plain", "day=2025-01-01/a b+c%2F#?.parquet", "注文/größe"])
def test_a_file_is_read_under_the_very_name_that_it_was_written(store, root, name):
    store.write(root / name, b"first")
    store.write(root / name, b"second")
    assert store.read(root / name, max_bytes=6) == b"second"
    assert store.size(root / name) == 6
    assert listed(store, root) == {name: 6}


def test_an_empty_file_exists(store, root):
    store.write(root / "empty", b"")
    assert store.size(root / "empty") == 0
    with store.open(root / "empty") as stream:
        assert stream.read() == b""


@pytest.mark.parametrize("name", ["absent", "folder", "folder/file/below"])
def test_what_is_not_a_file_is_missing(store, root, name):
    store.write(root / "folder/file", b"x")
    assert store.size(root / name) is None
    with pytest.raises(MissingFileError):
        store.read(root / name, max_bytes=1)
    with pytest.raises(MissingFileError):
        store.open(root / name)


def test_a_name_too_long_to_store_is_bad_input(store, root):
    location = root / ("n" * 1100)
    for use in (lambda: store.write(location, b""), lambda: store.read(location, max_bytes=1)):
        with pytest.raises(InvalidInputError, match="too long"):
            use()


def test_a_file_over_the_limit_is_refused(store, root):
    store.write(root / "file", b"12345")
    with pytest.raises(TooLargeError, match="larger than 4 bytes"):
        store.read(root / "file", max_bytes=4)


def test_a_large_upload_is_read_from_any_position(store, root, tmp_path):
    content = random.Random(1).randbytes(9 * MIB)
    (tmp_path / "source").write_bytes(content)
    store.upload(root / "large", tmp_path / "source")
    with store.open(root / "large") as stream:
        assert stream.seek(-8, 2) == 9 * MIB - 8
        assert stream.read() == content[-8:]
        stream.seek(5)
        assert stream.read(2 * MIB) == content[5 : 5 + 2 * MIB]
        assert stream.tell() == 5 + 2 * MIB
        assert stream.read() == content[5 + 2 * MIB :]


def test_reading_a_whole_object_through_a_stream_is_one_request(minio, monkeypatch):
    store, location = minio_store(minio), Location.parse(f"s3://{minio.new_bucket()}/file")
    store.write(location, bytes(3 * MIB))
    ranges, read_range = [], store.read_range
    monkeypatch.setattr(store, "read_range", lambda *args: ranges.append(args[1:]) or read_range(*args))
    with store.open(location) as stream:
        assert len(stream.read()) == 3 * MIB
    assert ranges == [(0, 3 * MIB)]


def test_a_folder_ends_at_its_slash(store, root):
    for name in ("t/a", "t/deep/er/b", "t2/c", "t.txt"):
        store.write(root / name, b"x")
    assert listed(store, root / "t") == {"a": 1, "deep/er/b": 1}
    assert listed(store, root / "absent") == {}
    store.delete_folder(root / "t")
    store.delete_folder(root / "absent")
    assert listed(store, root) == {"t2/c": 1, "t.txt": 1}


def test_deleting_takes_any_number_of_files_gone_or_not(store, root):
    for name in ("0", "1000", "kept"):
        store.write(root / name, b"x")
    store.delete([])
    store.delete(root / str(n) for n in range(1001))
    assert listed(store, root) == {"kept": 1}


def test_a_table_reads_only_inside_its_own_folder(store, root):
    for name in ("t/mine", "t2/other"):
        store.write(root / name, b"x")
    files = TableFiles("id", store, [root / "t"])
    assert files.read(f"{root}/t/mine") == b"x"
    for path in (
        f"{root}/t2/other",
        f"{root}/t/../t2/other",
        f"{root}/t/absent",
        f"{root}/t/{'n' * 1100}",
        "mine",
    ):
        with pytest.raises(DamagedTableError):
            files.read(path)


def test_a_local_listing_and_purge_do_not_follow_links(tmp_path):
    store, root = LocalStore(), Location.parse(str(tmp_path))
    for name in ("t/mine", "other/file"):
        store.write(root / name, b"x")
    (tmp_path / "t/link").symlink_to(tmp_path / "other")
    assert listed(store, root / "t") == {"mine": 1}
    store.delete_folder(root / "t")
    assert listed(store, root) == {"other/file": 1}


@pytest.mark.parametrize("name", ["file/below", "file/far/below"])
def test_a_local_file_cannot_be_used_as_a_folder(tmp_path, name):
    store, root = LocalStore(), Location.parse(str(tmp_path))
    store.write(root / "file", b"x")
    with pytest.raises(InvalidInputError, match="is not a folder"):
        store.write(root / name, b"x")


def test_a_missing_bucket_and_wrong_keys_are_named(minio):
    with pytest.raises(UnavailableError, match="NoSuchBucket"):
        minio_store(minio).check(Location.parse("s3://absent/warehouse"))
    with pytest.raises(UnavailableError, match="SignatureDoesNotMatch"):
        minio_store(minio, "wrong").check(Location.parse(f"s3://{minio.new_bucket()}/warehouse"))
