from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from marshmallow import Schema, fields, validate

from app.api import previews
from app.api.data.rows import ExpectedSnapshotId
from app.api.shared import (
    TABLE,
    PagingSchema,
    PointInTimeSchema,
    SnapshotId,
    Time,
    about,
    page_of,
    parse_snapshot_id,
    parse_time,
    requested_page,
    take_point,
)
from app.web.context import catalog
from app.web.paging import cut_page
from app.web.routes import Blueprint
from catalog_store.catalog.tables import Difference
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import InvalidInputError, NoSuchSnapshotError
from catalog_store.model.names import TableName
from catalog_store.model.records import Page
from catalog_store.model.tables import NOW, PointInTime, Ref, Rollback, Snapshot

blueprint = Blueprint("history", __name__, description="Snapshots, diffs, rollback, tags and branches")


class SnapshotSchema(Schema):
    snapshot_id = SnapshotId()
    parent_id = SnapshotId(allow_none=True)
    committed_at = Time(attribute="committed_ms")
    operation = fields.String()
    schema_id = fields.Integer(allow_none=True)
    added_rows = fields.Integer(
        allow_none=True, **about("In the files that it added, rewritten rows included.")
    )
    removed_rows = fields.Integer(allow_none=True, **about("In the files that it removed."))
    total_rows = fields.Integer(allow_none=True, **about("Null when the snapshot has delete files."))
    total_files = fields.Integer(allow_none=True)
    total_bytes = fields.Integer(allow_none=True)
    summary = fields.Dict(fields.String(), fields.String(), **about("As the writer recorded it."))


class SnapshotQuerySchema(PagingSchema):
    as_of = Time(**about("List only the snapshot that was current then."))


class DataFileSchema(Schema):
    path = fields.String()
    partition = fields.Dict()
    row_count = fields.Integer()
    size_bytes = fields.Integer()


class DiffQuerySchema(Schema):
    start = fields.String(data_key="from", required=True, **about("A snapshot id or a time."))
    end = fields.String(data_key="to", **about("A snapshot id or a time. By default, now."))


class DiffSchema(Schema):
    from_snapshot_id = SnapshotId(allow_none=True)
    to_snapshot_id = SnapshotId(allow_none=True)
    added_files = fields.List(fields.Nested(DataFileSchema))
    removed_files = fields.List(fields.Nested(DataFileSchema))
    from_row_count = fields.Integer(allow_none=True, **about("Null when only a scan can tell."))
    to_row_count = fields.Integer(allow_none=True)
    row_count_change = fields.Integer(allow_none=True)
    schema_changes = fields.List(fields.Dict(), **about("Each is `{change, column, from?, to?}`."))


class RollbackSchema(PointInTimeSchema):
    force = fields.Boolean(
        load_default=False,
        **about("Needed for a table that mirrors a source, which it then no longer matches."),
    )
    dry_run = fields.Boolean(
        load_default=False, **about("Change nothing, and answer with what would change.")
    )
    expected_preview_id = previews.expected_preview_id()


class RollbackQuerySchema(Schema):
    expected_snapshot_id = ExpectedSnapshotId(**about("Answer 409 unless the table is at this snapshot."))


class RollbackResultSchema(SnapshotSchema):
    """The snapshot that is now current. For a dry run, the one that is rolled back to."""

    preview_id = previews.preview_id()
    diff = fields.Nested(
        DiffSchema, **about("In a dry run: from the table as it is, with its current schema.")
    )
    layout_changes = fields.List(
        fields.Dict(),
        **about("In a dry run: each is `{field, from, to}`, of `partition_by`, `sort_by` or `primary_key`."),
    )
    damage = fields.String(
        allow_none=True, **about("In a dry run: why the files and rows could not be compared.")
    )


class PastRollbackSchema(Schema):
    at = Time(attribute="at_ms")
    from_snapshot_id = SnapshotId()
    to_snapshot_id = SnapshotId()


class RefSchema(Schema):
    name = fields.String()
    type = fields.String()
    snapshot_id = SnapshotId()


class RefRequestSchema(PointInTimeSchema):
    type = fields.String(
        validate=validate.OneOf(["tag", "branch"]), **about("A new ref is a tag by default.")
    )
    max_ref_age_ms = fields.Integer(strict=True)
    max_snapshot_age_ms = fields.Integer(strict=True)
    min_snapshots_to_keep = fields.Integer(strict=True)


@blueprint.serve(
    f"GET {TABLE}/snapshots", Permission.DESCRIBE, query=SnapshotQuerySchema, returns=page_of(SnapshotSchema)
)
def list_snapshots(scope: Scope, table: TableName, query: Mapping[str, Any]) -> Page[Snapshot]:
    """List a table's snapshots, newest first."""
    opened = catalog().tables.get(scope, table)
    if "as_of" in query:
        return Page([opened.snapshot_at(PointInTime(as_of_ms=query["as_of"]))], None)
    return cut_page(opened.snapshots(), lambda snapshot: snapshot.snapshot_id, requested_page(query))


@blueprint.serve(f"GET {TABLE}/snapshots/{{snapshot_id}}", Permission.DESCRIBE, returns=SnapshotSchema)
def get_snapshot(scope: Scope, table: TableName, snapshot_id: str) -> Snapshot:
    """Get a snapshot."""
    opened = catalog().tables.get(scope, table)
    if (number := parse_snapshot_id(snapshot_id)) is None:
        raise NoSuchSnapshotError(f"{table} has no snapshot {snapshot_id}.")
    return opened.snapshot(number)


def id_or_time(text: str, field: str) -> PointInTime:
    if (snapshot_id := parse_snapshot_id(text)) is not None:
        return PointInTime(snapshot_id=snapshot_id)
    if (moment := parse_time(text)) is None:
        raise InvalidInputError(
            f"{field} must be a snapshot id, or a time such as 2026-12-01T00:00:00Z.", field=field
        )
    return PointInTime(as_of_ms=moment)


@blueprint.serve(f"GET {TABLE}/diff", Permission.READ, query=DiffQuerySchema, returns=DiffSchema)
def diff(scope: Scope, table: TableName, query: Mapping[str, str]) -> Difference:
    """Compare the files, row counts and schemas of two points in time."""
    end = id_or_time(query["end"], "to") if "end" in query else NOW
    return catalog().tables.diff(scope, table, id_or_time(query["start"], "from"), end)


@blueprint.serve(
    f"POST {TABLE}/rollback",
    Permission.WRITE,
    query=RollbackQuerySchema,
    body=RollbackSchema,
    returns=RollbackResultSchema,
)
def roll_back(
    scope: Scope, table: TableName, query: Mapping[str, Any], body: dict[str, Any]
) -> dict[str, Any]:
    """Make a snapshot current again, with the schema, partitioning and sort order that it had.

    Later snapshots stay readable, so a rollback can itself be undone.
    """
    if (point := take_point(body)) == NOW:
        raise InvalidInputError("Give a snapshot_id, as_of or ref to roll back to.", field="snapshot_id")
    if not body["force"]:
        catalog().capture.ensure_not_mirror(scope, table)
    conditions = {**query, "expected_preview_id": body.get("expected_preview_id")}
    if not body["dry_run"]:
        return asdict(catalog().rollbacks.roll_back(scope, table, point, conditions))
    preview = catalog().rollbacks.preview(scope, table, point, conditions)
    return {
        **asdict(preview.target),
        "preview_id": preview.preview_id,
        "diff": preview.difference,
        "layout_changes": preview.layout_changes,
        "damage": preview.damage,
    }


@blueprint.serve(
    f"GET {TABLE}/rollbacks", Permission.DESCRIBE, query=PagingSchema, returns=page_of(PastRollbackSchema)
)
def list_rollbacks(scope: Scope, table: TableName, query: Mapping[str, Any]) -> Page[Rollback]:
    """List when an Iceberg table went back to a snapshot, newest first. A Delta table's rollbacks are snapshots."""
    rollbacks = catalog().tables.get(scope, table).rollbacks()
    return cut_page(rollbacks, lambda one: f"{one.at_ms}-{one.to_snapshot_id}", requested_page(query))


@blueprint.serve(f"GET {TABLE}/refs", Permission.DESCRIBE, query=PagingSchema, returns=page_of(RefSchema))
def list_refs(scope: Scope, table: TableName, query: Mapping[str, Any]) -> Page[Ref]:
    """List a table's branches and tags."""
    return cut_page(catalog().tables.get(scope, table).refs(), lambda ref: ref.name, requested_page(query))


@blueprint.serve(f"GET {TABLE}/refs/{{name}}", Permission.DESCRIBE, returns=RefSchema)
def get_ref(scope: Scope, table: TableName, name: str) -> Ref:
    """Get a branch or tag."""
    return catalog().tables.get(scope, table).ref(name)


@blueprint.serve(f"PUT {TABLE}/refs/{{name}}", Permission.WRITE, body=RefRequestSchema, returns=RefSchema)
def put_ref(scope: Scope, table: TableName, name: str, body: dict[str, Any]) -> Ref:
    """Create or move a tag or branch, at a point in time or else at the current snapshot."""
    point = take_point(body)
    ref_type = body.pop("type", None)
    return (
        catalog()
        .formats.of(scope, table, Permission.WRITE)
        .put_ref(scope, table, name, ref_type, point, body)
        .ref(name)
    )


@blueprint.serve(f"DELETE {TABLE}/refs/{{name}}", Permission.WRITE, status=204)
def delete_ref(scope: Scope, table: TableName, name: str) -> None:
    """Delete a tag or branch. Its snapshots stay."""
    catalog().formats.of(scope, table, Permission.WRITE).delete_ref(scope, table, name)
