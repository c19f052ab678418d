"""Kafka Connect's and Debezium's types as ours, and their values as a JSON row spells them."""

import base64
import hashlib
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa

from catalog_store.capture.model.events import ANY_DECIMAL, JSON_TEXT
from catalog_store.model import types
from catalog_store.model.clock import EPOCH
from catalog_store.model.types import DataType, DecimalType
from catalog_store.rows.json.encoding import plain_text

Json = Mapping[str, Any]
DEFAULT_PLACEHOLDER = "__debezium_unavailable_value"

_EPOCH = EPOCH.replace(tzinfo=None)
_DAY_MICROS = 86_400_000_000
_FIRST = "0001-01-01T00:00:00"
_LAST = "9999-12-31T23:59:59.999999"
# Postgres's infinities arrive as numbers beyond these.
_POSTGRES_DAYS = range(-2_440_588, 2_145_042_906)
_INFINITE_TICKS = 9_223_372_036_825_200_000
_WIDEST_DECIMAL = 38
_MAX_SCALE = 2**17
_MAX_DECIMAL_BYTES = 4096
# Past this scale a number is spelled with an exponent, or a few bytes could become thousands of zeros.
_PLAIN_SCALE = 76


@dataclass(frozen=True, slots=True)
class ValueReader:
    """With no type the value is nested. `convert` raises if a value is not what its schema says."""

    type: DataType | None
    convert: Callable[[Any], Any] | None = None
    # Whether Debezium may send null for a large value of this type that did not change.
    may_lack_placeholder: bool = False
    # The column's, as a message spells it.
    default: Any = None

    def __call__(self, value: Any) -> Any:
        return value if value is None or self.convert is None else self.convert(value)


def field_readers(struct: Json) -> dict[str, ValueReader]:
    return {
        field["field"]: replace(_reader(field), default=field.get("default")) for field in struct["fields"]
    }


def read_row(readers: Mapping[str, ValueReader], row: Json) -> dict[str, Any]:
    return {name: readers[name](value) if name in readers else value for name, value in row.items()}


def placeholders(text: str) -> tuple[Any, ...]:
    """What Debezium sends for a large value that did not change, in each type that it has a stand-in for."""
    raw = text.encode()
    binary = [base64.b64encode(raw).decode(), raw.hex()]
    named = str(uuid.UUID(bytes=hashlib.md5(raw, usedforsecurity=False).digest(), version=3))
    signed_bytes = memoryview(raw).cast("b").tolist()
    hstore = ({text: text}, f'{{"{text}":"{text}"}}')
    return (text, *binary, *([one] for one in (text, *binary, named)), signed_bytes, *hstore)


def _reader(schema: Json) -> ValueReader:
    name = schema.get("name")
    kind = schema["type"]
    if name == "org.apache.kafka.connect.data.Decimal":
        return _decimal_reader(schema["parameters"])
    if name in _LOGICAL:
        return _LOGICAL[name]
    if kind == "array":
        element = _reader(schema["items"])
        # A `text[]` has one, but looks the same as an `inet[]`, which has none.
        return ValueReader(
            None, lambda items: [element(item) for item in _checked(items, list)], may_lack_placeholder=True
        )
    if kind == "struct":
        return ValueReader(None, partial(read_row, field_readers(schema)), may_lack_placeholder=True)
    return ValueReader(_PLAIN.get(kind))


def _checked(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise TypeError(value)
    return value


def _decimal_reader(parameters: Json) -> ValueReader:
    scale = int(parameters["scale"])
    precision = int(parameters.get("connect.decimal.precision", _WIDEST_DECIMAL))
    fits = 0 <= scale <= precision and 0 < precision <= _WIDEST_DECIMAL
    data_type = DecimalType(precision, scale) if fits else ANY_DECIMAL
    return ValueReader(data_type, partial(_decimal, scale), may_lack_placeholder=not fits)


def _decimal(scale: int, value: Any) -> str:
    """The unscaled number in base64, or with `decimal.format=NUMERIC` the number itself."""
    if type(value) in (int, Decimal):
        return str(value)
    raw = base64.b64decode(value, validate=True)
    if abs(_checked(scale, int)) > _MAX_SCALE or not 0 < len(raw) <= _MAX_DECIMAL_BYTES:
        raise ValueError(value)
    sign, digits, _ = Decimal(int.from_bytes(raw, signed=True)).as_tuple()
    return format(Decimal((sign, digits, -scale)), "f" if abs(scale) <= _PLAIN_SCALE else "E")


def _date(days: Any) -> str:
    if _checked(days, int) not in _POSTGRES_DAYS:
        return (_LAST if days > 0 else _FIRST)[:10]
    try:
        return (_EPOCH + timedelta(days)).date().isoformat()
    except OverflowError:
        return plain_text(pa.array([days], pa.date32()), types.DATE)[0].as_py()


def _timestamp(ticks_per_second: int, ticks: Any) -> str:
    if abs(_checked(ticks, int)) >= _INFINITE_TICKS:
        return _LAST if ticks > 0 else _FIRST
    micros = ticks * 1_000_000 // ticks_per_second
    try:
        return (_EPOCH + timedelta(microseconds=micros)).isoformat()
    except OverflowError:
        days, rest = divmod(micros, _DAY_MICROS)
        return f"{_date(days)}T{_time(1_000_000, rest)}"


def _zoned(text: Any) -> str:
    return {"infinity": f"{_LAST}Z", "-infinity": f"{_FIRST}Z"}.get(_checked(text, str), text)


def _without_zone(text: Any) -> str:
    return _zoned(text).removesuffix("Z")


def _time(ticks_per_second: int, ticks: Any) -> str:
    """Postgres has 24:00, and MySQL any number of hours, below zero too."""
    seconds, fraction = divmod(abs(_checked(ticks, int)), ticks_per_second)
    digits = f".{fraction:0{len(str(ticks_per_second)) - 1}}".rstrip("0").rstrip(".")
    return f"{'-' * (ticks < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{digits}"


_PLAIN: dict[str, DataType] = {
    **dict.fromkeys(("int8", "int16", "int32"), types.INT32),
    "int64": types.INT64,
    "float": types.FLOAT32,
    "double": types.FLOAT64,
    "boolean": types.BOOLEAN,
    "string": types.STRING,
    "bytes": types.BINARY,
}
_TICKS_PER_SECOND = {
    "org.apache.kafka.connect.data.": 10**3,
    "io.debezium.time.": 10**3,
    "io.debezium.time.Micro": 10**6,
    "io.debezium.time.Nano": 10**9,
}
_LOGICAL = {
    **{
        f"{p}Timestamp": ValueReader(types.TIMESTAMP, partial(_timestamp, n))
        for p, n in _TICKS_PER_SECOND.items()
    },
    **{f"{p}Time": ValueReader(types.STRING, partial(_time, n)) for p, n in _TICKS_PER_SECOND.items()},
    "org.apache.kafka.connect.data.Date": ValueReader(types.DATE, _date),
    "io.debezium.time.Date": ValueReader(types.DATE, _date),
    "io.debezium.time.ZonedTimestamp": ValueReader(types.TIMESTAMPTZ, _zoned),
    "io.debezium.time.IsoDate": ValueReader(types.DATE, _without_zone),
    "io.debezium.time.IsoTimestamp": ValueReader(types.TIMESTAMP, _without_zone),
    "io.debezium.data.Json": ValueReader(JSON_TEXT),
    "io.debezium.data.VariableScaleDecimal": ValueReader(
        ANY_DECIMAL, lambda v: _decimal(v["scale"], v["value"]), may_lack_placeholder=True
    ),
    "io.debezium.data.Bits": ValueReader(types.BINARY, may_lack_placeholder=True),
}
