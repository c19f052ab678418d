"""Policies, health, and what is refused before Spark is asked."""

import pytest

from catalog_store.capture.model.tables import MADE_PROPERTY
from catalog_store.model.limits import MIB
from tests.maintenance.tables import COLUMNS, append_each, loaded
from tests.maintenance.vacuums import Folder

DEFAULTS = {
    "compaction": {"enabled": True, "target_file_size_bytes": 128 * MIB, "min_files": 10},
    "vacuum": {"enabled": None, "retention_hours": 168},
    "checkpoint": {"enabled": True, "keep_versions": None},
    "overrides": {},
}


def test_a_table_inherits_what_it_does_not_override_from_its_own_tenant(any_api):
    tenant, other = any_api.tenant, any_api.operator.new_tenant()
    table = tenant.new_table(COLUMNS)
    own = {"compaction": {"strategy": "sort", "columns": ["id"]}, "vacuum": {"retention_hours": 2}}

    tenant.put("maintenance", {"compaction": {"min_files": 3}, "vacuum": {"enabled": True}})
    policy = table.put("maintenance", own)

    assert table.get("maintenance") == policy
    assert policy == DEFAULTS | {
        "compaction": DEFAULTS["compaction"] | own["compaction"] | {"min_files": 3},
        "vacuum": {"enabled": True, "retention_hours": 2},
        "overrides": own,
    }
    assert other.get("maintenance") == DEFAULTS
    assert table.put("maintenance", {})["vacuum"] == {"enabled": True, "retention_hours": 168}
    assert tenant.put("maintenance", {}) == tenant.get("maintenance") == DEFAULTS
    actions = [record["action"] for record in tenant.get("audit")["items"]]
    assert (actions.count("tenant.maintenance"), actions.count("table.maintenance")) == (2, 2)


@pytest.mark.parametrize(
    ("properties", "enabled"),
    [({}, False), ({MADE_PROPERTY: "true"}, True), ({MADE_PROPERTY: "true", "gc.enabled": "false"}, False)],
)
def test_history_expires_by_default_only_where_change_capture_made_the_table(api, properties, enabled):
    table = api.tenant.new_table(COLUMNS, properties=properties)
    assert table.get("maintenance")["vacuum"] == {"enabled": enabled, "retention_hours": 168}


def test_the_size_that_a_table_tells_its_writers_is_the_schedulers_too(api):
    table = api.tenant.new_table(COLUMNS, properties={"write.target-file-size-bytes": "65536"})
    assert table.get("maintenance")["compaction"]["target_file_size_bytes"] == 65536


@pytest.mark.parametrize(
    ("call", "body", "field"),
    [
        ("POST compact", {"strategy": "shuffle"}, "strategy"),
        ("POST compact", {"columns": ["id"]}, "columns"),
        ("POST compact", {"strategy": "sort"}, "columns"),
        ("POST compact", {"strategy": "sort", "columns": ["-nope"]}, "columns"),
        ("POST compact", {"strategy": "z-order", "columns": ["id", "id"]}, "columns"),
        ("POST compact", {"strategy": "hilbert", "columns": ["id", "tags"]}, "columns"),
        ("POST compact", {"strategy": "hilbert", "columns": list("abcde")}, "columns"),
        ("POST compact", {"target_file_size_bytes": 1}, "target_file_size_bytes"),
        ("POST compact", {"min_files": 1.5}, "min_files"),
        ("POST compact", {"filter": {"nope": 1}}, "filter"),
        ("POST compact", {"budget_bytes": 1}, "budget_bytes"),
        ("POST deduplicate", {}, "primary_key"),
        ("POST deduplicate", {"primary_key": "tags"}, "primary_key"),
        ("POST deduplicate", {"primary_key": "id", "keep": "latest"}, "order_by"),
        ("POST deduplicate", {"primary_key": "id", "keep": "first", "order_by": "id"}, "order_by"),
        ("POST deduplicate", {"primary_key": "id", "order_by": "a\0"}, "order_by"),
        ("POST checkpoint", {"keep_versions": 0}, "keep_versions"),
        ("PUT maintenance", {"compaction": {"strategy": "z-order"}}, "columns"),
        ("PUT maintenance", {"vacuum": {"retention_hours": 0.5}}, "vacuum.retention_hours"),
        ("PUT maintenance", {"vacuum": None}, "vacuum"),
    ],
)
def test_a_bad_request_names_its_field_and_starts_nothing(api, call, body, field):
    table = api.tenant.new_table({"id": "int64", "tags": "list<string>"})
    error = table.call(*call.split(), body, expect=400)
    assert error["field"].startswith(field)
    assert (api.tenant.get("jobs")["items"], table.get("maintenance")["overrides"]) == ([], {})


def test_a_call_that_is_sent_again_with_its_key_starts_one_job(api):
    table = api.tenant.new_table(COLUMNS)
    for call in ("compact", "vacuum", "checkpoint"):
        first, second = (
            table.post(f"{call}?wait=0", {}, headers={"Idempotency-Key": call}, expect=202) for _ in "12"
        )
        assert first["id"] == second["id"]


def test_health_counts_small_files_and_says_what_the_policy_will_do(api, table_format):
    table = api.tenant.new_table(COLUMNS, format=table_format)
    assert (table.get("health")["status"], table.get("health")["data_files"]) == ("healthy", 0)
    append_each(table, range(10))

    health = table.get("health")

    assert health == {
        "status": "needs_maintenance",
        "snapshot_id": table.get()["snapshot_id"],
        "data_files": 10,
        "small_files": 10,
        "delete_files": 0,
        "size_bytes": table.get()["size_bytes"],
        "target_file_size_bytes": 128 * MIB,
        "snapshots": len(table.snapshots()),
        "expirable_snapshots": 0,
        "manifests": 10 if table_format == "iceberg" else None,
        "missing_files": 0,
        "missing_paths": [],
        "wrong_bounds_files": 0,
        "advice": [
            {
                "action": "compact",
                "reason": "10 of the 10 data files are small or have deleted rows.",
                "automatic": True,
            }
        ],
        "automatic_jobs": [],
    }
    table.put("maintenance", {"compaction": {"enabled": False}})
    assert table.get("health")["advice"][0]["automatic"] is False


def test_health_names_a_missing_file(any_api, table_format):
    table = any_api.tenant.new_table(COLUMNS, format=table_format)
    append_each(table, [1, 2])
    gone = table.files()[0]["path"]
    Folder(any_api, table).remove(gone)
    health = table.get("health")
    assert (health["status"], health["missing_paths"], health["advice"][0]["action"]) == (
        "damaged",
        [gone],
        "repair",
    )


def test_health_still_answers_when_a_manifest_list_is_gone(api):
    table = api.tenant.new_table(COLUMNS)
    append_each(table, [1])
    gone = loaded(table).current_snapshot().manifest_list
    Folder(api, table).remove(gone)
    health = table.get("health")
    assert (health["status"], health["data_files"], gone in health["advice"][0]["reason"]) == (
        "damaged",
        None,
        True,
    )
