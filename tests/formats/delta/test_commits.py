"""A job's commit, stopped at each of its steps. The test plays the worker, on a server that has none."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from unittest import mock

import pytest
from deltalake.exceptions import CommitFailedError

from catalog_store.catalog.formats.delta.commits import Proposal
from catalog_store.formats.delta.actions import Actions, LoggedFile
from catalog_store.formats.delta.log import DeltaLog
from catalog_store.jobs.private_tables import TARGET, job_table
from catalog_store.jobs.store import jobs
from catalog_store.model.access import Permission
from catalog_store.model.errors import CommitStateUnknownError, ForbiddenError, UnavailableError
from catalog_store.model.records import Kind, Lane
from tests.conftest import LOCAL, REMOTE
from tests.formats.delta.outside import append_with_deltalake, ids_in_deltalake, open_with_deltalake
from tests.support.services import wait_for


class Killed(BaseException):
    """Nothing catches it, as nothing would catch the end of the process."""


@pytest.fixture(params=[LOCAL, REMOTE])
def job(request, new_api):
    environment = {"LAKEWARD_JOB_ATTEMPTS": "1"}
    if request.param == REMOTE:
        environment |= request.getfixturevalue("minio").new_warehouse()
        environment["LAKEWARD_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    api, committed = new_api(environment), []
    catalog, tenant = api.catalog, api.operator.new_tenant(table_format="delta")
    table = tenant.new_table({"id": "int64"})
    catalog.resources.hooks.on_commit.append(lambda _, commit: committed.append(commit.job_id))
    table.write([{"id": 1}], wait=0, expect=202)
    claim = catalog.job_queue.claim(Lane.WRITE)
    entry = catalog.tabulars.find(claim.scope, job_table(TARGET), Kind.TABLE, Permission.WRITE)
    file = LoggedFile.of({"path": "a.parquet", "size": 7, "modificationTime": 0, "dataChange": True})

    def lapse():
        with catalog.resources.database.write() as connection:
            jobs.update(connection, claim.job.id, due_at=0)
        catalog.job_queue.recover_lapsed()

    return SimpleNamespace(
        api=api,
        queue=catalog.job_queue,
        claim=claim,
        table=table,
        committed=committed,
        lapse=lapse,
        commit=lambda: catalog.delta.commits.commit(
            claim.scope, entry, lambda _: Proposal(Actions(added=[file])), "table.commit"
        ),
        state=lambda: tenant.get(f"jobs/{claim.job.id}")["state"],
        cancel=lambda expect: tenant.delete(f"jobs/{claim.job.id}", expect=expect),
    )


@contextmanager
def stopping(error, *, after_the_write):
    put_entry = DeltaLog.put_entry

    def stop(*arguments):
        if after_the_write:
            put_entry(*arguments)
        raise error

    with mock.patch.object(DeltaLog, "put_entry", stop):
        yield


@pytest.mark.parametrize("after_the_write", [False, True])
def test_a_job_whose_worker_died_in_its_commit_succeeds_once_and_before_the_next_job(job, after_the_write):
    job.table.write([{"id": 2}], wait=0, expect=202)
    with stopping(Killed, after_the_write=after_the_write), pytest.raises(Killed):
        job.commit()
    job.cancel(expect=409)
    job.lapse()
    assert (job.state(), job.committed) == ("queued", [])

    again = wait_for(lambda: job.queue.claim(Lane.WRITE), "the job's next attempt")
    assert (again.job.id, job.queue.has_committed(again.lease)) == (job.claim.job.id, True)
    job.queue.succeed(again, {})
    assert job.table.tenant.get(f"jobs/{again.job.id}/result")["snapshot_id"] == "1"
    assert (job.table.get()["size_bytes"], job.committed) == (7, [again.job.id])
    assert open_with_deltalake(job.table).version() == 1


def test_a_job_commits_once_and_never_without_its_lease_or_the_tenants_leave(job):
    tenant = job.table.tenant
    job.api.operator.put(tenant.base, {"state": "read_only"})
    with pytest.raises(ForbiddenError, match="read-only"):
        job.commit()
    job.api.operator.put(tenant.base, {"state": "active"})
    job.commit()
    with pytest.raises(ForbiddenError, match="already committed"):
        job.commit()
    job.lapse()
    with pytest.raises(ForbiddenError, match="lease has passed"):
        job.commit()
    assert (job.state(), job.committed, open_with_deltalake(job.table).version()) == (
        "succeeded",
        [job.claim.job.id],
        1,
    )


def test_a_cancelled_job_writes_nothing_to_the_log(job):
    job.cancel(expect=None)
    with pytest.raises(ForbiddenError, match="cancelled"):
        job.commit()
    assert (job.committed, open_with_deltalake(job.table).version()) == ([], 0)


def test_a_commit_that_storage_did_not_take_gives_way_to_a_writer_that_came_first(job):
    opened = open_with_deltalake(job.table)
    with stopping(UnavailableError("Storage failed."), after_the_write=False):
        with pytest.raises(CommitStateUnknownError):
            job.commit()
        job.queue.fail(job.claim, UnavailableError("Storage failed."), again=False)
        assert (job.state(), job.table.get()["snapshot_id"]) == ("queued", "0")
    opened.alter.set_table_description("another writer's version 1")
    assert (job.table.get()["snapshot_id"], job.table.get()["size_bytes"], job.committed) == ("1", 0, [None])
    job.cancel(expect=None)
    assert job.state() == "cancelled"


def test_the_catalogs_commits_and_an_outside_writers_lose_nothing_of_each_other(any_tenant):
    table = any_tenant.new_table({"id": "int64"})

    def change(number):
        mine = any_tenant.table(table.name)
        if number % 3:
            mine.patch("", {"properties": {f"p{number}": "set"}})
        else:
            wait_for(lambda: tries(mine, number), "an append that meets no change of metadata")

    def tries(mine, number):
        with suppress(CommitFailedError):
            append_with_deltalake(mine, [{"id": number}])
            return True

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(change, range(12)))
    assert set(table.get()["properties"]) == {
        "delta.enableChangeDataFeed",
        *(f"p{n}" for n in range(12) if n % 3),
    }
    assert (ids_in_deltalake(table), table.commit_count(), table.get()["row_count"]) == ([0, 3, 6, 9], 12, 4)


def test_an_idempotency_key_commits_once(tenant):
    table = tenant.new_table({"id": "int64"})
    change, headers = {"add": [{"name": "a", "type": "int32"}]}, {"Idempotency-Key": "add-a"}
    assert table.patch("schema", change, headers=headers) == table.patch("schema", change, headers=headers)
    assert table.commit_count() == 1
