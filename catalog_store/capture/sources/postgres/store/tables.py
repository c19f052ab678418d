"""A source's stored tables. Hold the source to change them."""

from collections.abc import Collection
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.capture.routing import queues
from catalog_store.capture.sources.postgres.model.tables import SourceTable, TableRecord, TableState
from catalog_store.capture.sources.postgres.schema import source_tables as tables
from catalog_store.db.database import upsert
from catalog_store.db.queries import in_lots

_RECORD = msgspec.json.Decoder(TableRecord)
_SELECT = sa.select(tables.c.id, tables.c.state, tables.c.record)


def _by_id(connection: Connection, query: sa.Select[Any]) -> dict[str, SourceTable]:
    return {
        row.id: SourceTable(row.id, TableState(row.state), _RECORD.decode(row.record))
        for row in connection.execute(query)
    }


def list_all(connection: Connection, source_id: str) -> dict[str, SourceTable]:
    return _by_id(connection, _SELECT.where(tables.c.source_id == source_id))


def among(connection: Connection, table_ids: Collection[str]) -> dict[str, SourceTable]:
    found: dict[str, SourceTable] = {}
    for lot in in_lots(list(table_ids)):
        found |= _by_id(connection, _SELECT.where(tables.c.id.in_(lot)))
    return found


def mirrored_for(connection: Connection, source_id: str, route: str | None) -> list[SourceTable]:
    """Return the tables that go whole to this route, or with None, those whose rows each have their own."""
    chosen = (tables.c.source_id == source_id, tables.c.state == TableState.MIRRORED, tables.c.route == route)
    return list(_by_id(connection, _SELECT.where(*chosen)).values())


def save(connection: Connection, source_id: str, table: SourceTable) -> None:
    values = {"state": table.state, "route": table.route, "record": msgspec.json.encode(table.record)}
    statement = upsert(connection, tables).values(id=table.id, source_id=source_id, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=["id"], set_=values))


def delete(connection: Connection, source_id: str, table_id: str) -> None:
    queues.delete_subject(connection, source_id, table_id)
    connection.execute(sa.delete(tables).where(tables.c.id == table_id))


def set_rows_copied(connection: Connection, table_id: str, rows: int) -> None:
    connection.execute(sa.update(tables).where(tables.c.id == table_id).values(rows_copied=rows))


def rows_copied(connection: Connection, source_id: str) -> dict[str, int | None]:
    query = sa.select(tables.c.id, tables.c.rows_copied).where(tables.c.source_id == source_id)
    return {row.id: row.rows_copied for row in connection.execute(query)}


def count_failed(connection: Connection, source_id: str) -> int:
    failed = (tables.c.source_id == source_id, tables.c.state == TableState.FAILED)
    return connection.execute(sa.select(sa.func.count()).where(*failed)).scalar_one()
