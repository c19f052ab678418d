import pytest

from tests.fleet.fleets import Fleet


@pytest.fixture
def fleet(local_server):
    return Fleet(local_server)


@pytest.fixture
def s3_fleet(s3_server):
    return Fleet(s3_server)
