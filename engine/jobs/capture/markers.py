"""Carries out the marker at the head of a table's backlog."""

from catalog_store.capture.job_kinds import MarkerParameters
from catalog_store.capture.model.binding import binding_of_new, new_columns
from catalog_store.capture.model.events import Mode
from catalog_store.capture.model.records import FlushOutcome, Part, Stream
from catalog_store.capture.model.shapes import Checksum, Reload, Shape
from catalog_store.capture.rows.checksums import Checksums
from catalog_store.capture.scheduler import CAPTURE
from catalog_store.formats.base import Table
from catalog_store.jobs.kinds import CommitResult
from catalog_store.model.access import Scope
from catalog_store.model.errors import DamagedTableError, MissingFileError
from catalog_store.model.tables import define_table
from engine.context import JobContext
from engine.jobs.capture import following
from engine.jobs.capture.mirror_checksums import checksums_of
from engine.jobs.capture.reload import reload_table
from engine.jobs.capture.schema_evolution import create_table


def run(context: JobContext, parameters: MarkerParameters) -> CommitResult:
    # The marker stays in the buffer, and its source should say soon why it waits.
    context.is_patient = False
    flushes = context.catalog.capture.flushes
    stream, parts = flushes.read(context.claim.scope, parameters["stream_id"], [parameters["position"]])
    if not parts or (shape := parts[0].shape) is None:
        # An earlier attempt has retired it, or a later reload has taken its place.
        return {}
    return _Marker(context, stream, parts[0], shape).run()


class _Marker:
    def __init__(self, context: JobContext, stream: Stream, part: Part, shape: Shape) -> None:
        self._context = context
        self._scope = context.claim.scope
        self._flushes = context.catalog.capture.flushes
        self._copying = context.catalog.sources.copying
        self._stream = stream
        self._part = part
        self._shape = shape
        self._has_table = context.claim.job.entry_id is not None

    def run(self) -> CommitResult:
        marker = self._part.marker
        if isinstance(marker, Reload):
            return self._reload(marker)
        if isinstance(marker, Checksum):
            self._checksum(marker)
        elif self._has_table:
            table = self._context.open_table()
            # Any other table is copied when its next change comes.
            if binding := following.binding_for(table, self._shape):
                following.follow(self._context, table, binding, self._shape)
        self._retire_with_commit()
        self._flushes.finish(self._scope)
        return {}

    def _reload(self, marker: Reload) -> CommitResult:
        context = self._context
        settings, _ = context.catalog.capture.settings(Scope(CAPTURE, self._scope.tenant))
        if not self._has_table:
            shape = self._shape
            properties = binding_of_new(shape).as_property()
            definition = define_table(
                new_columns(shape), primary_key=shape.key_names(), properties=properties
            )
            is_made = create_table(context, self._stream, definition, Mode.MIRROR, settings)
            if is_made and not marker.files:
                self._retire_with_commit()
                self._flushes.finish(self._scope)
                return {}
            if not is_made or not (claim := self._flushes.take_target(context.claim, self._stream)):
                return {}
            context.claim = claim
            self._scope = claim.scope

        def change(table: Table) -> None:
            self._retire_with_commit()
            reload_table(context, table, self._shape, marker, settings)

        try:
            result = context.write(change)
        except MissingFileError:
            # As in a catalog that has been restored from before its files were loaded and deleted.
            self._copying.copy_again(self._stream, self._shape.source)
            return {}
        if not context.catalog.job_queue.has_committed(context.claim.lease):
            self._flushes.finish(self._scope)
        return result

    def _checksum(self, marker: Checksum) -> None:
        if not self._copying.awaits_checksums(marker):
            return
        found = Checksums(problem="The tenant has no such table.")
        if self._has_table:
            try:
                found = checksums_of(self._context, self._context.open_table(), self._shape, marker)
            except DamagedTableError as error:
                found = Checksums(problem=error.message)
        self._copying.save_mirror_checksums(marker, self._shape, found)

    def _retire_with_commit(self) -> None:
        outcome = FlushOutcome(self._context.claim.job.entry_id or "", [self._part.position], [], [])
        self._flushes.stage(self._scope, self._stream, outcome)
