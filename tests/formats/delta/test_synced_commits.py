"""On local files, all that an tabular names is durable before the tabular shows. The test plays the worker."""

from uuid import UUID

from catalog_store.catalog.formats.delta.commits import Proposal
from catalog_store.formats.delta.actions import Actions, LoggedFile
from catalog_store.jobs.private_tables import TARGET, job_table
from catalog_store.model.access import Permission
from catalog_store.model.records import Kind, Lane
from tests.formats.delta.outside import log_folder
from tests.support.fsyncs import record_fsyncs


def test_data_files_vectors_change_files_and_their_folders_are_synced_before_the_entry(new_api, monkeypatch):
    api = new_api()
    tenant = api.operator.new_tenant(table_format="delta")
    table = tenant.new_table({"id": "int64"}, properties={"delta.checkpointInterval": "1"})
    table.write([{"id": 1}], wait=0, expect=202)
    claim = api.catalog.job_queue.claim(Lane.WRITE)
    tabular = api.catalog.tabulars.find(claim.scope, job_table(TARGET), Kind.TABLE, Permission.WRITE)
    log = log_folder(table)
    names = ("ab/data.parquet", f"cd/deletion_vector_{UUID(int=0)}.bin", "_change_data/ef/changes.parquet")
    files = [log.parent / name for name in names]
    for file in files:
        file.parent.mkdir(parents=True)
        file.write_bytes(b"written, as by Spark, without a sync")
    vector = {"storageType": "u", "pathOrInlineDv": "cd" + "0" * 20, "cardinality": 1}
    added = LoggedFile.of({"path": names[0], "size": 1, "dataChange": True, "deletionVector": vector})
    actions = Actions(added=[added], changes=[{"path": names[2], "size": 1, "dataChange": False}])

    synced = record_fsyncs(monkeypatch)
    api.catalog.delta.commits.commit(claim.scope, tabular, lambda _: Proposal(actions), "table.commit")
    first_in_the_log = next(index for index, path in enumerate(synced) if path.parent == log)
    folders = {folder for file in files for folder in file.parents if folder.is_relative_to(log.parent)}
    assert {*files, *folders} <= set(synced[:first_in_the_log])
    # The tabular, the checkpoint and `_last_checkpoint`, each under its temporary name and then by its folder.
    in_the_log = [path == log for path in synced if path.is_relative_to(log)]
    assert in_the_log == [False, True] * 3
