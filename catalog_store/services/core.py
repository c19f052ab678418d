"""Puts together the services that every feature builds on."""

from catalog_store.formats.delta.table import DELTA
from catalog_store.formats.iceberg.table import ICEBERG
from catalog_store.model.settings import Settings
from catalog_store.services.authentication import Authentication
from catalog_store.services.commits import Commits
from catalog_store.services.delta_format import DeltaFormat
from catalog_store.services.dropped import DroppedEntries, DroppedTenants
from catalog_store.services.entries import Entries
from catalog_store.services.health import Health
from catalog_store.services.housekeeping import Housekeeping
from catalog_store.services.iceberg_catalog import IcebergCatalog
from catalog_store.services.iceberg_format import IcebergFormat
from catalog_store.services.job_queue import JobQueue
from catalog_store.services.jobs import Jobs
from catalog_store.services.journal import Journal
from catalog_store.services.namespaces import Namespaces
from catalog_store.services.principals import Principals
from catalog_store.services.private_tables import PrivateTables
from catalog_store.services.purging import Purging
from catalog_store.services.queries import Queries
from catalog_store.services.resources import Resources
from catalog_store.services.rollbacks import Rollbacks
from catalog_store.services.scan_planning import ScanPlanning
from catalog_store.services.schema_changes import SchemaChanges
from catalog_store.services.storage_access import StorageAccess
from catalog_store.services.table_formats import TableFormats
from catalog_store.services.tables import Tables
from catalog_store.services.tenants import Tenants
from catalog_store.services.writes import Writes


class Core:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.resources = resources = Resources.open(settings)
        self.commits = commits = Commits(resources)

        self.authentication = Authentication(resources)
        self.journal = Journal(resources.database)
        self.tenants = Tenants(resources)
        self.principals = Principals(resources)
        self.namespaces = Namespaces(resources)
        self.entries = Entries(resources)
        self.storage_access = StorageAccess(resources)

        self.iceberg = IcebergCatalog(resources, commits)
        self.scan_planning = ScanPlanning(resources, self.iceberg.entries)
        self.delta = DeltaFormat(resources)
        self.formats = TableFormats(
            self.entries, {ICEBERG: IcebergFormat(resources, commits, self.iceberg), DELTA: self.delta}
        )
        self.tables = Tables(self.entries, self.formats)
        self.rollbacks = Rollbacks(self.formats)

        self.jobs = Jobs(resources)
        self.job_queue = JobQueue(resources, self.delta.commits.finish_for)
        self.private_tables = PrivateTables(resources, commits)
        self.writes = Writes(resources, self.formats, self.private_tables, self.namespaces)
        self.queries = Queries(resources, self.formats)
        self.schema_changes = SchemaChanges(self.formats, self.writes)

        self.dropped_entries = DroppedEntries(resources, self.formats)
        self.dropped_tenants = DroppedTenants(resources)
        self.purging = Purging(resources, self.formats)
        self.housekeeping = Housekeeping(resources, self.formats)
        self.health = Health(resources)

    def close(self) -> None:
        self.journal.flush_refusals()
        self.resources.database.close()
