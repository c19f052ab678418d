"""A job may run twice, so its commit is recorded in the commit's own transaction."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection

from catalog_store.catalog.changes import PreparedChange
from catalog_store.jobs.store import jobs
from catalog_store.model import exact_json
from catalog_store.model.access import Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import ForbiddenError, SnapshotMismatchError
from catalog_store.model.tables import MAIN


def ensure_leased(connection: Connection, scope: Scope) -> None:
    """Holds the job's row too, so that a cancellation comes wholly before or after this commit."""
    if scope.caller.lease and not jobs.update_leased(connection, scope.caller.lease, now_ms()):
        raise ForbiddenError("The job was cancelled, or its lease has passed to another worker.")


def record(connection: Connection, scope: Scope, item: PreparedChange) -> None:
    if (lease := scope.caller.lease) is None or item.old is None:
        return
    parameters = exact_json.loads(jobs.parameters(connection, lease.job_id))
    branch = parameters.get("ref") or MAIN
    before, after = (
        loaded.document.metadata.refs.get(branch, {}).get("snapshot-id") for loaded in (item.old, item.new)
    )
    if parameters.get("expected_snapshot_id", before) != before:
        # Not a conflict, which Spark would retry in vain. The worker reports the mismatch.
        raise ForbiddenError("The table is no longer at the snapshot that the job expects.")
    if not jobs.record_step(connection, lease.job_id, item.new.tabular.id, {"snapshot_id": after}):
        raise ForbiddenError("The job has already committed to this table.")


def ensure_expected_snapshot(parameters: Mapping[str, Any], actual: int | None) -> None:
    """An expected id of None means a table that has no snapshot yet."""
    if (expected := parameters.get("expected_snapshot_id", actual)) != actual:
        raise SnapshotMismatchError(
            f"The write expected snapshot {str(expected).lower()}, but the table is at {str(actual).lower()}.",
            field="expected_snapshot_id",
            expected_snapshot_id=None if expected is None else str(expected),
            actual_snapshot_id=None if actual is None else str(actual),
        )
