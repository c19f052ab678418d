"""Rollouts, restores and quotas on a real worker."""

import pytest

from tests.support.servers import Server
from tests.support.services import wait_for
from tests.support.tables import ID
from tests.templates.helpers import Template, columns_of, moment, statuses, table

pytestmark = pytest.mark.long


def rows(*ids):
    return [{"id": number} for number in ids]


def test_a_rollout_migrates_where_the_values_fit_and_names_the_tenant_where_not(local_server):
    template = Template(local_server, table("a", ID), table("t", {**ID, "code": "string"}))
    fits, misfits = template.new_tenant(), template.new_tenant()
    fits.table("t").patch("schema", {"add": [{"name": "mine", "type": "string"}]})
    fits.table("t").write([{"id": 1, "code": "42", "mine": "m"}])
    misfits.table("t").write([{"id": 1, "code": "forty-two"}])
    template.change(table("a", {**ID, "more": "date"}), table("t", {**ID, "number<code": "int32"}))
    assert set(statuses(template.roll_out()).values()) == {"skipped"}

    done, failed = template.roll_out(migrate=True)["items"]

    assert (done["status"], [change["change"] for change in done["changes"]]) == (
        "updated",
        ["added", "renamed", "retyped"],
    )
    assert (fits.table("t").rows(), fits.get()["template_version"]) == (
        [{"id": 1, "number": 42, "mine": "m"}],
        2,
    )
    assert (failed["status"], "'forty-two', which does not fit int32" in failed["reason"]) == ("failed", True)
    assert (columns_of(misfits.table("a")), misfits.get()["template_version"]) == (ID, 1)


def test_a_restore_crosses_migrations(local_server):
    tenant = local_server.operator.new_tenant()
    target = tenant.new_table({**ID, "code": "string"})
    target.write([{"id": 1, "code": "7"}])
    target.patch("schema", {"make_required": ["id"], "migrate": True})
    then = moment()
    target.patch("schema", {"change_type": {"code": "int32"}, "migrate": True})
    assert tenant.post("restore", {"as_of": then})["complete"]
    assert target.rows() == [{"id": 1, "code": "7"}]


def test_spark_reads_and_writes_a_v3_table_that_a_restore_emptied(local_server):
    tenant, then = local_server.operator.new_tenant(), moment()
    target = tenant.new_table({**ID, "data": "variant"})
    target.write(rows(1))
    tenant.post("restore", {"as_of": then})
    assert target.ids() == []
    target.write(rows(2))
    assert target.ids() == [2]


@pytest.mark.parametrize(
    "definition",
    [{"properties": {"write.delete.mode": "merge-on-read"}}, {"format": "delta"}],
    ids=["iceberg", "delta"],
)
def test_a_tenant_over_max_bytes_can_query_delete_rows_and_compact(local_server, definition):
    tenant = local_server.operator.new_tenant()
    target = tenant.new_table(ID, **definition)
    target.write(rows(1, 2, 3))
    target.write(rows(4))
    size = tenant.get("usage")["size_bytes"]
    local_server.operator.put(tenant.base, {"quota": {"max_bytes": size + 1}})
    # An overwrite may make its own room, so this one gets as far as its commit.
    refused = target.write(rows(5), expect=403, mode="overwrite", filter='{"id": 5}')
    assert (refused["type"], "job_id" in refused) == ("QuotaExceededException", True)

    local_server.operator.put(tenant.base, {"quota": {"max_bytes": 1}})
    target.post("rows/delete", {"filter": {"id": 2}})
    if "format" not in definition:
        assert tenant.get("usage")["size_bytes"] > size
    assert target.post("compact", {"min_files": 2})["files_after"] == 1
    assert target.ids() == [1, 3, 4]


@pytest.mark.exhaustive
def test_a_rollout_whose_worker_is_killed_is_finished_by_the_next(tmp_path):
    server = Server(tmp_path, {"LAKEWARD_JOB_LEASE_SECONDS": "10"})
    try:
        template, names = (
            Template(server, *(table(f"t{n}", ID) for n in range(5))),
            [f"t{n:03}" for n in range(150)],
        )
        for name in names:
            template.put(f"/api/v1/tenants/{name}", {"template": template.name})
        template.change(*(table(f"t{n}", {**ID, "more": "date"}) for n in range(5)))
        server.wait_for_worker()
        [worker] = server.descendants("housekeeper_process")
        job = f"/api/v1/jobs/{template.submit()}"
        wait_for(lambda: template.get(f"{job}/report?page_size=1")["items"], "the first tenant")
        worker.kill()
        assert template.get()["tenants_behind"] > 0

        result = template.get(f"{job}/result")

        assert [(one["tenant"], one["status"], len(one["changes"])) for one in result["items"]] == [
            (name, "updated", 5) for name in names
        ]
        assert (template.get(job)["attempts"], template.get()["tenants_behind"]) == (2, 0)
    finally:
        server.stop()
