"""Keeps the record of a source's tables, and its publication, up with Postgres's catalog.

The stream says nothing of DDL. What cannot be shown to leave the rows as they were takes a copy.
"""

import time
from collections.abc import Sequence
from dataclasses import replace

import psycopg
from msgspec import structs
from sqlalchemy import Connection

from catalog_store.capture.model.records import PackedPart
from catalog_store.capture.model.shapes import Reshape
from catalog_store.capture.routing import queues
from catalog_store.capture.sources.postgres.database import connection as postgres
from catalog_store.capture.sources.postgres.database import introspection, publications, slots
from catalog_store.capture.sources.postgres.deliveries import TABLES_AT_A_TIME, Deliveries, Parcel, routes_of
from catalog_store.capture.sources.postgres.inspection import Finding, check_publication, inspect_tables
from catalog_store.capture.sources.postgres.model.tables import (
    SourceTable,
    TableRecord,
    TableState,
    needs_copy,
)
from catalog_store.capture.sources.postgres.reading.lease import Lease
from catalog_store.capture.sources.postgres.store import copies, tables
from catalog_store.db.queries import in_lots
from catalog_store.formats.base import FormatLimits
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import ConflictError, SourceLostError
from catalog_store.model.records import new_id

_EVERY_SECONDS = 2.0
# A large catalog is read less often, so that it takes this share of the time at most.
_REST_PER_POLL = 30


class CatalogPoll:
    def __init__(
        self, lease: Lease, deliveries: Deliveries, control: postgres.Connection, limits: FormatLimits
    ) -> None:
        self._lease = lease
        self._deliveries = deliveries
        self._control = control
        self._limits = limits
        self._due_at = 0.0
        # Every change that commits before this has a layout that the record knows.
        self.lsn = 0
        self.reload()

    def reload(self) -> None:
        with self._lease.database.read() as connection:
            self.tables = tables.list_all(connection, self._lease.source_id)

    def is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    def run(self) -> set[str] | None:
        """Return the ids of the tables that have changed, or None if it must run again to tell."""
        started = time.monotonic()
        lsn = slots.inserted_lsn(self._control)
        findings = self._inspect()
        self._due_at = time.monotonic() + max(_EVERY_SECONDS, _REST_PER_POLL * (time.monotonic() - started))
        is_published = self._publish(findings)
        changed: set[str] | None = set()
        if self._differs(findings):
            findings = self._inspect()
            # Between two equal readings, so that no DDL is on the wrong side of it.
            lsn = slots.inserted_lsn(self._control)
            changed = self._record(findings, lsn) if self._inspect() == findings else None
        if changed is not None:
            self.lsn = lsn
        return changed if is_published else None

    def _inspect(self) -> list[Finding]:
        return inspect_tables(self._control, self._lease.source, self._limits, self.tables.values())

    def _publish(self, findings: list[Finding]) -> bool:
        """Return False if a lock was in the way. If the publication has changed, `findings` are read again."""
        source = self._lease.source
        if problems := check_publication(self._control, source, findings):
            raise ConflictError(str(problems[0]))
        if source.definition.publication:
            return True
        if not publications.exists(self._control, source.publication):
            raise SourceLostError(f"The publication {source.publication} has been dropped.")
        wanted = {
            one.mirroring.relation.oid: one.mirroring for one in findings if one.state == TableState.MIRRORED
        }
        missing = [mirroring for mirroring in wanted.values() if not publications.is_published(mirroring)]
        is_done = True
        try:
            has_changed = publications.remove_others(self._control, source.publication, wanted)
            for mirroring in missing:
                publications.publish(self._control, source.publication, mirroring)
        except (
            psycopg.errors.LockNotAvailable,
            psycopg.errors.UndefinedTable,
            psycopg.errors.UndefinedColumn,
        ):
            has_changed = True
            is_done = False
        if has_changed or missing:
            findings[:] = self._inspect()
        return is_done

    def _differs(self, findings: Sequence[Finding]) -> bool:
        recorded = {_identity(table): _as_finding(table) for table in self.tables.values()}
        return recorded != {_identity(finding): finding for finding in findings}

    def _record(self, findings: Sequence[Finding], lsn: int) -> set[str]:
        before = {_identity(table): table for table in self.tables.values()}
        pairs = [(before.pop(_identity(finding), None), finding) for finding in findings]
        differing = [(old, finding) for old, finding in pairs if old is None or _as_finding(old) != finding]
        changed = {gone.id for gone in before.values()}
        for table_ids in in_lots(sorted(changed), TABLES_AT_A_TIME):
            with self._lease.write() as connection:
                for table_id in table_ids:
                    tables.delete(connection, self._lease.source_id, table_id)
        for lot in in_lots(differing, TABLES_AT_A_TIME):
            filled = {old.id for old, finding in lot if old and self._has_gained_rows(old, finding)}
            with self._lease.write() as connection:
                # A copy may have chosen new scales meanwhile.
                current = tables.among(connection, [old.id for old, _ in lot if old])
                for old, finding in lot:
                    table = current[old.id] if old else None
                    is_filled = old is not None and old.id in filled
                    changed.add(self._follow(connection, table, finding, lsn, has_gained_rows=is_filled))
        self.reload()
        return changed

    def _has_gained_rows(self, old: SourceTable, finding: Finding) -> bool:
        """A partition that is attached brings its rows with no change in the stream."""
        known = {leaf.oid for leaf in old.relation.leaves}
        new = (leaf for leaf in finding.mirroring.relation.leaves if leaf.oid not in known)
        return any(introspection.has_rows(self._control, leaf) for leaf in new)

    def _follow(
        self,
        connection: Connection,
        old: SourceTable | None,
        finding: Finding,
        lsn: int,
        *,
        has_gained_rows: bool,
    ) -> str:
        source = self._lease.source
        record = old.record if old else TableRecord(finding.mirroring, version=0)
        record = structs.replace(record, mirroring=finding.mirroring, problems=finding.problems)
        table = SourceTable(old.id if old else new_id(), finding.state, record)
        goes_on = old is not None and old.state == finding.state == TableState.MIRRORED
        if old is None or not goes_on or has_gained_rows or needs_copy(old.mirroring, finding.mirroring):
            tables.save(connection, source.id, _next_version(table, layouts=()))
            copies.delete_of_table(connection, table.id)
            if table.state == TableState.MIRRORED:
                copies.want(connection, source.id, table.id)
            else:
                queues.delete_subject(connection, source.id, table.id)
            return table.id
        if old.mirroring.layout(0) != finding.mirroring.layout(0):
            kept = (layout for layout in record.layouts if layout.until > source.confirmed_lsn)
            table = replace(table, record=structs.replace(record, layouts=(*kept, old.mirroring.layout(lsn))))
        if old.shape(source.name, source.definition) != table.shape(source.name, source.definition):
            table = _next_version(table)
            part = PackedPart.of(table.shape(source.name, source.definition), now_ms(), marker=Reshape())
            having = routes_of(connection, source.id, table)
            self._deliveries.send(
                connection, source, [Parcel(one, table, part) for one in having if one.tenant_id]
            )
        tables.save(connection, source.id, table)
        return table.id


def _identity(table: SourceTable | Finding) -> tuple[int, str, str | None]:
    """A table that is renamed, made again or routed elsewhere is another one."""
    relation = table.mirroring.relation
    return relation.oid, str(relation), table.mirroring.route


def _as_finding(table: SourceTable) -> Finding:
    return Finding(table.mirroring, table.state, table.record.problems)


def _next_version(table: SourceTable, **changes: object) -> SourceTable:
    return replace(table, record=structs.replace(table.record, version=table.record.version + 1, **changes))
