"""A wide row as one JSON array. psycopg describes each column of each result, which costs more than the query."""

from collections.abc import Sequence
from typing import Any

import orjson
import sqlalchemy as sa

# JSON does not tell 5.0 from 5, and SQLite has no booleans.
_RESTORED = (bool, float)


class JsonRow:
    def __init__(self, columns: Sequence[sa.ColumnElement[Any]]) -> None:
        self._columns = columns
        self._restored = [column for column in columns if column.type.python_type in _RESTORED]

    def expression(self, dialect: str) -> sa.ColumnElement[str]:
        if dialect == "postgresql":
            return sa.cast(sa.func.json_build_array(*self._columns), sa.Text)
        nested = (sa.func.json(c) if isinstance(c.type, sa.JSON) else c for c in self._columns)
        return sa.func.json_array(*nested, type_=sa.Text)

    def read(self, text: str) -> dict[Any, Any]:
        row = dict(zip(self._columns, orjson.loads(text), strict=True))
        return row | {c: c.type.python_type(row[c]) for c in self._restored if row[c] is not None}
