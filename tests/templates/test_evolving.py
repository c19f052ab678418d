"""What a rollout does to a tenant's tables, whatever the tenant has done to them and however far behind it is."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.conftest import LOCAL
from tests.support.servers import InProcess
from tests.support.tables import ID
from tests.templates.helpers import ORDERS, Template, columns_of, moment, table

AB = {"a": "string", "b": "string"}


def fill(target, **row):
    loaded = target.tenant.pyiceberg().load_table((target.namespace, target.name))
    loaded.append(pa.Table.from_pylist([row], loaded.schema().as_arrow()))


def row_of(target):
    [row] = (
        target.tenant.pyiceberg().load_table((target.namespace, target.name)).scan().to_arrow().to_pylist()
    )
    return row


def started(api, columns, **definition):
    template = Template(api, table("t", columns, **definition))
    return template, template.new_tenant().table("t")


def test_compatible_changes_keep_the_values_and_the_tenants_own_columns(local_api):
    template, target = started(local_api, {**ORDERS, "code": "string!", "at": "struct<x:int32>"})
    target.patch(
        "schema", {"add": [{"name": "mine", "type": "string"}, {"name": "at.own", "type": "string"}]}
    )
    fill(target, id=1, total=2, note="n", code="c", at={"x": 3, "own": "o"}, mine="m")
    wanted = {
        "id": "int64!",
        "total": "int64",
        "memo<note": "string",
        "code": "string",
        "at": "struct<x:int64,y:date>",
    }
    template.change(table("t", wanted))

    assert [
        {k: v for k, v in change.items() if k != "table"} for change in template.outcome()["changes"]
    ] == [
        {"change": "retyped", "column": "total", "from": "int32", "to": "int64"},
        {"change": "renamed", "column": "memo", "from": "note", "to": "memo"},
        {"change": "made_optional", "column": "code"},
        {"change": "retyped", "column": "at.x", "from": "int32", "to": "int64"},
        {"change": "added", "column": "at.y", "to": "date"},
    ]
    at = {"x": 3, "own": "o", "y": None}
    assert row_of(target) == {"id": 1, "total": 2, "memo": "n", "code": "c", "at": at, "mine": "m"}
    assert template.outcome()["status"] == "unchanged"


@pytest.mark.parametrize(
    ("versions", "row"),
    [
        ([{"x<a": "string", "b": "string"}, {"y<x": "string", "b": "string"}], {"y": "A", "b": "B"}),
        ([{"b<a": "string", "a<b": "string"}], {"b": "A", "a": "B"}),
        (
            [{"b<a": "string", "a<b": "string"}, {"b<a": "string", "a<b": "string", **ID}],
            {"b": "A", "a": "B", "id": None},
        ),
        (
            [{"old<a": "string", **AB}, {"old": "string", **AB}, {"old<a": "string", **AB}],
            {"old": "A", "a": None, "b": "B"},
        ),
        ([{"a": "string"}, AB], {"a": "A", "b": "B"}),
        ([{"a": "string"}, {"a": "string", "c<b": "string"}], {"a": "A", "c": "B"}),
        ([{**AB, "passing": "date"}, AB], {"a": "A", "b": "B"}),
    ],
    ids=[
        "twice",
        "swap",
        "stale-swap",
        "name-reused",
        "drop-taken-back",
        "dropped-then-renamed",
        "came-and-went",
    ],
)
def test_a_tenant_several_versions_behind_needs_none_of_those_between(local_api, versions, row):
    template, target = started(local_api, AB)
    fill(target, a="A", b="B")
    for columns in versions:
        latest = template.change(table("t", columns))["version"]
    for number in range(2, latest):
        template.delete(f"versions/{number}")
    assert (template.outcome()["status"], row_of(target), template.outcome()["status"]) == (
        "updated",
        row,
        "unchanged",
    )


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(st.lists(st.permutations("abcde"), min_size=1, max_size=4))
def test_any_run_of_renames_leaves_each_value_under_its_last_name(module_api, orders):
    current = list("abc")
    template, target = started(module_api, dict.fromkeys(current, "string"))
    fill(target, a="0", b="1", c="2")
    for order in orders:
        # Without its `renamed_from`, so that the same rename twice in a row is not read as one.
        template.change(table("t", dict.fromkeys(current, "string")))
        template.change(
            table("t", {f"{new}<{old}": "string" for old, new in zip(current, order, strict=False)})
        )
        current = order[:3]
    template.roll_out()
    assert row_of(target) == {name: str(index) for index, name in enumerate(current)}


@pytest.fixture(scope="module")
def module_api(shared):
    return shared(InProcess, LOCAL)


def test_a_drop_needs_migrate_and_takes_only_the_templates_column(local_api):
    template, target = started(local_api, AB)
    target.patch("schema", {"add": [{"name": "mine", "type": "string"}]})
    template.change(table("t", {"a": "string"}))
    skipped = template.outcome()
    assert (skipped["status"], [one["column"] for one in skipped["breaking"]]) == ("skipped", ["b"])
    assert skipped["reason"] == 'This needs a rollout with "migrate": true.'
    assert template.outcome(migrate=True, dry_run=True)["status"] == "updated"
    assert list(columns_of(target)) == ["a", "b", "mine"]
    assert (template.outcome(migrate=True)["status"], list(columns_of(target))) == ("updated", ["a", "mine"])


def test_a_tenants_column_is_not_taken_for_one_that_had_its_name_in_a_version_between(local_api):
    template, target = started(local_api, ID)
    target.patch("schema", {"add": [{"name": "x", "type": "string"}]})
    template.change(table("t", {**ID, "x": "string"}))
    template.change(table("t", {**ID, "y<x": "string"}))
    template.roll_out(migrate=True)
    assert list(columns_of(target)) == ["id", "x", "y"]


def test_a_rename_onto_a_tenants_own_column_is_skipped(local_api):
    template, target = started(local_api, AB)
    target.patch("schema", {"add": [{"name": "C", "type": "string"}]})
    template.change(table("t", {"a": "string", "c<b": "string"}))
    reason = "the tenant has a column of its own by that name"
    assert template.outcome(migrate=True)["breaking"] == [{"table": "db.t", "column": "c", "reason": reason}]


def test_what_a_tenant_renamed_or_widened_is_followed_and_left_so(local_api):
    template, target = started(local_api, {"a": "int32", "b": "int32"})
    target.patch("schema", {"rename": {"a": "ours"}, "change_type": {"b": "int64"}})
    target.patch("", {"name": "moved"})
    template.change(table("t", {"a": "int64", "b": "int32", "c": "date"}))
    assert template.outcome()["status"] == "updated"
    assert columns_of(target.tenant.table("moved")) == {"ours": "int64", "b": "int64", "c": "date"}
    target.get(expect=404)


def test_a_tenants_column_under_a_name_that_it_freed_is_never_the_templates(local_api):
    template, target = started(local_api, AB)
    target.patch("schema", {"rename": {"b": "theirs"}})
    target.patch("schema", {"add": [{"name": "b", "type": "date"}]})
    template.change(table("t", AB | {"c": "string"}))
    assert template.outcome()["status"] == "updated"
    template.change(table("t", {"a": "string", "c": "string"}))
    template.outcome(migrate=True)
    assert columns_of(target)["b"] == "date"


def test_new_tables_come_and_none_is_ever_dropped(local_api):
    template = Template(local_api, table("retired", ID), table("t", ID))
    tenant = template.new_tenant()
    tenant.table("t").delete()
    more = {"name": ["new", "inner"], "tables": [table("u", ID)]}
    template.put("", {"namespaces": [{"name": "db", "tables": [table("t", ID)]}, more]})
    assert template.outcome(migrate=True)["changes"] == [
        {"change": "namespace_created", "namespace": "new"},
        {"change": "namespace_created", "namespace": "new.inner"},
        {"change": "table_created", "table": "db.t"},
        {"change": "table_created", "table": "new.inner.u"},
    ]
    assert tenant.get()["usage"]["tables"] == 3


def test_layout_comments_and_settings_change_only_where_the_template_did(local_api):
    before = table("t", ORDERS, partition_by=["note"], properties={"kept": "1", "changed": "1", "gone": "1"})
    template = Template(local_api, before, maintenance={"vacuum": {"retention_hours": 24}})
    target = template.new_tenant().table("t")
    target.patch("", {"properties": {"kept": "ours"}})
    target.tenant.put("maintenance", {"vacuum": {"retention_hours": 24, "enabled": True}})
    after = table(
        "t",
        ORDERS,
        partition_by=["bucket(2, id)"],
        sort_by=["-total"],
        properties={"kept": "1", "changed": "2"},
    )
    after["columns"][1]["doc"] = "In cents."
    template.change(after, maintenance={"vacuum": {"retention_hours": 72}})

    changes = [change["change"] for change in template.outcome()["changes"]]

    assert changes == ["documented", "partitioning", "sorting", "properties", "maintenance"]
    found = target.get()
    assert (found["partition_by"], found["sort_by"], found["columns"][1]["doc"]) == (
        ["bucket(2, id)"],
        ["-total"],
        "In cents.",
    )
    assert [found["properties"].get(key) for key in ("kept", "changed", "gone")] == ["ours", "2", None]
    assert target.tenant.get("maintenance")["overrides"] == {
        "vacuum": {"retention_hours": 72, "enabled": True}
    }


def test_renaming_a_key_and_partition_column_leaves_the_tenants_own_partitioning(local_api):
    template, target = started(local_api, ORDERS, primary_key=["id"], partition_by=["bucket(2, id)"])
    target.put("partition-spec", {"partition_by": ["note"]})
    renamed = {"key<id": "int64!", "total": "int32", "note": "string"}
    template.change(table("t", renamed, primary_key=["key"], partition_by=["bucket(2, key)"]))
    assert [change["change"] for change in template.outcome()["changes"]] == ["renamed"]
    assert (target.get()["primary_key"], target.get()["partition_by"]) == (["key"], ["note"])


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        (
            table("t", ORDERS, partition_by=["note"], primary_key=["id"]),
            "its primary key cannot change, and the template's is id",
        ),
        (
            table("t", {"id": "int64!", "total": "int32"}),
            "note cannot be migrated: it is a partition column, or was one",
        ),
        (
            table("t", {**ORDERS, "total": "binary"}, partition_by=["note"]),
            "total cannot change from int32 to binary",
        ),
    ],
    ids=["key", "partition", "type"],
)
def test_what_no_migration_can_do_is_skipped(local_api, after, reason):
    template, _ = started(local_api, ORDERS, partition_by=["note"])
    template.change(after)
    outcome = template.outcome(migrate=True)
    assert (outcome["status"], [one["reason"] for one in outcome["breaking"]]) == ("skipped", [reason])


def test_a_tenant_restored_to_before_a_rollout_is_brought_up_again(local_api):
    template, target = started(local_api, AB)
    fill(target, a="A", b="B")
    then = moment()
    template.change(table("t", {"b<a": "string", "a<b": "string", "c": "date"}))
    template.roll_out()
    target.tenant.post("restore", {"as_of": then})
    assert row_of(target) == {"a": "A", "b": "B"}
    assert (template.outcome()["status"], row_of(target)) == ("updated", {"b": "A", "a": "B", "c": None})
