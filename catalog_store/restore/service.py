"""Puts all of a tenant's Iceberg tables back to one moment, in one transaction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from catalog_store.access.store import tenants
from catalog_store.capture.model.tables import is_mirror
from catalog_store.catalog import audit
from catalog_store.catalog.changes import Edit
from catalog_store.catalog.documents import LoadedTable
from catalog_store.catalog.formats.base import TableFormat, TransactionalFormat
from catalog_store.catalog.store import tabulars
from catalog_store.core import Core
from catalog_store.formats.iceberg import restore
from catalog_store.formats.iceberg.commit.apply import update_table
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.table import IcebergTable
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import now_ms, rfc3339
from catalog_store.model.errors import (
    CommitFailedError,
    ConflictError,
    DamagedTableError,
    InvalidInputError,
    NoSuchSnapshotError,
    NoSuchTableError,
)
from catalog_store.model.previews import ensure_as_previewed, preview_id_of
from catalog_store.model.records import Kind, Tabular, TabularState
from catalog_store.restore.model import RestoreStatus, TableOutcome

_LAYOUT_KEYS = ("current-schema-id", "default-spec-id", "default-sort-order-id")


@dataclass(frozen=True, slots=True)
class RestoreReport:
    as_of: int
    dry_run: bool
    tables: Sequence[TableOutcome]
    preview_id: str | None = None

    @property
    def complete(self) -> bool:
        return all(table.status != RestoreStatus.SKIPPED for table in self.tables)


class Restores:
    def __init__(self, core: Core) -> None:
        self._resources = core.resources
        self._commits = core.commits
        self._formats = core.formats

    def restore(
        self,
        scope: Scope,
        *,
        as_of: int,
        dry_run: bool = False,
        allow_partial: bool = False,
        force: bool = False,
        expected_preview_id: str | None = None,
    ) -> RestoreReport:
        """Later snapshots stay, so another restore undoes this one. No table is dropped or brought back."""
        scope.require(Permission.WRITE)
        scope.require(Permission.ADMINISTER)
        if as_of > now_ms():
            raise InvalidInputError("as_of is in the future.", field="as_of")
        with self._resources.database.read() as connection:
            found = [
                tabular for tabular in tabulars.list_stored(connection, scope) if tabular.kind == Kind.TABLE
            ]
            outcomes = {f"gone {n}": one for n, one in enumerate(_gone_for_good(connection, scope, as_of))}
        edits = []
        layouts: dict[str, list[int]] = {}

        def transform(entry_id: str, write: bool, loaded: LoadedTable) -> Json:
            if loaded.tabular.id != entry_id:
                raise CommitFailedError(f"{loaded.tabular.name} was replaced during the restore. Try again.")
            document, outcomes[entry_id] = self._plan(scope, loaded, as_of, force=force, write=write)
            layouts[entry_id] = [loaded.document.parsed[key] for key in _LAYOUT_KEYS]
            return document

        def preview_id() -> str:
            return _preview_id(scope, as_of, outcomes, layouts)

        def first(connection: Connection, _tables: Sequence[LoadedTable]) -> None:
            # The outcomes are now those of the versions that this transaction replaces.
            ensure_as_previewed(expected_preview_id, preview_id(), scope.tenant.name)
            _record(connection, scope, as_of, len(skipped))

        for tabular in sorted(found, key=lambda tabular: str(tabular.name)):
            try:
                if _can_join(tabular, self._formats.named(tabular.format), as_of):
                    self._commits.rehearse(
                        scope, Edit(tabular.name, Kind.TABLE, partial(transform, tabular.id, False))
                    )
                    # Even one that is as it was, since a writer may change it before the transaction.
                    edits.append(Edit(tabular.name, Kind.TABLE, partial(transform, tabular.id, True)))
            except (ConflictError, InvalidInputError, NoSuchSnapshotError, NoSuchTableError) as refusal:
                outcomes[tabular.id] = TableOutcome(
                    tabular.name,
                    RestoreStatus.SKIPPED,
                    reason=refusal.message,
                    needs_force=refusal.field == "force",
                )
        ensure_as_previewed(expected_preview_id, preview_id(), scope.tenant.name)
        if dry_run:
            return RestoreReport(as_of, dry_run, list(outcomes.values()), preview_id())
        skipped = [one for one in outcomes.values() if one.status == RestoreStatus.SKIPPED]
        if skipped and not allow_partial:
            named = " ".join(f"{one.name}: {one.reason}" for one in skipped[:20])
            raise ConflictError(
                f'Nothing was restored. Add "allow_partial": true to go on without these. {named}',
                skipped=[{"table": str(one.name), "reason": one.reason} for one in skipped],
            )
        self._commits.commit(scope.without_request_key(), edits, "table.rollback", first)
        return RestoreReport(as_of, dry_run, list(outcomes.values()))

    def _plan(
        self, scope: Scope, loaded: LoadedTable, as_of: int, *, force: bool, write: bool
    ) -> tuple[Json, TableOutcome]:
        tabular = loaded.tabular
        metadata = loaded.document.metadata
        table = IcebergTable(
            tabular, metadata, self._resources.warehouse.files(scope.tenant, tabular), self._resources.planner
        )
        past = restore.state_at(table, as_of)
        before = metadata.current_snapshot_id
        document = update_table(metadata.document, past.updates, now_ms=now_ms())
        empties = past.snapshot_id is None and restore.has_files(table)
        if document is metadata.document and not empties:
            return document, TableOutcome(tabular.name, RestoreStatus.UNCHANGED, before, before)
        if is_mirror(metadata.properties) and not force:
            raise ConflictError(
                'It mirrors a source, which will not send the later changes again: add "force": true.',
                field="force",
            )
        rows = (None, None) if write else _row_counts(table, past.snapshot_id)
        if not empties:
            return document, TableOutcome(
                tabular.name, RestoreStatus.RESTORED, before, past.snapshot_id, None, *rows
            )
        after = None
        if write:
            document = update_table(document, restore.emptying_updates(table, now_ms()), now_ms=now_ms())
            after = document["current-snapshot-id"]
        reason = "It was made after that moment." if tabular.created_at > as_of else "It had no rows then."
        return document, TableOutcome(tabular.name, RestoreStatus.EMPTIED, before, after, reason, *rows)


def _row_counts(table: IcebergTable, snapshot_id: int | None) -> tuple[int | None, int | None]:
    try:
        return table.row_count(table.branch_head(None)), table.row_count(snapshot_id)
    except DamagedTableError:
        # A restore may be the way out of that damage.
        return None, None


def _gone_for_good(connection: Connection, scope: Scope, as_of: int) -> Iterator[TableOutcome]:
    for name in audit.purged_since(connection, scope.tenant.id, as_of):
        yield TableOutcome(
            name, RestoreStatus.SKIPPED, reason="It was purged or unregistered after that moment."
        )


def _can_join(tabular: Tabular, table_format: TableFormat, as_of: int) -> bool:
    """False for what is no part of the tenant, neither then nor now. Raises for what cannot go back."""
    if tabular.was_dropped_since(as_of):
        advice = (
            f": restore {tabular.id} from the dropped tables first"
            if tabular.state == TabularState.DROPPED
            else ""
        )
        raise ConflictError(f"It was dropped after that moment{advice}.")
    if tabular.state == TabularState.LIVE and not isinstance(table_format, TransactionalFormat):
        raise ConflictError(f"A {tabular.format} table cannot join the transaction: roll it back by itself.")
    return tabular.state == TabularState.LIVE


def _preview_id(
    scope: Scope, as_of: int, outcomes: Mapping[str, TableOutcome], layouts: Mapping[str, Sequence[int]]
) -> str:
    """An emptied table's new snapshot is left out, since a dry run makes none."""
    tables = [
        (
            key,
            outcome.status,
            outcome.from_snapshot_id,
            None if outcome.status == RestoreStatus.EMPTIED else outcome.to_snapshot_id,
            layouts.get(key),
        )
        for key, outcome in sorted(outcomes.items())
    ]
    return preview_id_of(scope.tenant.id, as_of, tables)


def _record(connection: Connection, scope: Scope, as_of: int, skipped: int) -> None:
    tenant = tenants.lock(connection, scope.tenant)
    audit.append_with_receipt(
        connection,
        scope.caller,
        tenant.id,
        "tenant.rollback",
        tenant.name,
        as_of=rfc3339(as_of),
        skipped=skipped,
    )
