import pytest


@pytest.fixture
def tenant(local_server):
    return local_server.operator.new_tenant()


@pytest.fixture
def any_tenant(server):
    """For what differs between local files and a bucket."""
    return server.operator.new_tenant()
