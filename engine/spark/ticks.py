"""Spark expressions for the types that it holds as counts of ticks: see `catalog_store.model.ticks`."""

from collections.abc import Callable
from functools import partial

from catalog_store.model import types
from catalog_store.model.types import DataType
from engine.spark import sql


def as_text(ticks: str, data_type: DataType) -> str:
    """As a JSON row spells the value."""
    if data_type == types.TIME:
        text = f"date_format(timestamp_micros({ticks}), 'HH:mm:ss.SSSSSS')"
    else:
        nanos = f"pmod({ticks}, 1000)"
        micros = f"timestamp_micros(({ticks} - {nanos}) div 1000)"
        text = (
            f"concat(date_format({micros}, \"yyyy-MM-dd'T'HH:mm:ss.SSSSSS\"), lpad(string({nanos}), 3, '0'))"
        )
    return (
        f"concat(regexp_replace({text}, '[.]0+$', ''), '{'Z' if data_type == types.TIMESTAMPTZ_NS else ''}')"
    )


def from_text(text: str, data_type: DataType) -> str:
    """Null where the text is no ISO 8601 value of the type."""
    if data_type == types.TIME:
        return f"unix_micros(try_cast(concat('1970-01-01 ', {text}) AS TIMESTAMP))"
    nanos = f"int(rpad(regexp_extract({text}, '[.][0-9]{{6}}([0-9]{{1,3}})'), 3, '0'))"
    return f"try_add(try_multiply(unix_micros(try_cast({text} AS TIMESTAMP)), 1000), {nanos})"


def _time_of_day(micros: str) -> str:
    seconds = f"CAST({micros} % 60000000 AS DECIMAL(8,0)) * 0.000001"
    return f"make_time(int({micros} div 3600000000), int({micros} div 60000000 % 60), {seconds})"


def _moment(nanos: str) -> str:
    refusal = sql.text(
        "SQL has only microseconds, and a timestamp has nanoseconds. Read it with the table's query."
    )
    return f"IF({nanos} % 1000 <> 0, raise_error({refusal}), timestamp_micros({nanos} div 1000))"


AS_SPARK_TYPES: dict[DataType, Callable[[str], str]] = {
    types.TIME: _time_of_day,
    types.TIMESTAMP_NS: lambda nanos: sql.cast(_moment(nanos), types.TIMESTAMP),
    types.TIMESTAMPTZ_NS: _moment,
}
AS_TEXT: dict[DataType, Callable[[str], str]] = {
    kind: partial(as_text, data_type=kind) for kind in types.TICKS
}
