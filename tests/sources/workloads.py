"""A table with a column of every type, and seeded changes to it."""

import json
import random
import uuid

TYPES = """
    CREATE TYPE mood AS ENUM ('sad', 'fine', 'with, "quotes"');
    CREATE DOMAIN money_amount AS numeric(12, 2) CHECK (VALUE >= 0);
    CREATE DOMAIN code AS varchar(8)
"""
# A type in Postgres, and in a mirror.
COLUMNS = {
    "flag": ("boolean", "boolean"),
    "small": ("smallint", "int32"),
    "big": ("bigint", "int64"),
    "single": ("real", "float32"),
    "double": ("double precision", "float64"),
    "price": ("numeric(38, 10)", "decimal(38,10)"),
    "hundreds": ("numeric(5, -2)", "decimal(7,0)"),
    "ratio": ("numeric", "decimal(38,9)"),
    "amount": ("money_amount", "decimal(12,2)"),
    "label": ("text", "string"),
    "padded": ("char(4)", "string"),
    "code": ("code", "string"),
    "token": ("uuid", "uuid"),
    "day": ("date", "date"),
    "moment": ("timestamp", "timestamp"),
    "instant": ("timestamptz", "timestamptz"),
    "clock": ("time", "string"),
    "span": ("interval", "string"),
    "blob": ("bytea", "binary"),
    "mood": ("mood", "string"),
    "document": ("json", "string"),
    "tree": ("jsonb", "string"),
    "address": ("inet", "string"),
    "numbers": ("int[]", "list<int32>"),
    "grid": ("bigint[][]", "list<list<int64>>"),
    "words": ("text[]", "list<string>"),
    "moods": ("mood[]", "list<string>"),
    "days": ("date[]", "list<date>"),
    "prices": ("numeric(6, 2)[]", "list<decimal(6,2)>"),
    "blobs": ("bytea[]", "list<binary>"),
    "flags": ("boolean[]", "list<boolean>"),
    "body": ("text", "string"),
}
TABLE = "CREATE TABLE everything (customer int NOT NULL, id text NOT NULL, {}, PRIMARY KEY (customer, id))".format(
    ", ".join(f'"{name}" {kind}' for name, (kind, _) in COLUMNS.items())
)
_TEXTS = [
    "",
    " ",
    "NULL",
    "\\N",
    "\\.",
    'a,"b"',
    "line\nbreak\r\n",
    "\ufeffmarked",
    "{é😀}",
    "back\\slash",
    "'",
]
_IDS = ["a,b", "a\\", ",", "", *map(str, range(60))]


def _array(members):
    quoted = (
        "NULL" if m is None else '"' + m.replace("\\", "\\\\").replace('"', '\\"') + '"' for m in members
    )
    return "{" + ",".join(quoted) + "}"


def random_value(name, chance):
    """As text that Postgres reads."""

    def some(other):
        return _array([random_value(other, chance) for _ in range(chance.randrange(4))])

    pick = chance.choice
    day = pick(["0001-01-02", "1582-10-10", "1969-12-31", "2026-02-28", "9999-12-30"])
    values = {
        "flag": lambda: pick(["t", "f"]),
        "small": lambda: str(pick([-32768, 0, 32767])),
        "big": lambda: str(pick([-(2**63), 2**63 - 1, chance.getrandbits(60)])),
        "single": lambda: pick(["0.1", "-0", "NaN", "Infinity", "3.4e38", "1e-40", "16777216"]),
        "double": lambda: pick(
            [repr(chance.random()), "-0", "NaN", "-Infinity", "5e-324", "9007199254740992"]
        ),
        "price": lambda: pick(["9" * 28 + "." + "9" * 10, "-0.0000000001", "0", "12.5"]),
        "hundreds": lambda: pick(["9999900", "-149"]),
        "ratio": lambda: pick(["1", "0.125", "-123456789.000000001", "1.500000000000"]),
        "amount": lambda: f"{chance.randrange(10**6) / 100}",
        "label": lambda: pick(_TEXTS),
        "padded": lambda: pick(["", "a", "abcd"]),
        "code": lambda: pick(["x", "x "]),
        "token": lambda: str(uuid.UUID(int=chance.getrandbits(128))),
        "day": lambda: day,
        "moment": lambda: f"{day} {pick(['00:00:00', '23:59:59.999999', '12:00:00.5'])}",
        "instant": lambda: f"{day} 12:00:00.000001{pick(['+00', '-09:30', '+05:45'])}",
        "clock": lambda: pick(["00:00", "24:00", "12:34:56.789"]),
        "span": lambda: pick(["1 year 2 days", "-3 hours", "0"]),
        "blob": lambda: "\\x" + chance.randbytes(chance.randrange(5)).hex(),
        "mood": lambda: pick(["sad", "fine", 'with, "quotes"']),
        "document": lambda: pick(['{"b": 1.10,  "a": [null]}', "null", '"text"', json.dumps(pick(_TEXTS))]),
        "tree": lambda: pick(['{"n": 12345678901234567890.5}', "[]", "true"]),
        "address": lambda: pick(["192.0.2.1", "2001:db8::/32"]),
        "numbers": lambda: pick([some("small"), "[0:1]={1,2}"]),
        "grid": lambda: pick(["{{1,2},{3,NULL}}", "{}", "{{9223372036854775807}}"]),
        "words": lambda: some("label"),
        "moods": lambda: some("mood"),
        "days": lambda: some("day"),
        "prices": lambda: pick(["{1.5,NULL,-9999.99}", "{}"]),
        "blobs": lambda: some("blob"),
        "flags": lambda: some("flag"),
        # Most are stored outside their rows.
        "body": lambda: chance.randbytes(pick([4, 3000, 3000])).hex(),
    }
    return None if chance.random() < 0.15 else values[name]()


class Workload:
    def __init__(self, seed, customers=3):
        self._chance = random.Random(seed)
        self._customers = customers

    def insert(self, connection):
        values = [random_value(name, self._chance) for name in COLUMNS]
        marks = ", ".join(["%s"] * (len(COLUMNS) + 2))
        connection.execute(
            f"INSERT INTO everything VALUES ({marks}) ON CONFLICT DO NOTHING", [*self._key(), *values]
        )

    def transaction(self, connection):
        chance = self._chance
        with connection.transaction(force_rollback=chance.random() < 0.1):
            for _ in range(chance.randint(1, 6)):
                chance.choices(
                    [self.insert, self._update, self._move, self._delete, self._truncate],
                    [40, 30, 20, 8, 0.1],
                )[0](connection)

    def _key(self):
        return self._chance.randrange(self._customers), self._chance.choice(_IDS)

    def _update(self, connection):
        name = self._chance.choice(list(COLUMNS))
        statement = f'UPDATE everything SET "{name}" = %s WHERE customer = %s AND id >= %s AND id < %s'
        customer, lowest = self._key()
        connection.execute(statement, [random_value(name, self._chance), customer, lowest, f"{lowest}2"])

    def _move(self, connection):
        old, (customer, new_id) = self._key(), self._key()
        new = (customer, self._chance.choice([old[1], new_id]))
        statement = """
            UPDATE everything SET customer = %s, id = %s WHERE customer = %s AND id = %s
            AND NOT EXISTS (SELECT FROM everything WHERE customer = %s AND id = %s)
        """
        connection.execute(statement, [*new, *old, *new])

    def _delete(self, connection):
        connection.execute("DELETE FROM everything WHERE customer = %s AND id = %s", self._key())

    def _truncate(self, connection):
        connection.execute("TRUNCATE everything")
