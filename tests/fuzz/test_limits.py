import pytest

from tests.support import excess


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with excess.capped_api(tmp_path_factory.mktemp("capped")) as started:
        yield started


@pytest.mark.long
@pytest.mark.parametrize("limit", excess.REQUESTS)
def test_input_past_a_limit_is_refused_under_a_memory_cap(capped, limit):
    table, process = capped
    response = excess.send(table, excess.REQUESTS[limit]())
    assert response.status_code in (400, 413, 414), response.text[:500]
    # Arrow reports a failed allocation as it does a damaged file.
    assert "alloc" not in response.text
    assert len(table.tenant.get("jobs")["items"]) == 1
    assert process.is_running()
