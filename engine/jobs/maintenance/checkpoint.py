"""Makes a table quick to open, and deletes the metadata files that are no longer wanted."""

from catalog_store.formats.base import Table
from catalog_store.maintenance.job_kinds import CheckpointParameters, CheckpointResult
from engine.context import JobContext
from engine.formats import rewriter_of


def run(context: JobContext, parameters: CheckpointParameters) -> CheckpointResult:
    def change(table: Table) -> None:
        rewriter = rewriter_of(context, table)
        context.note_result(manifests_before=rewriter.maintenance.count_manifests())
        rewriter.checkpoint()

    committed = context.write(change)
    maintenance = context.catalog.formats.maintenance_of(context.claim.scope, context.open_table())
    trimmed = context.catalog.maintenance.trim_metadata(maintenance, parameters)
    return {**committed, **trimmed, "manifests_after": maintenance.count_manifests()}
