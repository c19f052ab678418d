"""The backup and the restore of docs/operations.md."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from catalog_store.model.errors import SetupError
from tests.support.client import Tenant
from tests.support.servers import LAKEWARD
from tests.support.services import find_program
from tests.support.tables import ID, append


def ids(table):
    return sorted(table.tenant.pyiceberg().load_table(("db", table.name)).scan().to_arrow()["id"].to_pylist())


def at(api, table):
    """The same principal and table, on another server."""
    old = table.tenant
    return Tenant(api.url, old.name, {"client_id": old.client_id, "client_secret": old.token}).table(
        table.name
    )


def history(api):
    table = api.operator.new_tenant().new_table(ID)
    append(table, [1]), append(table, [2])
    return table, (table.get(), table.snapshots(), table.tenant.get("audit"))


def test_a_postgres_dump_restores_the_catalog_and_later_commits_can_be_adopted(
    new_api, postgres, minio, tmp_path
):
    programs, dump = Path(find_program("initdb")).resolve().parent, tmp_path / "catalog.dump"
    settings = minio.new_warehouse() | {"LAKEWARD_DATABASE_URL": (lost := postgres.new_database())}
    table, before = history(new_api(settings))
    subprocess.run([programs / "pg_dump", "--format=custom", "--file", dump, lost], check=True)
    append(table, [3])

    settings["LAKEWARD_DATABASE_URL"] = empty = postgres.new_database()
    subprocess.run([programs / "pg_restore", "--no-owner", "--dbname", empty, dump], check=True)
    with pytest.raises(SetupError, match="restored or copied .* `lakeward db adopt`"):
        new_api(settings)
    subprocess.run([LAKEWARD, "db", "adopt", "--data-dir", tmp_path], env=os.environ | settings, check=True)
    table = at(new_api(settings), table)
    assert (table.get(), table.snapshots(), table.tenant.get("audit")) == before
    assert ids(table) == [1, 2]

    table.delete()
    table.tenant.post("namespaces/db/register", {"name": table.name, "location": before[0]["location"]})
    append(table, [4])
    assert ids(table) == [1, 2, 3, 4]


def test_a_copy_of_a_running_servers_data_directory_restores_it(new_api, tmp_path):
    (home := tmp_path / "home").mkdir()
    table, before = history(api := new_api(folder=home))
    (backup := tmp_path / "backup").mkdir()
    with closing(sqlite3.connect(home / "data/catalog.db")) as database:
        database.execute("VACUUM INTO ?", [str(backup / "catalog.db")])
    shutil.copytree(home / "data", backup, ignore=shutil.ignore_patterns("catalog.db*"), dirs_exist_ok=True)
    api.stop()
    shutil.rmtree(home / "data")

    shutil.copytree(backup, home / "data")
    table = at(new_api(folder=home), table)
    assert (table.get(), table.snapshots(), table.tenant.get("audit")) == before
    append(table, [3])
    assert ids(table) == [1, 2, 3]
