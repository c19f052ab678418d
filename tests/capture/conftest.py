import pytest

from tests.capture.worker import Worker
from tests.support.servers import InProcess


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def buffer_api(request, tmp_path_factory):
    """An API with no worker and a buffer of 1 MiB. It is these tests' own, since they claim its jobs."""
    environment = {"LAKEWARD_CAPTURE_BUFFER_MB": "1"}
    if request.param == "postgres":
        environment["LAKEWARD_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    api = InProcess(tmp_path_factory.mktemp("capture"), environment)
    yield api
    api.stop()


@pytest.fixture
def worker(buffer_api):
    return Worker(buffer_api)


@pytest.fixture
def new_tenant(buffer_api):
    """Each is dropped afterwards, so that its backlog and its jobs do not meet another test."""
    made = []

    def make(**fields):
        made.append(buffer_api.operator.new_tenant(**fields))
        return made[-1]

    yield make
    for tenant in made:
        buffer_api.operator.delete(f"{tenant.base}?cascade=true")
