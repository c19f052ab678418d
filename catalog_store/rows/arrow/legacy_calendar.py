"""Converts dates and instants from Spark's and Hive's legacy calendar, which is Julian before 15 October 1582.

Every type here is in the proleptic Gregorian calendar, where the same number can be another day.
"""

import re
import zipfile
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from catalog_store.rows.arrays import first_true
from catalog_store.rows.problems import BadValueError, Number

SPARK_SCHEMA_KEY = b"org.apache.spark.sql.parquet.row.metadata"
_HIVE_ZONE_KEY = b"writer.time.zone"
_TRINO = "parquet-mr-trino"
# 1900-01-01 in seconds since 1970. From then on the calendars agree in every time zone.
_SAME_EVERYWHERE = -2_208_988_800
_SECONDS_PER_DAY = 86_400
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_FIXED_OFFSET = re.compile(r"(?:UTC?|GMT)?([+-])(\d\d?)(?::?(\d\d))?", re.ASCII)


@dataclass(frozen=True, slots=True)
class _Shifts:
    """From each of `starts` on, what to add to a legacy value. Both are in seconds."""

    starts: list[int]
    amounts: list[int]


def is_legacy_calendar(footer: pq.FileMetaData) -> bool:
    """Return whether any column of a Parquet file has dates or instants in the legacy calendar."""
    return any(is_legacy_column(footer, footer.schema.column(at)) for at in range(footer.num_columns))


def is_legacy_column(footer: pq.FileMetaData, column: pq.ColumnSchema) -> bool:
    """Return whether a column is in the legacy calendar, by the rules of its writer's own reader."""
    keys = footer.metadata or {}
    if column.physical_type == "INT96":
        # Hive has no other calendar for INT96. Trino writes Hive's key, but counts in the Gregorian one.
        is_hives = _HIVE_ZONE_KEY in keys and not (footer.created_by or "").startswith(_TRINO)
        return is_hives or _written_as_legacy(footer, b"org.apache.spark.legacyINT96", default_before=b"3.1")
    logical = column.logical_type
    if logical.type == "DATE" and (is_proleptic := keys.get(b"writer.date.proleptic")):
        return is_proleptic.lower() != b"true"
    is_instant = logical.type == "TIMESTAMP" and orjson.loads(logical.to_json())["isAdjustedToUTC"]
    if logical.type == "DATE" or is_instant:
        return _written_as_legacy(footer, b"org.apache.spark.legacyDateTime", default_before=b"3.0")
    return False


def writers_zone(footer: pq.FileMetaData) -> str | None:
    """Return the zone by whose clock and calendar the legacy instants were counted, if the file names it."""
    keys = footer.metadata or {}
    # Unless told otherwise, Hive converts a time to UTC first, and changes the calendar there.
    if _HIVE_ZONE_KEY in keys and keys.get(b"writer.zone.conversion.legacy", b"").lower() != b"true":
        return "UTC"
    zone = keys.get(b"org.apache.spark.timeZone", keys.get(_HIVE_ZONE_KEY))
    return None if zone is None else zone.decode(errors="replace")


def to_gregorian(array: pa.Array, zone: str | None) -> pa.Array:
    """Return dates or instants that read as these did on the calendar and clock of the writer's zone."""
    if array.type == pa.date32():
        utc = _shifts_by_zone()["UTC"]
        starts = [start // _SECONDS_PER_DAY for start in utc.starts]
        amounts = [amount // _SECONDS_PER_DAY for amount in utc.amounts]
        return _shifted(array, pa.int32(), starts, amounts)
    per_second = _TICKS_PER_SECOND[array.type.unit]
    first_early = first_true(pc.less(array.view(pa.int64()), _SAME_EVERYWHERE * per_second))
    if first_early is None:
        return array
    shifts = _shifts_in(zone) if zone else None
    # Spark writes no nanoseconds, and they cannot count back to the first shift.
    if shifts is None or array.type.unit == "ns":
        value = array.view(pa.timestamp(array.type.unit)).slice(first_early, 1).cast(pa.string())
        raise BadValueError(
            Number(value[0].as_py()),
            "is in the legacy calendar, where a time before 1900 depends on the writer's time zone, and "
            "the file names no known one. Write it again with Spark 3.2 or later, set to the writer's zone.",
            first_early,
        )
    starts = [start * per_second for start in shifts.starts]
    amounts = [amount * per_second for amount in shifts.amounts]
    return _shifted(array, pa.int64(), starts, amounts)


def _written_as_legacy(footer: pq.FileMetaData, key: bytes, *, default_before: bytes) -> bool:
    keys = footer.metadata or {}
    if key in keys:
        return True
    if version := keys.get(b"org.apache.spark.version"):
        return _release(version) < _release(default_before)
    # The oldest releases left their schema, but no version.
    return SPARK_SCHEMA_KEY in keys and (footer.created_by or "").startswith("parquet-mr")


def _release(version: bytes) -> list[int]:
    return [int(number) for number in re.findall(rb"\d{1,9}", version)[:2]]


def _shifted(array: pa.Array, storage: pa.DataType, starts: list[int], amounts: list[int]) -> pa.Array:
    ticks = array.view(storage)
    if not pc.less(ticks, starts[-1]).true_count:
        return array
    shift = pa.scalar(amounts[0], storage)
    for start, amount in zip(starts[1:], amounts[1:], strict=True):
        shift = pc.if_else(pc.less(ticks, start), shift, pa.scalar(amount, storage))
    return pc.add(ticks, shift).view(array.type)


def _shifts_in(zone: str) -> _Shifts | None:
    by_zone = _shifts_by_zone()
    if offset := _FIXED_OFFSET.fullmatch(zone):
        sign, hours, minutes = offset.groups("0")
        seconds = int(f"{sign}{hours}") * 3600 + int(f"{sign}{minutes}") * 60
        return _Shifts([start - seconds for start in by_zone["UTC"].starts], by_zone["UTC"].amounts)
    return by_zone.get("UTC" if zone == "Z" else zone)


@cache
def _shifts_by_zone() -> dict[str, _Shifts]:
    """Read the table that Spark converts by. A time zone database would differ from it by minutes."""
    jars = Path(str(distribution("pyspark").locate_file("pyspark/jars")))
    with zipfile.ZipFile(next(jars.glob("spark-sql-api_*.jar"))) as jar:
        zones = orjson.loads(jar.read("julian-gregorian-rebase-micros.json"))
    return {zone["tz"]: _Shifts(zone["switches"], zone["diffs"]) for zone in zones}
