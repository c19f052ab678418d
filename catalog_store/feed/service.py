"""The change feed: what each commit did to a table's rows."""

import time
from dataclasses import asdict, dataclass, replace

from catalog_store.catalog.store import tabulars
from catalog_store.core import Core
from catalog_store.feed import store as feed
from catalog_store.feed.consumers import Consumers
from catalog_store.feed.encoding import ChangeEncoder
from catalog_store.feed.histories import CommitHistory
from catalog_store.feed.job_kinds import CHANGES, ChangesParameters, ChangesResult
from catalog_store.feed.model.changes import Step, stored_columns
from catalog_store.feed.offsets import MainLine, Offset
from catalog_store.feed.paging import ChangePage, FeedRequest, PageOptions
from catalog_store.feed.stored import StoredChanges
from catalog_store.formats.base import Table
from catalog_store.jobs.service import enqueue, ensure_queue_room, new_job
from catalog_store.jobs.store import jobs
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import InvalidInputError, NoSuchTableError
from catalog_store.model.names import TableName
from catalog_store.model.records import Job, Kind, Tabular, TabularState
from catalog_store.model.tables import NOW, PointInTime
from catalog_store.rows.transport import arrow_schema

_POLL_SECONDS = 0.25
_REOPEN_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class Start:
    """The first that is set counts. With none, the feed starts with the table's rows."""

    page_token: str | None = None
    cursor: str | None = None
    consumer: str | None = None
    after: PointInTime | None = None


class Feed:
    def __init__(self, core: Core) -> None:
        self._resources = core.resources
        self._formats = core.formats
        self._tabulars = core.tabulars
        self._audit_log = core.audit_log
        self.consumers = Consumers(core)

    def read(
        self, scope: Scope, name: TableName, start: Start, to: PointInTime, options: PageOptions
    ) -> ChangePage | Job:
        """A page, or else the job that it waits for. Spark works out each commit once, for all its pages."""
        table = self._formats.open(scope, name, Permission.READ)
        self._audit_log.note_read(scope, table.tabular, "changes")
        line = MainLine(CommitHistory(table))
        results = StoredChanges(self._resources, scope, table.tabular)
        feed_request = FeedRequest(self._offset(table, line, start, to), to, options)
        if feed_request.start.field == "after" and line.ends_before(to, feed_request.start):
            raise InvalidInputError("`to` is earlier than `after`.", field="to")
        plan = feed_request.plan(line, results)
        if plan.missing:
            return self._submit(scope, table, feed_request, plan.missing)
        return feed_request.fill(plan, results, ChangeEncoder(table, options.shape, options.int64_as_string))

    def read_or_wait(
        self, scope: Scope, name: TableName, start: Start, options: PageOptions, seconds: float
    ) -> ChangePage | Job:
        """Like `read`, but an empty page is given only once no commit has come for so long."""
        deadline = time.monotonic() + seconds
        while True:
            before = self._tabulars.find(scope, name, Kind.TABLE, Permission.READ)
            found = self.read(scope, name, start, NOW, options)
            if isinstance(found, Job) or found.changes or found.has_more or time.monotonic() >= deadline:
                return found
            # From where this page ended, since no offset at all would mean the rows as they then are.
            start = Start(str(found.cursor), None, None, None)
            # Only opening a Delta table shows what other engines have written to it.
            self._wait_for_change(scope, before, min(deadline, time.monotonic() + _REOPEN_SECONDS))

    def _wait_for_change(self, scope: Scope, tabular: Tabular, deadline: float) -> None:
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECONDS))
            with self._resources.database.read() as connection:
                if tabulars.find_by_id(connection, scope, tabular.id) != tabular:
                    return

    def page_after(self, scope: Scope, job: Job) -> ChangePage:
        """The page that waited for this job. It ends early if it needs another."""
        record = CHANGES.result_of(job)["reading"]
        with self._resources.database.read() as connection:
            tabular = tabulars.find_by_id(connection, scope, str(job.entry_id))
        if tabular is None or tabular.state != TabularState.LIVE:
            raise NoSuchTableError("The table has been dropped.")
        # The caller may have lost the table since it asked.
        scope.require_on(Permission.READ, tabular)
        table = self._formats.open_found(scope, tabular)
        line = MainLine(CommitHistory(table))
        results = StoredChanges(self._resources, scope, tabular, job)
        feed_request = FeedRequest.from_record(record, line)
        encoder = ChangeEncoder(table, feed_request.options.shape, feed_request.options.int64_as_string)
        return feed_request.fill(feed_request.plan(line, results), results, encoder)

    def _offset(self, table: Table, line: MainLine, start: Start, to: PointInTime) -> Offset:
        if start.page_token is not None:
            return line.parse(start.page_token, "page_token")
        if start.cursor is not None:
            return line.parse(start.cursor, "cursor")
        if start.consumer is not None and (
            cursor := self.consumers.find(table.tabular, start.consumer).cursor
        ):
            return line.parse(cursor, "consumer")
        return line.at_rows_of(to) if start.after is None else line.after(start.after)

    def _submit(self, scope: Scope, table: Table, feed_request: FeedRequest, steps: list[Step]) -> Job:
        for step in steps:
            # Refuses a type that we cannot carry, before Spark meets it.
            arrow_schema(stored_columns(table.schema(step.before_schema_id), table.schema(step.schema_id)))
        job = new_job(scope.caller, scope.tenant.id, table.tabular.id, CHANGES)
        job = replace(job, result=ChangesResult(reading=feed_request.to_record()))
        oldest = steps[0].snapshot_id if steps[0].parent_id is None else steps[0].parent_id
        with self._resources.database.write() as connection:
            for other in jobs.unfinished_for(connection, table.tabular.id):
                # A client that asks again, and does not follow the 202, must not pile up jobs.
                if (other.kind, other.owner, other.result) == (job.kind, job.owner, job.result):
                    return other
            ensure_queue_room(connection, job, self._resources.settings)
            enqueue(
                connection, job, ChangesParameters(steps=list(map(asdict, steps)), oldest_snapshot_id=oldest)
            )
            feed.add_steps(connection, job, (step.key for step in steps))
        return job
