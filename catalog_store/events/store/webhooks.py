"""Webhooks, what they have yet to deliver, and their attempts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.db.queries import fetch_page
from catalog_store.events.model import Attempt, Webhook
from catalog_store.events.schema import webhook_attempts as attempts
from catalog_store.events.schema import webhook_pending as pending
from catalog_store.events.schema import webhooks
from catalog_store.model.records import Page, PageRequest


def _from_row(row: RowMapping) -> Webhook:
    return Webhook(**row)


def find(connection: Connection, name: str, *, lock: bool = False) -> Webhook | None:
    query = sa.select(webhooks).where(webhooks.c.name == name)
    row = connection.execute(query.with_for_update(key_share=True) if lock else query).mappings().first()
    return None if row is None else _from_row(row)


def list_all(connection: Connection, page: PageRequest) -> Page[Webhook]:
    return fetch_page(connection, sa.select(webhooks), webhooks.c.name, page, _from_row)


def insert(connection: Connection, webhook: Webhook) -> None:
    connection.execute(sa.insert(webhooks), asdict(webhook))


def update(connection: Connection, webhook: Webhook, **values: Any) -> None:
    connection.execute(sa.update(webhooks).where(webhooks.c.id == webhook.id).values(values))


def delete(connection: Connection, webhook: Webhook) -> None:
    connection.execute(sa.delete(webhooks).where(webhooks.c.id == webhook.id))


def names_with_work(connection: Connection, *, head: int, now: int) -> list[str]:
    is_due = sa.exists().where(pending.c.webhook_id == webhooks.c.id, pending.c.due_at <= now)
    query = sa.select(webhooks.c.name).where(
        webhooks.c.due_at <= now, sa.or_(webhooks.c.position < head, is_due)
    )
    return list(connection.scalars(query))


def count_pending(connection: Connection, webhook: Webhook) -> int:
    return connection.execute(
        sa.select(sa.func.count()).where(pending.c.webhook_id == webhook.id)
    ).scalar_one()


def add_pending(connection: Connection, webhook: Webhook, positions: Sequence[int]) -> None:
    if positions:
        rows = [{"webhook_id": webhook.id, "position": one, "attempts": 0, "due_at": 0} for one in positions]
        connection.execute(sa.insert(pending), rows)


def due_pending(connection: Connection, webhook: Webhook, *, now: int, most: int) -> dict[int, int]:
    """Return, by position, how many attempts each has had. Those that have had none come first."""
    query = sa.select(pending.c.position, pending.c.attempts).where(
        pending.c.webhook_id == webhook.id, pending.c.due_at <= now
    )
    rows = connection.execute(query.order_by(pending.c.due_at, pending.c.position).limit(most))
    return {row.position: row.attempts for row in rows}


def delete_pending(connection: Connection, webhook: Webhook, positions: Sequence[int]) -> None:
    connection.execute(
        sa.delete(pending).where(pending.c.webhook_id == webhook.id, pending.c.position.in_(positions))
    )


def update_pending(connection: Connection, webhook: Webhook, position: int | None, **values: int) -> None:
    """With no position, all of them."""
    only = [] if position is None else [pending.c.position == position]
    connection.execute(sa.update(pending).where(pending.c.webhook_id == webhook.id, *only).values(values))


def add_attempts(connection: Connection, webhook: Webhook, made: Mapping[int, Attempt]) -> None:
    if made:
        connection.execute(
            sa.insert(attempts), [{"webhook_id": webhook.id, **asdict(one)} for one in made.values()]
        )


def list_attempts(connection: Connection, webhook: Webhook, page: PageRequest) -> Page[Attempt]:
    def build(row: RowMapping) -> Attempt:
        return Attempt(**{field.name: row[field.name] for field in fields(Attempt)})

    return fetch_page(
        connection, sa.select(attempts).where(attempts.c.webhook_id == webhook.id), attempts.c.id, page, build
    )


def trim_attempts(connection: Connection, webhook: Webhook, *, keep: int) -> None:
    mine = attempts.c.webhook_id == webhook.id
    newest_to_go = connection.scalar(
        sa.select(attempts.c.id).where(mine).order_by(attempts.c.id.desc()).offset(keep).limit(1)
    )
    if newest_to_go is not None:
        connection.execute(sa.delete(attempts).where(mine, attempts.c.id <= newest_to_go))
