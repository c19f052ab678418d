"""A client deletes its files on a 4xx, so only a commit that is certainly not stored may get one."""

from contextlib import contextmanager

import pyarrow as pa
import pytest
import sqlalchemy as sa

from catalog_store.model.errors import UnavailableError
from tests.iceberg.bodies import (
    SCHEMA,
    Entry,
    append_to,
    at_once,
    create_table,
    creation_of,
    field,
    files_in,
    identifier,
    requirement,
    set_properties,
    stage_table,
    store_of,
    struct,
    use_schema,
)
from tests.support.tables import read_ids

DELETING = {"write.metadata.previous-versions-max": "1", "write.metadata.delete-after-commit.enabled": "true"}


@pytest.fixture
def table(api):
    """Its next commit makes its first metadata file obsolete."""
    table = create_table(api.operator.new_tenant(), properties=DELETING)
    table.append(1)
    return table


@contextmanager
def database_failing(api, moment, statement):
    """The connection breaks `before` or `after` the database runs a statement that starts so."""

    def fail(connection, cursor, text, *_):
        if text.startswith(statement):
            raise sa.exc.OperationalError(text, None, ConnectionError("connection lost"))

    listener = (api.catalog.resources.database.engine, f"{moment}_cursor_execute", fail)
    sa.event.listen(*listener)
    try:
        yield
    finally:
        sa.event.remove(*listener)


def unavailable(*_):
    raise UnavailableError("Storage failed.")


def snapshot_ids(table):
    return [snapshot["snapshot-id"] for snapshot in table.metadata()["snapshots"]]


@pytest.mark.parametrize(
    ("moment", "statement", "status", "stored", "new_files"),
    [
        ("before", "BEGIN", 503, [1], 0),
        ("after", "UPDATE entries", 503, [1], 0),
        ("before", "INSERT INTO audit", 503, [1], 0),
        ("before", "COMMIT", 500, [1], 1),
        ("after", "COMMIT", 500, [1, 2], 1),
    ],
)
def test_a_database_failure_deletes_no_file_that_may_be_in_use_and_the_commit_can_be_resent(
    api, table, moment, statement, status, stored, new_files
):
    metadata = table.metadata()
    commit, files = append_to(metadata, 2), files_in(api, metadata["location"])
    with database_failing(api, moment, statement):
        response = table.send("POST", json=commit)
    assert (response.status_code, response.json()["error"]["code"]) == (status, status)
    assert "Retry-After" not in response.headers
    left = files_in(api, metadata["location"])
    assert (snapshot_ids(table), left[:2], len(left)) == (stored, files, 2 + new_files)
    assert table.get()["metadata-location"] in left
    table.post("", commit, expect=200)
    assert snapshot_ids(table) == [1, 2]


def test_a_failure_in_giving_back_the_connection_keeps_the_stored_file(api, table, monkeypatch):
    database = api.catalog.resources.database
    write = database.write

    @contextmanager
    def failing_afterwards():
        with write() as connection:
            yield connection
        unavailable()

    with monkeypatch.context() as patch:
        patch.setattr(database, "write", failing_afterwards)
        error = table.post("", append_to(table.metadata(), 2), expect=500)
    loaded = table.get()
    assert (error["type"], snapshot_ids(table)) == ("CommitStateUnknownException", [1, 2])
    assert loaded["metadata-location"] in files_in(api, loaded["metadata"]["location"])


def test_a_storage_failure_stores_nothing(table, before_next_write):
    before = table.metadata()
    before_next_write(unavailable)
    table.post("", append_to(before, 2), expect=503)
    assert table.metadata() == before


def test_a_failure_to_delete_an_old_file_does_not_fail_the_commit(api, table, monkeypatch):
    monkeypatch.setattr(store_of(api), "delete", unavailable)
    assert len(files_in(api, table.append(2)["location"])) == 3


def test_a_commit_that_loses_the_swap_is_applied_again_or_refused_by_its_requirements(
    api, twin, table, before_next_write
):
    rival = Entry(table.tenant, "t", url=twin.url)
    before_next_write(lambda: rival.commit(set_properties({"rival": "1"})))
    metadata = table.append(2)
    assert (metadata["properties"]["rival"], metadata["current-snapshot-id"]) == ("1", 2)
    before_next_write(lambda: rival.append(3))
    assert table.post("", append_to(metadata, 4), expect=409)["type"] == "CommitFailedException"
    loaded = table.get()
    in_use = [loaded["metadata"]["metadata-log"][0]["metadata-file"], loaded["metadata-location"]]
    assert (snapshot_ids(table), files_in(api, metadata["location"])) == ([1, 2, 3], in_use)


def test_a_commit_that_a_drop_overtakes_does_not_reach_the_next_table_of_that_name(
    twin, table, before_next_write
):
    rival = Entry(table.tenant, "t", url=twin.url)
    commit = append_to(table.metadata(), 2)
    before_next_write(
        lambda: (rival.delete(), rival.commit(*use_schema(SCHEMA), requirements=[requirement("create")]))
    )
    table.post("", commit, expect=409)
    assert snapshot_ids(table) == []


def test_a_stored_commit_that_is_resent_after_others_succeeds_and_changes_nothing(table):
    commit = append_to(table.metadata(), 2)
    table.post("", commit)
    latest = table.append(3)
    assert table.post("", commit, expect=200)["metadata"] == table.metadata() == latest


def test_a_stored_snapshot_whose_commit_does_not_show_is_neither_refused_nor_acknowledged(table):
    commit = append_to(table.metadata(), 2)
    before = table.commit(commit["updates"][0])
    assert table.post("", commit, expect=500)["type"] == "CommitStateUnknownException"
    assert table.metadata() == before


def test_a_stored_transaction_that_is_resent_succeeds_though_one_table_added_no_snapshot(table):
    other = create_table(table.tenant, "u")
    evolving = {
        "requirements": [requirement("current-schema-id", current_schema_id=0)],
        "updates": use_schema(struct(field(1, "id", "long"))),
    }
    changes = [
        evolving | {"identifier": identifier("u")},
        append_to(table.metadata(), 2) | {"identifier": identifier("t")},
    ]
    for _ in range(2):
        table.tenant.v1.post("transactions/commit", {"table-changes": changes}, expect=204)
    other.delete()
    table.tenant.v1.post("transactions/commit", {"table-changes": changes}, expect=500)
    assert snapshot_ids(table) == [1, 2]


def test_a_creation_that_its_own_duplicate_overtakes_succeeds(api, twin, before_next_write):
    tenant = api.operator.new_tenant()
    commit, table = creation_of(stage_table(tenant)), Entry(tenant, "t")
    before_next_write(lambda: Entry(tenant, "t", url=twin.url).post("", commit))
    loaded = table.post("", commit, expect=200)
    assert files_in(api, loaded["metadata"]["location"]) == [loaded["metadata-location"]]
    assert table.post("", commit, expect=200) == loaded


def test_16_writers_on_two_instances_lose_no_acknowledged_commit(api, twin):
    tenant = api.operator.new_tenant()
    create_table(tenant)

    def write(number):
        table = Entry(tenant, "t", url=(api, twin)[number % 2].url)
        for snapshot_id in (100 + number, 200 + number):
            while (
                status := table.send("POST", json=append_to(table.metadata(), snapshot_id)).status_code
            ) != 200:
                assert status == 409

    at_once(write, range(16))
    metadata = Entry(tenant, "t").metadata()
    ids = [snapshot["snapshot-id"] for snapshot in metadata["snapshots"]]
    assert sorted(ids) == [*range(100, 116), *range(200, 216)]
    assert [snapshot.get("parent-snapshot-id") for snapshot in metadata["snapshots"]] == [None, *ids[:-1]]
    assert (metadata["current-snapshot-id"], metadata["last-sequence-number"]) == (ids[-1], 32)
    assert len(files_in(api, metadata["location"])) == 33


@pytest.mark.long
def test_thirty_clients_that_append_at_once_all_succeed(local_api):
    table = local_api.operator.new_tenant().new_table({"id": "int64"}, "t")
    clients = [table.tenant.pyiceberg().load_table("db.t") for _ in range(30)]
    at_once(lambda n: clients[n].append(pa.table({"id": [n]})), range(30))
    assert read_ids(table) == list(range(30))
