"""The change feed: what each commit did to a table's rows."""

from catalog_store.services.core import Core


class Feed:
    def __init__(self, core: Core) -> None:
        self._core = core
