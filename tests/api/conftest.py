import pytest

from tests.conftest import LOCAL, REMOTE
from tests.support.servers import InProcess


@pytest.fixture(scope="module", params=[LOCAL, REMOTE])
def own_api(request, tmp_path_factory):
    """An API for one module alone, which may therefore move its time and run whatever is in its queue."""
    environment = {}
    if request.param == REMOTE:
        environment = request.getfixturevalue("minio").new_warehouse()
        environment["LAKEWARD_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    server = InProcess(tmp_path_factory.mktemp("own"), environment)
    yield server
    server.stop()


@pytest.fixture
def tenant(api):
    return api.operator.new_tenant()
