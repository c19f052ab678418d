import pytest

from tests.support.soak import soak


@pytest.mark.long
@pytest.mark.usefixtures("postgres", "minio")
def test_through_one_fault_of_each_kind_every_write_succeeds_and_is_stored_once(tmp_path):
    streams, struck = soak(tmp_path, faults=7, steady=False)
    assert set(struck.values()) == {1}
    assert {name: streams[name].failures for name in ("iceberg", "delta", "mirror", "log")} == {
        name: [] for name in ("iceberg", "delta", "mirror", "log")
    }
