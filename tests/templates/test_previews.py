"""A restore or a rollout that is held to its dry run."""

from unittest import mock

import pytest

from tests.support.tables import ID, append, read_ids
from tests.templates.helpers import Template, columns_of, moment, statuses, table


@pytest.fixture
def orders(local_api):
    """One row from before `orders.then`, and one from after."""
    made = local_api.operator.new_tenant().new_table(ID)
    append(made, [1])
    made.then = {"as_of": moment()}
    append(made, [2])
    return made


def held_to_a_dry_run(orders):
    dry = orders.tenant.post("restore", {**orders.then, "dry_run": True})
    return {**orders.then, "expected_preview_id": dry["preview_id"]}


def test_a_restore_does_not_empty_a_table_that_its_dry_run_did_not_list(orders):
    request = held_to_a_dry_run(orders)
    newer = orders.tenant.new_table(ID)
    append(newer, [7])

    assert orders.tenant.post("restore", request, expect=409)["field"] == "expected_preview_id"
    assert (read_ids(orders), read_ids(newer)) == ([1, 2], [7])

    orders.tenant.post("restore", held_to_a_dry_run(orders))
    assert (read_ids(orders), read_ids(newer)) == ([1], [])


def test_a_restore_notices_a_write_that_comes_just_before_its_transaction(local_api, orders):
    request = held_to_a_dry_run(orders)
    commits = local_api.catalog.commits
    commit = commits.commit

    def overtaken(scope, changes, action, *more):
        if action == "table.rollback":
            append(orders, [3])
        return commit(scope, changes, action, *more)

    with mock.patch.object(commits, "commit", overtaken):
        orders.tenant.post("restore", request, expect=409)
    assert read_ids(orders) == [1, 2, 3]


def test_a_rollout_skips_the_tenants_for_which_its_dry_run_showed_something_else(local_api):
    wide = {"id": "int64", "note": "string"}
    template = Template(local_api, table("t", ID))
    same = template.new_tenant()
    reopened = template.new_tenant(state="read_only")
    emptied = template.new_tenant()
    template.change(table("t", wide))
    dry = template.roll_out(dry_run=True)
    local_api.operator.put(reopened.base, {"state": "active"})
    emptied.table("t").delete()

    result = template.roll_out(expected_preview_id=dry["preview_id"])

    assert statuses(result) == {same.name: "updated", reopened.name: "skipped", emptied.name: "skipped"}
    assert (columns_of(same.table("t")), columns_of(reopened.table("t"))) == (wide, ID)
    emptied.table("t").get(expect=404)


def test_a_rollout_refuses_the_dry_run_of_another_version(local_api):
    template = Template(local_api, table("t", ID))
    dry = template.roll_out(dry_run=True)
    template.change(table("u", ID))
    for preview_id in (dry["preview_id"], "0"):
        error = template.post("rollout", {"expected_preview_id": preview_id}, expect=409)
        assert error["field"] == "expected_preview_id"
