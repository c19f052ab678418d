"""The compiled decoder reads what fastavro writes."""

import io
from collections import defaultdict

import fastavro
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalog_store.formats.iceberg.scan.avro_columns import ITEM, ColumnDecoder
from catalog_store.model.errors import DamagedTableError
from catalog_store.model.location import Location
from catalog_store.storage.confined import TableFiles
from catalog_store.storage.local import LocalStore

LONGS = st.integers(-(2**63), 2**63 - 1)
FIELDS = {
    "long": ("long", LONGS),
    "text": (["string", "null"], st.none() | st.text()),
    "flag": ("boolean", st.booleans()),
    "single": ("float", st.floats(width=32, allow_nan=False)),
    "double": (["null", "double"], st.none() | st.floats(allow_nan=False)),
    "code": ({"type": "fixed", "name": "code", "size": 2}, st.binary(min_size=2, max_size=2)),
    "list": (["null", {"type": "array", "items": "long"}], st.none() | st.lists(LONGS)),
    "map": ({"type": "map", "values": "bytes"}, st.dictionaries(st.text(), st.binary(max_size=200))),
}


def record_of(**fields):
    return {"type": "record", "name": "r", "fields": [{"name": n, "type": t} for n, t in fields.items()]}


SCHEMA = record_of(**{name: kind for name, (kind, _) in FIELDS.items()})
DECODER = ColumnDecoder(SCHEMA)


def decoded(decoder, data, count=1):
    columns = defaultdict(list)
    assert decoder.decode(data, count, len(data), columns) == (0, len(data))
    return columns


@given(st.lists(st.fixed_dictionaries({name: values for name, (_, values) in FIELDS.items()}), max_size=3))
def test_every_type_comes_back(records):
    written = io.BytesIO()
    for record in records:
        fastavro.schemaless_writer(written, SCHEMA, record)
    columns = decoded(DECODER, written.getvalue(), len(records))
    for name in FIELDS.keys() - {"list", "map"}:
        assert columns[name,] == [record[name] for record in records]
    assert columns["list",] == [None if one["list"] is None else len(one["list"]) for one in records]
    assert columns["list", ITEM] == [item for one in records for item in one["list"] or ()]
    pairs = zip(columns["map", ITEM, "key"], columns["map", ITEM, "value"], strict=True)
    assert list(pairs) == [pair for one in records for pair in one["map"].items()]


def test_an_array_may_come_in_blocks_that_state_their_size():
    columns = decoded(
        ColumnDecoder(record_of(a={"type": "array", "items": "int"})), bytes([3, 4, 2, 4, 2, 6, 0])
    )
    assert (columns["a",], columns["a", ITEM]) == ([3], [1, 2, 3])


@pytest.mark.parametrize(
    ("kind", "data"),
    [("long", b"\xff" * 20), ("bytes", b"\x01"), ("bytes", b"\x08ab"), (["null", "int"], b"\x04")],
)
def test_a_malformed_value_is_refused(kind, data):
    with pytest.raises(ValueError, match=r"too long|negative|no type"):
        decoded(ColumnDecoder(record_of(a=kind)), data)


@pytest.mark.parametrize(
    "paths", [("/w/t/d/aaa", "/w/t/d/.."), ("/w/t", "/w/u"), ("/w/t/d/aa", "/w/t/d/a\n")]
)
def test_a_path_does_not_pass_on_the_strength_of_its_neighbour(paths):
    files = TableFiles("id", LocalStore(), [Location.parse("/w/t")])
    files.ensure_owned(paths[:1])
    with pytest.raises(DamagedTableError):
        files.ensure_owned(paths)
