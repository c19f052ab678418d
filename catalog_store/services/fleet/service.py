"""Reading across tenants."""

from catalog_store.services.core import Core


class Fleet:
    def __init__(self, core: Core) -> None:
        self._core = core
