import uuid
from decimal import Decimal

import pyarrow as pa
import pytest

from catalog_store.model.type_parser import parse_type
from catalog_store.model.types import Column
from catalog_store.rows.formats import RowFormat
from catalog_store.rows.results import WriteOptions, encode_rows


def encoded(array, spelled, row_format, name="c", **options):
    batches = [pa.record_batch({"from_spark": array})]
    return b"".join(
        encode_rows(batches, [Column(name, parse_type(spelled))], row_format, WriteOptions(**options))
    )


@pytest.mark.parametrize(
    ("array", "spelled", "text"),
    [
        (pa.array([0.1], pa.float32()), "float32", "0.1"),
        (pa.array([-0.0]), "float64", "-0.0"),
        (pa.array([float("-inf")]), "float64", '"-Infinity"'),
        (pa.array([Decimal("1e-10")]), "decimal(20,10)", '"0.0000000001"'),
        (pa.array(['"\\\n\0é'], pa.large_string()), "string", r'"\"\\\n\u0000é"'),
        (pa.array([b"\0\xff"]), "binary", '"AP8="'),
        (pa.array([bytes(16)], pa.binary(16)), "uuid", f'"{uuid.UUID(int=0)}"'),
        (pa.array([1500], pa.timestamp("us", "Asia/Tokyo")), "timestamptz", '"1970-01-01T00:00:00.001500Z"'),
        (pa.array([0], pa.timestamp("us")), "timestamp", '"1970-01-01T00:00:00"'),
        (pa.array([2**31 - 1], pa.date32()), "date", '"+5881580-07-11"'),
        (pa.array([-800_000], pa.date32()), "date", '"-0221-09-04"'),
        (pa.array([2**63 - 1], pa.timestamp("us", "UTC")), "timestamptz", '"+294247-01-10T04:00:54.775807Z"'),
        (pa.array(['{"a":1.10}']), "variant", '{"a":1.10}'),
        (
            pa.array([[{"x": 1}, None]], pa.large_list(pa.struct({"x": pa.int64()}))),
            "list<struct<a:int64>>",
            '[{"a":1},null]',
        ),
        (pa.array([[(1, None)]], pa.map_(pa.int32(), pa.string())), "map<int32,string>", '{"1":null}'),
        (pa.nulls(1), "list<date>", "null"),
    ],
)
def test_json_spells_each_type(array, spelled, text):
    assert encoded(array, spelled, RowFormat.JSON).decode() == f'[{{"c":{text}}}]'


def test_int64_can_be_a_string_at_any_depth():
    lines = encoded([[2**63 - 1], None], "list<int64>", RowFormat.NDJSON, int64_as_string=True)
    assert lines == b'{"c":["9223372036854775807"]}\n{"c":null}\n'


def test_csv_text_and_headers_cannot_run_as_formulas():
    texts = ["=1+1", "@x", " -1", "\tx", "a;=1", "a=1"]
    assert (
        encoded(texts, "string", RowFormat.CSV, "+c")
        == b'"\'+c"\n\'=1+1\n\'@x\n\' -1\n"\'\tx"\n"a;=1"\na=1\n'
    )
    assert encoded(["=1+1"], "string", RowFormat.CSV, "+c", escape_formulas=False) == b'"+c"\n=1+1\n'
    assert encoded([-1.5], "float64", RowFormat.CSV) == b"c\n-1.5\n"


@pytest.mark.parametrize("row_format", [RowFormat.CSV, RowFormat.PARQUET, RowFormat.ARROW])
def test_no_rows_still_give_the_columns(uploads, row_format):
    body = encoded(pa.array([], pa.string()), "string", row_format)
    assert (uploads(row_format).infer(body), uploads(row_format).load(body)) == ({"c": "string"}, [])


def test_no_rows_are_an_empty_array_or_no_lines(json_array):
    assert encoded(pa.nulls(0), "string", RowFormat.NDJSON) == b""
    assert encoded(pa.nulls(0), "string", RowFormat.JSON) == b"[]"
    assert json_array.load("[]", {"c": "string"}) == []


@pytest.mark.parametrize("row_format", RowFormat)
def test_bytes_leave_before_the_last_batch_arrives(row_format):
    batches = iter([pa.record_batch({"c": ["x" * 500_000] * 10})] * 8)
    parts = encode_rows(batches, [Column("c", parse_type("string"))], row_format, WriteOptions())
    assert next(parts)
    assert list(batches)
