"""Which jobs a worker takes while one is to run alone."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import pytest

from catalog_store.model.clock import HOUR_MS, now_ms
from catalog_store.model.records import Lane
from engine.admission import Admission
from tests.support.services import wait_for


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, new_api):
    is_postgres = request.param == "postgres"
    return new_api(
        {"LAKEWARD_DATABASE_URL": request.getfixturevalue("postgres").new_database()} if is_postgres else {}
    )


def submit(site, action="rows", body=({"id": 1},)):
    table = site.operator.new_tenant().new_table({"id": "int64"})
    return table.post(f"{action}?wait=0", body, expect=202)["id"]


def with_a_suspect(site, admission):
    """A job that is running, a suspect that was claimed after it, and a way to ask for a third that is queued."""
    queue = site.catalog.job_queue
    admit = partial(admission.admit, partial(queue.claim, Lane.WRITE))
    submit(site)
    running = admit()
    submit(site)
    failed = queue.claim(Lane.WRITE)
    queue.suspect(failed)
    queue.release(failed)
    suspect = admit()
    submit(site)
    return running, suspect, admit


def test_a_suspect_waits_for_the_running_jobs_and_keeps_new_ones_out(site):
    admission = Admission()
    running, suspect, admit = with_a_suspect(site, admission)
    with ThreadPoolExecutor(1) as pool:
        turn = pool.submit(admission.wait_for_turn, suspect)
        assert admit() is None
        assert not turn.done()
        admission.leave(running)
    assert admit() is None
    admission.leave(suspect)
    assert admit() is not None
    assert not suspect.had_company


def test_a_long_job_and_a_suspect_do_not_stop_the_others(site):
    admission = Admission(first_turn_seconds=0.01)
    _, suspect, admit = with_a_suspect(site, admission)
    admission.wait_for_turn(suspect)
    assert suspect.had_company
    assert wait_for(admit, "the suspect's turn to end").had_company


def test_a_job_whose_worker_vanished_is_a_suspect(site):
    queue = site.catalog.job_queue
    submit(site)
    for suspicions in range(3):
        with mock.patch("catalog_store.jobs.queue.now_ms") as clock:
            clock.return_value = now_ms() + 2 * suspicions * HOUR_MS
            assert queue.claim(Lane.WRITE).suspicions == suspicions
            clock.return_value += HOUR_MS
            queue.recover_lapsed()


def test_vacuums_and_queries_are_claimed_apart(site):
    claim = partial(site.catalog.job_queue.claim, Lane.QUERY)
    vacuum = submit(site, "vacuum", {})
    assert claim(["query"]) is None
    query = submit(site, "query", {})
    later_vacuum = submit(site, "vacuum", {})
    assert [claim(["vacuum"]).job.id for _ in range(2)] == [vacuum, later_vacuum]
    assert claim(["vacuum"]) is None
    assert claim(["query"]).job.id == query
