import pytest

from tests.support import excess

# The status and the reason for each of `excess.REQUESTS`.
REFUSALS = {
    "a JSON request": (413, "body holds at most 16,777,216 bytes"),
    # Only uploads are inflated.
    "a gzipped JSON request": (400, "JSON is not valid"),
    "a gzipped CSV row of 600 MiB": (413, "Line 2 is over the limit of 16 MiB a row"),
    "a gzipped JSON row of 600 MiB": (413, "Row 1 is over the limit of 16 MiB a row"),
    "a gzipped NDJSON row of 600 MiB": (413, "Line 1 is over the limit of 16 MiB a row"),
    "a Parquet page of 2 GiB": (413, "Write smaller pages"),
    "a billion rows of Parquet": (413, "more than 1,000,000,000 rows"),
    "an Arrow batch of over 1 GiB": (413, "Write smaller batches"),
    "paths": (400, "paths has at most 10,000 members"),
    "a request's first line": (414, "exceeds limit (8190)"),
    "a name": (400, "A name has 1 to 255 characters"),
    "a namespace's levels": (400, "A namespace has 1 to 16 levels"),
    "a location": (400, "is longer than storage allows"),
    "columns": (400, "columns has at most 10,000 members"),
    "a type's nesting": (400, "types nest at most 32"),
    "properties": (400, "properties has at most 1,000 members"),
    "tables in a transaction": (400, "table-changes has at most 100 members"),
    "a filter's levels": (400, "A filter nests at most 32 deep"),
    "JSON's levels": (400, "recursion depth exceeded"),
    "a filter's parts": (400, "A filter has at most 2,000 parts"),
    "a filter's values": (400, "A filter lists at most 100,000 values"),
    "a filter's fractions": (400, "A filter lists at most 100,000 values"),
    "a pattern": (400, "$regex takes a text of at most 1,000 characters"),
    "`limit`": (400, "less than or equal to 1000000000"),
    "`page_size`": (400, "less than or equal to 1000."),
    "`wait`": (400, "less than or equal to 600."),
    "a batch's events": (413, "A batch holds at most 100,000 events"),
    "a batch's tables": (413, "A batch changes at most 1,000 tables"),
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with excess.capped_api(tmp_path_factory.mktemp("capped")) as started:
        yield started


@pytest.mark.long
@pytest.mark.parametrize("limit", excess.REQUESTS)
def test_input_past_a_limit_is_refused_under_a_memory_cap(capped, limit):
    table, process = capped
    response = excess.send(table, excess.REQUESTS[limit]())
    status, reason = REFUSALS[limit]
    assert response.status_code == status, response.text[:500]
    assert reason in response.text
    assert len(table.tenant.get("jobs")["items"]) == 1
    assert process.is_running()
