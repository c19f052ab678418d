"""How much room a table's metadata files take, when it is written often."""

import pytest

from catalog_store.catalog.changes import Edit
from catalog_store.db import installation
from catalog_store.formats.iceberg import metadata_log
from catalog_store.formats.iceberg.commit.apply import update_table
from catalog_store.jobs.private_tables import TARGET, job_table
from catalog_store.model.clock import now_ms
from catalog_store.model.location import Location
from catalog_store.model.records import Kind, Lane
from tests.iceberg.bodies import append_to
from tests.maintenance.tables import COLUMNS, snapshot_ids
from tests.maintenance.vacuums import Folder
from tests.support.tables import table_at

BUDGET = 70_000


@pytest.fixture
def no_budget(monkeypatch):
    monkeypatch.setattr(metadata_log, "_BUDGET_BYTES", 1)


def commit_as_job(api, submit, times):
    """Does the worker's part of so many jobs, each of which adds a snapshot."""

    def transform(loaded):
        document = loaded.document.parsed
        return update_table(
            document, append_to(document, loaded.tabular.version + 1)["updates"], now_ms=now_ms()
        )

    for _ in range(times):
        submit()
        claim = api.catalog.job_queue.claim(Lane.WRITE)
        edit = Edit(job_table(TARGET), Kind.TABLE, transform, files_are_durable=True)
        api.catalog.commits.commit(claim.scope, [edit], "table.commit")
        api.catalog.job_queue.succeed(claim, {})


def write(api, table, times):
    commit_as_job(api, lambda: table.write([{"id": 1}], wait=0, expect=202), times)


def sizes(api, table):
    folder = Folder(api, table)
    return {path: folder.store.size(Location.parse(path)) for path in folder.files()}


def test_frequent_writes_keep_the_files_within_a_budget_and_lose_no_snapshot(any_api, monkeypatch):
    monkeypatch.setattr(metadata_log, "_BUDGET_BYTES", BUDGET)
    table = any_api.tenant.new_table(COLUMNS)
    write(any_api, table, 14)

    stored = sizes(any_api, table)
    loaded = table.v1.get()
    logged = [entry["metadata-file"] for entry in loaded["metadata"]["metadata-log"]]
    assert set(stored) == {loaded["metadata-location"], *logged}
    assert 5 < len(logged) < 14
    assert sum(stored[path] for path in logged) <= BUDGET
    assert len(snapshot_ids(table)) == 14


def test_five_files_stay_however_large_they_are(api, no_budget):
    table = api.tenant.new_table(COLUMNS)
    write(api, table, 7)
    assert len(sizes(api, table)) == 1 + 5


@pytest.mark.parametrize(
    ("properties", "checkpoint"),
    [
        ({"gc.enabled": "false"}, {}),
        ({"write.metadata.previous-versions-max": "50"}, {}),
        ({"write.metadata.delete-after-commit.enabled": "false"}, {}),
        ({}, {"enabled": False}),
        ({}, {"keep_versions": 50}),
    ],
)
def test_a_table_or_a_policy_that_says_what_to_keep_is_obeyed(api, no_budget, properties, checkpoint):
    api.tenant.put("maintenance", {"checkpoint": checkpoint})
    table = api.tenant.new_table(COLUMNS, properties=properties)
    write(api, table, 7)
    assert len(sizes(api, table)) == 1 + 7


def test_a_table_in_a_folder_that_we_did_not_make_keeps_its_files(api, no_budget):
    table = table_at(api.tenant, f"{api.tenant.get()['location']}/chosen")
    write(api, table, 7)
    assert len(sizes(api, table)) == 1 + 7


def test_only_a_write_of_rows_deletes_files(api, no_budget):
    table = api.tenant.new_table(COLUMNS)
    for n in range(6):
        table.patch("", {"properties": {"n": str(n)}})
    commit_as_job(api, lambda: table.post("compact?wait=0", {}, expect=202), 1)
    assert len(sizes(api, table)) == 1 + 7


def test_no_file_is_deleted_while_another_copy_of_the_catalog_may_name_it(new_api, no_budget):
    api = new_api()
    table = api.operator.new_tenant().new_table(COLUMNS)
    with api.catalog.resources.database.write() as connection:
        installation.write(connection, installation.CONTESTED, "disputed")
    write(api, table, 7)
    assert len(sizes(api, table)) == 1 + 7
