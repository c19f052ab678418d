"""Iceberg's manifests and Delta's states share one cache."""

import pyarrow as pa
from deltalake import write_deltalake

from catalog_store.model.limits import MIB
from tests.formats.delta.outside import register


def test_delta_states_count_against_the_manifest_cache(new_api, tmp_path):
    api = new_api({"LAKEWARD_MANIFEST_CACHE_MB": "1"})
    tenant = api.operator.new_tenant(allowed_locations=[str(tmp_path)])
    planner = api.catalog.resources.planner
    for number in range(8):
        folder = tmp_path / f"t{number}"
        write_deltalake(folder, pa.table({"id": range(150), "part": range(150)}), partition_by=["part"])
        assert len(register(tenant, folder, name=folder.name).files()) == 150
        assert 0 < planner.cached_bytes <= MIB
