"""Expires snapshots and deletes files. It needs no Spark."""

from catalog_store.maintenance.vacuum import Vacuum
from catalog_store.model.clock import now_ms
from engine.context import JobContext, Result


def run(context: JobContext) -> Result:
    def report(progress: float) -> None:
        context.progress = progress

    return Vacuum(context.catalog, context.claim, now_ms(), report).run()
