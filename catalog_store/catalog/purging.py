"""The end of a dropped table or tenant. It may run twice, so the files go first and the record last."""

from collections.abc import Sequence

from catalog_store.access.store import tenants
from catalog_store.catalog import audit
from catalog_store.catalog.commits import is_metadata_file_of
from catalog_store.catalog.formats.base import TableFormats
from catalog_store.catalog.store import tabulars
from catalog_store.catalog.tabulars import forget
from catalog_store.catalog.warehouse_mark import WarehouseMark
from catalog_store.model.access import SYSTEM, Scope
from catalog_store.model.location import Location
from catalog_store.model.records import JOBS_FOLDER, Kind, Tabular, TabularState, Tenant
from catalog_store.resources import Resources


class Purging:
    """Each returns whether files were deleted."""

    def __init__(self, resources: Resources, formats: TableFormats) -> None:
        self._resources = resources
        self._database = resources.database
        self._formats = formats
        self._mark = WarehouseMark(resources)

    def purge_entry(self, tenant: Tenant, entry_id: str) -> bool:
        scope = Scope(SYSTEM, tenant)
        with self._database.read() as connection:
            tabular = tabulars.find_by_id(connection, scope, entry_id)
            if tabular is None or tabular.state != TabularState.PURGING:
                return False
            # A table made later in the same place may have its files among these.
            holders = tabulars.find_overlapping(connection, scope, tabular.locations)
        others = [other for other in holders if other.id != tabular.id]
        wanted = tabular.purge and self._owns_its_files(scope, tabular, look=not others)
        if wanted:
            self._mark.ensure_alone()
        deletes = wanted and not others and not any(holder.shares_folders for holder in holders)
        if deletes:
            self._delete(tenant, tabular.locations)
        elif wanted and all(holder.purge and not holder.shares_folders for holder in holders):
            self._delete_metadata_files(scope, tabular)
        with self._database.write() as connection:
            tenants.find_by_id(connection, tenant.id, lock=True)
            (tabulars.delete if wanted else forget)(connection, scope, tabular)
            audit.append(
                connection,
                SYSTEM,
                tenant.id,
                f"{tabular.kind}.purge",
                tabular.name,
                files_deleted=deletes,
                **audit.lifetime(tabular),
            )
        return deletes

    def purge_tenant(self, tenant_id: str) -> bool:
        with self._database.read() as connection:
            tenant = tenants.find_by_id(connection, tenant_id)
            if tenant is None or not tenant.purging:
                return False
            scope = Scope(SYSTEM, tenant)
            stored = tabulars.list_stored(connection, scope)
        wanted = [tabular for tabular in stored if _goes_with(tenant, tabular)]
        doomed = {
            tabular.id
            for tabular in wanted
            if self._owns_its_files(scope, tabular, look=not _goes_with_the_root(tenant, tabular))
        }
        spared = [
            location for tabular in stored if tabular.id not in doomed for location in tabular.locations
        ]
        folders = [location for tabular in stored if tabular.id in doomed for location in tabular.locations]
        folders += [tenant.root] if tenant.purge else []
        folders = [folder for folder in folders if not any(map(folder.overlaps, spared))]
        self._mark.ensure_alone()
        self._delete(tenant, [*folders, tenant.root / JOBS_FOLDER])
        with self._database.write() as connection:
            tenants.delete(connection, tenant)
            audit.append(connection, SYSTEM, None, "tenant.purge", tenant.name, files_deleted=bool(folders))
        return bool(folders)

    def _owns_its_files(self, scope: Scope, tabular: Tabular, *, look: bool) -> bool:
        """A table that the catalog has forgotten may be in any folder but one that was made for this one."""
        look = look and tabular.locations != (scope.tenant.root / tabular.id,)
        if tabular.kind == Kind.VIEW:
            return not look
        table = self._formats.open_found(scope, tabular)
        spares = self._resources.hooks.spares_folders if look else ()
        return table.owns_its_files and not any(spare(scope, table) for spare in spares)

    def _delete_metadata_files(self, scope: Scope, tabular: Tabular) -> None:
        """Or the last of a folder's tables to be purged would take them for a forgotten table's."""
        log = self._resources.documents.load(scope, tabular).document.parsed.get("metadata-log", ())
        paths = [tabular.metadata_location or "", *(line["metadata-file"] for line in log)]
        files = self._resources.warehouse.files(scope.tenant, tabular)
        files.store.delete(files.locate(path) for path in paths if is_metadata_file_of(files, path))

    def _delete(self, tenant: Tenant, folders: Sequence[Location]) -> None:
        for folder in folders:
            self._resources.warehouse.store(tenant, folder).delete_folder(folder)


def _goes_with(tenant: Tenant, tabular: Tabular) -> bool:
    if tabular.shares_folders:
        # A forgotten table's files go only with the whole of the tenant's own folder.
        return _goes_with_the_root(tenant, tabular)
    return tenant.purge or tabular.purge


def _goes_with_the_root(tenant: Tenant, tabular: Tabular) -> bool:
    return tenant.purge and all(map(tenant.root.contains, tabular.locations))
