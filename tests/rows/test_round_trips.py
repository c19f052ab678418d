"""What we export loads back to the same values."""

import io
from decimal import Decimal

import orjson
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from catalog_store.model import types
from catalog_store.model.types import Column, DecimalType, FixedType, ListType, MapType, StructType
from catalog_store.rows.formats import RowFormat
from catalog_store.rows.results import WriteOptions, encode_rows
from catalog_store.rows.transport import arrow_schema
from catalog_store.rows.upload import ReadOptions, open_upload

TEXTS = st.text(max_size=8) | st.sampled_from(
    ["NA", "", " ", '"', "=1", "a,b;c", "\r", "x\r\ny", "\ufeff", "007"]
)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=4,
)
SCALARS = {
    types.BOOLEAN: st.booleans(),
    types.INT32: st.integers(-(2**31), 2**31 - 1),
    types.INT64: st.integers(-(2**63), 2**63 - 1),
    types.FLOAT32: st.floats(width=32),
    types.FLOAT64: st.floats(),
    DecimalType(38, 10): st.integers(1 - 10**38, 10**38 - 1).map(lambda digits: Decimal(f"{digits}e-10")),
    DecimalType(2, 2): st.integers(-99, 99).map(lambda digits: Decimal(f"{digits}e-2")),
    types.STRING: TEXTS,
    types.BINARY: st.binary(max_size=6),
    FixedType(3): st.binary(min_size=3, max_size=3),
    types.UUID: st.uuids().map(str),
    types.DATE: st.dates(),
    types.TIMESTAMP: st.datetimes(),
    types.TIMESTAMPTZ: st.datetimes(),
    types.TIME: st.integers(0, 86_400 * 10**6 - 1),
    **dict.fromkeys(types.NANO_TIMESTAMPS, st.integers(1 - 2**63, 2**63 - 1)),
    types.VARIANT: JSON_VALUES.filter(lambda value: value is not None).map(
        lambda v: orjson.dumps(v).decode()
    ),
}
NESTED = [
    types.list_of(types.VARIANT),
    types.list_of(types.list_of(types.FLOAT32)),
    types.map_of(types.STRING, types.INT64),
    types.map_of(types.DATE, types.list_of(types.BINARY)),
    types.list_of(StructType((Column("at", types.TIMESTAMPTZ), Column('"q"', types.STRING, nullable=False)))),
    StructType(
        (Column("id", types.UUID, nullable=False), Column("by", types.map_of(types.INT32, types.STRING)))
    ),
]
COLUMNS = [Column(f"c{n}", data_type, id=n + 1) for n, data_type in enumerate([*SCALARS, *NESTED])]


def values_of(column):
    match column.type:
        case StructType(fields):
            values = st.fixed_dictionaries({field.name: values_of(field) for field in fields})
        case ListType(element):
            values = st.lists(values_of(element), max_size=3)
        case MapType(key, value):
            values = st.dictionaries(values_of(key), values_of(value), max_size=3).map(
                lambda d: list(d.items())
            )
        case scalar:
            values = SCALARS[scalar]
    return values | st.none() if column.nullable else values


ONLY_TEXT = [Column("a", types.STRING), Column("b,c", types.BINARY)]
ROWS = st.lists(
    st.fixed_dictionaries({column.name: values_of(column) for column in COLUMNS}), min_size=2, max_size=5
)


def reloaded(batch, columns, row_format, *, int64_as_string=False):
    options = WriteOptions(int64_as_string, escape_formulas=False)
    body = b"".join(encode_rows([batch], columns, row_format, options))
    with open_upload(io.BytesIO(body), row_format, ReadOptions()) as upload:
        batches = list(upload.batches(columns))
    for loaded in batches:
        loaded.validate(full=True)
        assert loaded.schema.equals(arrow_schema(columns), check_metadata=True)
    return [row for loaded in batches for row in loaded.to_pylist()]


@settings(
    derandomize=True,
    phases=[Phase.generate],
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
@given(ROWS, st.booleans())
def test_every_type_survives_every_format(rows, int64_as_string):
    # A slice, so that no array starts at offset 0.
    batch = pa.RecordBatch.from_pylist(rows, arrow_schema(COLUMNS)).slice(1)
    for row_format in RowFormat:
        loaded = reloaded(batch, COLUMNS, row_format, int64_as_string=int64_as_string)
        # repr tells -0.0 from 0.0, and lets NaN equal itself.
        assert repr(loaded) == repr(batch.to_pylist()), row_format


@pytest.mark.parametrize("row_format", RowFormat)
@pytest.mark.parametrize("columns", [COLUMNS, COLUMNS[1:2], COLUMNS[7:11], ONLY_TEXT, ONLY_TEXT[:1]])
def test_a_row_of_nulls_survives(row_format, columns):
    rows = [dict.fromkeys(column.name for column in columns)] * 2
    assert reloaded(pa.RecordBatch.from_pylist(rows, arrow_schema(columns)), columns, row_format) == rows
