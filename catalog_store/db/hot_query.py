"""A query of one text value that every request makes, sent straight through the driver.

SQLAlchemy's and psycopg's own steps cost more than Postgres does, and each of psycopg's hands the interpreter to
another thread. Whatever goes wrong here is tried again through SQLAlchemy, which knows what the errors mean.
"""

import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.pq import ExecStatus
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import Connection


class HotQuery:
    """It only reads, and its parameters are text or integers."""

    def __init__(self, name: str, statement: sa.Select[Any], dialect: str) -> None:
        self._name = name.encode()
        self._statement = statement
        driver = sqlite.dialect() if dialect == "sqlite" else postgresql.dialect(paramstyle="numeric_dollar")
        compiled = statement.compile(dialect=driver)
        self._text = compiled.string
        self._order = compiled.positiontup or []
        self._constants = {name: bound.value for bound, name in compiled.bind_names.items()}

    def scalar(self, connection: Connection, parameters: Mapping[str, str | int]) -> str:
        pooled = connection.connection
        driver = pooled.driver_connection
        values = [parameters.get(name, self._constants[name]) for name in self._order]
        with suppress(sqlite3.Error, psycopg.Error, UnicodeError):
            if isinstance(driver, sqlite3.Connection):
                return driver.execute(self._text, values).fetchall()[0][0]
            if isinstance(driver, psycopg.Connection) and (
                answer := self._ask_postgres(driver, pooled.info, values)
            ):
                return answer
        return str(connection.scalar(self._statement, parameters))

    def _ask_postgres(
        self, driver: psycopg.Connection[Any], notes: dict[Any, Any], values: list[Any]
    ) -> str | None:
        encoded = [str(value).encode() for value in values]
        # libpq would end a text at a zero byte.
        if (
            any(b"\0" in value for value in encoded)
            or driver.pgconn.parameter_status(b"client_encoding") != b"UTF8"
        ):
            return None
        if driver.prepare_threshold is None:
            result = driver.pgconn.exec_params(self._text.encode(), encoded)
        else:
            if self._name not in notes:
                driver.pgconn.prepare(self._name, self._text.encode())
                notes[self._name] = True
            result = driver.pgconn.exec_prepared(self._name, encoded)
        if result.status != ExecStatus.TUPLES_OK:
            # psycopg drops all prepared statements when it rolls back.
            notes.pop(self._name, None)
            return None
        return (result.get_value(0, 0) or b"").decode()
