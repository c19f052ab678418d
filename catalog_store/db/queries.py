"""Pieces that several queries share."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection, RowMapping

from catalog_store.model.errors import InvalidInputError
from catalog_store.model.location import Location
from catalog_store.model.records import Page, PageRequest

T = TypeVar("T")
# A statement takes only so many parameters.
_LOT = 2_000


def in_lots(items: Sequence[T], size: int = _LOT) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def fetch_page(
    connection: Connection,
    query: sa.Select[Any],
    key: sa.Column[Any],
    page: PageRequest,
    build: Callable[[RowMapping], T],
) -> Page[T]:
    """Pages by key, so that a late page costs what the first does. Numbered rows come newest first."""
    numbered = isinstance(key.type, sa.Integer)
    if page.after is not None:
        if numbered and not (page.after.isascii() and page.after.isdigit() and len(page.after) < 19):
            raise InvalidInputError("This page token is not from this list.", field="page_token")
        query = query.where(key < int(page.after) if numbered else key > page.after)
    query = query.order_by(key.desc() if numbered else key).limit(page.size and page.size + 1)
    rows = connection.execute(query).mappings().all()
    more = page.size is not None and len(rows) > page.size
    rows = rows[: page.size]
    return Page([build(row) for row in rows], str(rows[-1][key]) if more else None)


def below(column: ColumnElement[str], prefix: str, separator: str) -> ColumnElement[bool]:
    """A range, not LIKE: it uses the index, and no character in the prefix is special."""
    return sa.and_(column > prefix + separator, column < prefix + chr(ord(separator) + 1))


def overlapping(column: ColumnElement[str], locations: Sequence[Location]) -> ColumnElement[bool]:
    containing = {str(ancestor) for location in locations for ancestor in location.lineage()}
    return sa.or_(
        column.in_(containing), *(below(column, str(location).rstrip("/"), "/") for location in locations)
    )
