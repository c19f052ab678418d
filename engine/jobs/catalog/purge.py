"""Deletes a dropped table or tenant for good. It needs no Spark."""

from catalog_store.catalog.job_kinds import PurgeResult
from catalog_store.jobs.kinds import NoParameters
from engine.handlers import BaseJobContext


def run(context: BaseJobContext, _parameters: NoParameters) -> PurgeResult:
    claim = context.claim
    purging = context.catalog.purging
    target_id = str(claim.job.entry_id)
    deleted = (
        purging.purge_entry(claim.tenant, target_id) if claim.tenant else purging.purge_tenant(target_id)
    )
    return {"files_deleted": deleted}
