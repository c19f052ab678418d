"""The process that runs the jobs which need no Spark."""

import subprocess
import sys
from threading import Event

import pytest

from catalog_store.maintenance.job_kinds import VACUUM
from catalog_store.model.records import Lane
from engine.handlers import handler
from tests.support.jobs import running_housekeeper
from tests.support.servers import Server
from tests.support.services import wait_for
from tests.templates.helpers import Template, statuses
from tests.templates.helpers import table as template_table


@pytest.fixture
def api(new_api):
    return new_api()


@pytest.fixture
def table(api):
    return api.operator.new_tenant().new_table({"id": "int64"})


def states(table):
    return sorted(job["state"] for job in table.tenant.get("jobs")["items"])


@pytest.mark.long
def test_vacuum_purge_and_rollout_run_while_the_jvm_keeps_failing_to_start(tmp_path):
    java = tmp_path / "bin/java"
    java.parent.mkdir()
    java.write_text("#!/bin/sh\necho 'version \"21\"' >&2\nexit 1\n")
    java.chmod(0o700)
    server = Server(tmp_path, {"JAVA_HOME": str(tmp_path)}, ["--workers", "1"])
    try:
        template = Template(server, template_table("t", {"id": "int64"}))
        tenant = template.new_tenant()
        write = tenant.table("t").write([{"id": 1}], wait=0, expect=202)
        [housekeeper] = server.descendants("housekeeper_process")
        wait_for(lambda: "will be restarted" in server.log.read_text(), "the Spark worker to end")

        assert tenant.table("t").post("vacuum", {})["errors"] == []
        tenant.new_table({"id": "int64"}).delete("?purge=true")
        assert tenant.delete(f"dropped/{tenant.get('dropped')['items'][0]['id']}")["files_deleted"]
        template.change(template_table("t", {"id": "int64", "more": "date"}))
        assert statuses(template.roll_out()) == {tenant.name: "updated"}

        assert tenant.get(f"jobs/{write['id']}")["attempts"] == 0
        assert server.descendants("housekeeper_process") == [housekeeper]
        assert server.operator.get("/health")["checks"]["worker"] != "ok"
    finally:
        server.stop()
    assert not housekeeper.is_running()


def test_it_loads_no_spark():
    code = "import sys, app.cli.housekeeper_process; print({'pyspark', 'py4j'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_vacuums_have_slots_of_their_own_and_are_handed_back_at_a_stop(api, table):
    for action in ["vacuum"] * 3 + ["query"]:
        table.post(f"{action}?wait=0", {}, expect=202)
    # No real vacuum lasts for as long as a test wants.
    with running_housekeeper(api, handler(VACUUM, lambda context, _: {"ended": context.stopped.wait()})):
        wait_for(lambda: states(table) == ["queued", "queued", "running", "running"], "two vacuums")
    assert states(table) == ["queued"] * 4
    assert api.catalog.job_queue.claim(Lane.QUERY, ["query"]).job.attempts == 1


def test_a_running_job_shows_its_progress_and_learns_that_it_was_cancelled(api, table):
    ended = Event()

    def run(context, _parameters):
        context.report_progress(0.5)
        context.stopped.wait()
        ended.set()
        return {}

    job = f"jobs/{table.post('vacuum?wait=0', {}, expect=202)['id']}"
    with running_housekeeper(api, handler(VACUUM, run)):
        wait_for(lambda: table.tenant.get(job)["progress"] == 0.5, "a heartbeat")
        table.tenant.delete(job)
        assert ended.wait(30)
    assert states(table) == ["cancelled"]


def test_a_fault_of_our_own_fails_the_job_and_is_not_quoted(api, table):
    with running_housekeeper(api, handler(VACUUM, lambda _, parameters: parameters["a secret"])):
        error = table.post("vacuum", {}, expect=500)
    assert error["message"] == "The job failed. The worker's log has the cause, under the job's id."
