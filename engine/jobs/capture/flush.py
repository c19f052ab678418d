"""One table's flush. It may only make or migrate the table, and the events then go in with the next."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from catalog_store.capture.job_kinds import TableFlushParameters, TableFlushResult
from catalog_store.capture.model import tables
from catalog_store.capture.model.events import MAX_SEQUENCE, Mode
from catalog_store.capture.model.records import FlushOutcome, KeyMemory, Part, first_events
from catalog_store.capture.model.shapes import Shape
from catalog_store.capture.rows.column_builder import (
    ColumnBuilder,
    ColumnLayout,
    SchemaDelta,
    TooManyCellsError,
)
from catalog_store.capture.rows.flush_events import FlushEvents
from catalog_store.capture.rows.log import lay_out_log, log_memories, log_rows
from catalog_store.capture.rows.mirror import Mirror
from catalog_store.capture.rows.renaming import with_names
from catalog_store.capture.rows.tombstones import without_erased
from catalog_store.capture.rows.truncation import Truncation, find_truncation
from catalog_store.capture.scheduler import CAPTURE
from catalog_store.catalog.formats.base import TableFormat
from catalog_store.formats.base import Table
from catalog_store.model.access import Scope
from catalog_store.model.tables import define_table
from catalog_store.rows.options import ReadOptions
from engine.context import JobContext
from engine.jobs.capture import file_settings, following
from engine.jobs.capture.append import LogTable
from engine.jobs.capture.mirror_table import MirrorTable
from engine.jobs.capture.schema_evolution import SchemaEvolver, adopt, create_table, with_columns
from engine.jobs.data.migrate import migrate

# Sparse rows are small as text, but take a cell in every column.
_MAX_CELLS = 30_000_000


@dataclass(frozen=True, slots=True)
class _Plan:
    """The events laid out in the table's columns. A log has no `mirror`, nor what follows it."""

    flush_events: FlushEvents
    builder: ColumnBuilder
    mirror: Mirror | None = None
    truncation: Truncation = field(default_factory=lambda: Truncation([], {}, {}))
    retried_ids: list[int] = field(default_factory=list)


def run(context: JobContext, parameters: TableFlushParameters) -> TableFlushResult:
    # The buffer keeps its events, and `/status` should say soon why they wait.
    context.is_patient = False
    return _Flush(context, parameters).run()


class _Flush:
    def __init__(self, context: JobContext, parameters: TableFlushParameters) -> None:
        capture = context.catalog.capture
        self._context = context
        self._scope = context.claim.scope
        self._flushes = capture.flushes
        self._stream, parts = self._flushes.read(
            self._scope, parameters["stream_id"], parameters["positions"]
        )
        self._parts = first_events(parts, parameters.get("events", MAX_SEQUENCE))
        self._settings, _ = capture.settings(Scope(CAPTURE, self._scope.tenant))
        self._shapes = list(dict.fromkeys(part.shape for part in self._parts if part.shape))
        # The table's names for a source's columns, by their ids.
        self._names: Mapping[int, str] | None = None
        self._fixed: set[str] = set()
        self._bytes_written = 0

    def run(self) -> TableFlushResult:
        if not self._parts:
            # An earlier attempt has retired them.
            return {}
        # Release 0.1 queued such a job under the stream's id.
        if self._context.claim.job.entry_id in (None, self._stream.id):
            self._create()
            return {}
        result = self._context.write(self._change)
        # A commit has retired the events itself.
        if not self._context.catalog.job_queue.has_committed(self._context.claim.lease):
            self._flushes.finish(self._scope)
        return {**result, "bytes_written": self._bytes_written}

    def _format_of(self, table: Table | None) -> TableFormat:
        """Return the table's format, or the one that the stream asks for while there is no table."""
        return self._context.catalog.formats.named(table.tabular.format if table else self._stream.format)

    def _create(self) -> None:
        if self._shapes:
            self._copy_again(self._shapes[0])
            return
        mode = self._stream.mode
        columns = (*self._plan(mode, None).builder.schema_delta.added, *tables.OWN_COLUMNS[mode])
        create_table(self._context, self._stream, define_table(columns), mode, self._settings)

    def _copy_again(self, shape: Shape) -> None:
        """For changes of a source's table whose copy the tenant no longer has."""
        self._flushes.stage(self._scope, self._stream, None)
        self._context.catalog.sources.copying.copy_again(self._stream, shape.source)

    def _follow_source(self, table: Table) -> Table | None:
        """Bring the table's columns up to the newest shape, and the events' names to the table's."""
        bindings = [following.binding_for(table, shape) for shape in self._shapes]
        if (binding := bindings[0]) is None or None in bindings:
            self._copy_again(self._shapes[bindings.index(None)])
            return None
        newest = max(self._shapes, key=lambda shape: shape.version)
        table, binding = following.follow(self._context, table, binding, newest)
        self._names = following.column_names(table, binding)
        return table

    def _change(self, table: Table) -> None:
        if self._shapes:
            if (followed := self._follow_source(table)) is None:
                return
            table = followed
        table, mode = adopt(self._context, table, self._stream.mode, self._settings)
        file_settings.configure_session(self._context, table, self._settings)
        while True:
            plan = self._plan(mode, table)
            schema_delta = plan.builder.schema_delta
            if not schema_delta.typed and not schema_delta.outgrown:
                break
            if not self._retype(table, schema_delta):
                return
            table = self._context.open_table()
        table = with_columns(self._context, table, schema_delta.added)
        if plan.mirror:
            self._merge(table, plan, plan.mirror)
        else:
            self._append(table, plan)
        self._bytes_written = _bytes_added(table, self._context.open_table())

    def _plan(self, mode: Mode, table: Table | None) -> _Plan:
        """The later events are left in the buffer if all would take too much memory."""
        layout = ColumnLayout(
            table.schema().columns if table else (),
            tables.OWN_COLUMNS[mode],
            self._fixed,
            limits=self._format_of(table).limits(table),
            options=ReadOptions(decimal=self._settings.decimal, date_format=self._settings.date_format),
        )
        while True:
            count = sum(len(part.events) for part in self._parts)
            bounded = replace(layout, max_cells=_MAX_CELLS if count > 1 else None)
            try:
                if mode == Mode.MIRROR:
                    return self._plan_mirror(table, bounded)
                flush_events = FlushEvents(self._without_erased(self._parts, table))
                return _Plan(flush_events, lay_out_log(flush_events, bounded))
            except TooManyCellsError:
                self._parts = first_events(self._parts, count // 2)

    def _plan_mirror(self, table: Table | None, layout: ColumnLayout) -> _Plan:
        retried = self._flushes.released_by(self._stream, self._parts)
        furthest = partial(self._flushes.furthest, self._scope) if table else lambda _name: None
        parts = [*retried, *self._parts]
        if self._names is not None:
            parts = [with_names(part, self._names) for part in parts]
        truncation = find_truncation(self._without_erased(parts, table), furthest)
        flush_events = FlushEvents(truncation.parts)
        key = MirrorTable(self._context, table, truncation.new_floors).primary_key() if table else None
        mirror = Mirror(flush_events, layout, key)
        retried_ids = [part.letter_id for part in retried if part.letter_id is not None]
        return _Plan(flush_events, mirror.builder, mirror, truncation, retried_ids)

    def _without_erased(self, parts: Sequence[Part], table: Table | None) -> Sequence[Part]:
        return (
            without_erased(parts, table, partial(self._flushes.tombstones, self._scope)) if table else parts
        )

    def _retype(self, table: Table, schema_delta: SchemaDelta) -> bool:
        """False if that took a migration, which is then this job's commit."""
        evolver = SchemaEvolver(self._context, table)
        if schema_delta.typed:
            evolver.give_types(schema_delta.typed)
            return True
        chosen = evolver.choose_types(schema_delta.outgrown)
        self._fixed |= schema_delta.outgrown.keys() - chosen.keys()
        change = {"change_type": {name: str(new) for name, new in chosen.items()}}
        if not chosen or evolver.promote(change):
            return True
        self._flushes.stage(self._scope, self._stream, None)
        migrate(self._context, table, change)
        return False

    def _merge(self, table: Table, plan: _Plan, mirror: Mirror) -> None:
        truncation = plan.truncation
        target = MirrorTable(self._context, table, truncation.new_floors)
        changes = mirror.changes(table.schema().columns, target, truncation.floors)
        self._stage_outcome(table, plan, [*changes.memories, *truncation.memories()])
        target.apply(changes)

    def _append(self, table: Table, plan: _Plan) -> None:
        target = LogTable(self._context, table)
        rows = log_rows(
            plan.flush_events,
            plan.builder,
            table.schema().columns,
            target.repeats(plan.flush_events),
            table.tabular.created_at,
        )
        self._stage_outcome(table, plan, log_memories(self._parts))
        if len(rows):
            target.append(rows)

    def _stage_outcome(self, table: Table, plan: _Plan, memories: list[KeyMemory]) -> None:
        flush_events = plan.flush_events
        outcome = FlushOutcome(
            table.tabular.id,
            [part.position for part in self._parts],
            flush_events.refusals(),
            memories,
            taken_of_last=len(self._parts[-1].events),
            awaits=flush_events.awaited_rows(),
            retried_ids=plan.retried_ids,
            refused_again=flush_events.count_refused_again(),
            arrivals=_arrivals(self._parts, flush_events),
        )
        self._flushes.stage(self._scope, self._stream, outcome)


def _arrivals(parts: Sequence[Part], flush_events: FlushEvents) -> list[tuple[int, int]]:
    counts = Counter[int]()
    for part in parts:
        counts[part.received_at] += len(part.events)
    if flush_events.refused:
        owners = flush_events.of_parts(lambda part: part)
        # A dead letter that is refused again was never among them.
        counts.subtract(owners[at].received_at for at in flush_events.refused if owners[at].letter_id is None)
    return list(counts.items())


def _bytes_added(before: Table, after: Table) -> int:
    if (head := after.branch_head(None)) is None or head == (earlier := before.branch_head(None)):
        return 0
    if added := after.snapshot(head).summary.get("added-files-size"):
        return int(added)
    return sum(file.size_bytes for file in after.diff(earlier, head).added)
