"""Two copies of a catalog that look alike in every way delete no files, until the operator adopts one."""

import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event
from unittest import mock

import pytest

from app.cli import marking, serve
from catalog_store.catalog import warehouse_mark
from catalog_store.catalog.warehouse_mark import Standing, WarehouseMark
from catalog_store.db import installation
from catalog_store.model.clock import DAY_MS, now_ms
from catalog_store.model.errors import SetupError, UnavailableError
from catalog_store.storage.local import LocalStore
from tests.maintenance.checkpoints import checkpoint, old_delta_table
from tests.maintenance.vacuums import Folder, vacuum
from tests.support.client import Tenant
from tests.support.servers import LAKEWARD
from tests.support.services import wait_for
from tests.support.tables import ID, append, read_ids, run_purges


def mark_of(api):
    return WarehouseMark(api.catalog.resources)


def storage_check(api):
    return api.operator.get("/health")["checks"]["storage"]


def at(api, table):
    old = table.tenant
    credential = {"client_id": old.client_id, "client_secret": old.token}
    return Tenant(api.url, old.name, credential).table(table.name)


def set_properties(table, properties):
    table.v1.post("", {"requirements": [], "updates": [{"action": "set-properties", "updates": properties}]})


@pytest.fixture
def environment(tmp_path):
    return {"LAKEWARD_WAREHOUSE": str(tmp_path / "lake")}


@pytest.fixture
def original(new_api, environment):
    return new_api(environment)


@pytest.fixture
def table(original):
    made = original.operator.new_tenant().new_table(ID)
    append(made, [1])
    return made


@pytest.fixture
def make_clone(new_api, original, environment, tmp_path):
    """Copies the database as a disk's image would, which finds it at the path that it has on record."""

    def make():
        file = tmp_path / "clone/data/catalog.db"
        shutil.copytree(original.folder / "data", file.parent, ignore=shutil.ignore_patterns("catalog.db*"))
        with closing(sqlite3.connect(original.folder / "data/catalog.db")) as database:
            database.execute("VACUUM INTO ?", [str(file)])
        with closing(sqlite3.connect(file)) as database, database:
            database.execute(
                "UPDATE installation SET value = ? WHERE name = ?", [str(file), installation.DATABASE_FILE]
            )
        return new_api(environment, tmp_path / "clone")

    return make


@pytest.mark.parametrize("has_marked", [True, False], ids=["clone", "copy from before the first mark"])
def test_a_clone_neither_vacuums_nor_purges_the_originals_files(original, table, make_clone, has_marked):
    if has_marked:
        mark_of(original).advance()
    clone = make_clone()
    mark_of(original).advance()
    append(table, [2])
    files = Folder(original, table).files()

    refusal = vacuum(clone, at(clone, table), expect=503)
    at(clone, table).delete(params={"purge": True})
    clone.catalog.cleanup.expire(now_ms() + 100 * DAY_MS)
    with pytest.raises(UnavailableError, match="another copy"):
        run_purges(clone)
    clone.operator.delete(f"{table.tenant.base}?cascade=true&purge=true")
    clone.catalog.cleanup.expire(now_ms() + 100 * DAY_MS)
    with pytest.raises(UnavailableError, match="another copy"):
        run_purges(clone)

    assert "`lakeward db adopt`" in refusal["message"]
    assert Folder(original, table).files() == files
    assert read_ids(table) == [1, 2]


def test_a_clone_that_marks_first_deletes_nothing_once_the_original_has_noticed(original, table, make_clone):
    mark_of(original).advance()
    clone = make_clone()
    assert mark_of(clone).advance() == Standing.ALONE
    append(table, [2])

    assert mark_of(original).advance() == Standing.BEHIND
    vacuum(clone, at(clone, table), expect=503)
    assert mark_of(clone).advance() == Standing.DISPUTED
    assert all("another copy" in storage_check(api) for api in (original, clone))

    serve.adopt(original.catalog.settings)
    assert storage_check(original) == "ok"
    assert vacuum(original, table)["snapshots_expired"] == 1
    assert read_ids(table) == [1, 2]
    # One that has not been stopped after all is noticed again.
    assert (mark_of(clone).advance(), mark_of(original).advance()) == (Standing.BEHIND, Standing.DISPUTED)


def test_a_clone_leaves_the_originals_uploads_and_metadata_files(original, table, make_clone, tmp_path):
    short_log = {
        "write.metadata.delete-after-commit.enabled": "true",
        "write.metadata.previous-versions-max": "1",
    }
    set_properties(table, short_log)
    job = table.write([{"id": 2}], expect=202, wait=0)
    clone = make_clone()
    mark_of(original).advance()
    assert mark_of(clone).advance() == Standing.BEHIND
    files = set((tmp_path / "lake").rglob("*"))

    at(clone, table).tenant.delete(f"jobs/{job['id']}")
    clone.catalog.cleanup.clean_jobs(now_ms())
    for number in "12":
        set_properties(at(clone, table), {"commit": number})

    assert files <= set((tmp_path / "lake").rglob("*"))


def test_a_checkpoint_in_a_dispute_deletes_nothing_and_ends(original, make_clone):
    table = old_delta_table(original.operator.new_tenant())
    clone = make_clone()
    mark_of(original).advance()
    mark_of(clone).advance()

    assert checkpoint(original, table, keep_versions=1)["metadata_files_deleted"] == 0
    serve.adopt(original.catalog.settings)
    assert checkpoint(original, table, keep_versions=1)["metadata_files_deleted"] > 0


def test_a_clone_that_is_behind_does_not_start(original, make_clone, environment, monkeypatch):
    mark_of(original).advance()
    clone = make_clone()
    with marking.keeping_mark(original.catalog.settings):
        monkeypatch.setenv("LAKEWARD_WAREHOUSE", environment["LAKEWARD_WAREHOUSE"])
        arguments = [
            "timeout",
            "60",
            LAKEWARD,
            "serve",
            "--port",
            "0",
            "--no-worker",
            "--data-dir",
            clone.folder / "data",
        ]
        ended = subprocess.run(arguments, capture_output=True, text=True)

    assert ended.returncode == 1
    assert ended.stderr.splitlines()[-1].startswith("Another copy of this catalog has used")


def test_a_restored_backup_starts_once_it_is_adopted(original, make_clone):
    mark_of(original).advance()
    restored = make_clone()
    mark_of(original).advance()
    with (
        pytest.raises(SetupError, match="backed up.*`lakeward db adopt`"),
        marking.keeping_mark(restored.catalog.settings),
    ):
        pass

    serve.adopt(restored.catalog.settings)

    with marking.keeping_mark(restored.catalog.settings):
        assert storage_check(restored) == "ok"


def test_a_running_server_keeps_moving_the_mark(original, tmp_path, monkeypatch):
    monkeypatch.setattr(marking, "_EVERY_SECONDS", 0.01)
    with marking.keeping_mark(original.catalog.settings):
        [file] = (tmp_path / "lake").rglob("mark")
        first = file.read_text()
        wait_for(lambda: file.read_text() != first, "a new mark")


def test_servers_of_one_database_and_unrelated_catalogs_never_trip_it(new_api, postgres, minio):
    warehouse = minio.new_warehouse()
    shared = warehouse | {"LAKEWARD_DATABASE_URL": postgres.new_database()}
    marks = [mark_of(new_api(environment)) for environment in (shared, shared, warehouse)]
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(WarehouseMark.advance, marks * 20)) == {Standing.ALONE}


def test_marks_that_were_recorded_and_never_written_do_not_trip_it(original):
    mark = mark_of(original)
    mark.advance()
    with (
        mock.patch.object(LocalStore, "write", side_effect=UnavailableError("The disk failed.")),
        mock.patch.object(warehouse_mark, "_MARKS_REMEMBERED", 2),
    ):
        for _ in range(5):
            with pytest.raises(UnavailableError):
                mark.advance()
    assert mark.advance() == Standing.ALONE


def test_storage_that_hangs_does_not_keep_a_server_from_starting(original, monkeypatch):
    monkeypatch.setattr(marking, "_START_WAIT_SECONDS", 0.05)
    answered = Event()
    with mock.patch.object(WarehouseMark, "advance", lambda *_, **__: answered.wait()):
        with marking.keeping_mark(original.catalog.settings):
            assert original.operator.get("/health")["checks"]["database"] == "ok"
        answered.set()
