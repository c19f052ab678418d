import gzip
import hashlib
import io

import pyarrow.parquet as pq
import pytest

from catalog_store.model import limits, types
from catalog_store.model.errors import InvalidInputError, TooLargeError
from catalog_store.model.types import Column, ListType, MapType, Primitive
from catalog_store.rows.arrays import BATCH_BYTES
from catalog_store.rows.formats import MEDIA_TYPES, RowFormat
from catalog_store.rows.transport import arrow_schema
from catalog_store.rows.upload import ReadOptions, open_upload

BODY = b"id\n1\n2\n"
ID = Column("id", types.INT32, nullable=False)


class Trickle:
    """A request's body: it cannot seek, and may give fewer bytes than were asked for."""

    def __init__(self, data):
        self._data = io.BytesIO(data)

    def read(self, size):
        return self._data.read(min(size, 1))


@pytest.mark.parametrize(
    ("body", "gzipped"), [(BODY, False), (gzip.compress(BODY), True), (gzip.compress(BODY), False)]
)
def test_gzip_changes_neither_rows_nor_digest(body, gzipped):
    with open_upload(Trickle(body), RowFormat.CSV, ReadOptions(), gzipped=gzipped) as upload:
        assert upload.digest == hashlib.sha256(BODY).hexdigest()
        assert [batch.to_pydict() for batch in upload.batches([ID])] == [{"id": [1, 2]}]


def test_a_gzip_bomb_is_refused_before_it_is_read_through():
    bomb = io.BytesIO(gzip.compress(bytes(limits.MIB)) * 1000)
    with pytest.raises(TooLargeError), open_upload(bomb, RowFormat.CSV, ReadOptions(), max_bytes=limits.MIB):
        pass
    assert bomb.tell() < len(bomb.getvalue()) / 2


def test_truncated_gzip_is_refused(csv):
    assert "gzip" in csv.refusal(gzip.compress(BODY)[:-4], [ID]).message


@pytest.mark.parametrize("row_format", RowFormat)
@pytest.mark.parametrize("body", [b"", gzip.compress(b""), b"\xef\xbb\xbf\r\n"])
def test_an_empty_body_cannot_empty_a_table(uploads, row_format, body):
    assert uploads(row_format).refusal(body, [ID]).message.startswith("The body is ")


def test_omitted_columns_get_their_default_or_null(csv):
    columns = [
        Column("state", types.STRING, nullable=False, default="new"),
        ID,
        Column("note", types.VARIANT),
    ]
    assert csv.load(BODY, columns) == [("new", 1, None), ("new", 2, None)]
    with csv.open(b"NOTE,Id\n1,1\n") as upload:
        list(upload.batches(columns))
        assert upload.given_columns(columns) == ("id", "note")


@pytest.mark.parametrize("body", ["note\na\n", "id,note\n,a\n"])
def test_a_required_column_needs_a_value(csv, body):
    error = csv.refusal(body, [ID, Column("note", types.STRING)])
    assert (error.field, error.details) == ("id", {"row": 2})


def test_defaults_count_towards_a_batchs_size(csv):
    with csv.open("id\n" + "1\n" * 50_000) as upload:
        batch = next(upload.batches([ID, Column("note", types.STRING, default="x" * 10_000)]))
    assert batch.nbytes <= 2 * BATCH_BYTES


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("delimiter", ";;"),
        ("delimiter", '"'),
        ("decimal", "x"),
        ("date_format", "DD/MM/YYYY"),
        ("date_format", "%d%d"),
        ("encoding", "klingon"),
        ("encoding", "zlib"),
    ],
)
def test_a_bad_option_is_named(field, value):
    with pytest.raises(InvalidInputError) as raised:
        ReadOptions(**{field: value})
    assert raised.value.field == field


def test_parquet_written_from_the_schema_carries_every_field_id():
    values = Column("value", ListType(Column("element", types.UUID, id=4)), id=3)
    columns = [Column("m", MapType(Column("key", types.STRING, nullable=False, id=2), values), id=1)]
    sink = io.BytesIO()
    pq.write_table(arrow_schema(columns).empty_table(), sink)
    stored = str(pq.ParquetFile(sink).schema)
    assert all(
        f"field_id={number} {name}" in stored
        for number, name in enumerate(["m", "key", "value", "element"], 1)
    )


def test_a_type_that_cannot_be_carried_names_its_column():
    with pytest.raises(InvalidInputError, match="'at.element' is geometry") as raised:
        arrow_schema([Column("at", types.list_of(Primitive("geometry")))])
    assert raised.value.field == "at"


def test_every_format_is_found_by_its_media_type():
    assert [MEDIA_TYPES[row_format.media_type] for row_format in RowFormat] == list(RowFormat)
