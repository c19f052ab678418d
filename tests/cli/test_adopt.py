"""Moving in from a catalog that is not Lakeward: PyIceberg's own, in SQLite."""

import json
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

from tests.cli.commands import Commands
from tests.support.tables import read_ids, stored_rows

ROWS = pa.table({"id": [1, 2]})


class Move:
    def __init__(self, api, folder):
        self.warehouse = folder / "old"
        self.uri = f"sqlite:///{folder}/old.db"
        self.old = SqlCatalog("prod", uri=self.uri, warehouse=self.warehouse.as_uri())
        self.tenant = api.operator.new_tenant(allowed_locations=[str(self.warehouse)])
        self.lakeward = Commands(self.tenant)

    def new_table(self, name, **options):
        self.old.create_namespace_if_not_exists(name.rpartition(".")[0])
        (table := self.old.create_table(name, ROWS.schema, **options)).append(ROWS)
        return table

    def adopt(self, *options, exit_code=0):
        arguments = ("tenant", "adopt", self.tenant.name, "--from-catalog", self.uri, "--json", *options)
        result = self.lakeward(*arguments, "--catalog-name", "prod", exit_code=exit_code)
        assert "must stop writing" in result.stderr
        self.notes = {one["table"]: one["note"] for one in json.loads(result.stdout)}
        return {f"{one['namespace']}.{one['table']}": one["status"] for one in json.loads(result.stdout)}


@pytest.fixture
def move(local_api, tmp_path):
    return Move(local_api, tmp_path)


def test_a_dry_run_changes_nothing_and_then_each_table_is_adopted_or_its_reason_given(
    local_api, move, tmp_path
):
    move.new_table("sales.orders")
    move.new_table("sales.eu.tuned", properties={"s3.region": "eu-west-1", "owner": "ann"})
    move.new_table("sales.away", location=(tmp_path / "elsewhere").as_uri())
    Path(move.new_table("db.broken").metadata_location.removeprefix("file://")).unlink()
    left = {"sales.away": "refused", "db.broken": "unreadable"}
    before = stored_rows(local_api), sorted(move.warehouse.rglob("*"))
    dry = move.adopt("--dry-run", "--omit-refused-properties", exit_code=1)
    assert dry == left | {"sales.orders": "would register", "sales.eu.tuned": "would register"}
    assert (stored_rows(local_api), sorted(move.warehouse.rglob("*"))) == before

    assert move.adopt(exit_code=1) == left | {"sales.orders": "registered", "sales.eu.tuned": "refused"}
    assert "s3.region" in move.notes["tuned"]
    again = move.adopt("--omit-refused-properties", exit_code=1)
    assert again == left | {"sales.orders": "already here", "sales.eu.tuned": "registered"}
    assert read_ids(move.tenant.table("orders", "sales")) == [1, 2]
    tuned = move.tenant.pyiceberg().load_table("sales.eu.tuned")
    assert tuned.properties == {"owner": "ann"}
    assert json.loads(Path(tuned.metadata_location.removeprefix("file://")).read_text())["properties"] == {
        "owner": "ann"
    }
    tuned.append(ROWS)
    assert len(tuned.scan().to_arrow()) == 4
    assert "s3.region" in move.old.load_table("sales.eu.tuned").properties
    # Whatever has been written or has expired here since.
    tuned.maintenance.expire_snapshots().by_id(tuned.snapshots()[0].snapshot_id).commit()
    assert move.adopt(exit_code=1) == left | dict.fromkeys(("sales.orders", "sales.eu.tuned"), "already here")


def test_a_table_that_the_old_catalog_went_on_writing_is_named_and_can_be_taken_again(move):
    table = move.new_table("db.t")
    assert move.adopt() == {"db.t": "registered"}
    table.append(pa.table({"id": [3]}))
    assert move.adopt(exit_code=1) == {"db.t": "diverged"}
    assert "adopt again" in move.notes["t"]
    move.tenant.table("t").delete()
    assert move.adopt() == {"db.t": "registered"}
    assert read_ids(move.tenant.table("t")) == [1, 2, 3]


def test_a_table_that_changed_on_both_sides_is_not_to_be_dropped(move):
    table = move.new_table("db.t")
    move.adopt()
    move.tenant.pyiceberg().load_table("db.t").append(ROWS)
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "kept").commit()
    assert move.adopt(exit_code=1) == {"db.t": "diverged"}
    assert "would lose that" in move.notes["t"]


def test_a_dry_run_knows_what_its_tables_would_take_from_each_other(local_api, move):
    outer = move.new_table("db.a")
    move.new_table("db.b", location=f"{outer.location()}/inner")
    move.new_table("db.c")
    move.new_table("db.d")
    local_api.operator.put(move.tenant.base, {"quota": {"max_tables": 2}})
    dry = move.adopt("--dry-run", exit_code=1)
    assert list(dry.values()) == ["would register", "refused"] * 2
    assert list(move.adopt(exit_code=1).values()) == ["registered", "refused"] * 2


def test_a_catalog_that_shows_no_table_is_an_error(move):
    move.new_table("db.t")
    result = move.lakeward("tenant", "adopt", move.tenant.name, "--from-catalog", move.uri, exit_code=1)
    assert "needs its own --catalog-name" in result.stderr


def test_a_catalog_that_cannot_be_read_is_an_error(move):
    result = move.lakeward(
        "tenant", "adopt", move.tenant.name, "--from-catalog", move.tenant.url, exit_code=1
    )
    assert "The catalog cannot be read" in result.stderr


def test_one_table_of_either_format_is_registered_with_its_namespace(move):
    write_deltalake(move.warehouse / "d", ROWS)
    iceberg = move.new_table("db.i", properties={"s3.region": "x"}).location()
    for name, location, *options in (
        ("d", move.warehouse / "d", "--format", "delta"),
        ("i", iceberg, "--omit-property", "s3.region"),
    ):
        arguments = ("table", "register", f"{move.tenant.name}.new_{name}.{name}", location, *options)
        assert move.lakeward.json(*arguments, "--dry-run")["row_count"] == 2
        move.tenant.get(f"namespaces/new_{name}", expect=404)
        move.lakeward(*arguments)
        assert move.tenant.table(name, f"new_{name}").get()["row_count"] == 2
        assert "already exists" in move.lakeward(*arguments, "--dry-run", exit_code=1).stderr
