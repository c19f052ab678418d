"""Offsets that the catalog keeps for a table's consumers."""

from dataclasses import dataclass

from sqlalchemy import Connection

from catalog_store.catalog import audit, idempotency, lookup
from catalog_store.catalog.store import tabulars
from catalog_store.core import Core
from catalog_store.feed import store as feed
from catalog_store.feed.histories import CommitHistory
from catalog_store.feed.model.consumers import MAX_CONSUMERS, Consumer
from catalog_store.feed.model.cursors import Place
from catalog_store.feed.offsets import MainLine
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import ConflictError, NotFoundError, OffsetExpiredError, OffsetRolledBackError
from catalog_store.model.names import TableName, ensure_name
from catalog_store.model.records import Kind, Page, PageRequest, Tabular
from catalog_store.model.tables import NOW


@dataclass(frozen=True, slots=True)
class ConsumerStatus:
    consumer: Consumer
    # `current`, `behind`, `expired` or `rolled_back`.
    state: str
    # The snapshot that its cursor is in, or after.
    snapshot_id: int | None


class Consumers:
    """Whoever may read a table may keep an offset in it. Changing another's takes the right to write."""

    def __init__(self, core: Core) -> None:
        self._database = core.resources.database
        self._formats = core.formats
        self._tabulars = core.tabulars

    def list(self, scope: Scope, table: TableName, page: PageRequest) -> Page[ConsumerStatus]:
        tabular, line = self._open(scope, table)
        with self._database.read() as connection:
            found = feed.list_consumers(connection, tabular, page)
        return Page([_status(consumer, line) for consumer in found.items], found.next_key)

    def get(self, scope: Scope, table: TableName, name: str) -> ConsumerStatus:
        tabular, line = self._open(scope, table)
        return _status(self.find(tabular, name), line)

    def find(self, tabular: Tabular, name: str) -> Consumer:
        with self._database.read() as connection:
            return _existing(connection, tabular, name)

    def put(
        self, scope: Scope, table: TableName, name: str, cursor: str | None, *, expected: set[str | None]
    ) -> tuple[ConsumerStatus, bool]:
        """Also whether it is new. If any cursors are `expected`, the stored one must be among them."""
        tabular, line = self._open(scope, table)
        ensure_name(name, field="name")
        if cursor is not None:
            line.parse(cursor, "cursor")
        caller = scope.caller
        now = now_ms()
        with self._database.write() as connection:
            _lock(connection, scope, tabular)
            old = feed.find_consumer(connection, tabular, name)
            if old is not None:
                _ensure_may_change(scope, tabular, old)
            if expected and (actual := old and old.cursor) not in expected:
                raise ConflictError(
                    f"The consumer {name!r} is not at the expected cursor: someone else has moved it.",
                    field="expected_cursor",
                    actual_cursor=actual,
                )
            if old is None:
                if feed.count_consumers(connection, tabular) >= MAX_CONSUMERS:
                    raise ConflictError(f"A table has at most {MAX_CONSUMERS:,} consumers: delete one first.")
                # Moves are too many to be worth an audit record each.
                audit.append(connection, caller, scope.tenant.id, "consumer.create", table, consumer=name)
            made = (old.owner, old.actor, old.created_at) if old else (caller.key, caller.name, now)
            feed.save_consumer(connection, tabular, consumer := Consumer(name, cursor, *made, now))
            idempotency.keep_receipt(connection, caller)
        return _status(consumer, line), old is None

    def delete(self, scope: Scope, table: TableName, name: str) -> None:
        tabular = self._tabulars.find(scope, table, Kind.TABLE, Permission.READ)
        with self._database.write() as connection:
            _lock(connection, scope, tabular)
            _ensure_may_change(scope, tabular, _existing(connection, tabular, name))
            feed.delete_consumer(connection, tabular, name)
            audit.append_with_receipt(
                connection, scope.caller, scope.tenant.id, "consumer.delete", table, consumer=name
            )

    def _open(self, scope: Scope, name: TableName) -> tuple[Tabular, MainLine]:
        table = self._formats.open(scope, name, Permission.READ)
        return table.tabular, MainLine(CommitHistory(table))


def _lock(connection: Connection, scope: Scope, tabular: Tabular) -> None:
    if tabulars.lock(connection, scope, tabular) is None:
        raise lookup.missing(tabular.name, Kind.TABLE)


def _existing(connection: Connection, tabular: Tabular, name: str) -> Consumer:
    if consumer := feed.find_consumer(connection, tabular, ensure_name(name, field="consumer")):
        return consumer
    raise NotFoundError(
        f'{tabular.name} has no consumer {name!r}. PUT {{"cursor": null}} to make one.', field="consumer"
    )


def _ensure_may_change(scope: Scope, tabular: Tabular, consumer: Consumer) -> None:
    if consumer.owner != scope.caller.key:
        scope.require_on(Permission.WRITE, tabular)


def _status(consumer: Consumer, line: MainLine) -> ConsumerStatus:
    if consumer.cursor is None:
        return ConsumerStatus(consumer, "current" if line.head is None else "behind", None)
    offset = line.parse(consumer.cursor, "cursor")
    try:
        state = "behind" if any(step.possible for step in line.steps(offset, NOW)) else "current"
    except OffsetExpiredError:
        state = "expired"
    except OffsetRolledBackError:
        state = "rolled_back"
    at_start = offset.cursor.place == Place.BEFORE_FIRST_COMMIT
    return ConsumerStatus(consumer, state, None if at_start else offset.cursor.snapshot_id)
