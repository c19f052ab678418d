"""Every service. The API and the worker each hold one `Catalog`."""

from catalog_store.capture.service import Capture
from catalog_store.capture.sources.debezium.service import Debezium
from catalog_store.core import Core
from catalog_store.feed.service import Feed
from catalog_store.fleet.service import Fleet
from catalog_store.maintenance.service import Maintenance
from catalog_store.restore.service import Restores
from catalog_store.settings import Settings
from catalog_store.templates.service import Templates


class Catalog(Core):
    settings: Settings

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.capture = Capture(self, settings)
        self.debezium = Debezium(self, self.capture.intake)
        self.feed = Feed(self)
        self.maintenance = Maintenance(self, settings)
        self.templates = Templates(self)
        self.restores = Restores(self)
        self.fleet = Fleet(self)
