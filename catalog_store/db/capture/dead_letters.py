"""Events that could not be applied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import itemgetter
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.db.capture import accounts
from catalog_store.db.queries import fetch_page
from catalog_store.db.schema.capture import capture_dead_letters as letters
from catalog_store.db.schema.capture import capture_streams as streams
from catalog_store.model.capture.records import DeadLetter, Refusal, Stream
from catalog_store.model.limits import MIB
from catalog_store.model.names import Namespace, TableName, join_namespace, split_namespace
from catalog_store.model.records import Page, PageRequest

_SIZE = sa.func.length(letters.c.refusal)
_PAGE_BYTES = 8 * MIB


@dataclass(frozen=True, slots=True)
class Selection:
    """What is None is not narrowed."""

    ids: Sequence[int] | None = None
    namespace: Namespace | None = None
    table: str | None = None


def insert(connection: Connection, stream: Stream, refusals: Sequence[tuple[int, bytes]]) -> None:
    if refusals:
        rows = [{"stream_id": stream.id, "received_at": at, "refusal": text} for at, text in refusals]
        connection.execute(sa.insert(letters), rows)
        size = sum(len(text) for _, text in refusals)
        accounts.add(connection, stream.tenant_id, dead_letters=len(refusals), dead_bytes=size)


def list_all(
    connection: Connection, tenant_id: str, chosen: Selection, page: PageRequest
) -> Page[DeadLetter]:
    """A page ends early once it is large."""
    sizes = fetch_page(
        connection,
        _select(tenant_id, chosen, letters.c.id, _SIZE.label("size")),
        letters.c.id,
        page,
        itemgetter("size"),
    )
    fitting = 1 + sum(total <= _PAGE_BYTES for total in list(accumulate(sizes.items))[1:])
    query = _select(tenant_id, chosen, letters, streams.c.namespace, streams.c.name)
    return fetch_page(connection, query, letters.c.id, replace(page, size=fitting), _from_row)


def oldest_sizes(
    connection: Connection, tenant_id: str, chosen: Selection, *, up_to: int, limit: int
) -> list[tuple[int, int]]:
    """Ids, each with its bytes."""
    query = _select(tenant_id, chosen, letters.c.id, _SIZE).where(letters.c.id <= up_to)
    return [(row[0], row[1]) for row in connection.execute(query.order_by(letters.c.id).limit(limit))]


def count(connection: Connection, tenant_id: str, chosen: Selection) -> tuple[int, int]:
    """How many there are, and the newest id."""
    query = _select(tenant_id, chosen, sa.func.count(), sa.func.max(letters.c.id))
    total, newest = connection.execute(query).one()
    return total, newest or 0


def delete(connection: Connection, tenant_id: str, chosen: Selection) -> int:
    """Hold the tenant's account."""
    query = _select(tenant_id, chosen, sa.func.count(), sa.func.sum(_SIZE))
    total, size = connection.execute(query).one()
    ids = _select(tenant_id, chosen, letters.c.id).correlate(None)
    connection.execute(sa.delete(letters).where(letters.c.id.in_(ids)))
    accounts.add(connection, tenant_id, dead_letters=-total, dead_bytes=-int(size or 0))
    return total


def _select(tenant_id: str, chosen: Selection, *columns: Any) -> sa.Select[*tuple[Any, ...]]:
    query = sa.select(*columns).select_from(letters.join(streams)).where(streams.c.tenant_id == tenant_id)
    if chosen.ids is not None:
        query = query.where(letters.c.id.in_(chosen.ids))
    if chosen.namespace is not None:
        query = query.where(streams.c.namespace == join_namespace(chosen.namespace))
    return query if chosen.table is None else query.where(streams.c.name == chosen.table)


def _from_row(row: RowMapping) -> DeadLetter:
    table = TableName(split_namespace(row["namespace"]), row["name"])
    refusal = msgspec.json.decode(row["refusal"], type=Refusal)
    return DeadLetter(row["id"], row["stream_id"], table, refusal)
