"""Schemathesis makes valid and invalid requests from the OpenAPI document, for every operation."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests.api.openapi_checks import openapi_document
from tests.support.servers import InProcess
from tests.support.tables import append

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 8))
COLUMNS = {"id": "int64"}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    server = InProcess(tmp_path_factory.mktemp("fuzz"))
    yield server
    server.stop()


def aim(case, names):
    """At a table that exists, or nearly every answer would be 404; and never at a worker, or at other storage."""
    case.path_parameters.update({key: names[key] for key in case.path_parameters.keys() & names.keys()})
    if any(parameter.name == "wait" for parameter in case.operation.query):
        case.query = {**(case.query or {}), "wait": 0}
    if isinstance(case.body, dict):
        case.body = {k: v for k, v in case.body.items() if k not in ("storage", "allowed_locations")}


def answers_to(api, operation):
    """The status of each request, with the request."""
    tenant, answers = api.operator.new_tenant(), []
    table = tenant.new_table(COLUMNS, "t")
    if "table" in operation.path:
        append(table, [1])
    names = {"tenant": tenant.name, "prefix": tenant.name, "namespace": "db", "table": "t"}

    @seed(0)
    @settings(
        max_examples=EXAMPLES,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of(operation.as_strategy(mode) for mode in GenerationMode))
    def send(case):
        aim(case, names)
        response = case.call(api.url, headers={"Authorization": f"Bearer {api.operator.token}"})
        answers.append((response.status_code, case))

    send()
    return answers


@pytest.mark.exhaustive
def test_no_request_made_from_the_openapi_document_gets_a_5xx(api):
    operations = [
        found.ok() for found in schemathesis.openapi.from_dict(openapi_document()).get_all_operations()
    ]
    assert len(operations) > 100
    answers = [answer for operation in operations for answer in answers_to(api, operation)]
    assert [case.as_curl_command()[:500] for status, case in answers if status >= 500] == []
    served = {case.operation.label for status, case in answers if status < 300}
    assert len(served) > len(operations) / 3
    print(f"{len(answers)} requests; {len(served)} of {len(operations)} operations succeeded at least once.")
