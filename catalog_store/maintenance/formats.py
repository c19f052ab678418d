"""Chooses the `Upkeep` for a table's format."""

from catalog_store.core import Core
from catalog_store.formats.base import Table
from catalog_store.formats.delta.table import DELTA
from catalog_store.formats.iceberg.table import ICEBERG
from catalog_store.maintenance.delta import DeltaUpkeep
from catalog_store.maintenance.iceberg import IcebergUpkeep
from catalog_store.maintenance.table_maintenance import Upkeep
from catalog_store.model.access import Scope

_FORMATS: dict[str, type[Upkeep]] = {ICEBERG: IcebergUpkeep, DELTA: DeltaUpkeep}


def upkeep_of(core: Core, scope: Scope, table: Table) -> Upkeep:
    return _FORMATS[table.entry.format](core, scope, table)
