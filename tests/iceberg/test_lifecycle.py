"""Staged creates, transactions, renames, registering and metrics reports."""

import gzip
from types import SimpleNamespace

import orjson
import pytest
from structlog.testing import CapturingLogger

from tests.iceberg.bodies import (
    SCHEMA,
    Entry,
    append_to,
    create_table,
    create_view,
    creation_of,
    files_in,
    hyphenated,
    identifier,
    partition,
    register,
    requirement,
    stage_table,
    table_names,
    table_request,
    update,
    use_schema,
)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_staged_table_shows_only_once_it_is_committed(tenant, version):
    request = table_request(stage_create=True, properties={"format-version": str(version)})
    response = tenant.v1.post("namespaces/db/tables", request)
    staged, table = response["metadata"], Entry(tenant, "t")
    assert ("metadata-location" in response, table.send("HEAD").status_code, table_names(tenant)) == (
        False,
        404,
        [],
    )
    created = table.post("", creation_of(staged))["metadata"]
    for key in ("table-uuid", "format-version", "location", "schemas", "partition-specs", "sort-orders"):
        assert created[key] == staged[key]
    assert (created["current-snapshot-id"], created["metadata-log"], table_names(tenant)) == (1, [], ["t"])


def test_of_two_stagings_of_one_name_the_second_commit_fails(api):
    tenant = api.operator.new_tenant()
    first, second, table = stage_table(tenant), stage_table(tenant), Entry(tenant, "t")
    table.post("", creation_of(second))
    assert table.post("", creation_of(first), expect=409)["type"] == "CommitFailedException"
    assert table.metadata()["table-uuid"] == second["table-uuid"]


def test_a_missing_table_is_created_only_by_a_whole_commit_that_asserts_it(tenant):
    table, creating = Entry(tenant, "t"), [requirement("create")]
    assert table.post("", {"updates": use_schema(SCHEMA)}, expect=404)["type"] == "NoSuchTableException"
    assert (
        "needs add-schema" in table.post("", {"requirements": creating, "updates": []}, expect=400)["message"]
    )
    assert table.commit(*use_schema(SCHEMA), requirements=creating)["format-version"] == 2


def transact(tenant, changes, expect):
    body = {"table-changes": [{"identifier": identifier(name), **change} for name, change in changes]}
    return tenant.v1.post("transactions/commit", body, expect=expect)


def test_a_transaction_changes_all_of_its_tables_or_none(api):
    tenant = api.operator.new_tenant()
    first, second = create_table(tenant, "a"), create_table(tenant, "b")
    before, stale = first.get(), append_to(second.metadata(), 5)
    second.append(1)
    changes = [("a", append_to(before["metadata"], 7)), ("new", creation_of(stage_table(tenant, "new")))]
    overlapping = [
        *use_schema(SCHEMA),
        update("set-location", location=f"{before['metadata']['location']}-x"),
    ]
    twins = [(name, {"requirements": [requirement("create")], "updates": overlapping}) for name in "xy"]
    for failing, status in [
        ([("b", stale)], 409),
        ([("b", {"updates": [update("explode")]})], 400),
        ([("absent", {"updates": []})], 404),
        ([("a", {"updates": []})], 400),
        # These two meet only inside the database's transaction.
        (twins, 403),
    ]:
        transact(tenant, changes + failing, status)
        assert table_names(tenant) == ["a", "b"]
        assert first.get()["metadata"] == before["metadata"]
        assert files_in(api, before["metadata"]["location"]) == [before["metadata-location"]]
    transact(tenant, [*changes, ("b", append_to(second.metadata(), 2))], 204)
    assert [Entry(tenant, name).metadata()["current-snapshot-id"] for name in ("a", "b", "new")] == [7, 2, 1]


def test_a_rename_moves_only_the_name(tenant, table):
    def rename(source, destination, expect):
        return tenant.v1.post("tables/rename", {"source": source, "destination": destination}, expect=expect)

    before, target = table.get(), identifier("u", ["other"])
    create_view(tenant)
    assert rename(identifier("t"), target, 404)["type"] == "NoSuchNamespaceException"
    assert rename(identifier("v"), identifier("w"), 404)["type"] == "NoSuchTableException"
    assert (
        rename(identifier("t"), identifier("v"), 409)["message"]
        == "Cannot rename db.t to db.v. View already exists"
    )
    tenant.v1.post("namespaces", {"namespace": ["other"]})
    rename(identifier("t"), target, 204)
    assert (table_names(tenant), tenant.v1.get("namespaces/other/tables/u")) == ([], before)


def test_an_unregistered_table_is_registered_again_and_carries_on(api):
    tenant = api.operator.new_tenant()
    table = create_table(tenant)
    metadata = table.append(1)
    left = table.post("unregister", expect=200)
    assert (left["metadata"], table_names(tenant), tenant.get("dropped")["items"]) == (metadata, [], [])
    assert register(tenant, "u", left["metadata-location"])["metadata"] == metadata
    assert Entry(tenant, "u").append(2)["metadata-log"][-1]["metadata-file"] == left["metadata-location"]


def test_register_replaces_a_table_only_when_asked(tenant, table):
    earlier = table.get()
    table.append(1)
    assert (
        register(tenant, "t", earlier["metadata-location"], expect=409)["message"]
        == "Table already exists: db.t"
    )
    register(tenant, "t", earlier["metadata-location"], overwrite=True)
    assert table.get() == earlier


def foreign_file(outside, name="v1.metadata.json", encode=bytes, **changes):
    """As an early writer of format v1 left it."""
    snapshot = {"snapshot-id": 5, "timestamp-ms": 1000, "manifest-list": f"{outside}/snap.avro"}
    document = {
        "format-version": 1,
        "location": str(outside),
        "last-updated-ms": 1000,
        "last-column-id": 3,
        "schema": SCHEMA,
        "partition-spec": [partition(2, "day", "d")],
        "current-snapshot-id": 5,
        "snapshots": [snapshot],
    }
    outside.mkdir(exist_ok=True)
    (outside / name).write_bytes(encode(orjson.dumps(document | hyphenated(changes))))
    return outside / name


def test_register_fills_in_what_an_old_writer_left_out_and_orders_its_log(roaming, outside):
    log = [{"snapshot-id": 5, "timestamp-ms": moment} for moment in (900_000, 1000)]
    file = foreign_file(outside, "v1.gz.metadata.json", gzip.compress, snapshot_log=log)
    metadata = register(roaming, "t", file)["metadata"]
    assert metadata["refs"] == {"main": {"snapshot-id": 5, "type": "branch"}}
    assert metadata["partition-specs"] == [
        {"spec-id": 0, "fields": [partition(2, "day", "d", field_id=1000)]}
    ]
    assert (metadata["snapshot-log"], metadata["last-updated-ms"]) == ([log[0]] * 2, 900_000)
    assert Entry(roaming, "t").append(6)["current-snapshot-id"] == 6


def test_register_refuses_a_file_that_engines_could_not_load(roaming, outside):
    snapshot = {"snapshot-id": 5, "timestamp-ms": 1, "manifest-list": f"{outside}/snap.avro"}
    for cause, changes in {
        "not an Iceberg metadata file": {"encode": lambda content: content[:-1]},
        "unknown snapshot 6": {"current_snapshot_id": 6},
        "its own snapshot-id": {"snapshots": [snapshot, snapshot]},
        "its own schema-id": {"schemas": [SCHEMA | {"schema-id": 0}] * 2, "current_schema_id": 0},
        "never below a snapshot's": {"format_version": 2, "snapshots": [snapshot | {"sequence-number": 3}]},
        "has the order-id 0": {"sort_orders": [{"order-id": 1, "fields": []}]},
        "Unsupported format version": {"format_version": 9},
    }.items():
        assert cause in register(roaming, "t", foreign_file(outside, **changes), expect=400)["message"]
    assert "absent.json" in register(roaming, "t", outside / "absent.json", expect=404)["message"]
    assert table_names(roaming) == []


def test_a_reports_counters_are_logged_without_its_filter(tenant, table, monkeypatch):
    log = CapturingLogger()
    monkeypatch.setattr("app.iceberg.tables.structlog", SimpleNamespace(get_logger=lambda: log))
    metrics = {"result-data-files": {"unit": "count", "value": 3}, "odd": [1]}
    report = {"report-type": "scan-report", "filter": {"value": "private"}, "metrics": metrics}
    table.post("metrics", report, expect=204)
    assert [call.kwargs for call in log.calls] == [
        {"kind": "scan-report", "tenant": tenant.name, "table": "db.t", "counters": {"result-data-files": 3}}
    ]
    assert table.post("metrics", {}, expect=400)["field"] == "report-type"
    assert Entry(tenant, "absent").post("metrics", report, expect=404)["type"] == "NoSuchTableException"
