"""Delta tables in a template and beside a restore. Their log is in storage, so they join no transaction."""

from unittest import mock

import pytest
from deltalake import DeltaTable

from tests.jobs.test_queue import later
from tests.support.tables import ID, stored_rows, unique
from tests.templates.helpers import Template, columns_of, moment, run_rollout, statuses, table

AB = {"a": "string", "b": "date"}


def delta(name, columns, **definition):
    return table(name, columns, format="delta", **definition)


def test_a_template_holds_both_formats_and_rolls_out_to_both(api):
    template = Template(api, delta("d", AB), table("i", AB))
    tenant, frozen = template.new_tenant(), template.new_tenant(state="read_only")
    tenant.table("d").patch("schema", {"add": [{"name": "mine", "type": "string"}]})
    changed = {"x<a": "string", "b": "date", **ID}
    template.change(delta("d", changed, properties={"k": "v"}), table("i", changed), delta("new", ID))

    assert statuses(template.roll_out()) == {tenant.name: "updated", frozen.name: "skipped"}

    assert [list(columns_of(tenant.table(name))) for name in "di"] == [
        ["x", "b", "mine", "id"],
        ["x", "b", "id"],
    ]
    assert (tenant.table("new").get()["format"], tenant.table("d").get()["properties"]["k"]) == ("delta", "v")
    assert statuses(template.roll_out())[tenant.name] == "unchanged"


def test_a_tenant_that_cannot_be_made_leaves_no_delta_log(local_api):
    template, warehouse = (
        Template(local_api, delta("d", ID), table("i", ID)),
        local_api.folder / "data/warehouse",
    )
    before = stored_rows(local_api), set(warehouse.iterdir())
    template.put(
        f"/api/v1/tenants/{unique()}", {"template": template.name, "quota": {"max_tables": 1}}, expect=403
    )
    assert (stored_rows(local_api), set(warehouse.iterdir())) == before


def test_what_delta_cannot_do_is_refused_or_skipped(local_api):
    template = Template(local_api, delta("d", AB))
    template.new_tenant()
    template.change(delta("d", {"id": "uuid"}), expect=400)
    for changed, reason in [
        (delta("d", AB, partition_by=["a"]), "the layout of a delta table cannot change"),
        (table("d", AB), "its format is delta, and cannot become iceberg"),
    ]:
        template.change(changed)
        assert [one["reason"] for one in template.outcome(migrate=True)["breaking"]] == [reason]


def test_a_swap_that_a_crash_left_half_recorded_is_not_swapped_back(new_api):
    api = new_api()
    template = Template(api, delta("d", AB))
    target = template.new_tenant().table("d")
    template.change(delta("d", {"b<a": "string", "a<b": "date"}))
    job = f"/api/v1/jobs/{template.submit()}"
    with mock.patch.object(api.catalog.commits, "commit", side_effect=SystemExit), pytest.raises(SystemExit):
        run_rollout(api, template.claim())
    assert list(statuses(template.get(f"{job}/report")).values()) == ["started"]

    with later(31):
        api.catalog.job_queue.recover_lapsed()
    with later(33):
        run_rollout(api, template.claim())

    [outcome] = template.get(f"{job}/result")["items"]
    assert (outcome["status"], [change["to"] for change in outcome["changes"]]) == ("updated", ["b", "a"])
    stored = DeltaTable(target.get()["location"])
    assert (stored.version(), [(f.name, f.type.type) for f in stored.schema().fields]) == (
        1,
        [("b", "string"), ("a", "date")],
    )


def test_a_restore_names_a_delta_table_and_needs_allow_partial(local_api):
    tenant = Template(local_api, delta("d", ID), table("i", ID)).new_tenant()
    assert (
        "db.d: A delta table cannot join"
        in tenant.post("restore", {"as_of": moment()}, expect=409)["message"]
    )
    result = tenant.post("restore", {"as_of": moment(), "allow_partial": True})
    assert [(one["table"], one["status"]) for one in result["tables"]] == [
        ("d", "skipped"),
        ("i", "unchanged"),
    ]
