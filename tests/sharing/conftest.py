import pytest

from tests.support.servers import InProcess
from tests.support.shared_jobs import SharedJobs


@pytest.fixture(scope="session")
def sharing_api(tmp_path_factory):
    """An API with no worker. It is these tests' own, since they run its jobs."""
    api = InProcess(tmp_path_factory.mktemp("sharing"))
    yield api
    api.stop()


@pytest.fixture
def jobs(sharing_api):
    return SharedJobs(sharing_api)


@pytest.fixture
def new_tenant(sharing_api):
    """Each is dropped afterwards, so that its backlog and its jobs do not meet another test."""
    made = []

    def make(**fields):
        made.append(sharing_api.operator.new_tenant(**fields))
        return made[-1]

    yield make
    for tenant in made:
        sharing_api.operator.delete(f"{tenant.base}?cascade=true")


@pytest.fixture
def tenant(new_tenant):
    return new_tenant()
