"""Each test runs on both formats, and on one stack unless it asks for `any_tenant`."""

import pytest

from tests.conftest import DELTA_IN_A_BUCKET

LONG = pytest.mark.long


@pytest.fixture(scope="module", params=["iceberg", pytest.param("delta", marks=LONG)])
def table_format(request):
    return request.param


@pytest.fixture(scope="module")
def new_tenant(request, table_format):
    in_bucket = table_format == "delta" and request.path.stem in DELTA_IN_A_BUCKET
    server = request.getfixturevalue("s3_server" if in_bucket else "local_server")
    return lambda: server.operator.new_tenant(table_format=table_format)


@pytest.fixture
def tenant(new_tenant):
    return new_tenant()


@pytest.fixture(
    params=[
        ("iceberg", "local_server"),
        ("iceberg", "s3_server"),
        pytest.param(("delta", "s3_server"), marks=LONG),
    ],
    ids="-".join,
)
def any_tenant(request):
    """For what differs between local files and a bucket. Delta meets local files through `tenant`."""
    table_format, stack = request.param
    return request.getfixturevalue(stack).operator.new_tenant(table_format=table_format)


@pytest.fixture
def iceberg_tenant(local_server):
    """For what Delta lacks. tests/formats/delta has its refusals."""
    return local_server.operator.new_tenant()
