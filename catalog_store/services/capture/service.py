"""Change capture: row changes are buffered in the database, and flushed to tables."""

from catalog_store.services.core import Core


class Capture:
    def __init__(self, core: Core) -> None:
        self._core = core
