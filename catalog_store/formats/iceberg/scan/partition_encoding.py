"""Partition values as JSON: for people under /api/v1, and for Iceberg's clients under /v1."""

import base64
import math
import uuid
from contextlib import suppress
from datetime import timedelta

import pyarrow as pa
from pyiceberg.utils import datetime as times

from catalog_store.formats.iceberg.scan.specs import SpecField
from catalog_store.formats.pruning import ordering
from catalog_store.formats.pruning.ordering import Ordered
from catalog_store.model import types
from catalog_store.model.types import DataType

_UNIT_NAMES = {"year": times.to_human_year, "month": times.to_human_month, "hour": times.to_human_hour}


def for_people(field: SpecField, value: Ordered) -> object:
    """As in a JSON row, or as a unit of time is usually written."""
    if value is None:
        return None
    if spell_unit := _UNIT_NAMES.get(field.transform.name):
        with suppress(OverflowError):
            return spell_unit(value)
    if field.type == types.BINARY or isinstance(field.type, types.FixedType):
        return base64.b64encode(value).decode()
    if field.type == types.FLOAT32:
        # Arrow knows the shortest digits that give the same 32 bits.
        value = float(pa.scalar(value, pa.float32()).cast(pa.string()).as_py())
    return _spell(field.type, value, utc="Z")


def for_iceberg(field: SpecField, value: Ordered) -> object:
    """The spec's JSON single-value form."""
    return None if value is None else _spell(field.type, value, utc="+00:00")


def _spell(data_type: DataType, value: Ordered, *, utc: str) -> object:
    if isinstance(data_type, types.DecimalType):
        return format(ordering.to_decimal(data_type, value), "f")
    if data_type == types.BOOLEAN:
        return bool(value)
    if data_type == types.STRING:
        return value.decode(errors="replace")
    if data_type == types.UUID:
        return str(uuid.UUID(bytes=value))
    if isinstance(value, bytes):
        return value.hex().upper()
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if data_type == types.TIME or data_type in ordering.TICKS_PER_DAY:
        # Beyond the year 9999 the number is all that can be shown.
        with suppress(OverflowError):
            return _spell_time(data_type, value) + (utc if "tz" in str(data_type) else "")
    return value


def _spell_time(data_type: DataType, ticks: int) -> str:
    epoch = ordering.EPOCH.replace(tzinfo=None)
    if data_type == types.DATE:
        return (epoch + timedelta(days=ticks)).date().isoformat()
    if data_type in types.NANO_TIMESTAMPS:
        micros, nanos = divmod(ticks, 1000)
        return f"{(epoch + timedelta(microseconds=micros)).isoformat(timespec='microseconds')}{nanos:03}"
    moment = epoch + timedelta(microseconds=ticks)
    return (moment.time() if data_type == types.TIME else moment).isoformat()
