"""The stored sources, and their readers' leases."""

from dataclasses import fields
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.capture.routing import routes
from catalog_store.capture.sources.postgres.model.definition import Definition
from catalog_store.capture.sources.postgres.model.progress import Position, Source
from catalog_store.capture.sources.postgres.schema import sources
from catalog_store.db.queries import fetch_page
from catalog_store.model.errors import NotFoundError
from catalog_store.model.records import Page, PageRequest

_PLAIN = [field.name for field in fields(Source) if field.name not in ("definition", "position")]
_THIS = sources.c.id == sa.bindparam("source")
_FIND = sa.select(sources).where(_THIS)
_UPDATE = sa.update(sources).where(_THIS)
_UNHELD = sa.select(sources.c.id).where(sources.c.lease_until <= sa.bindparam("now"), ~sources.c.is_dropping)


def _from_row(row: RowMapping) -> Source:
    position = None if row["position_lsn"] is None else Position(row["position_lsn"], row["position_index"])
    definition = msgspec.convert(row["definition"], Definition)
    return Source(definition=definition, position=position, **{name: row[name] for name in _PLAIN})


def _to_row(values: dict[str, Any]) -> dict[str, Any]:
    if "definition" in values:
        values["definition"] = msgspec.to_builtins(values["definition"])
    if "position" in values:
        values["position_lsn"], values["position_index"] = values.pop("position") or (None, None)
    return values


def find(connection: Connection, source_id: str) -> Source | None:
    row = connection.execute(_FIND, {"source": source_id}).mappings().first()
    return None if row is None else _from_row(row)


def find_named(connection: Connection, name: str) -> Source | None:
    row = connection.execute(sa.select(sources).where(sources.c.name == name)).mappings().first()
    return None if row is None else _from_row(row)


def lock(connection: Connection, source_id: str) -> Source:
    """Hold the source until the transaction ends, and return it as it is now."""
    routes.lock_router(connection, source_id)
    if (source := find(connection, source_id)) is None:
        raise NotFoundError("The source has been dropped.")
    return source


def list_all(connection: Connection, page: PageRequest) -> Page[Source]:
    return fetch_page(connection, sa.select(sources), sources.c.name, page, _from_row)


def insert(connection: Connection, source: Source) -> None:
    routes.add_router(connection, source.id, source.created_at)
    values = {field.name: getattr(source, field.name) for field in fields(Source)}
    connection.execute(sa.insert(sources), _to_row(values))


def update(connection: Connection, source_id: str, **values: Any) -> None:
    connection.execute(_UPDATE, {"source": source_id, **_to_row(values)})


def unheld(connection: Connection, now: int) -> list[str]:
    return list(connection.scalars(_UNHELD, {"now": now}))


def set_holder(connection: Connection, source_id: str, holder: str, until: int, now: int) -> bool:
    """Take a lease that has run out. Hold the source."""
    taking = _UPDATE.where(sources.c.lease_until <= now).values(holder=holder, lease_until=until)
    return bool(connection.execute(taking, {"source": source_id}).rowcount)


def set_lease(connection: Connection, source_id: str, holder: str, until: int) -> bool:
    """Return False if another reader has taken over."""
    renewing = _UPDATE.where(sources.c.holder == holder).values(lease_until=until)
    return bool(connection.execute(renewing, {"source": source_id}).rowcount)
