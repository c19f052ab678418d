"""Each test runs on both formats, and on one stack unless it asks for `any_tenant`."""

from operator import itemgetter

import pytest

from tests.data.formats import DELTA_IN_A_BUCKET, DELTA_ON_FILES, ICEBERG_IN_A_BUCKET, ICEBERG_ON_FILES


@pytest.fixture(scope="module", params=[ICEBERG_ON_FILES, DELTA_ON_FILES], ids=itemgetter(0))
def format_and_server(request):
    """A module overrides this to take Delta to a bucket."""
    return request.param


@pytest.fixture(scope="module")
def table_format(format_and_server):
    return format_and_server[0]


@pytest.fixture(scope="module")
def new_tenant(request, format_and_server):
    table_format, stack = format_and_server
    server = request.getfixturevalue(stack)
    return lambda: server.operator.new_tenant(table_format=table_format)


@pytest.fixture
def tenant(new_tenant):
    return new_tenant()


# In CI, Iceberg meets a bucket in `test_flights.py` and `test_existing_files.py`.
_ICEBERG_IN_A_BUCKET = pytest.param(*ICEBERG_IN_A_BUCKET.values, marks=pytest.mark.exhaustive)


@pytest.fixture(params=[ICEBERG_ON_FILES, _ICEBERG_IN_A_BUCKET, DELTA_IN_A_BUCKET], ids="-".join)
def any_tenant(request):
    """For what differs between local files and a bucket. Delta meets local files through `tenant`."""
    table_format, stack = request.param
    return request.getfixturevalue(stack).operator.new_tenant(table_format=table_format)


@pytest.fixture
def iceberg_tenant(local_server):
    """For what Delta lacks. tests/formats/delta has its refusals."""
    return local_server.operator.new_tenant()
