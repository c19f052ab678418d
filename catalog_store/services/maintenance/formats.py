"""Chooses the `Upkeep` for a table's format."""

from catalog_store.formats.base import Table
from catalog_store.formats.delta.table import DELTA
from catalog_store.formats.iceberg.table import ICEBERG
from catalog_store.model.access import Scope
from catalog_store.services.core import Core
from catalog_store.services.maintenance.delta import DeltaUpkeep
from catalog_store.services.maintenance.iceberg import IcebergUpkeep
from catalog_store.services.maintenance.upkeep import Upkeep

_FORMATS: dict[str, type[Upkeep]] = {ICEBERG: IcebergUpkeep, DELTA: DeltaUpkeep}


def upkeep_of(core: Core, scope: Scope, table: Table) -> Upkeep:
    return _FORMATS[table.entry.format](core, scope, table)
