"""Consumers' offsets, and the jobs that have worked out a table's changes. A tabular comes from a scoped lookup."""

from collections.abc import Iterable
from dataclasses import asdict, fields

import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.db.database import upsert
from catalog_store.db.queries import fetch_page
from catalog_store.db.schema import jobs
from catalog_store.feed.model.consumers import Consumer
from catalog_store.feed.schema import feed_consumers as consumers
from catalog_store.feed.schema import feed_steps as steps
from catalog_store.model.records import Job, JobState, Page, PageRequest, Tabular


def _consumer(row: RowMapping) -> Consumer:
    return Consumer(*(row[field.name] for field in fields(Consumer)))


def find_consumer(connection: Connection, tabular: Tabular, name: str) -> Consumer | None:
    query = sa.select(consumers).where(consumers.c.entry_id == tabular.id, consumers.c.name == name)
    return next(map(_consumer, connection.execute(query).mappings().all()), None)


def list_consumers(connection: Connection, tabular: Tabular, page: PageRequest) -> Page[Consumer]:
    query = sa.select(consumers).where(consumers.c.entry_id == tabular.id)
    return fetch_page(connection, query, consumers.c.name, page, _consumer)


def count_consumers(connection: Connection, tabular: Tabular) -> int:
    return connection.execute(
        sa.select(sa.func.count()).where(consumers.c.entry_id == tabular.id)
    ).scalar_one()


def save_consumer(connection: Connection, tabular: Tabular, consumer: Consumer) -> None:
    statement = upsert(connection, consumers).values(entry_id=tabular.id, **asdict(consumer))
    moved = {"cursor": consumer.cursor, "updated_at": consumer.updated_at}
    connection.execute(statement.on_conflict_do_update(index_elements=["entry_id", "name"], set_=moved))


def delete_consumer(connection: Connection, tabular: Tabular, name: str) -> None:
    connection.execute(
        sa.delete(consumers).where(consumers.c.entry_id == tabular.id, consumers.c.name == name)
    )


def add_steps(connection: Connection, job: Job, keys: Iterable[str]) -> None:
    rows = [{"job_id": job.id, "step": key, "entry_id": job.entry_id} for key in keys]
    connection.execute(sa.insert(steps), rows)


def job_with_step(connection: Connection, tabular: Tabular, key: str, *, finished_since: int) -> str | None:
    """The latest whose result holds the step's changes."""
    return connection.scalar(
        sa.select(jobs.c.id)
        .select_from(steps.join(jobs))
        .where(steps.c.entry_id == tabular.id, steps.c.step == key, jobs.c.state == JobState.SUCCEEDED)
        .where(jobs.c.cleaned == sa.false(), jobs.c.finished_at >= finished_since)
        .order_by(jobs.c.finished_at.desc())
        .limit(1)
    )
