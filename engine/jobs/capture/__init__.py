"""Flushes captured changes to their tables."""

from catalog_store.capture.scheduler import TABLE_FLUSH
from engine.context import Handler
from engine.jobs.capture import flush

HANDLERS: dict[str, Handler] = {TABLE_FLUSH: flush.run}
