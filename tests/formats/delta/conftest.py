import pytest


@pytest.fixture
def tenant(local_api, tmp_path):
    """It may register tables below `tmp_path`."""
    return local_api.operator.new_tenant(table_format="delta", allowed_locations=[str(tmp_path)])


@pytest.fixture
def any_tenant(api):
    return api.operator.new_tenant(table_format="delta")
