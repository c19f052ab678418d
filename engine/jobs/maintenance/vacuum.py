"""Expires snapshots and deletes files. It needs no Spark."""

from catalog_store.maintenance.job_kinds import VacuumParameters, VacuumResult
from catalog_store.maintenance.vacuum import Vacuum
from catalog_store.model.clock import now_ms
from engine.handlers import BaseJobContext


def run(context: BaseJobContext, _parameters: VacuumParameters) -> VacuumResult:
    return Vacuum(context.catalog, context.claim, now_ms(), context.report_progress).run()
