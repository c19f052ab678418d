import pytest

from tests.iceberg.bodies import create_table, store_of


@pytest.fixture
def tenant(local_api):
    return local_api.operator.new_tenant()


@pytest.fixture
def table(tenant):
    return create_table(tenant)


@pytest.fixture
def outside(tmp_path):
    """A folder for tables that is not in the warehouse."""
    return tmp_path / "outside"


@pytest.fixture
def roaming(local_api, outside):
    """A tenant that may keep tables in `outside`."""
    return local_api.operator.new_tenant(allowed_locations=[str(outside)])


@pytest.fixture
def twin(api, new_api):
    """A second instance on `api`'s database and warehouse. It shares no lock or cache with the first."""
    return new_api(api.environment, api.folder)


@pytest.fixture
def before_next_write(api, monkeypatch):
    """Has something happen once, just as `api` is about to write its next metadata file."""

    def arrange(happen):
        store = store_of(api)
        write = store.write

        def interrupted(location, content):
            monkeypatch.setattr(store, "write", write)
            happen()
            write(location, content)

        monkeypatch.setattr(store, "write", interrupted)

    return arrange
