"""The planner, on bounds that other writers recorded too narrowly."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import convert_to_deltalake

from tests.formats.delta.outside import register, write_entry


def test_text_bounds_of_a_converted_file_prune_only_if_its_footer_bears_them_out(tenant, tmp_path):
    (folder := tmp_path / "t").mkdir()
    for name, texts in {"partial": ["apple", "z" * 5000], "whole": ["cherry", "date"]}.items():
        rows = pa.table({"id": [1, 2, 3, 4], "s": [*texts, "banana", "yak"]})
        pq.write_table(rows, folder / f"{name}.parquet", row_group_size=2)
    convert_to_deltalake(folder)
    table = register(tenant, folder)
    assert [file["path"] for file in table.files(filter={"s": "apple"})] == [
        f"file://{folder}/partial.parquet"
    ]
    assert table.files(filter={"s": "apple", "id": 5}) == []


def test_a_maximum_that_an_older_spark_cut_loses_no_text_that_goes_on_with_an_emoji(tenant):
    table = tenant.new_table({"s": "string"})
    statistics = json.dumps({"numRecords": 1, "minValues": {"s": "cut"}, "maxValues": {"s": "cut\ufffd"}})
    write_entry(table, 1, {"add": {"path": "a.parquet", "size": 1, "stats": statistics}})
    assert len(table.files(filter={"s": "cut\N{GRINNING FACE}"})) == 1
    assert table.files(filter={"s": "cuu"}) == []
