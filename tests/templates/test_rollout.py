"""A rollout as a job: whom it reaches, what it reports, and how it stops and goes on."""

from unittest import mock

import pytest

from catalog_store.model.errors import UnavailableError
from catalog_store.model.records import Lane
from catalog_store.storage.local import LocalStore
from tests.api.openapi_checks import ensure_described
from tests.jobs.test_queue import later
from tests.support.tables import ID, append, read_ids, spanning
from tests.templates.helpers import Template, columns_of, run_rollout, statuses, table

WIDER = {**ID, "more": "string"}
ADDED = {"change": "added", "table": "db.t", "column": "more", "to": "string"}


def behind(api, tenants):
    """A template with a new column, and tenants that lack it."""
    template = Template(api, table("t", ID))
    made = [template.new_tenant() for _ in range(tenants)]
    template.change(table("t", WIDER))
    return template, made


def test_a_dry_run_then_a_few_tenants_then_all(api):
    template, (first, second) = behind(api, 2)
    append(second.table("t"), [1])

    dry = template.roll_out(dry_run=True)
    assert dry["items"] == [
        {
            "tenant": one.name,
            "status": "updated",
            "from_version": 1,
            "changes": [ADDED],
            "breaking": [],
            "reason": None,
        }
        for one in (first, second)
    ]
    assert (dry["dry_run"], template.get()["tenants_behind"], columns_of(first.table("t"))) == (True, 2, ID)

    assert template.roll_out(tenants=[first.name])["items"] == dry["items"][:1]
    assert (columns_of(first.table("t")), columns_of(second.table("t"))) == (WIDER, ID)

    result = template.roll_out()
    assert statuses(result) == {first.name: "unchanged", second.name: "updated"}
    assert result["counts"] == {"updated": 1, "unchanged": 1, "skipped": 0, "failed": 0}
    assert (second.get()["template_version"], read_ids(second.table("t"))) == (2, [1])


def test_a_tenant_where_it_would_break_is_named_and_wholly_left_alone(api):
    template = Template(api, table("a", ID), table("t", ID))
    clashing, fine = template.new_tenant(), template.new_tenant()
    clashing.table("t").patch("schema", {"add": [{"name": "more", "type": "date"}]})
    template.change(table("a", WIDER), table("t", WIDER), table("new", ID))

    result = template.roll_out(migrate=True)

    assert statuses(result) == {clashing.name: "skipped", fine.name: "updated"}
    reason = "the tenant's own column is date, and the template's is string"
    assert result["items"][0]["breaking"] == [{"table": "db.t", "column": "more", "reason": reason}]
    after = clashing.get()
    assert (after["template_version"], after["usage"]["tables"], columns_of(clashing.table("a"))) == (
        1,
        2,
        ID,
    )


def test_frozen_and_full_tenants_are_skipped_and_dropped_ones_left_out(local_api):
    template = Template(local_api, table("t", ID))
    frozen, full = template.new_tenant(state="read_only"), template.new_tenant(quota={"max_tables": 1})
    local_api.operator.delete(f"{template.new_tenant().base}?cascade=true")
    template.change(table("t", ID), table("new", ID))
    assert [(one["tenant"], one["status"], one["reason"]) for one in template.roll_out()["items"]] == [
        (frozen.name, "skipped", f"The tenant {frozen.name} is read-only."),
        (full.name, "skipped", f"This would give {full.name} 2 tables, over its quota of 1."),
    ]


def test_one_tenants_failure_changes_nothing_there_and_stops_no_other(local_api):
    template, (broken, fine) = behind(local_api, 2)
    folder, write = broken.get()["id"], LocalStore.write

    def failing(store, location, data):
        if folder in location.parts:
            raise UnavailableError("Its bucket is gone.")
        write(store, location, data)

    with mock.patch.object(LocalStore, "write", failing):
        result = template.roll_out()
    assert [(one["status"], one["reason"]) for one in result["items"]] == [
        ("failed", "Its bucket is gone."),
        ("updated", None),
    ]
    assert (broken.get()["template_version"], columns_of(broken.table("t"))) == (1, ID)
    assert statuses(template.roll_out()) == {broken.name: "updated", fine.name: "unchanged"}


def test_after_a_crash_it_goes_on_and_reports_each_tenant_once(api):
    template, tenants = behind(api, 4)
    job_id, queue = template.submit(), api.catalog.job_queue
    crashed = template.claim()
    with pytest.raises(SystemExit):
        run_rollout(api, crashed, mock.Mock(side_effect=[None, SystemExit]))
    assert list(statuses(template.get(f"/api/v1/jobs/{job_id}/report"))) == [one.name for one in tenants[:2]]

    with later(31):
        queue.recover_lapsed()
    with later(33):
        resumed = template.claim()
        # The worker that lost the job can do no more of it.
        run_rollout(api, crashed)
        assert template.get()["tenants_behind"] == 2
        run_rollout(api, resumed, (progress := []).append)

    response = template.send("GET", f"/api/v1/jobs/{job_id}/result")
    assert [(one["status"], one["changes"]) for one in response.json()["items"]] == [("updated", [ADDED])] * 4
    assert progress == [0.75, 1]
    assert [len(one.table("t").get("schemas")["items"]) for one in tenants] == [2] * 4
    ensure_described("POST", "/api/v1/templates/<template>/rollout", response)


def test_a_cancelled_rollout_stops_between_tenants_and_keeps_its_report(api):
    template, (first, second) = behind(api, 2)
    job = f"/api/v1/jobs/{template.submit()}"
    run_rollout(api, template.claim(), lambda _: template.delete(job))
    assert "keeps what its report lists" in template.get(f"{job}/result", expect=409)["message"]
    assert statuses(template.get(f"{job}/report")) == {first.name: "updated"}
    assert (template.get(f"{job}/report?status=skipped")["items"], columns_of(second.table("t"))) == ([], ID)


def test_a_tenants_writes_neither_wait_for_a_rollout_nor_are_lost_to_it(new_api):
    api = new_api()
    template, [tenant] = behind(api, 1)
    template.submit()
    claim, commit, target = template.claim(), api.catalog.commits.commit, tenant.table("t")
    queued = target.post("rows?wait=0", [{"id": 1}], expect=202)
    assert api.catalog.job_queue.claim(Lane.WRITE).job.id == queued["id"]

    def overtaken(scope, changes, action, *rest):
        if action == "table.template":
            append(target, [5])
            target.patch("schema", {"add": [{"name": "mine", "type": "date"}]})
        return commit(scope, changes, action, *rest)

    with mock.patch.object(api.catalog.commits, "commit", overtaken):
        run_rollout(api, claim)
    assert (columns_of(target), read_ids(target)) == ({**ID, "mine": "date", "more": "string"}, [5])


def test_a_templates_rollouts_run_in_order_each_to_the_version_that_it_was_asked_for(api):
    template, [tenant] = behind(api, 1)
    first = template.submit()
    template.change(table("t", {**WIDER, "last": "date"}))
    second, running = template.submit(), template.claim()
    assert (running.job.id, template.claim()) == (first, None)
    run_rollout(api, running)
    assert columns_of(tenant.table("t")) == WIDER
    run_rollout(api, template.claim())
    assert template.get(f"/api/v1/jobs/{second}/result")["version"] == 3
    assert template.outcome(version=2)["reason"] == "It has a later version."


def test_what_cannot_start_is_refused_at_once(local_api):
    template, _ = behind(local_api, 1)
    stranger, provisioner = local_api.operator.new_tenant(), spanning(local_api, "provisioner")
    assert stranger.name in template.post("rollout", {"tenants": [stranger.name]}, expect=400)["message"]
    template.post("rollout", {"tenants": []}, expect=400)
    template.post("rollout", {"version": 3}, expect=404)
    provisioner.post(f"{template.base}/rollout", {"migrate": True}, expect=403)
    assert template.claim() is None


def test_a_rollout_sent_twice_with_one_key_is_one_job(local_api):
    template, _ = behind(local_api, 1)
    ids = {
        template.post("rollout?wait=0", {}, headers={"Idempotency-Key": template.name}, expect=202)["id"]
        for _ in "12"
    }
    run_rollout(local_api, claim := template.claim())
    assert (ids, template.claim()) == ({claim.job.id}, None)
