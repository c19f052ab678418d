"""Compaction, deduplication, vacuum and checkpoints, on request or by policy."""

from catalog_store.services.core import Core


class Maintenance:
    def __init__(self, core: Core) -> None:
        self._core = core
