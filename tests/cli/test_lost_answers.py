"""The commands, when an answer is lost or the server changes between two of their requests."""

from unittest import mock

import pytest
from urllib3 import Retry

from app.cli.client.connection import Connection
from tests.cli.commands import Commands
from tests.support.lost_answers import losing_answers
from tests.support.tables import ID


@pytest.fixture
def tenant(local_api):
    made = local_api.operator.new_tenant()
    with mock.patch.object(Retry, "sleep"):
        yield made
    # No worker takes its jobs, and this cancels them.
    local_api.operator.send("DELETE", f"{made.base}?cascade=true")


def load(tenant):
    tenant.new_table(ID, "t")
    arguments = ("load", f"{tenant.name}.db.t", "-", "--input-format", "csv")
    return Commands(tenant)(*arguments, input="id\n1\n", exit_code=1).stderr


def test_a_load_that_loses_its_job_says_how_to_follow_it(local_api, tenant):
    with losing_answers(local_api, "GET", "/result"):
        message = load(tenant)
    [job] = tenant.get("jobs")["items"]
    assert f"lakeward job wait {job['id']} --tenant {tenant.name}\n" in message


def test_a_load_that_gets_no_answer_says_that_it_may_have_been_applied(local_api, tenant):
    with losing_answers(local_api, "POST", "/rows"):
        message = load(tenant)
    assert ("it may have been applied" in message, len(tenant.get("jobs")["items"])) == (True, 1)


def test_an_update_does_not_make_a_tenant_that_is_dropped_meanwhile(local_api, tenant):
    call = Connection.call

    def then_dropped(*arguments):
        answer = call(*arguments)
        local_api.operator.delete(tenant.base)
        return answer

    with mock.patch.object(Connection, "call", then_dropped):
        result = Commands(local_api.operator)(
            "tenant", "update", tenant.name, "--state", "active", exit_code=1
        )
    assert "is no longer there" in result.stderr
    local_api.operator.get(tenant.base, expect=404)


def test_an_update_keeps_a_property_that_another_sets_meanwhile(local_api, tenant):
    send = Connection.send
    rivals = [{"plan": "free", "region": "eu"}, {"plan": "free"}]

    def after_a_rival(connection, method, *arguments, **options):
        if method == "PUT" and rivals:
            local_api.operator.put(tenant.base, {"properties": rivals.pop()})
        return send(connection, method, *arguments, **options)

    with mock.patch.object(Connection, "send", after_a_rival):
        Commands(local_api.operator)("tenant", "update", tenant.name, "--property", "owner=ann")
    assert tenant.get()["properties"] == {"plan": "free", "region": "eu", "owner": "ann"}
