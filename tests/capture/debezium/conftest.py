import pytest


@pytest.fixture
def tenant(local_server):
    return local_server.operator.new_tenant()
