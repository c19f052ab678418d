"""Flushes captured changes to their tables."""

from catalog_store.capture.scheduler import TABLE_FLUSH
from engine.capture import flush
from engine.context import Handler

HANDLERS: dict[str, Handler] = {TABLE_FLUSH: flush.run}
