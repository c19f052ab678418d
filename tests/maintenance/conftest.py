import pytest

from tests.conftest import LOCAL, REMOTE
from tests.maintenance.rig import Rig
from tests.maintenance.tables import FORMATS
from tests.support.servers import InProcess


class OwnQueue(InProcess):
    """Apart from the API that other folders share, whose queue holds the jobs that they left."""


@pytest.fixture(params=FORMATS)
def table_format(request):
    return request.param


def _with_a_tenant(api):
    api.tenant = api.operator.new_tenant()
    yield api
    # So that no job or due table of this test is met by the next.
    api.operator.delete(f"{api.tenant.base}?cascade=true")


@pytest.fixture(params=[LOCAL, REMOTE])
def any_api(request, shared):
    yield from _with_a_tenant(shared(OwnQueue, request.param))


@pytest.fixture
def api(shared):
    yield from _with_a_tenant(shared(OwnQueue, LOCAL))


@pytest.fixture(scope="package")
def rig(tmp_path_factory):
    started = Rig(tmp_path_factory.mktemp("rig"))
    yield started
    started.stop()
