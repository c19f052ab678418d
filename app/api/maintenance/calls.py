from collections.abc import Mapping
from typing import Any

from flask import Response
from marshmallow import Schema, fields, validate

from app.api import previews
from app.api.jobs.results import SPARK_CALL, JobSchema, WaitSchema, answer, answer_again, plain_presenter
from app.api.maintenance import policies
from app.api.shared import TABLE, SnapshotId, about, names, row_filter
from app.web.context import catalog, json_response
from app.web.routes import Blueprint
from catalog_store.maintenance.job_kinds import CHECKPOINT, COMPACT, DEDUPLICATE, VACUUM
from catalog_store.maintenance.model.duplicates import KEEPS
from catalog_store.maintenance.model.health import REPAIR, STATUSES, TableHealth
from catalog_store.maintenance.model.policy import BIN_PACKING
from catalog_store.maintenance.service import MIN_FILES_ON_REQUEST
from catalog_store.model.access import Permission, Scope
from catalog_store.model.names import TableName

blueprint = Blueprint("maintenance", __name__, description="Compaction, deduplication, vacuum and health")

_JOB: dict[str, Any] = {"query": WaitSchema, "others": SPARK_CALL, "replay": answer_again}


class ColumnList(fields.List[str]):
    """A list, or one name by itself."""

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        return super()._deserialize([value] if isinstance(value, str) else value, *args, **kwargs)


class CompactionSchema(Schema):
    strategy = policies.strategy(
        **about("The table's policy may set another default, with its columns.", default=BIN_PACKING)
    )
    columns = names(**about("What to cluster by. For `sort`, as in a table's `sort_by`."))
    target_file_size_bytes = policies.target_file_size(**about("By default the policy's, which is 128 MiB."))
    min_files = fields.Integer(
        strict=True,
        validate=validate.Range(2, 1_000_000),
        **about(
            "The fewest small files in a partition that are worth rewriting. The policy may lower the default.",
            default=MIN_FILES_ON_REQUEST,
        ),
    )
    order = fields.String(
        validate=validate.OneOf(["largest-first", "smallest-first"]),
        **about("The order in which partitions are rewritten."),
    )
    filter = row_filter(allow_none=True)
    verify = fields.Boolean(**about("Commit only if the row count and a checksum are the same afterwards."))


class SkipRateSchema(Schema):
    before = fields.Float()
    after = fields.Float()


class CompactionResultSchema(Schema):
    files_before = fields.Integer(**about("Data files in the whole table."))
    files_after = fields.Integer()
    bytes_before = fields.Integer()
    bytes_after = fields.Integer()
    rows = fields.Integer(allow_none=True, **about("In the whole table. Null when only a scan could tell."))
    files_rewritten = fields.Integer()
    files_written = fields.Integer()
    rows_rewritten = fields.Integer()
    delete_files_removed = fields.Integer()
    verified = fields.Boolean()
    skip_rate = fields.Dict(
        fields.String(),
        fields.Nested(SkipRateSchema),
        **about("By clustering column, the share of files that a narrow range is estimated to skip."),
    )
    duration_ms = fields.Integer()
    snapshot_id = SnapshotId(allow_none=True)
    retries = fields.Integer()


class DeduplicationSchema(Schema):
    primary_key = ColumnList(
        fields.String(), validate=validate.Length(1, 100), **about("By default the table's own.")
    )
    keep = fields.String(
        validate=validate.OneOf(KEEPS), **about("By default `last`, or with `order_by` `latest`.")
    )
    order_by = fields.String(**about("The column whose greatest value is the latest."))


class DeduplicationResultSchema(Schema):
    duplicates_removed = fields.Integer()
    files_rewritten = fields.Integer()
    snapshot_id = SnapshotId(allow_none=True)
    retries = fields.Integer()


class VacuumSchema(Schema):
    retention_hours = policies.retention_hours()
    dry_run = fields.Boolean(
        **about("Change nothing, and answer as a real run would, with `files_to_delete`.")
    )
    expected_preview_id = previews.expected_preview_id()


class VacuumResultSchema(Schema):
    dry_run = fields.Boolean()
    preview_id = previews.preview_id()
    retention_hours = fields.Float(**about("The request's, or else the policy's."))
    snapshots_expired = fields.Integer()
    refs_expired = fields.List(fields.String(), **about("Tags and branches past their own `max_ref_age_ms`."))
    files_scanned = fields.Integer()
    files_retained = fields.Integer()
    files_deleted = fields.Integer()
    files_remaining = fields.Integer(**about("Beyond what one run deletes, and left for the next."))
    bytes_freed = fields.Integer()
    files_to_delete = fields.List(fields.String())
    errors = fields.List(fields.String(), **about("Why files that are not needed were left."))


class CheckpointSchema(Schema):
    keep_versions = policies.keep_versions()
    keep_from_snapshot_id = SnapshotId(
        **about("This snapshot and all later ones stay in any case. Give a dry run's `oldest_snapshot_id`.")
    )
    dry_run = fields.Boolean(
        **about("Change nothing, and answer at once with `snapshots_expired` and `oldest_snapshot_id`.")
    )


class CheckpointResultSchema(Schema):
    manifests_before = fields.Integer(allow_none=True)
    manifests_after = fields.Integer(allow_none=True)
    metadata_files_deleted = fields.Integer()
    dry_run = fields.Boolean(dump_default=False)
    snapshots_expired = fields.Integer(**about("The versions of a Delta table that can no longer be read."))
    oldest_snapshot_id = SnapshotId(allow_none=True, **about("The oldest that stays."))
    snapshot_id = SnapshotId(allow_none=True)
    retries = fields.Integer()


class AdviceSchema(Schema):
    action = fields.String(metadata={"enum": [COMPACT.name, VACUUM.name, CHECKPOINT.name, REPAIR]})
    reason = fields.String()
    automatic = fields.Boolean(**about("Whether the table's policy will do it without being asked."))


class TableHealthSchema(Schema):
    status = fields.String(metadata={"enum": list(STATUSES)})
    snapshot_id = SnapshotId(allow_none=True)
    data_files = fields.Integer(allow_none=True)
    small_files = fields.Integer(allow_none=True, **about("Under half of the target size."))
    delete_files = fields.Integer(allow_none=True)
    size_bytes = fields.Integer(allow_none=True)
    target_file_size_bytes = fields.Integer()
    snapshots = fields.Integer()
    expirable_snapshots = fields.Integer(**about("What a vacuum would expire at the policy's retention."))
    manifests = fields.Integer(allow_none=True)
    missing_files = fields.Integer(allow_none=True, **about("Of the current snapshot."))
    missing_paths = fields.List(fields.String(), **about("The first 100."))
    wrong_bounds_files = fields.Integer(
        allow_none=True,
        **about("Data files whose recorded bounds may leave values out. `compact` mends them."),
    )
    advice = fields.List(fields.Nested(AdviceSchema))
    automatic_jobs = fields.List(
        fields.Nested(JobSchema), **about("The scheduler's latest job of each kind.")
    )


PRESENTERS = (
    plain_presenter(COMPACT, CompactionResultSchema),
    plain_presenter(DEDUPLICATE, DeduplicationResultSchema),
    plain_presenter(VACUUM, VacuumResultSchema),
    plain_presenter(CHECKPOINT, CheckpointResultSchema),
)


@blueprint.serve(
    f"POST {TABLE}/compact", Permission.WRITE, body=CompactionSchema, returns=CompactionResultSchema, **_JOB
)
def compact(scope: Scope, table: TableName, query: Mapping[str, Any], body: Mapping[str, Any]) -> Response:
    """Rewrite the files of each partition into fewer, or cluster their rows."""
    return answer(scope, catalog().maintenance.compact(scope, table, body), query)


@blueprint.serve(
    f"POST {TABLE}/deduplicate",
    Permission.WRITE,
    body=DeduplicationSchema,
    returns=DeduplicationResultSchema,
    **_JOB,
)
def deduplicate(
    scope: Scope, table: TableName, query: Mapping[str, Any], body: Mapping[str, Any]
) -> Response:
    """Keep one row for each key."""
    return answer(scope, catalog().maintenance.deduplicate(scope, table, body), query)


@blueprint.serve(
    f"POST {TABLE}/vacuum", Permission.WRITE, body=VacuumSchema, returns=VacuumResultSchema, **_JOB
)
def vacuum(scope: Scope, table: TableName, query: Mapping[str, Any], body: Mapping[str, Any]) -> Response:
    """Expire old snapshots, and delete the files that nothing needs."""
    return answer(scope, catalog().maintenance.vacuum(scope, table, body), query)


@blueprint.serve(
    f"POST {TABLE}/checkpoint",
    Permission.WRITE,
    body=CheckpointSchema,
    returns=CheckpointResultSchema,
    **_JOB,
)
def checkpoint(scope: Scope, table: TableName, query: Mapping[str, Any], body: Mapping[str, Any]) -> Response:
    """Iceberg: merge manifests and trim old metadata files. Delta: write a checkpoint and clean the log."""
    if body.get("dry_run"):
        preview = catalog().maintenance.preview_checkpoint(scope, table, body)
        return json_response(CheckpointResultSchema().dump(preview))
    return answer(scope, catalog().maintenance.checkpoint(scope, table, body), query)


@blueprint.serve(f"GET {TABLE}/health", Permission.READ, returns=TableHealthSchema)
def health(scope: Scope, table: TableName) -> TableHealth:
    """Small, delete and missing files, snapshots and manifests, and what to run about them."""
    return catalog().maintenance.health(scope, table)
