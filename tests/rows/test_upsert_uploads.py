"""What an upsert's rows leave out, as each format says it."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.types import Column, StructType
from catalog_store.rows import spool, upload
from catalog_store.rows.formats import RowFormat
from catalog_store.rows.omissions import mask_fields

HOME = StructType((Column("city", types.STRING, nullable=False), Column("zip", types.INT32)))
COLUMNS = [
    Column("id", types.INT32, nullable=False),
    Column("name", types.STRING, nullable=False),
    Column("home", HOME),
    Column("visits", types.list_of(HOME)),
]
FIELDS = [types.dotted(chain) for chain in mask_fields(COLUMNS)]


def left_out(files, body):
    with files.open(body) as opened:
        masks = [mask for batch in opened.batches(COLUMNS, ["id"]) for mask in batch.columns[-1].to_pylist()]
        anywhere = {FIELDS[position] for position in opened.omitted_fields(COLUMNS)}
    rows = [{name for name, flag in zip(FIELDS, mask, strict=True) if flag} for mask in masks]
    assert anywhere == set().union(*rows)
    return rows


@pytest.mark.parametrize("batch_bytes", [1, 1 << 20])
def test_each_json_row_leaves_out_its_own_keys(ndjson, monkeypatch, batch_bytes):
    monkeypatch.setattr(upload, "BATCH_BYTES", batch_bytes)
    body = """{"id": 1, "NAME": "a", "home": null}
        {"id": 2, "home": {"Zip": 7}, "visits": [{"city": "Rome"}]}
        {"id": 3, "name": "c", "home": {"city": "Oslo", "zip": null}}
        {"id": 4}"""
    assert left_out(ndjson, body) == [
        {"visits"},
        {"name", "home.city"},
        {"visits"},
        {"name", "home", "visits"},
    ]


def test_a_key_that_only_later_chunks_have_is_left_out_by_the_earlier_ones(ndjson):
    body = f'{{"id": 1, "name": "{"x" * spool.BLOCK_BYTES}"}}\n{{"id": 2, "visits": []}}'
    assert left_out(ndjson, body) == [{"home", "visits"}, {"name", "home"}]


def test_an_empty_csv_cell_is_an_explicit_null(csv):
    assert left_out(csv, 'id,home\n1,\n2,"{""zip"": 7}"\n') == [
        {"name", "visits"},
        {"name", "visits", "home.city"},
    ]


@pytest.mark.parametrize("home", [{"ZIP": 7}, '{"zip": 7}'])
def test_a_parquet_struct_leaves_out_the_fields_that_it_lacks(uploads, home):
    pq.write_table(pa.table({"id": [1, 2], "home": [None, home]}), sink := io.BytesIO())
    assert left_out(uploads(RowFormat.PARQUET), sink.getvalue()) == [
        {"name", "visits"},
        {"name", "visits", "home.city"},
    ]


@pytest.mark.parametrize(
    ("row", "path"),
    [
        ('{"name": "b"}', "id"),
        ('{"id": 2, "name": null}', "name"),
        ('{"id": 2, "home": {"city": null}}', "home.city"),
        ('{"id": 2, "visits": [{"zip": 1}]}', "visits.0.city"),
    ],
)
def test_the_key_must_be_given_and_a_required_field_cannot_be_set_to_null(ndjson, row, path):
    with pytest.raises(InvalidInputError, match=f"Line 2, column '{path}': null is not allowed"):
        left_out(ndjson, f'{{"id": 1}}\n{row}')
