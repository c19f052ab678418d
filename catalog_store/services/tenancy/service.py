"""Many tenants run as one: templates, restores and quotas."""

from catalog_store.services.core import Core


class Tenancy:
    def __init__(self, core: Core) -> None:
        self._core = core
