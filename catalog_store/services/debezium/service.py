"""Debezium's envelopes, as change capture's events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec

from catalog_store.db import debezium
from catalog_store.model.access import Permission, Scope
from catalog_store.model.capture.events import Batch, Destination, Event, Mode, keyed_event
from catalog_store.model.errors import NoSuchTableError, TooLargeError
from catalog_store.model.names import Namespace, TableName, ensure_name, ensure_namespace
from catalog_store.model.records import Kind
from catalog_store.services.capture.intake import MAX_TABLES_PER_BATCH
from catalog_store.services.capture.service import Capture
from catalog_store.services.core import Core
from catalog_store.services.debezium.envelopes import Envelope, read_envelopes, refusal
from catalog_store.services.debezium.values import DEFAULT_PLACEHOLDER, Reader, placeholders

DEFAULT_SOURCE = "debezium"
DEFAULT_KEY = ("id",)
MAX_RUNS = 1_000
MAX_SNAPSHOTS = 1_000


@dataclass(frozen=True, slots=True)
class Options:
    destination: Destination
    # By table, for those that declare no primary key. None stands for all the others.
    keys: Mapping[str | None, tuple[str, ...]]
    # In place of the connector's name.
    source: str | None = None
    placeholder: str = DEFAULT_PLACEHOLDER
    # Whether a value that Debezium could not send, and that we do not have, may become null.
    may_lose_values: bool = False
    # Whether each schema but `public` gets a namespace of its own, below the destination's.
    nests_schemas: bool = False


@dataclass(slots=True)
class _Run:
    """Envelopes of one source, in which each table has one schema."""

    source: str
    destination: Destination
    readers: dict[str, Mapping[str, Reader]]
    # Each with whether it is a row of a Postgres snapshot.
    events: list[tuple[Event, bool]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Receipt:
    status: str
    accepted: int
    duplicates: int
    # Messages that change no row, such as tombstones.
    skipped: int


class Debezium:
    def __init__(self, core: Core, capture: Capture) -> None:
        self._database, self._entries, self._capture = core.resources.database, core.entries, capture

    def accept(self, scope: Scope, body: bytes, options: Options) -> Receipt:
        """Every envelope is checked before any is stored."""
        envelopes, skipped = read_envelopes(body, placeholders(options.placeholder))
        tables = {_table(envelope, options) for envelope in envelopes}
        if len(tables) > MAX_TABLES_PER_BATCH:
            raise TooLargeError(f"A request changes at most {MAX_TABLES_PER_BATCH:,} tables.")
        if len({envelope.position for envelope in envelopes if envelope.in_lsn_snapshot}) > MAX_SNAPSHOTS:
            raise TooLargeError(f"A request has the rows of at most {MAX_SNAPSHOTS:,} snapshots.")
        declared = {name: self._declared_key(scope, name) for name in tables}
        runs = _runs(envelopes, declared, options)
        acks = [self._capture.accept(scope, self._batch(scope, run), run.destination) for run in runs]
        statuses = [ack.status for ack in acks if ack.status != "duplicate"]
        return Receipt(
            statuses[-1] if statuses else "duplicate" if acks else "ok",
            sum(ack.accepted for ack in acks),
            sum(ack.duplicates for ack in acks),
            skipped,
        )

    def _declared_key(self, scope: Scope, name: TableName) -> tuple[str, ...]:
        try:
            self._entries.find(scope, name, Kind.TABLE, Permission.WRITE)
        except NoSuchTableError:
            scope.require(Permission.WRITE, name.namespace)
            return ()
        return self._capture.primary_key(scope, name)

    def _batch(self, scope: Scope, run: _Run) -> Batch:
        events, positions, highest = [], dict[int, int](), -1
        for event, in_snapshot in run.events:
            if in_snapshot and event.sequence not in positions:
                positions[event.sequence] = self._snapshot_position(
                    scope, run.source, event.sequence, highest
                )
            sequence = positions[event.sequence] if in_snapshot else event.sequence
            events.append(msgspec.structs.replace(event, sequence=sequence))
            highest = max(highest, sequence)
        declared = {
            table: {name: reader.type for name, reader in readers.items() if reader.type}
            for table, readers in run.readers.items()
        }
        return Batch(run.source, events, types=declared)

    def _snapshot_position(self, scope: Scope, source: str, lsn: int, earlier_in_batch: int) -> int:
        """Just past all that the source had sent before the snapshot.

        At its own LSN it would overrule the transactions that were open while it was taken. It does not hold
        their changes, yet those have lower LSNs.
        """
        with self._database.read() as connection:
            position = debezium.find_position(connection, scope, source, lsn)
        if position is not None:
            return position
        last = self._capture.last_sequence(scope, source)
        sent = max(earlier_in_batch, -1 if last is None else last)
        position = max(0, min(sent + 1, lsn - 1))
        with self._database.write() as connection:
            return debezium.claim_position(connection, scope, source, lsn, position)


def _runs(
    envelopes: Sequence[Envelope], declared: Mapping[TableName, tuple[str, ...]], options: Options
) -> list[_Run]:
    runs: list[_Run] = []
    latest: dict[tuple[str, Namespace], _Run] = {}
    for envelope in envelopes:
        table, source = envelope.table, _source(envelope, options)
        name = _table(envelope, options)
        run = latest.get((source, name.namespace))
        if run is None or run.readers.setdefault(table, envelope.readers) is not envelope.readers:
            if len(runs) == MAX_RUNS:
                raise TooLargeError(f"A request has at most {MAX_RUNS:,} sources and changes of schema.")
            destination = replace(options.destination, namespace=name.namespace)
            runs.append(run := _Run(source, destination, {table: envelope.readers}))
            latest[source, name.namespace] = run
        key = declared[name] or options.keys.get(table) or options.keys.get(None, DEFAULT_KEY)
        is_log = options.destination.mode == Mode.LOG and not declared[name]
        events = _events(envelope, key, may_lose_values=is_log or options.may_lose_values)
        run.events += ((event, envelope.in_lsn_snapshot) for event in events)
    return runs


def _table(envelope: Envelope, options: Options) -> TableName:
    namespace = options.destination.namespace
    if options.nests_schemas and envelope.schema:
        namespace = ensure_namespace((*namespace, envelope.schema))
    return TableName(namespace, envelope.table)


def _source(envelope: Envelope, options: Options) -> str:
    """Two schemas may each have a table of one name, whose rows must not be taken for each other's."""
    name = options.source or envelope.connector or DEFAULT_SOURCE
    return ensure_name(f"{name}.{envelope.schema}" if envelope.schema else name, field="source")


def _events(envelope: Envelope, key: Sequence[str], *, may_lose_values: bool) -> list[Event]:
    before, after, unavailable = envelope.before, envelope.after, envelope.unavailable
    event = partial(
        keyed_event, envelope.table, sequence=envelope.position, key=key, timestamp=envelope.timestamp
    )
    try:
        if after is None:
            return [event("DELETE", before=before)]
        old_key = [(before or {}).get(name) for name in key]
        moved = envelope.op == "u" and None not in old_key and old_key != [after.get(name) for name in key]
        if envelope.op == "u" and not moved:
            return [event("UPDATE", before=before, after=after, unchanged=unavailable)]
        if unavailable and not may_lose_values:
            raise refusal(
                envelope.index,
                f"after.{unavailable[0][:200]}",
                f"a row of {envelope.table} has a new key, and Debezium did not send its large value of "
                f"{unavailable[0][:200]!r}. Turn on Debezium's ReselectColumnsPostProcessor, or add "
                "?lost_values=null to store a null.",
            )
        inserted = event("INSERT", after=after, unchanged=unavailable)
        return [event("DELETE", before=before), inserted] if moved else [inserted]
    except TypeError:
        # JSON is read to a greater depth than it is written.
        raise refusal(envelope.index, "after", "a row is nested too deeply.") from None
