"""Connections to a source. Each spells values alike, so that a copy and the stream agree."""

import re
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

import psycopg
from psycopg import ClientCursor
from psycopg.conninfo import conninfo_to_dict

from catalog_store.model.errors import InvalidInputError

Connection = psycopg.Connection[tuple[Any, ...]]

_URL = re.compile(r"(postgres(?:ql)?://)(?:([^:@/]*)(?::([^@/]*))?@)?([^?@]*)(?:\?([^@]*))?")
_SECRET_OPTIONS = ("password", "sslpassword")
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
_SETTINGS = {
    "DateStyle": "ISO",
    "TimeZone": "UTC",
    "IntervalStyle": "postgres",
    "bytea_output": "hex",
    "extra_float_digits": "3",
    "array_nulls": "on",
    "standard_conforming_strings": "on",
    # So that a policy fails a scan, and does not hide rows from it.
    "row_security": "off",
    "search_path": "pg_catalog",
    "default_transaction_read_only": "off",
    "synchronous_commit": "local",
    # A lock that we wait for holds up all who ask after us.
    "lock_timeout": "2s",
    "wal_sender_timeout": "5min",
    **dict.fromkeys(("statement_timeout", "transaction_timeout", "idle_session_timeout"), "0"),
    "idle_in_transaction_session_timeout": "0",
}
# It passes over the settings that this version lacks.
_CONFIGURE = """
    SELECT pg_catalog.set_config(name, wanted, false)
    FROM ROWS FROM (pg_catalog.unnest(%s::text[]), pg_catalog.unnest(%s::text[])) AS given (name, wanted)
    WHERE pg_catalog.current_setting(name, true) IS NOT NULL
"""


def without_password(url: str) -> str:
    """Return the URL as it may be shown. No error quotes it."""
    try:
        conninfo_to_dict(url)
        match = _URL.fullmatch(url)
    except (psycopg.Error, ValueError):
        match = None
    # With a slash in it, the rest of a password would be taken for the host and the database.
    if match is None or "\0" in unquote(url):
        raise InvalidInputError(
            "url must be postgresql://user:password@host:port/database, with any of @ / ? % in the password "
            "percent-encoded.",
            field="url",
        )
    scheme, user, _, place, query = match.groups()
    options = [(name, value) for name, value in parse_qsl(query or "") if name not in _SECRET_OPTIONS]
    return f"{scheme}{f'{user}@' if user else ''}{place}{f'?{urlencode(options)}' if options else ''}"


def application_name(source_id: str) -> str:
    return f"lakeward {source_id}"


def connect(url: str, source_id: str, *, replication: bool = False) -> Connection:
    options = _DEFAULTS | conninfo_to_dict(url)
    options |= {"application_name": application_name(source_id), "client_encoding": "UTF8"}
    options["replication"] = "database" if replication else None
    # A replication connection takes no bound parameters.
    connection = psycopg.connect(autocommit=True, cursor_factory=ClientCursor, **options)  # type: ignore[arg-type]
    try:
        connection.execute(_CONFIGURE, [list(_SETTINGS), list(_SETTINGS.values())])
    except psycopg.Error:
        connection.close()
        raise
    return connection


def value_of(connection: Connection, query: Any, parameters: Any = None) -> Any:
    """Return the first column of a query's first row, or None if it has none."""
    row = connection.execute(query, parameters).fetchone()
    return None if row is None else row[0]


def described(error: psycopg.Error) -> str:
    """Return an error's first line. Its details may quote a row."""
    text = error.diag.message_primary or str(error).strip().partition("\n")[0] or type(error).__name__
    return f"Postgres: {text.rstrip('.')}."
