import pytest

from tests.sources.apps import App
from tests.support.servers import Server


@pytest.fixture(scope="session")
def source_server(tmp_path_factory):
    """Its limits are small, so that a few thousand rows make several ranges, and fill a buffer or the queues."""
    environment = {
        "LAKEWARD_MAINTENANCE_JOBS": "0",
        "LAKEWARD_SOURCE_RANGE_MB": "1",
        "LAKEWARD_CAPTURE_BUFFER_MB": "2",
        "LAKEWARD_CAPTURE_UNROUTED_MB": "2",
    }
    server = Server(tmp_path_factory.mktemp("sources"), environment, ["--workers", "1"])
    yield server
    server.stop()


@pytest.fixture
def app(source_server, postgres):
    with App(source_server, postgres.new_database()) as made:
        yield made


@pytest.fixture
def idle_app(local_api, postgres):
    """Its API has no worker, so nothing reads it."""
    with App(local_api, postgres.new_database()) as made:
        yield made


@pytest.fixture
def own_postgres(postgres):
    """One that a test may restart, or give other settings."""
    server = type(postgres)()
    yield server
    server.remove()
