"""Awkward rows, and filters that aim near them, all drawn from a seeded `random.Random`."""

import base64
import math
import struct
import uuid
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Context, Decimal
from random import Random

COLUMNS = [
    {"name": "id", "type": "int64", "nullable": False},
    {"name": "flag", "type": "boolean"},
    {"name": "small", "type": "int32"},
    {"name": "big", "type": "int64"},
    {"name": "ratio", "type": "float32"},
    {"name": "score", "type": "float64"},
    {"name": "price", "type": "decimal(9,2)"},
    {"name": "wide", "type": "decimal(38,10)"},
    {"name": "label", "type": "string"},
    {"name": "blob", "type": "binary"},
    {"name": "token", "type": "uuid"},
    {"name": "born", "type": "date"},
    {"name": "wall", "type": "timestamp"},
    {"name": "ts", "type": "timestamptz"},
    {"name": "place", "type": "struct<city:string,floor:int32,height:float64>"},
]
COLUMN_TYPES = {column["name"]: column["type"] for column in COLUMNS}

PARTITIONINGS = [
    [],
    ["flag", "year(born)"],
    ["day(ts)", "bucket(4, id)"],
    ["hour(wall)"],
    ["month(ts)", "truncate(2, label)"],
    ["truncate(10, small)", "bucket(3, label)"],
    ["month(born)", "bucket(3, token)"],
    ["truncate(100, price)", "bucket(2, ts)"],
    ["place.floor", "bucket(3, price)"],
    ["year(wall)", "truncate(1, blob)"],
    ["day(born)", "truncate(1000, big)"],
    ["score", "bucket(2, born)"],
    ["price", "bucket(3, blob)"],
    ["born", "bucket(3, wide)"],
]

_PLACE_TYPES = {"city": "string", "floor": "int32", "height": "float64"}
# Every path that holds single values.
LEAF_TYPES = {name: kind for name, kind in COLUMN_TYPES.items() if name != "place"} | {
    f"place.{name}": kind for name, kind in _PLACE_TYPES.items()
}

# Longer than the 16 characters that writers keep of a bound.
_LONG = "a long shared prefix, then "
_WORDS = [
    "",
    "a",
    "ab",
    "abc",
    "Ab",
    "b",
    "zebra",
    "é",
    "éa",
    "ß",
    "日本語",
    "\uffee",
    "😀",
    "😀b",
    "007",
    "NA",
]
_STEMS = ["", "", _LONG, "日本" * 9, "😀" * 17, "a" + "\U0010ffff" * 16]
_FLOATS = [math.nan, math.inf, -math.inf, 0.0, -0.0, 0.1, -0.1, 1.5, 1e30, -1e30, 1e-30]
_MOMENTS = [
    datetime(1970, 1, 1),
    datetime(1969, 12, 31),
    datetime(1969, 12, 1),
    datetime(1969, 1, 1),
    datetime(1931, 7, 15, 13),
    datetime(2024, 2, 29),
    datetime(2025, 1, 1),
    datetime(2025, 6, 15, 12),
]
_STEPS = [timedelta(0), timedelta(microseconds=1), timedelta(microseconds=999_999), timedelta(minutes=61)]
_COMPARISONS = ["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"]
_PATTERNS = ["b$", "a.c", "^[a-z]+$", "é|😀", "prefix.*z", "^$", "AB"]
_EXACT = Context(prec=60)


def random_rows(rng: Random, count: int, first_id: int = 0) -> list[dict]:
    """Each call has its own share of nulls for each column, so some files have none and some nothing else."""
    null_shares = {path: rng.choice([0, 0, 0.2, 0.2, 0.6, 1]) for path in (*LEAF_TYPES, "place")}

    def draw(path):
        return None if rng.random() < null_shares[path] else _random_value(rng, LEAF_TYPES[path])

    rows = []
    for row_id in range(first_id, first_id + count):
        row = {name: draw(name) for name in COLUMN_TYPES if name in LEAF_TYPES}
        place = {name: draw(f"place.{name}") for name in _PLACE_TYPES}
        rows.append(row | {"id": row_id, "place": None if rng.random() < null_shares["place"] / 2 else place})
    return rows


def _random_value(rng, kind):
    match kind:
        case "boolean":
            return rng.random() < 0.5
        case "int32" | "int64":
            limit = 2 ** (int(kind[3:]) - 1)
            extreme = rng.choice([-limit, -limit + 1, limit - 1, min(2**53 + 1, limit - 2)])
            return extreme if rng.random() < 0.15 else rng.randint(-25, 25)
        case "float32" | "float64":
            number = rng.choice(_FLOATS) if rng.random() < 0.5 else round(rng.uniform(-50, 50), 1)
            return struct.unpack("f", struct.pack("f", number))[0] if kind == "float32" else number
        case "decimal(9,2)" | "decimal(38,10)":
            precision, scale = (9, 2) if kind == "decimal(9,2)" else (38, 10)
            # The lowest stays within the precision when it is truncated.
            edge = rng.choice([10**precision - 1, 100 - 10**precision, 0, -128, 128, -100, 100])
            return Decimal(edge if rng.random() < 0.3 else rng.randint(-500, 500)).scaleb(-scale, _EXACT)
        case "string":
            return rng.choice(_STEMS) + rng.choice(_WORDS)
        case "binary":
            stem = rng.choice([b"", b"", b"\x00", b"\xff" * 17, _LONG.encode()])
            return stem + bytes(rng.choices([0, 1, 0x7F, 0x80, 0xFF], k=rng.randint(0, 2)))
        case "uuid":
            return uuid.UUID(bytes=b"".join(bytes([rng.choice([0, 0x7F, 0x80, 0xFF])]) * 8 for _ in range(2)))
    moment = rng.choice(_MOMENTS) + rng.choice([-1, 1]) * rng.choice(_STEPS)
    return {"date": moment.date(), "timestamp": moment, "timestamptz": moment.replace(tzinfo=UTC)}[kind]


def to_json_row(row: dict) -> dict:
    return {name: _to_json(value) for name, value in row.items()}


def _to_json(value):
    match value:
        case dict():
            return to_json_row(value)
        case float() if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        case Decimal():
            return format(value, "f")
        case bytes():
            return base64.b64encode(value).decode()
        case uuid.UUID():
            return str(value)
        case date():
            return value.isoformat().replace("+00:00", "Z")
    return value


def value_at(row: dict, path: str):
    for name in path.split("."):
        row = None if row is None else row.get(name)
    return row


def random_filter(rng: Random, rows: list[dict], *, favoured: tuple[str, ...] = (), depth: int = 2) -> dict:
    """Half of the conditions are on the `favoured` paths, if any are given."""

    def part():
        return random_filter(rng, rows, favoured=favoured, depth=depth - 1)

    if depth and rng.random() < 0.4:
        name = rng.choice(["$and", "$or", "$nor", "$not"])
        return {name: part() if name == "$not" else [part() for _ in range(rng.randint(1, 3))]}
    if rng.random() < 0.02:
        return {"place": rng.choice([None, {"$exists": True}, {"$ne": None}])}
    document = {}
    for _ in range(rng.choice([1, 1, 1, 2])):
        path = rng.choice(favoured if favoured and rng.random() < 0.5 else list(LEAF_TYPES))
        document[path] = _literal(rng, rows, path) if rng.random() < 0.15 else _operators(rng, rows, path)
    return document


def _operators(rng, rows, path):
    roll = rng.random()
    if roll < 0.12:
        return {"$not": _operators(rng, rows, path)}
    if roll < 0.18:
        return {"$exists": rng.random() < 0.5}
    if roll < 0.36:
        return {rng.choice(["$in", "$nin"]): [_literal(rng, rows, path) for _ in range(rng.randint(0, 4))]}
    if roll < 0.6 and LEAF_TYPES[path] == "string":
        if rng.random() < 0.3:
            return {"$regex": rng.choice(_PATTERNS)} | rng.choice([{}, {"$options": "i"}])
        text = value_at(rng.choice(rows), path) or _LONG
        return {"$regex": "^" + text[: rng.choice([1, 2, 3, 16, 17, 40])]}
    return {name: _literal(rng, rows, path) for name in rng.sample(_COMPARISONS, rng.choice([1, 1, 1, 2]))}


def _literal(rng, rows, path):
    if rng.random() < 0.06:
        return None
    value = value_at(rng.choice(rows), path)
    if value is None or rng.random() < 0.15:
        value = _random_value(rng, LEAF_TYPES[path])
    return _to_json(_beside(rng, value) if rng.random() < 0.4 else value)


def _beside(rng, value):
    """A neighbour, which the column's type may be unable to hold."""
    sign = rng.choice([-1, 1])
    match value:
        case bool() | uuid.UUID():
            return value
        case int() if value + sign < -(2**63):
            # orjson writes no integer below this one.
            return -1e19
        case int():
            return value + sign * (rng.choice([1, 0.5]) if abs(value) < 2**40 else 1)
        case float():
            return rng.choice([math.nextafter(value, sign * math.inf), value + sign, -value, sign * 1e300])
        case Decimal():
            return _EXACT.add(value, Decimal(sign).scaleb(value.as_tuple().exponent - rng.randint(0, 1)))
        case str() | bytes():
            return rng.choice([value[:-1], value[:16], value + value[:1]])
        case datetime():
            moment = value + sign * rng.choice(_STEPS)
            return moment.astimezone(timezone(timedelta(hours=5.5))) if moment.tzinfo else moment
    return rng.choice([value + timedelta(days=sign), datetime(value.year, value.month, value.day, 12)])
