"""Many tenants run as one: templates, restores and quotas."""

from catalog_store.services.core import Core
from catalog_store.services.tenancy.rates import Rates


class Tenancy:
    def __init__(self, core: Core) -> None:
        self.rates = Rates()
