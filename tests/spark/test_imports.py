"""Imports of several files that do not all have the same columns."""

import pytest


@pytest.fixture
def tenant(local_server, table_format, tmp_path):
    return local_server.operator.new_tenant(table_format=table_format, allowed_locations=[tmp_path.as_uri()])


def test_each_file_of_an_upsert_sets_only_its_own_columns(tenant, tmp_path):
    table = tenant.new_table({"id": "int64!", "a": "string", "b": "string"}, primary_key=["id"])
    table.write([{"id": key, "a": "old", "b": "old"} for key in (1, 2)])
    (tmp_path / "a.csv").write_text("id,a\n1,x\n3,x\n")
    (tmp_path / "b.csv").write_text("id,b\n2,\n")
    table.post("import", {"paths": [tmp_path.as_uri()], "format": "csv", "mode": "upsert"})
    assert table.rows() == [
        {"id": 1, "a": "x", "b": "old"},
        {"id": 2, "a": "old", "b": None},
        {"id": 3, "a": "x", "b": None},
    ]
