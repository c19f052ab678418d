"""What an import must know beyond one file's rows: its options, its folders and the other files."""

from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake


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


def test_partition_folders_give_their_columns_back(tenant, tmp_path):
    rows = [
        {"id": 1, "day": date(2026, 1, 31), "_city": "São Paulo/SP 100%"},
        {"id": 2, "day": None, "_city": "a=b+c"},
    ]
    pq.write_to_dataset(pa.Table.from_pylist(rows), tmp_path / "run=7", partition_cols=["day", "_city"])
    table = tenant.new_table({"id": "int64", "day": "date", "_city": "string"})
    table.post("import", {"paths": [tmp_path.as_uri()], "format": "parquet"})
    assert table.rows() == [rows[0] | {"day": "2026-01-31"}, rows[1]]


def test_a_delta_tables_folder_is_not_taken_for_its_rows(tenant, tmp_path):
    for key in (1, 2):
        write_deltalake(tmp_path / "source", pa.table({"id": [key]}), mode="overwrite")
    table = tenant.new_table({"id": "int64"})
    error = table.post("import", {"paths": [tmp_path.as_uri()], "format": "parquet"}, expect=400)
    assert "holds a Delta table" in error["message"]


def test_an_import_offers_choices_and_takes_header_row(tenant, tmp_path):
    (tmp_path / "staff.csv").write_text("Staff\nAll offices\nAs of today\nConfidential\nid\n1\n")
    (tmp_path / "amounts.csv").write_text("id;amount\n2;1.200\n")
    table = tenant.new_table({"id": "int64", "amount": "float64"})
    request = {"paths": [(tmp_path / "amounts.csv").as_uri()], "format": "csv"}
    assert table.post("import", request, expect=400)["choices"] == [
        {"option": "decimal", "value": ".", "example": "1.2"},
        {"option": "decimal", "value": ",", "example": "1200"},
    ]
    table.post(
        "import", request | {"paths": [(tmp_path / "staff.csv").as_uri()], "options": {"header_row": 5}}
    )
    assert table.rows() == [{"id": 1, "amount": None}]
