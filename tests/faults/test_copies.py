"""A catalog that has been copied or moved does not start, since it would delete the original's files."""

import os
import shutil
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from app.cli import serve
from catalog_store.model.errors import SetupError
from catalog_store.settings import Settings
from tests.support.client import Tenant
from tests.support.servers import LAKEWARD
from tests.support.tables import ID, append, read_ids

pytestmark = pytest.mark.long


@pytest.fixture
def install(new_api, tmp_path):
    """Makes an installation in `old`, with a row, and returns what reads that row from another server."""

    def make(environment=None):
        api = new_api(environment, tmp_path / "old")
        table = api.operator.new_tenant().new_table(ID)
        append(table, [1])
        api.stop()
        credential = {"client_id": table.tenant.client_id, "client_secret": table.token}
        return lambda other: read_ids(Tenant(other.url, table.tenant.name, credential).table(table.name))

    return make


def adopt(folder, **settings):
    serve.adopt(Settings(data_dir=folder / "data", **settings))


@pytest.mark.parametrize(
    "command", [["serve", "--port", "0", "--no-worker"], ["worker"], ["db", "upgrade"]], ids=" ".join
)
def test_no_command_opens_a_copy(install, tmp_path, command):
    install()
    shutil.copytree(tmp_path / "old", tmp_path / "new")

    ended = subprocess.run(
        ["timeout", "60", LAKEWARD, *command, "--data-dir", tmp_path / "new/data"],
        capture_output=True,
        text=True,
    )

    [complaint] = ended.stderr.splitlines()
    assert ended.returncode == 1
    assert complaint.startswith(f"{tmp_path}/new/data/catalog.db is a copy of {tmp_path}/old/data/catalog.db")
    assert "use the original" in complaint


@pytest.mark.parametrize("copy", [shutil.copy2, os.link], ids=["files", "hard links"])
@pytest.mark.parametrize("shared", [False, True], ids=["own warehouse", "shared warehouse"])
def test_a_copy_neither_starts_nor_can_be_adopted(install, new_api, tmp_path, shared, copy):
    settings = {"warehouse": str(tmp_path / "lake")} if shared else {}
    environment = {f"LAKEWARD_{name.upper()}": value for name, value in settings.items()}
    read = install(environment)
    shutil.copytree(tmp_path / "old", tmp_path / "new", copy_function=copy)

    with pytest.raises(SetupError, match="is a copy of"):
        new_api(environment, tmp_path / "new")
    with pytest.raises(SetupError, match="is a copy of"):
        adopt(tmp_path / "new", **settings)
    assert read(new_api(environment, tmp_path / "old")) == [1]


def test_a_moved_directory_starts_once_a_link_leads_to_it(install, new_api, tmp_path):
    read = install()
    (tmp_path / "old").rename(tmp_path / "new")
    with pytest.raises(SetupError, match="old/data/warehouse, which is not there: move .* symbolic link"):
        new_api(folder=tmp_path / "new")
    with pytest.raises(SetupError, match="which is not there"):
        adopt(tmp_path / "new")

    (tmp_path / "old").symlink_to(tmp_path / "new")

    assert read(new_api(folder=tmp_path / "new")) == read(new_api(folder=tmp_path / "old")) == [1]


def test_a_database_that_moved_without_its_warehouse_can_be_adopted(install, new_api, tmp_path):
    environment = {"LAKEWARD_WAREHOUSE": str(tmp_path / "lake")}
    read = install(environment)
    (tmp_path / "old").rename(tmp_path / "new")
    with pytest.raises(SetupError, match="was made at .* `lakeward db adopt`"):
        new_api(environment, tmp_path / "new")

    command = [LAKEWARD, "db", "adopt", "--data-dir", tmp_path / "new/data"]
    subprocess.run(command, env=os.environ | environment, check=True)

    assert read(new_api(environment, tmp_path / "new")) == [1]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_another_warehouse_is_refused_until_it_is_adopted(request, install, new_api, tmp_path, database):
    url = request.getfixturevalue("postgres").new_database() if database == "postgres" else None
    environment = {"LAKEWARD_DATABASE_URL": url or ""}
    read = install(environment)
    shutil.copytree(tmp_path / "old/data/warehouse", tmp_path / "lake")
    changed = environment | {"LAKEWARD_WAREHOUSE": str(tmp_path / "lake")}
    with pytest.raises(SetupError, match="files in .*/old/data/warehouse: set LAKEWARD_WAREHOUSE to that"):
        new_api(changed, tmp_path / "old")

    adopt(tmp_path / "old", warehouse=str(tmp_path / "lake"), database_url=url)

    api = new_api(changed, tmp_path / "old")
    assert read(api) == [1]
    assert api.operator.new_tenant().get()["location"].startswith(f"file://{tmp_path}/lake/")
    with pytest.raises(SetupError, match="files in .*/lake: set"):
        new_api(environment, tmp_path / "old")


def test_a_directory_of_the_first_release_is_refused_elsewhere_and_left_as_it_was(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "releases/0.1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")

    with pytest.raises(SetupError, match="lakeward-release/data/"):
        serve.migrate(Settings(data_dir=tmp_path / "data"))

    with closing(sqlite3.connect(tmp_path / "data/catalog.db")) as database:
        assert database.execute("SELECT * FROM alembic_version").fetchall() == [("0005",)]
