"""Chooses the `TableMaintenance` for a table's format."""

from catalog_store.core import Core
from catalog_store.formats.base import Table
from catalog_store.formats.delta.table import DELTA
from catalog_store.formats.iceberg.table import ICEBERG
from catalog_store.maintenance.delta import DeltaMaintenance
from catalog_store.maintenance.iceberg import IcebergMaintenance
from catalog_store.maintenance.table_maintenance import TableMaintenance
from catalog_store.model.access import Scope

_FORMATS: dict[str, type[TableMaintenance]] = {ICEBERG: IcebergMaintenance, DELTA: DeltaMaintenance}


def maintenance_of(core: Core, scope: Scope, table: Table) -> TableMaintenance:
    return _FORMATS[table.tabular.format](core, scope, table)
