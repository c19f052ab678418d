"""Every service. The API and the worker each hold one `Catalog`."""

from catalog_store.model.settings import Settings
from catalog_store.services.capture.service import Capture
from catalog_store.services.core import Core
from catalog_store.services.debezium.service import Debezium
from catalog_store.services.feed.service import Feed
from catalog_store.services.fleet.service import Fleet
from catalog_store.services.maintenance.service import Maintenance
from catalog_store.services.tenancy.service import Tenancy


class Catalog(Core):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.capture = Capture(self)
        self.debezium = Debezium(self, self.capture.intake)
        self.feed = Feed(self)
        self.maintenance = Maintenance(self)
        self.tenancy = Tenancy(self)
        self.fleet = Fleet(self)
