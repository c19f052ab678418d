"""Puts together the services that every feature builds on."""

from catalog_store.access.authentication import Authentication
from catalog_store.access.browser_tokens import BrowserTokens
from catalog_store.access.grants import Grants
from catalog_store.access.mask_keys import MaskKeys
from catalog_store.access.principals import Principals
from catalog_store.access.rates import Rates
from catalog_store.access.storage_access import StorageAccess
from catalog_store.access.tenants import Tenants
from catalog_store.catalog.audit import AuditLog
from catalog_store.catalog.commits import Commits
from catalog_store.catalog.dropped import DroppedTabulars, DroppedTenants
from catalog_store.catalog.formats.base import TableFormats
from catalog_store.catalog.formats.delta.format import DeltaFormat
from catalog_store.catalog.formats.iceberg.format import IcebergFormat
from catalog_store.catalog.idempotency import Receipts
from catalog_store.catalog.namespaces import Namespaces
from catalog_store.catalog.purging import Purging
from catalog_store.catalog.rest.scan_planning import ScanPlanning
from catalog_store.catalog.rest.service import IcebergCatalog
from catalog_store.catalog.rollbacks import Rollbacks
from catalog_store.catalog.tables import Tables
from catalog_store.catalog.tabulars import Tabulars
from catalog_store.data.queries import Queries
from catalog_store.data.schema_changes import SchemaChanges
from catalog_store.data.writes import Writes
from catalog_store.formats.delta.table import DELTA
from catalog_store.formats.iceberg.table import ICEBERG
from catalog_store.health import Health
from catalog_store.jobs.cleanup import Cleanup
from catalog_store.jobs.kinds import JobKinds
from catalog_store.jobs.private_tables import PrivateTables
from catalog_store.jobs.queue import JobQueue
from catalog_store.jobs.service import Jobs
from catalog_store.model.settings import CoreSettings
from catalog_store.resources import Resources


class Core:
    def __init__(self, settings: CoreSettings, job_kinds: JobKinds) -> None:
        self.settings = settings
        self.resources = resources = Resources.open(settings, job_kinds)
        self.commits = commits = Commits(resources)

        self.authentication = Authentication(resources)
        self.audit_log = AuditLog(resources.database)
        self.receipts = Receipts(resources.database)
        self.tenants = Tenants(resources)
        self.mask_keys = MaskKeys(resources.database)
        self.rates = Rates()
        self.principals = Principals(resources)
        self.namespaces = Namespaces(resources)
        self.tabulars = Tabulars(resources)

        self.iceberg = IcebergCatalog(resources, commits)
        self.scan_planning = ScanPlanning(resources, self.iceberg.tabulars)
        self.delta = DeltaFormat(resources)
        self.formats = TableFormats(
            self.tabulars, {ICEBERG: IcebergFormat(resources, commits, self.iceberg), DELTA: self.delta}
        )
        self.tables = Tables(self.tabulars, self.formats)
        self.grants = Grants(resources, self.tables)
        self.browser_tokens = BrowserTokens(resources, self.tables, self.audit_log)
        self.rollbacks = Rollbacks(self.formats)
        self.storage_access = StorageAccess(resources, self.formats)

        self.jobs = Jobs(resources)
        self.job_queue = JobQueue(resources, self.delta.commits.finish_for)
        self.private_tables = PrivateTables(resources, commits)
        self.writes = Writes(resources, self.formats, self.private_tables, self.namespaces)
        self.queries = Queries(resources, self.tabulars, self.formats, self.audit_log)
        self.schema_changes = SchemaChanges(self.formats, self.writes)

        self.dropped_tabulars = DroppedTabulars(resources, self.formats)
        self.dropped_tenants = DroppedTenants(resources)
        self.purging = Purging(resources, self.formats)
        self.cleanup = Cleanup(resources, self.formats)
        self.health = Health(resources)

    def close(self) -> None:
        self.audit_log.flush()
        self.resources.bells.close()
        self.resources.database.close()
