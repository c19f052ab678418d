"""Deletes a dropped table or tenant for good. It needs no Spark."""

from engine.context import JobContext, Result


def run(context: JobContext) -> Result:
    claim, purging = context.claim, context.catalog.purging
    target_id = str(claim.job.entry_id)
    deleted = (
        purging.purge_entry(claim.tenant, target_id) if claim.tenant else purging.purge_tenant(target_id)
    )
    return {"files_deleted": deleted}
