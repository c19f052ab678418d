"""The jobs of this feature, by their kind."""

from catalog_store.feed.service import CHANGES
from engine.context import Handler
from engine.jobs.feed import job

HANDLERS: dict[str, Handler] = {CHANGES: job.run}
