"""Expires snapshots and deletes files. It needs no Spark."""

from catalog_store.model.clock import now_ms
from catalog_store.services.maintenance.vacuum import Vacuum
from engine.context import JobContext, Result


def run(context: JobContext) -> Result:
    def report(progress: float) -> None:
        context.progress = progress

    return Vacuum(context.catalog, context.claim, now_ms(), report).run()
