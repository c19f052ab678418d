"""Each Parquet and Arrow type either keeps its value or is refused. Spark's files are in tests/clients."""

import io
import json
import math
import uuid
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from catalog_store.model.errors import InvalidInputError
from catalog_store.model.type_parser import parse_type
from catalog_store.model.types import Column
from catalog_store.rows.arrow.columns import convert_array
from catalog_store.rows.arrow.legacy_calendar import is_legacy_calendar
from catalog_store.rows.formats import RowFormat
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.problems import BadValueError

VERSION = "org.apache.spark.version"
LEGACY = {VERSION: "3.5.0", "org.apache.spark.legacyDateTime": ""}
ID = str(uuid.UUID(int=1))


@pytest.fixture
def parquet(uploads):
    return uploads(RowFormat.PARQUET)


@pytest.fixture
def by_duckdb(tmp_path):
    def write(expression):
        file = tmp_path / "rows.parquet"
        with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
            connection.sql(f"SELECT {expression} AS c FROM range(100)").write_parquet(str(file))
        return file.read_bytes()

    return write


def by_pyarrow(array, keys=None, **options):
    pq.write_table(pa.table({"c": array}, metadata=keys), sink := io.BytesIO(), **options)
    return sink.getvalue()


def as_stream(table):
    with pa.ipc.new_stream(sink := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


@pytest.mark.parametrize(
    ("expression", "spelled", "value"),
    [
        ("255::UTINYINT", "int32", 255),
        ("65535::USMALLINT", "int32", 65535),
        ("4294967295::UINTEGER", "int64", 2**32 - 1),
        ("18446744073709551615::UBIGINT", "decimal(20,0)", 2**64 - 1),
        ("-1.5::DECIMAL(4,1)", "decimal(4,1)", Decimal("-1.5")),
        ("-1.5::DECIMAL(18,3)", "decimal(18,3)", Decimal("-1.5")),
        ("-1.5::DECIMAL(38,10)", "decimal(38,10)", Decimal("-1.5")),
        ("'b'::ENUM('a', 'b')", "string", "b"),
        (f"'{ID}'::UUID", "uuid", ID),
        ("'[1.10]'::JSON", "variant", "[1.10]"),
        ("TIME '01:02:03'", "time", 3_723_000_000),
        ("DATE '1500-01-01'", "date", date(1500, 1, 1)),
        (
            "'1969-12-31 23:59:59.999999'::TIMESTAMP_NS",
            "timestamp",
            datetime(1969, 12, 31, 23, 59, 59, 999999),
        ),
        ("'0001-01-01 00:00:01'::TIMESTAMP_MS", "timestamp", datetime(1, 1, 1, 0, 0, 1)),
        ("'2020-01-01 02:00:00+02'::TIMESTAMPTZ", "timestamptz", datetime(2020, 1, 1, tzinfo=UTC)),
    ],
)
def test_duckdbs_types_keep_their_values(parquet, by_duckdb, expression, spelled, value):
    body = by_duckdb(expression)
    assert (parquet.infer(body), parquet.load(body)) == ({"c": spelled}, [(value,)] * 100)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("INTERVAL 1 DAY", "has an interval"),
        ("[{'a': 1, 'b': INTERVAL 1 DAY}]", "has an interval"),
        ("{'a': 1}::VARIANT", "variant in binary form"),
        ("'2020-01-01 00:00:00.000000001'::TIMESTAMP_NS", "more precise than a microsecond"),
        ("'infinity'::DATE", "outside the years"),
        ("'-infinity'::TIMESTAMP", "outside the years"),
    ],
)
def test_duckdbs_other_types_are_refused(parquet, by_duckdb, expression, words):
    error = parquet.refusal(by_duckdb(expression))
    assert (error.field, words in error.message) == ("c", True)


def test_a_struct_keeps_its_json_and_its_numbers_inside_a_variant(parquet, by_duckdb):
    body = by_duckdb("{'j': '[1]'::JSON, 'd': [1.10], 'm': MAP {2.5: 0.5}}")
    assert parquet.load(body, {"c": "variant"})[0] == ('{"j":[1],"d":[1.10],"m":{"2.5":0.5}}',)
    assert parquet.refusal(by_pyarrow([[1.0, 2.0], [math.nan]]), {"c": "variant"}).details == {"row": 2}


@pytest.mark.parametrize(
    ("annotation", "spelled", "value"),
    [(b"\x08\x4c\x4c", "string", "RED"), (b"\x28\x4c\xdc", "binary", b"RED")],
)
def test_an_enum_is_text_and_bson_is_bytes(parquet, annotation, spelled, value):
    # pyarrow writes neither, so they replace JSON as the footer's converted and logical type.
    body = by_pyarrow(pa.array(["RED"], pa.json_()), store_schema=False).replace(b"\x26\x4c\xcc", annotation)
    assert pq.read_metadata(io.BytesIO(body)).schema.column(0).logical_type.type in ("ENUM", "BSON")
    assert (parquet.infer(body), parquet.load(body)) == ({"c": spelled}, [(value,)])


def test_int96_keeps_every_year_and_refuses_nanoseconds(parquet):
    options = {"use_deprecated_int96_timestamps": True, "row_group_size": 2}
    moments = [datetime(1, 1, 1), datetime(1969, 12, 31, 23, 59, 59, 1), None, datetime(9999, 12, 31)]
    assert parquet.load(by_pyarrow(moments, **options)) == [(moment,) for moment in moments]

    nested = pa.list_(pa.struct({"note": pa.string(), "at": pa.timestamp("ns")}))
    rows = [[("a", 1000)], None, [("b", 0), ("c", 0)], [("d", 0), ("e", 1001)]]
    error = parquet.refusal(by_pyarrow(pa.array(rows, nested), **options))
    assert error.message.startswith("Row 4, column 'c.at': ")
    assert "more precise than a microsecond" in error.message


@pytest.mark.parametrize(
    ("keys", "is_legacy"),
    [
        (LEGACY, True),
        ({VERSION: "2.4.8"}, True),
        ({VERSION: "3.0.0"}, False),
        ({VERSION: "10.0"}, False),
        ({"writer.date.proleptic": "false"}, True),
        ({"writer.date.proleptic": "true"}, False),
        ({}, False),
    ],
)
def test_the_footer_says_which_calendar_a_date_is_in(parquet, keys, is_legacy):
    body = by_pyarrow([date(1500, 1, 10), None, date(1582, 10, 15)], keys)
    assert is_legacy_calendar(pq.read_metadata(io.BytesIO(body))) == is_legacy
    assert parquet.load(body) == [(date(1500, 1, 1 if is_legacy else 10),), (None,), (date(1582, 10, 15),)]


def test_an_early_legacy_instant_needs_its_writers_zone(parquet):
    body = by_pyarrow([datetime(1900, 1, 1, tzinfo=UTC), datetime(1899, 1, 1, tzinfo=UTC)], LEGACY)
    error = parquet.refusal(body)
    assert (error.details, "time zone" in error.message) == ({"row": 2}, True)


@pytest.mark.parametrize(("by_zone", "micros"), [("false", -14830963022000000), ("true", -14830962600000000)])
def test_hives_int96_is_in_the_legacy_calendar(parquet, by_zone, micros):
    """The numbers are what Hive 4.0.1's NanoTimeUtils makes of 1500-01-01 00:10 in Los Angeles."""
    keys = {
        "writer.time.zone": "America/Los_Angeles",
        "writer.date.proleptic": "true",
        "writer.zone.conversion.legacy": by_zone,
    }
    body = by_pyarrow(pa.array([micros], pa.timestamp("us")), keys, use_deprecated_int96_timestamps=True)
    # The city's own mean time was 7:52:58 behind UTC.
    assert parquet.load(body) == [(datetime(1500, 1, 1, 8, 2, 58),)]


def test_trinos_int96_is_not_though_it_has_hives_key(parquet):
    early = datetime(1500, 6, 1)
    keys = {"writer.time.zone": "UTC"}
    body = by_pyarrow(pa.array([early], pa.timestamp("us")), keys, use_deprecated_int96_timestamps=True)
    writer = pq.read_metadata(io.BytesIO(body)).created_by.encode()
    assert parquet.load(body.replace(writer, b"parquet-mr-trino version 483".ljust(len(writer)))) == [
        (early,)
    ]


def test_a_page_that_fails_its_checksum_is_refused(parquet):
    body = by_pyarrow(["intact"], write_page_checksum=True, compression="none")
    assert "checksum" in parquet.refusal(body.replace(b"intact", b"broken", 1)).message


def test_arrow_types_that_only_encode_their_values_are_refused(uploads):
    period = pa.field("c", pa.int64(), metadata={"ARROW:extension:name": "pandas.period"})
    with duckdb.connect(config={"arrow_lossless_conversion": True, "threads": 1}) as connection:
        hugeint = connection.sql("SELECT 1::HUGEINT AS c").to_arrow_table()
    for table in (
        hugeint,
        pa.table([[648]], pa.schema([period])),
        pa.table({"c": pa.array([1], pa.duration("s"))}),
    ):
        assert "no column can hold" in uploads(RowFormat.ARROW).refusal(as_stream(table)).message


def test_a_pandas_index_that_only_the_metadata_holds_is_a_column(uploads, parquet):
    index = {"kind": "range", "name": "id", "start": 10, "stop": 16, "step": 2}
    keys = {"pandas": json.dumps({"index_columns": [index]})}
    rows = [(10, "x"), (12, "y"), (14, "z")]
    assert parquet.load(by_pyarrow(list("xyz"), keys, row_group_size=2)) == rows
    assert uploads(RowFormat.ARROW).load(as_stream(pa.table({"c": list("xyz")}, metadata=keys))) == rows
    assert parquet.load(by_pyarrow(["x"], keys)) == [("x",)]


def test_a_second_arrow_stream_is_not_dropped(uploads):
    with pytest.raises(InvalidInputError, match="one stream at a time"):
        uploads(RowFormat.ARROW).load(as_stream(pa.table({"c": [1]})) * 2)


@pytest.mark.parametrize("spelled", ["int32", "int64", "float32", "float64", "decimal(9,2)", "decimal(38,0)"])
@pytest.mark.parametrize(
    "source",
    [
        *(pa.int8(), pa.int64(), pa.uint32(), pa.uint64(), pa.float16(), pa.float32(), pa.float64()),
        *(pa.decimal32(9, 0), pa.decimal64(18, 1), pa.decimal128(38, 2), pa.decimal256(76, 2)),
    ],
    ids=str,
)
def test_a_whole_number_is_kept_or_refused(source, spelled):
    column = Column("c", parse_type(spelled))
    edges = [2**bits + step for bits in (1, 7, 24, 31, 32, 53, 63, 64, 128) for step in (-1, 0, 1)]
    kept = []
    for number in [*edges, *(-edge for edge in edges)]:
        # Past 2**53 a float stands for its shortest spelling.
        if pa.types.is_floating(source) and abs(number) > 2 ** (53 if source == pa.float64() else 24):
            continue
        with suppress(pa.ArrowInvalid, OverflowError, BadValueError):
            array = pa.array([float(number) if pa.types.is_floating(source) else number], source)
            kept.append((array[0].as_py(), convert_array(array, column, ReadOptions())[0].as_py()))
    assert len(kept) >= 6
    assert [pair for pair in kept if pair[0] != pair[1]] == []
