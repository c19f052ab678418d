"""On a full disk a write is refused and not stored, /health says so, and all is well once there is room."""

import os
import random
import shutil
import sys
import tempfile
from contextlib import ExitStack
from io import FileIO, TextIOWrapper
from pathlib import Path

import pytest
import sqlalchemy as sa

from catalog_store.logs import configure_logs
from tests.capture.senders import Sender, insert
from tests.support.client import SPARK_ONLY, Client
from tests.support.disks import filled, small_disk
from tests.support.servers import Server
from tests.support.services import wait_for
from tests.support.tables import ID, ID_COLUMNS, append, names, read_ids, stored_rows

pytestmark = pytest.mark.long

NOISE = random.Random(0).randbytes(20_000).hex()


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk") as folder:
        yield folder


def health(api):
    return Client(api.url, None).get("/health", expect=200)["checks"]


def set_property(table, expect, value="1"):
    update = {"action": "set-properties", "updates": {"p": value}}
    return table.v1.post("", {"requirements": [], "updates": [update]}, expect=expect)


def assert_full(error, place):
    assert error["type"] == "StorageFullException"
    assert f"{place} is full, so this was not stored" in error["message"]


def files_under(folder):
    return {path for path in folder.rglob("*") if path.is_file() and path.name != "filler"}


def test_the_databases_disk(new_api, disk):
    api = new_api({"LAKEWARD_DATABASE_URL": f"sqlite:///{disk}/catalog.db"})
    tenant = api.operator.new_tenant()
    table = tenant.new_table(ID)
    append(table, [1])
    before = (stored_rows(api), files_under(api.folder))

    with filled(disk):
        assert health(api)["database"] == "the database's disk is full"
        for error in (
            tenant.post("namespaces", {"name": "n"}, expect=503),
            tenant.post("namespaces/db/tables", {"name": "n", "columns": ID_COLUMNS}, expect=503),
            tenant.post(
                "namespaces/db/tables", {"name": "n", "columns": ID_COLUMNS, "format": "delta"}, expect=503
            ),
            set_property(table, 503),
            table.write([{"id": 2}], wait=0, expect=503),
            Sender(tenant).send(insert(1, 1), expect=503),
        ):
            assert_full(error, "the catalog's database")
        assert table.get()["snapshot_id"]
        assert (stored_rows(api), files_under(api.folder)) == before

    assert health(api)["database"] == "ok"
    append(table, [2])
    assert read_ids(table) == [1, 2]


def test_a_database_at_its_page_limit(new_api):
    """SQLite answers as on a full disk, and this needs no right to mount one."""
    api = new_api({"LAKEWARD_DATABASE_POOL_SIZE": "1"})
    table = api.operator.new_tenant().new_table(ID)

    def limit_pages(count):
        with api.catalog.resources.database.read() as connection:
            connection.exec_driver_sql(f"PRAGMA max_page_count = {count}")

    limit_pages(1)
    assert_full(set_property(table, 503, NOISE), "the catalog's database")
    assert health(api)["database"] == "the database's disk is full"
    assert "p" not in table.get()["properties"]

    limit_pages(1_000_000)
    assert health(api)["database"] == "ok"
    set_property(table, 200, NOISE)


def test_a_full_tablespace_in_postgres(new_api, postgres):
    folder = Path(tempfile.mkdtemp(prefix="lakeward-tablespace-"))
    folder.chmod(0o755)
    url = postgres.new_database()
    api = new_api({"LAKEWARD_DATABASE_URL": url})
    table = api.operator.new_tenant().new_table(ID)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        disk = stack.enter_context(small_disk(folder / "disk"))
        connection = stack.enter_context(api.catalog.resources.database.read())
        data = Path(connection.scalar(sa.text("SHOW data_directory"))).stat()
        os.chown(disk, data.st_uid, data.st_gid)
        connection.exec_driver_sql(f"CREATE TABLESPACE small LOCATION '{disk}'")
        stack.callback(connection.exec_driver_sql, "DROP TABLESPACE small")
        for name in ("entries", "installation"):
            connection.exec_driver_sql(f"ALTER TABLE {name} SET TABLESPACE small")
            stack.callback(connection.exec_driver_sql, f"ALTER TABLE {name} SET TABLESPACE pg_default")

        with filled(disk):
            assert_full(set_property(table, 503, NOISE), "the catalog's database")
            assert health(api)["database"] == "the database's disk is full"
            assert "p" not in table.get()["properties"]

        assert health(api)["database"] == "ok"
        set_property(table, 200, NOISE)


def test_the_warehouses_disk(new_api, disk):
    api = new_api({"LAKEWARD_WAREHOUSE": str(disk)})
    tenant = api.operator.new_tenant()
    # Or so small an upload would wait in the database.
    table = tenant.new_table(ID, properties=SPARK_ONLY)
    append(table, [1])
    delta = api.operator.new_tenant(table_format="delta").new_table(ID)
    before = files_under(disk)

    with filled(disk):
        assert health(api)["storage"] == "the warehouse's disk is full"
        for error in (
            tenant.post("namespaces/db/tables", {"name": "n", "columns": ID_COLUMNS}, expect=503),
            tenant.post(
                "namespaces/db/tables", {"name": "n", "columns": ID_COLUMNS, "format": "delta"}, expect=503
            ),
            set_property(table, 503),
            table.write([{"id": 2}], wait=0, expect=503),
            delta.patch("schema", {"add": [{"name": "more", "type": "date"}]}, expect=503),
        ):
            assert_full(error, "the tables' files")
        assert files_under(disk) == before
        assert names(tenant.get("namespaces/db/tables")) == [table.name]
        assert tenant.get("jobs")["items"] == []
        assert read_ids(table) == [1]

    assert health(api)["storage"] == "ok"
    assert [column["name"] for column in delta.get()["columns"]] == ["id"]
    table.write([{"id": 2}], wait=0, expect=202)


@pytest.mark.exhaustive
def test_a_job_that_finds_the_warehouse_full_waits_for_room(tmp_path, disk):
    server = Server(tmp_path, {"LAKEWARD_WAREHOUSE": str(disk), "LAKEWARD_MAINTENANCE_JOBS": "0"})
    try:
        for table_format in ("iceberg", "delta"):
            table = server.operator.new_tenant(table_format=table_format).new_table(ID)
            table.write([{"id": 1}, {"id": 2}])
            # Or deleting it would make room.
            uploads = disk / table.tenant.get()["id"] / "_jobs"
            wait_for(lambda: not any(uploads.glob("*")), "the upload to be deleted")  # noqa: B023
            with filled(disk):
                job = table.post("rows/update?wait=0", {"filter": {"id": 2}, "set": {"id": 3}}, expect=202)
                path = f"jobs/{job['id']}"
                error = wait_for(lambda: table.tenant.get(path)["error"], "the first attempt", seconds=200)  # noqa: B023
                assert error["type"] == "StorageFullException"

            assert table.tenant.get(f"{path}/result")["rows_updated"] == 1
            assert table.ids() == [1, 3]
    finally:
        server.stop()


def test_the_temporary_folders_disk(tmp_path, disk):
    """Under gunicorn, whose metrics are in that folder too."""
    server = Server(tmp_path, {"TMPDIR": str(disk)}, ["--no-worker", "--workers", "1"])
    try:
        tenant = server.operator.new_tenant()
        table = tenant.new_table({"text": "string"})
        processes = server.descendants()
        with filled(disk):
            assert health(server)["storage"] == "the temporary folder's disk is full"
            assert_full(table.write([{"text": NOISE}], wait=0, expect=503), "the server's temporary folder")
            # Each is a new series of metrics.
            for path in ("", "snapshots", "refs", "schemas", "health", "maintenance", "consumers"):
                assert table.send("GET", path).status_code < 500
            set_property(table, 200)
            assert tenant.get("jobs")["items"] == []

        assert health(server)["storage"] == "ok"
        table.write([{"text": NOISE}], wait=0, expect=202)
        assert server.descendants() == processes
    finally:
        server.stop()


def test_a_log_that_cannot_be_written_changes_no_answer(local_api, monkeypatch):
    tenant = local_api.operator.new_tenant()
    with TextIOWrapper(FileIO("/dev/full", "w"), write_through=True) as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", full)
        configure_logs("info")
        try:
            tenant.post("namespaces", {"name": "n"}, expect=201)
        finally:
            patch.undo()
            configure_logs("warning")
