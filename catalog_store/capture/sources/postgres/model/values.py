"""Postgres's types as ours, and its text for a value as a JSON row spells it."""

import base64
from collections.abc import Callable
from functools import partial
from threading import local
from typing import Any

from psycopg import pq
from psycopg.adapt import Transformer
from psycopg.postgres import types as postgres_types

from catalog_store.capture.model.events import JSON_TEXT
from catalog_store.capture.sources.postgres.model.relations import BaseType
from catalog_store.model import types
from catalog_store.model.type_parser import MAX_DECIMAL_PRECISION
from catalog_store.model.types import DataType, DecimalType

Speller = Callable[[str], Any]

_PLAIN: dict[str, DataType] = {
    "bool": types.BOOLEAN,
    "int2": types.INT32,
    "int4": types.INT32,
    "int8": types.INT64,
    "oid": types.INT64,
    "float4": types.FLOAT32,
    "float8": types.FLOAT64,
    "bytea": types.BINARY,
    "uuid": types.UUID,
    "date": types.DATE,
    "timestamp": types.TIMESTAMP,
    "timestamptz": types.TIMESTAMPTZ,
}
# Tried in turn for a `numeric` that declares none, so that one more digit seldom takes another copy.
_SCALES = (9, 18, 20)
_TYPMOD_OFFSET = 4
_DATE_LIMITS = {"infinity": "9999-12-31", "-infinity": "0001-01-01"}
_TIMESTAMP_LIMITS = {"infinity": "9999-12-31 23:59:59.999999", "-infinity": "0001-01-01 00:00:00"}
_LIMITS = {
    "date": _DATE_LIMITS,
    "timestamp": _TIMESTAMP_LIMITS,
    "timestamptz": {name: f"{moment}+00" for name, moment in _TIMESTAMP_LIMITS.items()},
}
_loaders = local()


def declared_decimal(base: BaseType) -> DecimalType | None:
    """Return the type of a `numeric` whose precision a decimal can have."""
    if base.typmod < _TYPMOD_OFFSET:
        return None
    precision, low = divmod(base.typmod - _TYPMOD_OFFSET, 2**16)
    # The scale has 11 bits and a sign, and may exceed the precision.
    scale = ((low & 0x7FF) ^ 0x400) - 0x400
    precision = max(precision, scale) - min(scale, 0)
    return DecimalType(precision, max(scale, 0)) if precision <= MAX_DECIMAL_PRECISION else None


def is_open_numeric(base: BaseType) -> bool:
    """Whether only the values can tell which decimal holds them."""
    return base.name == "numeric" and declared_decimal(base) is None


def scale_for(whole_digits: int, scale: int, present: int | None) -> int | None:
    """Return the scale for such values, which is the present one if that will do. None if no decimal holds them."""
    if present is None:
        return None
    room = MAX_DECIMAL_PRECISION - whole_digits
    return next((one for one in (present, *_SCALES, scale) if scale <= one <= room), None)


DEFAULT_SCALE = _SCALES[0]


def column_type(base: BaseType, scale: int | None, *, has_uuids: bool) -> DataType:
    """`scale` is the one that was chosen for an open `numeric`."""
    scalar = _PLAIN.get(base.name, types.STRING)
    if base.name == "numeric":
        chosen = types.STRING if scale is None else DecimalType(MAX_DECIMAL_PRECISION, scale)
        scalar = declared_decimal(base) or chosen
    elif base.name in ("json", "jsonb") and not base.dimensions:
        scalar = JSON_TEXT
    elif scalar == types.UUID and not has_uuids:
        scalar = types.STRING
    for _ in range(base.dimensions):
        scalar = types.list_of(scalar)
    return scalar


def speller(base: BaseType) -> Speller | None:
    """Return None if Postgres's text will do as it is."""
    scalar = _scalar_speller(base.name)
    return partial(_array, scalar) if base.dimensions else scalar


def is_mostly_plain(base: BaseType) -> bool:
    """Whether Arrow reads all of the type's text but rare values, such as `infinity`."""
    return not base.dimensions and base.name != "bytea"


def fits_scale(scale: int, value: Any) -> bool:
    """Whether a `numeric`, or an array of them, fits the widest decimal of this scale."""
    if not isinstance(value, str):
        return value is None or all(fits_scale(scale, member) for member in value)
    # No decimal holds NaN or an infinity, so these ask for no wider one.
    if not value[-1].isdigit():
        return True
    whole, _, fraction = value.lstrip("-0").partition(".")
    return len(fraction.rstrip("0")) <= scale and len(whole) <= MAX_DECIMAL_PRECISION - scale


def _scalar_speller(name: str) -> Speller | None:
    if name in _LIMITS:
        return partial(_moment, _LIMITS[name])
    spellers: dict[str, Speller] = {"bool": "t".__eq__, "bytea": _base64}
    return int if _PLAIN.get(name) in types.INTEGERS else spellers.get(name)


def _moment(limits: dict[str, str], text: str) -> str:
    return limits.get(text, text)


def _base64(text: str) -> str:
    return base64.b64encode(bytes.fromhex(text[2:])).decode()


def _array(spell: Speller | None, text: str) -> list[Any]:
    if not hasattr(_loaders, "array"):
        _loaders.array = Transformer().get_loader(postgres_types["text"].array_oid, pq.Format.TEXT)
    members = _loaders.array.load(text.encode())
    return _spelled(spell, members) if spell else members


def _spelled(spell: Speller, members: list[Any]) -> list[Any]:
    return [
        member if member is None else _spelled(spell, member) if isinstance(member, list) else spell(member)
        for member in members
    ]
