"""Takes a request of Debezium's envelopes into the change buffer, whole or not at all."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

from sqlalchemy import Connection

from catalog_store.capture.intake import MAX_TABLES_PER_BATCH, Intake, prepare
from catalog_store.capture.model.events import JSON_TEXT, Destination, Event, EventBatch, Mode
from catalog_store.capture.model.tables import mode_of
from catalog_store.capture.sources.debezium.changes import TargetTable, events_of
from catalog_store.capture.sources.debezium.envelopes import SNAPSHOT_ENDED, Envelope, read_envelopes, refusal
from catalog_store.capture.sources.debezium.sequencer import Sequenced, Sequencer
from catalog_store.capture.sources.debezium.values import DEFAULT_PLACEHOLDER, ValueReader, placeholders
from catalog_store.capture.store import memory, parts, streams
from catalog_store.capture.targets import writable_target
from catalog_store.core import Core
from catalog_store.model import types
from catalog_store.model.access import Scope
from catalog_store.model.errors import TooLargeError
from catalog_store.model.names import Namespace, TableName, ensure_name, ensure_namespace
from catalog_store.model.records import Kind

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
    # For like-named tables of several schemas. With neither, they share a table unless it has a primary key.
    schemas: Literal["merge", "nest"] | None = None
    # Whether a snapshot holds all of a table's rows, so that the others can go.
    snapshots_are_whole: bool = True

    def key_of(self, table: str) -> tuple[str, ...] | None:
        return self.keys.get(table) or self.keys.get(None)


@dataclass(frozen=True, slots=True)
class DebeziumReceipt:
    status: str
    accepted: int
    duplicates: int
    # Messages that change no row, such as tombstones.
    skipped: int


@dataclass(slots=True)
class _Run:
    """Events of one source and namespace, in which each table has one schema."""

    source: str
    namespace: Namespace
    readers: dict[str, Mapping[str, ValueReader]] = field(default_factory=dict)
    events: list[Sequenced] = field(default_factory=list)


class _Runs:
    def __init__(self) -> None:
        self.all: list[_Run] = []
        self._latest: dict[tuple[str, Namespace], _Run] = {}

    def add(
        self,
        source: str,
        table: TableName,
        events: Sequence[Sequenced],
        readers: Mapping[str, ValueReader] | None,
    ) -> None:
        """Events that carry no row have no `readers`, and fit any schema."""
        run = self._latest.get((source, table.namespace))
        if run is None or (readers is not None and run.readers.get(table.name, readers) is not readers):
            if len(self.all) == MAX_RUNS:
                raise TooLargeError(f"A request has at most {MAX_RUNS:,} sources and changes of schema.")
            run = self._latest[source, table.namespace] = _Run(source, table.namespace)
            self.all.append(run)
        if readers is not None:
            run.readers[table.name] = readers
        run.events += events


class Debezium:
    def __init__(self, core: Core, intake: Intake) -> None:
        self._core = core
        self._intake = intake

    def accept(self, scope: Scope, body: bytes, options: Options) -> DebeziumReceipt:
        self._core.formats.named(options.destination.format)
        envelopes, skipped = read_envelopes(body, placeholders(options.placeholder))
        if not envelopes:
            return DebeziumReceipt("ok", 0, 0, skipped)
        # By the source's schema and table.
        tables = dict.fromkeys((envelope.schema, envelope.table) for envelope in envelopes)
        named = {origin: table_of(*origin, options) for origin in tables}
        names = set(named.values())
        if len(names) > MAX_TABLES_PER_BATCH:
            raise TooLargeError(f"A request changes at most {MAX_TABLES_PER_BATCH:,} tables.")
        if len({envelope.position.offset for envelope in envelopes if envelope.in_snapshot}) > MAX_SNAPSHOTS:
            raise TooLargeError(f"A request has the rows of at most {MAX_SNAPSHOTS:,} snapshots.")
        targets = {name: self.target(scope, name, options) for name in names}
        target_of = {origin: targets[name] for origin, name in named.items()}
        changes = []
        for envelope in envelopes:
            target = target_of[envelope.schema, envelope.table]
            changes.append(
                (envelope, target, events_of(envelope, target, may_lose_values=options.may_lose_values))
            )
        digest = hashlib.blake2b(repr(options).encode(), digest_size=16)
        digest.update(body)

        with self._intake.transaction(scope) as buffer:
            if options.schemas is None:
                _ensure_schemas_apart(buffer.connection, scope, changes, options)
            sequencer = Sequencer(buffer.connection, scope, digest.digest())
            acks = []
            for run in _sequenced(sequencer, changes, options):
                destination = replace(options.destination, namespace=run.namespace)
                prepared = prepare(_batch(run, targets), destination)
                acks.append(buffer.add(prepared, is_repeat=sequencer.is_resent(run.source)))
        statuses = [ack.status for ack in acks if ack.status != "duplicate"]
        return DebeziumReceipt(
            statuses[-1] if statuses else "duplicate",
            sum(ack.accepted for ack in acks),
            sum(ack.duplicates for ack in acks),
            skipped,
        )

    def target(self, scope: Scope, name: TableName, options: Options) -> TargetTable:
        with self._core.resources.database.read() as connection:
            tabular = writable_target(connection, scope, name)
        given = options.key_of(name.name)
        mode = options.destination.mode
        if tabular is None or tabular.kind != Kind.TABLE:
            return TargetTable(name, None, given or DEFAULT_KEY, False, not given, mode == Mode.MIRROR, ())
        table = self._core.formats.open_found(scope, tabular)
        schema = table.schema()
        declared = schema.primary_key
        return TargetTable(
            name,
            tabular.id,
            key=declared or given or DEFAULT_KEY,
            has_primary_key=bool(declared),
            is_key_assumed=not (declared or given),
            is_mirror=mode_of(table.definition().properties, has_key=bool(declared), asked=mode)
            == Mode.MIRROR,
            nested_columns=[column.name for column in schema.columns if not types.is_scalar(column.type)],
        )


_Change = tuple[Envelope, TargetTable, Sequence[Event]]


def _sequenced(sequencer: Sequencer, changes: Sequence[_Change], options: Options) -> list[_Run]:
    runs = _Runs()
    for envelope, target, events in changes:
        source = source_of(envelope, options)
        placed = (
            [] if envelope.notice == SNAPSHOT_ENDED else sequencer.place(source, envelope, events, target)
        )
        if envelope.notice is None:
            runs.add(source, target.name, placed, None if envelope.op == "t" else envelope.readers)
        if envelope.ends_snapshot:
            connector = _connector(envelope, options)
            sweeps = options.snapshots_are_whole
            for swept, table, event in sequencer.end_snapshot(connector, envelope.position, sweeps=sweeps):
                runs.add(swept, table, [event], None)
    sequencer.save()
    return runs.all


def _batch(run: _Run, targets: Mapping[TableName, TargetTable]) -> EventBatch:
    declared = {}
    for table, readers in run.readers.items():
        # With no schema, text for a column that takes JSON can only be taken for JSON.
        assumed = () if readers else targets[TableName(run.namespace, table)].nested_columns
        declared[table] = dict.fromkeys(assumed, JSON_TEXT) | {
            n: r.type for n, r in readers.items() if r.type
        }
    events, identities = zip(*run.events, strict=True)
    return EventBatch(run.source, events, types=declared, identities=identities)


def _ensure_schemas_apart(
    connection: Connection, scope: Scope, changes: Sequence[_Change], options: Options
) -> None:
    """Refuse two schemas of one connector for a table with a primary key, where they would share their rows."""
    senders: dict[tuple[TableName, str], set[str]] = {}
    for envelope, target, _ in changes:
        if not target.has_primary_key:
            continue
        connector = _connector(envelope, options)
        if (target.name, connector) not in senders:
            senders[target.name, connector] = _earlier_sources(connection, scope, target, connector)
        known = senders[target.name, connector]
        known.add(source_of(envelope, options))
        if len(known) > 1:
            first, second = sorted(known)[:2]
            problem = (
                f"{first} and {second} both have a table {envelope.table}, and rows with equal keys would overwrite "
                "each other. Add ?schemas=nest for a namespace each, or ?schemas=merge if their keys never meet."
            )
            raise refusal(envelope.index, "schemas", problem)


def _earlier_sources(connection: Connection, scope: Scope, target: TargetTable, connector: str) -> set[str]:
    """Some of the connector's sources that have sent to the table: two, if there are as many."""
    found = set(memory.some_sources(connection, str(target.entry_id), connector))
    if stream := streams.find_named(connection, scope.tenant.id, target.name):
        buffered = parts.sources_of(connection, stream)
        found.update(source for source in buffered if f"{source}.".startswith(f"{connector}."))
    return found


def table_of(schema: str | None, table: str, options: Options) -> TableName:
    namespace = options.destination.namespace
    if options.schemas == "nest" and schema:
        namespace = ensure_namespace((*namespace, schema))
    return TableName(namespace, table)


def _connector(envelope: Envelope, options: Options) -> str:
    return options.source or envelope.connector or DEFAULT_SOURCE


def source_of(envelope: Envelope, options: Options) -> str:
    """Two schemas may each have a table of one name, whose rows must not be taken for each other's."""
    return _source_name(_connector(envelope, options), envelope.schema)


@lru_cache(maxsize=1024)
def _source_name(connector: str, schema: str | None) -> str:
    return ensure_name(f"{connector}.{schema}" if schema else connector, field="source")
