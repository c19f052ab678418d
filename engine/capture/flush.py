"""One table's flush. It may only make or migrate the table, and the events then go in with the next."""

from collections.abc import Sequence

from catalog_store.formats.base import Table
from catalog_store.model.access import Scope
from catalog_store.model.capture import tables
from catalog_store.model.capture.events import Mode
from catalog_store.model.capture.records import Memory, Outcome
from catalog_store.model.errors import CommitFailedError, ConflictError
from catalog_store.model.types import Column
from catalog_store.rows.capture.arrivals import Arrivals
from catalog_store.rows.capture.keys import PrimaryKey
from catalog_store.rows.capture.log import lay_out_log, log_rows
from catalog_store.rows.capture.mirror import Mirror
from catalog_store.rows.capture.sheet import Growth, Layout, Sheet, TooManyCellsError
from catalog_store.services.capture.scheduler import CAPTURE
from engine import sql
from engine.capture import formats
from engine.capture.growth import Grower, create_table
from engine.capture.merge import MirrorTable
from engine.capture.staging import stage, staged_value
from engine.context import JobContext, Result
from engine.formats import in_spark
from engine.jobs.migrate import migrate

# Sparse rows are small as text, but take a cell in every column.
_MAX_CELLS = 30_000_000


def run(context: JobContext) -> Result:
    # The buffer keeps its events, and `/status` should say soon why they wait.
    context.is_patient = False
    return _Flush(context).run()


class _Flush:
    def __init__(self, context: JobContext) -> None:
        self._context, self._scope, capture = context, context.claim.scope, context.catalog.capture
        self._flushes, parameters = capture.flushes, context.parameters
        self._stream, self._parts = self._flushes.read(
            self._scope, parameters["stream_id"], parameters["positions"]
        )
        self._settings, _ = capture.settings(Scope(CAPTURE, self._scope.tenant))
        self._fixed: set[str] = set()
        self._bytes_written = 0

    def run(self) -> Result:
        if not self._parts:
            # An earlier attempt has retired them.
            return {}
        if self._context.claim.job.entry_id == self._stream.id:
            self._create()
            return {}
        result = self._context.write(self._change)
        self._flushes.finish(self._scope)
        return {**result, "bytes_written": self._bytes_written}

    def _create(self) -> None:
        stream = self._stream
        _, sheet, _ = self._lay_out(stream.mode, (), None)
        properties = {tables.MODE_PROPERTY: stream.mode.value, tables.MADE_PROPERTY: "true"}
        properties |= formats.wanted_properties(stream.format, properties, self._settings)
        create_table(
            self._context, stream, (*sheet.growth.added, *tables.OWN_COLUMNS[stream.mode]), properties
        )

    def _change(self, table: Table) -> None:
        table, mode = self._adopt(table)
        formats.configure_session(self._context, table, self._settings)
        while True:
            key = MirrorTable(self._context, table).primary_key()
            arrivals, sheet, mirror = self._lay_out(mode, table.schema().columns, key)
            if not sheet.growth.typed and not sheet.growth.outgrown:
                break
            if not self._retype(table, sheet.growth):
                return
            table = self._context.open_table()
        table = self._with_columns(table, sheet.growth.added)
        if mirror:
            self._merge(table, arrivals, mirror)
        else:
            self._append(table, arrivals, sheet)
        self._bytes_written = formats.bytes_written(table, self._context.open_table())

    def _lay_out(
        self, mode: Mode, columns: Sequence[Column], key: PrimaryKey | None
    ) -> tuple[Arrivals, Sheet, Mirror | None]:
        """The later parts are left in the buffer if all would take too much memory."""
        while True:
            arrivals, max_cells = Arrivals(self._parts), _MAX_CELLS if len(self._parts) > 1 else None
            layout = Layout(columns, tables.OWN_COLUMNS[mode], self._fixed, max_cells)
            try:
                mirror = Mirror(arrivals, layout, key) if mode == Mode.MIRROR else None
                return arrivals, mirror.sheet if mirror else lay_out_log(arrivals, layout), mirror
            except TooManyCellsError:
                self._parts = self._parts[: len(self._parts) // 2]

    def _adopt(self, table: Table) -> tuple[Table, Mode]:
        """Give the table the properties and the columns that change capture needs."""
        present = table.definition().properties
        mode = tables.mode_of(present, has_key=bool(table.schema().primary_key), asked=self._stream.mode)
        types = {column.name: column.type for column in table.schema().columns}
        for own in tables.OWN_COLUMNS[mode]:
            if types.get(own.name, own.type) != own.type:
                raise ConflictError(f"Change capture fills the column {own.name}, which must be {own.type}.")
        wanted = formats.wanted_properties(table.entry.format, present, self._settings)
        if present.get(tables.MODE_PROPERTY) != mode:
            wanted[tables.MODE_PROPERTY] = mode.value
        if wanted:
            Grower(self._context, table).set_properties(wanted)
            table = self._context.open_table()
        return self._with_columns(
            table, [own for own in tables.OWN_COLUMNS[mode] if own.name not in types]
        ), mode

    def _retype(self, table: Table, growth: Growth) -> bool:
        """False if that took a migration, which is then this job's commit."""
        grower = Grower(self._context, table)
        if growth.typed:
            grower.give_types(growth.typed)
            return True
        chosen = grower.choose_types(growth.outgrown)
        self._fixed |= growth.outgrown.keys() - chosen.keys()
        change = {"change_type": {name: str(new) for name, new in chosen.items()}}
        if not chosen or grower.promote(change):
            return True
        self._flushes.stage(self._scope, self._stream, None)
        migrate(self._context, table, change)
        return False

    def _with_columns(self, table: Table, added: Sequence[Column]) -> Table:
        if not added:
            return table
        Grower(self._context, table).add(added)
        widened = self._context.open_table()
        expected = [(column.name, column.type) for column in (*table.schema().columns, *added)]
        if [(column.name, column.type) for column in widened.schema().columns] != expected:
            raise CommitFailedError("The table's columns kept changing during the flush.")
        return widened

    def _merge(self, table: Table, arrivals: Arrivals, mirror: Mirror) -> None:
        target = MirrorTable(self._context, table)
        changes = mirror.changes(table.schema().columns, target)
        self._stage_outcome(table, arrivals, changes.memories)
        if len(changes.rows):
            target.apply(changes)

    def _append(self, table: Table, arrivals: Arrivals, sheet: Sheet) -> None:
        columns = table.schema().columns
        rows = log_rows(arrivals, sheet, columns)
        self._stage_outcome(table, arrivals, [])
        if len(rows):
            values = (
                f"{staged_value(at, column)} AS {sql.name(column.name)}" for at, column in enumerate(columns)
            )
            in_spark(self._context, table).append(stage(self._context, rows, columns).selectExpr(*values))

    def _stage_outcome(self, table: Table, arrivals: Arrivals, memories: list[Memory]) -> None:
        positions = [part.position for part in self._parts]
        self._flushes.stage(
            self._scope, self._stream, Outcome(table.entry.id, positions, arrivals.refusals(), memories)
        )
