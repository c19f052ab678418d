"""On local files, whatever a commit or an upload names is synced before the database records it."""

import pyarrow as pa
import pytest
from pyiceberg.catalog.rest import RestCatalog

from catalog_store.jobs.private_tables import TARGET, job_table
from catalog_store.model.access import Permission
from catalog_store.model.location import Location
from catalog_store.model.records import Kind, Lane
from catalog_store.storage.local import LocalStore, local_path
from tests.support.client import SPARK_ONLY
from tests.support.fsyncs import record_fsyncs
from tests.support.shared_jobs import SharedJobs
from tests.support.tables import ID, append


@pytest.fixture
def synced(monkeypatch):
    return record_fsyncs(monkeypatch)


def folder_of(resource):
    return local_path(Location.parse(resource.get()["location"]))


def written_by_engines(table):
    return {path for path in folder_of(table).rglob("*") if path.suffix in (".parquet", ".avro")}


def test_a_commit_syncs_its_own_files_first_and_no_others(new_api, synced):
    api = new_api()
    table = api.operator.new_tenant().new_table(ID, properties={"commit.manifest-merge.enabled": "true"})
    loaded = table.tenant.pyiceberg().load_table(("db", table.name))
    loaded.update_spec().add_identity("id").commit()
    append(table, [1])
    loaded.refresh().transaction().set_properties(
        {"commit.manifest.min-count-to-merge": "1"}
    ).commit_transaction()
    earlier = written_by_engines(table)
    at_commit = set()
    api.catalog.resources.hooks.on_commit.append(lambda *_: at_commit.update(synced))
    synced.clear()

    append(table, [2, 3])

    snapshot = loaded.refresh().current_snapshot()
    [merged] = snapshot.manifests(loaded.io)
    data = {path for path in written_by_engines(table) - earlier if path.suffix == ".parquet"}
    metadata = {local_path(Location.parse(path)) for path in (snapshot.manifest_list, merged.manifest_path)}
    assert len(data) == 2
    assert data | metadata | {path.parent for path in data} | {folder_of(table) / "data"} <= at_commit
    assert not earlier & at_commit


def test_a_commit_reads_no_manifest_of_earlier_commits(local_api, monkeypatch):
    table = local_api.operator.new_tenant().new_table(ID)
    append(table, [1])
    earlier = written_by_engines(table)
    opened = set()
    original = LocalStore.open
    monkeypatch.setattr(
        LocalStore, "open", lambda store, at: opened.add(local_path(at)) or original(store, at)
    )

    append(table, [2])

    assert opened == {path for path in written_by_engines(table) - earlier if path.suffix == ".avro"}


def test_a_table_made_with_its_rows_in_one_commit_is_synced(local_api, synced):
    tenant = local_api.operator.new_tenant()
    rows = pa.table({"id": [1]})
    with tenant.pyiceberg().create_table_transaction("db.t", rows.schema) as transaction:
        transaction.append(rows)
        transaction.append(rows)

    files = written_by_engines(tenant.table("t"))
    assert len(files) == 6
    assert files <= set(synced)


def test_registering_syncs_the_metadata_file_and_the_last_commit(local_api, synced):
    table = local_api.operator.new_tenant().new_table(ID)
    append(table, [1])
    files = written_by_engines(table)
    file = table.v1.post("unregister")["metadata-location"]
    synced.clear()

    table.tenant.v1.post("namespaces/db/register", {"name": "again", "metadata-location": file})

    assert files | {local_path(Location.parse(file))} <= set(synced)


def test_a_draft_is_synced_before_it_is_published(new_api, synced):
    api = new_api()
    table = api.operator.new_tenant().new_table(ID)
    table.write([{"id": 1}], wait=0, expect=202)
    claim = api.catalog.job_queue.claim(Lane.WRITE)
    private = api.catalog.private_tables
    base = api.catalog.tabulars.load(claim.scope, job_table(TARGET), Kind.TABLE, Permission.WRITE)
    name = private.open_draft(claim.scope, claim.job.id, base, base.document.parsed)
    as_job = RestCatalog("job", uri=api.url, warehouse=table.tenant.name, token=claim.token)
    as_job.load_table(("job", name)).append(pa.table({"id": [1]}))

    private.publish_draft(claim.scope, name, base, "table.commit")

    assert len(table.snapshots()) == 1
    assert len(written_by_engines(table)) == 3
    assert written_by_engines(table) <= set(synced)


def test_a_task_syncs_its_files_and_their_folders_before_its_commit(new_api, synced):
    api = new_api()
    jobs = SharedJobs(api)
    table = api.operator.new_tenant().new_table(ID)
    in_task = []
    jobs.before_work = lambda _: synced.clear()
    jobs.after_work = lambda: in_task.extend(synced)

    jobs.write(table, [{"id": 1}])

    written = written_by_engines(table)
    files = [path for path in in_task if path in written or path.suffix == ".partial"]
    assert len(files) == len(written) == 3
    assert {folder_of(table), *(path.parent for path in written)} <= set(in_task)


def test_an_upload_is_synced_with_its_new_folders_before_it_is_accepted(new_api, synced):
    tenant = new_api().operator.new_tenant()
    tenant.new_table(ID, properties=SPARK_ONLY).write([{"id": 1}], wait=0, expect=202)

    staged = list((folder_of(tenant) / "_jobs").rglob("*"))
    folders = {path for path in staged if path.is_dir()}
    assert folders | {folder_of(tenant), folder_of(tenant) / "_jobs"} <= set(synced)
    # Each is synced under a temporary name, and then renamed.
    files = [path for path in synced if path.suffix == ".partial" and path.parent in folders]
    assert len(files) == len(staged) - len(folders) == 3
