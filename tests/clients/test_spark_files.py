"""Uploads of Parquet files that Spark wrote."""

import io
from datetime import UTC, date, datetime

import pytest

from catalog_store.model.errors import InvalidInputError
from catalog_store.rows.formats import RowFormat
from catalog_store.rows.upload import ReadOptions, open_upload

pytestmark = pytest.mark.long


# Among them are the hours around a Julian leap day and around the change of calendar.
INSTANTS = [
    datetime.fromisoformat(text).replace(tzinfo=UTC)
    for text in (
        *("0001-01-01T00:00", "1000-06-01T00:00:00.001", "1500-01-01T00:00", "1500-02-28T12:00"),
        *("1500-02-28T20:00", "1500-03-01T03:00", "1500-03-01T12:00", "1582-10-04T12:00", "1582-10-15T12:00"),
        *("1850-06-01T00:00", "1899-12-31T12:00", "1969-12-31T23:59:59.999", "9999-12-31T00:00"),
    )
]
DAYS = [
    date(1, 1, 1),
    date(1500, 1, 1),
    date(1500, 2, 28),
    date(1500, 3, 1),
    date(1582, 10, 4),
    date(1582, 10, 15),
]


@pytest.fixture
def upload(spark, attach_spark, tmp_path):
    """Has Spark write a query's rows with these settings, and gives the types and rows that an upload reads."""

    def write_and_read(query, settings=None):
        session = spark.newSession()
        for key, value in (settings or {}).items():
            session.conf.set(f"spark.sql.{key}", value)
        spark._jvm.org.apache.spark.sql.classic.SparkSession.setActiveSession(session._jsparkSession)
        session.sql(query).coalesce(1).write.parquet(str(tmp_path / "rows"))
        (file,) = (tmp_path / "rows").glob("*.parquet")
        with open_upload(io.BytesIO(file.read_bytes()), RowFormat.PARQUET, ReadOptions()) as opened:
            columns = opened.infer_columns()
            rows = [row for batch in opened.batches(columns) for row in batch.to_pylist()]
        return {column.name: str(column.type) for column in columns}, rows

    return write_and_read


@pytest.mark.parametrize(
    ("dates", "int96", "stored_as", "zone"),
    [
        ("LEGACY", "LEGACY", "INT96", "America/Los_Angeles"),
        ("LEGACY", "CORRECTED", "INT96", "UTC"),
        ("CORRECTED", "LEGACY", "INT96", "Europe/Amsterdam"),
        ("LEGACY", "CORRECTED", "TIMESTAMP_MICROS", "+05:30"),
        ("LEGACY", "CORRECTED", "TIMESTAMP_MICROS", "GMT-08:00"),
        ("LEGACY", "LEGACY", "TIMESTAMP_MILLIS", "Asia/Tokyo"),
        ("CORRECTED", "CORRECTED", "INT96", "Asia/Tokyo"),
    ],
)
def test_dates_and_times_load_as_they_were_written_in_either_calendar(upload, dates, int96, stored_as, zone):
    instants = ", ".join(f"TIMESTAMP '{instant.isoformat()}'" for instant in INSTANTS)
    days = ", ".join(f"DATE '{day}'" for day in DAYS)
    types, rows = upload(
        f"""SELECT DATE '1500-01-01' AS day, array({days}, NULL) AS days, array({instants}) AS instants,
            map(DATE '1500-01-01', named_struct('note', 'a', 'at', TIMESTAMP '1500-01-01 00:00:00Z')) AS nested,
            TIMESTAMP_NTZ '1500-01-01 00:00:00' AS wall""",
        {
            "parquet.datetimeRebaseModeInWrite": dates,
            "parquet.int96RebaseModeInWrite": int96,
            "parquet.outputTimestampType": stored_as,
            "session.timeZone": zone,
        },
    )
    assert rows == [
        {
            "day": date(1500, 1, 1),
            "days": [*DAYS, None],
            "instants": INSTANTS,
            "nested": [(date(1500, 1, 1), {"note": "a", "at": datetime(1500, 1, 1, tzinfo=UTC)})],
            "wall": datetime(1500, 1, 1),
        }
    ]
    assert (types["instants"], types["wall"]) == ("list<timestamptz>", "timestamp")


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("INTERVAL '1-2' YEAR TO MONTH", "has an interval"),
        ("array(INTERVAL '1' DAY)", "has an interval"),
        ("parse_json('[1]')", "variant in binary form"),
    ],
)
def test_types_that_would_load_as_their_storage_are_refused(upload, expression, words):
    with pytest.raises(InvalidInputError, match=words):
        upload(f"SELECT {expression} AS c")
