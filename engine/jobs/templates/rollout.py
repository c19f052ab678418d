"""Brings a template's tenants up to it. It needs no Spark: its migrations are jobs of their own."""

from catalog_store.templates.job_kinds import RolloutParameters, RolloutResult
from engine.handlers import BaseJobContext


def run(context: BaseJobContext, _parameters: RolloutParameters) -> RolloutResult:
    return context.catalog.templates.begin_rollout(context.claim, context.stopped).run(
        context.report_progress
    )
