"""Turns between tenants, and the limit on a tenant's running jobs."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
import sqlalchemy as sa

from catalog_store.data.job_kinds import DELETE, QUERY
from catalog_store.db.schema import job_turns
from catalog_store.jobs.service import enqueue, new_job
from catalog_store.jobs.store.job_turns import Ring, next_in_line
from catalog_store.model.access import SYSTEM
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import UnavailableError
from catalog_store.model.records import Lane


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, new_api):
    is_postgres = request.param == "postgres"
    return new_api(
        {"LAKEWARD_DATABASE_URL": request.getfixturevalue("postgres").new_database()} if is_postgres else {}
    )


def new_tenant(site, name, **quota):
    return site.operator.put(f"/api/v1/tenants/{name}", {"quota": quota})["id"]


def submit(site, tenant_id, targets, lane=Lane.WRITE):
    kind = DELETE if lane == Lane.WRITE else QUERY
    with site.catalog.resources.database.write() as connection:
        return [enqueue(connection, new_job(SYSTEM, tenant_id, target, kind), {}).id for target in targets]


def waiting_tenants(site):
    with site.catalog.resources.database.read() as connection:
        return connection.scalars(sa.select(job_turns.c.tenant_id)).all()


def test_a_thousand_queued_jobs_put_another_tenant_back_by_one(site):
    queue = site.catalog.job_queue
    busy = submit(site, new_tenant(site, "busy"), map(str, range(1000)))
    queue.claim(Lane.WRITE)
    quiet, spanning = submit(site, new_tenant(site, "quiet"), "ab"), submit(site, None, "cd")
    expected = [busy[1], quiet[0], spanning[0], busy[2], quiet[1], spanning[1], busy[3], busy[4]]
    assert [queue.claim(Lane.WRITE).job.id for _ in expected] == expected


def test_a_tenant_at_its_limit_waits_in_every_lane_and_holds_up_no_other(site):
    queue, limited = site.catalog.job_queue, new_tenant(site, "limited", max_running_jobs=2)
    writes, [query] = submit(site, limited, "abc"), submit(site, limited, "a", Lane.QUERY)
    running = [queue.claim(Lane.WRITE) for _ in range(2)]
    [other] = submit(site, new_tenant(site, "other"), "z")
    assert (queue.claim(Lane.WRITE).job.id, queue.claim(Lane.WRITE), queue.claim(Lane.QUERY)) == (
        other,
        None,
        None,
    )
    usage = site.operator.get("/api/v1/tenants/limited")["usage"]
    assert (usage["running_jobs"], usage["queued_jobs"]) == (2, 2)
    for claim in running:
        queue.succeed(claim, {})
    assert [queue.claim(lane).job.id for lane in (Lane.QUERY, Lane.WRITE)] == [query, writes[2]]


def test_racing_workers_keep_to_the_limit(site):
    limited = new_tenant(site, "limited", max_running_jobs=1)
    lanes = (Lane.QUERY, Lane.WRITE)
    for lane in lanes:
        submit(site, limited, "abcdefgh", lane)
    with ThreadPoolExecutor(4) as pool:
        for _ in range(8):
            [claim] = filter(None, list(pool.map(site.catalog.job_queue.claim, lanes * 2)))
            site.catalog.job_queue.succeed(claim, {})


def test_no_job_is_stranded_when_submitting_races_with_claiming(site):
    tenant, queue, claimed = new_tenant(site, "t"), site.catalog.job_queue, []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(25):
            submit(site, tenant, "a", Lane.QUERY)
            racing = pool.submit(queue.claim, Lane.QUERY), pool.submit(submit, site, tenant, "b", Lane.QUERY)
            first, _ = (future.result() for future in racing)
            claimed += [first.job.entry_id, queue.claim(Lane.QUERY).job.entry_id]
    assert (claimed, waiting_tenants(site)) == (["a", "b"] * 25, [])


def test_tenants_whose_jobs_cannot_start_are_passed_over_however_many(site):
    queue = site.catalog.job_queue
    for number in range(20):
        submit(site, new_tenant(site, f"t{number}"), [f"table{number}"] * 2)
    running = [queue.claim(Lane.WRITE) for _ in range(20)]
    queue.fail(running[0], UnavailableError("Later."), again=True)
    assert submit(site, new_tenant(site, "last"), "z") == [queue.claim(Lane.WRITE).job.id]


def test_a_tenant_waits_for_a_turn_only_while_it_has_queued_jobs(site):
    cancelled, purged = new_tenant(site, "cancelled"), new_tenant(site, "purged")
    [job_id], _ = submit(site, cancelled, "a"), submit(site, purged, "b")
    site.operator.delete(f"/api/v1/tenants/cancelled/jobs/{job_id}")
    assert waiting_tenants(site) == [purged]
    with site.catalog.resources.database.write() as connection:
        connection.execute(sa.text("DELETE FROM tenants WHERE name = 'purged'"))
    site.catalog.cleanup.expire(now_ms())
    assert waiting_tenants(site) == []


@pytest.mark.parametrize("backlog", ["one table", "queries", "many tenants"])
def test_finding_the_next_job_costs_the_same_however_long_the_queue(new_api, backlog):
    site, lane, names = new_api(), Lane.QUERY if backlog == "queries" else Lane.WRITE, count()
    tenant = new_tenant(site, "busy")

    def steps_after_adding(number):
        if backlog == "many tenants":
            for name in [f"t{next(names)}" for _ in range(number // 10)]:
                submit(site, site.catalog.templates.provisioning.put(SYSTEM, name, {})[0].tenant.id, [name])
        else:
            submit(site, tenant, ["table"] * number, lane)
        site.catalog.job_queue.claim(lane)
        steps = count()
        with site.catalog.resources.database.read() as connection:
            # SQLite calls this for each instruction that it runs, which is a cost that needs no clock.
            connection.connection.set_progress_handler(lambda: next(steps) < 0, 1)
            next_in_line(connection, Ring(lane), [DELETE.name, QUERY.name], now=now_ms())
            connection.connection.set_progress_handler(None, 1)
        return next(steps)

    short = steps_after_adding(200)
    assert steps_after_adding(800) < 1.2 * short
