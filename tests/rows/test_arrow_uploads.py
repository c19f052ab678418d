import io
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from catalog_store.model import limits, types
from catalog_store.model.errors import InvalidInputError, TooLargeError
from catalog_store.model.types import Column, StructType
from catalog_store.rows.arrays import BATCH_BYTES
from catalog_store.rows.arrow import files as arrow_files
from catalog_store.rows.arrow.parquet_types import ParquetTypes
from catalog_store.rows.formats import RowFormat
from catalog_store.rows.upload import ReadOptions, open_upload

ID = uuid.UUID(int=1)


@pytest.fixture(params=[RowFormat.PARQUET, RowFormat.ARROW])
def files(request, uploads):
    return uploads(request.param)


def written(files, **arrays):
    table, sink = pa.table(arrays), io.BytesIO()
    if files.row_format == RowFormat.PARQUET:
        pq.write_table(table, sink, compression="zstd", store_schema=False)
    else:
        with pa.ipc.new_stream(
            sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
        ) as writer:
            writer.write_table(table)
    return sink.getvalue()


@pytest.mark.parametrize(
    ("array", "spelled", "value"),
    [
        (pa.array([1], pa.int8()), "int32", 1),
        (pa.array([2**64 - 1], pa.uint64()), "decimal(20,0)", Decimal(2**64 - 1)),
        (pa.array(["007"], pa.string_view()), "string", "007"),
        (pa.array(["a"]).dictionary_encode(), "string", "a"),
        (pa.array([ID.bytes], pa.uuid()), "uuid", str(ID)),
        (pa.array(['{"a": 1.10}'], pa.json_()), "variant", '{"a":1.10}'),
        (
            pa.array([1000], pa.timestamp("ns", "Asia/Tokyo")),
            "timestamptz",
            datetime(1970, 1, 1, 0, 0, 0, 1, UTC),
        ),
        (pa.array([[{"a": 1.5}]]), "list<struct<a:float64>>", [{"a": 1.5}]),
    ],
)
def test_inferred_columns_keep_the_files_types(files, array, spelled, value):
    body = written(files, c=array)
    assert (files.infer(body), files.load(body)) == ({"c": spelled}, [(value,)])


@pytest.mark.parametrize(
    ("value", "spelled", "converted"),
    [
        (3.0, "int32", 3),
        (0.1, "decimal(5,2)", Decimal("0.10")),
        ("2012/01/31", "date", date(2012, 1, 31)),
        (date(1969, 12, 31), "timestamp", datetime(1969, 12, 31)),
        ({"a": [1], "b": "x"}, "variant", '{"a":[1],"b":"x"}'),
        ({"B": 1}, "struct<a:string,b:int32>", {"a": None, "b": 1}),
    ],
)
def test_values_convert_where_nothing_is_lost(files, value, spelled, converted):
    assert files.load(written(files, c=[value, None]), {"c": spelled}) == [(converted,), (None,)]


@pytest.mark.parametrize(
    ("array", "spelled", "words"),
    [
        (pa.array([1.0, 1.5]), "int64", "1.5 is not a whole number"),
        (pa.array([1, 2**31]), "int32", "2147483648 is out of range"),
        (pa.array([1, 2**53 + 1]), "float64", "lose digits"),
        (pa.array([1.0, 1e39]), "float32", "out of range"),
        (pa.array([Decimal("1.00"), Decimal("1.25")]), "decimal(5,1)", "more decimal places"),
        (pa.array([Decimal("1.00"), Decimal("1.25")]), "int32", "not a whole number"),
        (pa.array([0, 1], pa.timestamp("ns")), "timestamp", "microsecond"),
        (pa.array([0, 1], pa.timestamp("ms")), "date", "time of day"),
        (pa.array([0, 3_000_000], pa.date32()), "date", "years 1 to 9999"),
        (pa.array([None, 1]), "string", "is int64, but the column is string"),
        (pa.array([[1, 2, 3], [2**40]]), "list<int32>", "out of range"),
        (
            pa.array([[(1, 1)], [(1, 1), (1, 2)]], pa.map_(pa.int32(), pa.int32())),
            "map<int32,int32>",
            "twice",
        ),
    ],
)
def test_a_value_that_would_change_is_refused_by_row(files, array, spelled, words):
    error = files.refusal(written(files, c=array), {"c": spelled})
    assert (error.field, error.details) == ("c", {"row": 2})
    assert words in error.message


def test_a_required_field_may_be_null_only_with_its_struct(files):
    columns = [Column("c", StructType((Column("a", types.INT32, nullable=False),)))]
    assert files.refusal(written(files, c=[{"a": 1}, None, {"a": None}]), columns).details == {"row": 3}


def test_a_type_without_a_counterpart_is_refused(uploads):
    files = uploads(RowFormat.ARROW)
    assert files.refusal(written(files, c=pa.array([1], pa.duration("us")))).field == "c"


@pytest.mark.parametrize(
    ("array", "wanted", "reason"),
    [
        (pa.array([1], pa.time64("ns")), types.TIME, "more precise"),
        (pa.array([1], pa.time64("us")), types.TIMESTAMP, "Cast it"),
        (pa.array([1], pa.timestamp("us")), types.TIME, "Cast it"),
        (pa.array([1]), types.TIMESTAMP_NS, "Cast it"),
        (pa.array([date(2300, 1, 1)]), types.TIMESTAMP_NS, "1678 to 2261"),
        (pa.array(["2300-01-01T00:00:00"]), types.TIMESTAMP_NS, "1678 to 2261"),
        (pa.array(["2024-01-01T00:00:00.1234567891"]), types.TIMESTAMP_NS, "than a nanosecond"),
        (pa.array(["09:30+01:00"]), types.TIME, "no date or zone"),
    ],
)
def test_a_time_that_would_change_is_refused(files, array, wanted, reason):
    assert reason in files.refusal(written(files, c=array), [Column("c", wanted)]).message


def test_a_truncated_file_is_refused(files):
    assert "not a whole, valid" in files.refusal(written(files, c=range(1000))[:-20]).message


def test_damage_to_any_byte_raises_only_our_errors(files):
    body = written(files, c=[["a"], None])
    refused = 0
    for position in range(len(body)):
        try:
            files.load(body[:position] + b"\x04" + body[position + 1 :])
        except (InvalidInputError, TooLargeError):
            refused += 1
    assert refused > 50


def test_a_long_value_that_repeats_is_expanded_a_batch_at_a_time(files):
    repeated = pa.DictionaryArray.from_arrays(pa.repeat(0, 60_000), ["x" * limits.MIB])
    with files.open(written(files, c=repeated)) as upload:
        assert limits.MIB < next(upload.batches(upload.infer_columns())).nbytes <= BATCH_BYTES


def test_the_size_limit_holds_after_decoding(files):
    body = io.BytesIO(written(files, c=pa.repeat(0, 1_000_000)))
    with (
        open_upload(body, files.row_format, ReadOptions(), max_bytes=100_000) as upload,
        pytest.raises(TooLargeError),
    ):
        next(upload.batches(upload.infer_columns()))


def test_a_row_over_the_limit_is_too_large(files):
    body = written(files, c=["", "x" * limits.MAX_ROW_BYTES])
    assert files.refusal(body, kind=TooLargeError).details == {"row": 2}


def test_an_arrow_file_loads_as_a_stream_does(uploads):
    table, sink = pa.table({"c": [1, 2]}), io.BytesIO()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    assert uploads(RowFormat.ARROW).load(sink.getvalue()) == [(1,), (2,)]


def test_long_pages_of_nulls_in_many_columns_are_not_taken_for_a_bomb(uploads):
    rows = pa.table({f"c{n}": pa.nulls(1_000_000, pa.int32()) for n in range(280)})
    pq.write_table(rows, sink := io.BytesIO(), max_rows_per_page=len(rows))
    with uploads(RowFormat.PARQUET).open(sink.getvalue()) as upload:
        assert next(upload.batches(upload.infer_columns())).num_columns == 280


@pytest.fixture
def small_memory(monkeypatch):
    """Scales the bounds down, so that the files that pass them are quick to write."""
    monkeypatch.setattr(arrow_files, "MAX_AT_ONCE_BYTES", 64 * limits.MIB)
    monkeypatch.setattr(arrow_files, "_SAFE_BYTES", 16 * limits.MIB)


def lists_of_zeros(lengths):
    offsets = pa.array(accumulate(lengths, initial=0), pa.int32())
    return pa.ListArray.from_arrays(offsets, pa.repeat(0, sum(lengths)))


def test_one_huge_list_among_small_rows_is_refused_without_being_decoded_here(uploads, small_memory):
    parquet = uploads(RowFormat.PARQUET)
    body = written(parquet, c=lists_of_zeros([1] * 1000 + [10_000_000]))
    pool = pa.default_memory_pool()
    before = pool.total_bytes_allocated()
    error = parquet.refusal(body, kind=TooLargeError)
    assert pool.total_bytes_allocated() - before < limits.MIB
    assert "lists or maps" in error.message


def test_as_many_values_in_short_lists_are_loaded(uploads, small_memory):
    parquet = uploads(RowFormat.PARQUET)
    with parquet.open(written(parquet, c=lists_of_zeros([1000] * 10_000))) as upload:
        assert sum(map(len, upload.batches(upload.infer_columns()))) == 10_000


def test_a_run_of_long_values_among_short_ones_is_decoded_a_few_at_a_time(tmp_path, small_memory):
    path = tmp_path / "rows.parquet"
    rows = pa.table({"c": ["x" * limits.MIB] * 40 + [""] * 10_000})
    pq.write_table(rows, path, use_dictionary=False, write_batch_size=1)
    batches = arrow_files.parquet_batches(path, ParquetTypes(*arrow_files.parquet_footer(path)), limits.GIB)
    assert next(batches).nbytes <= 16 * limits.MIB
