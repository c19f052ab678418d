"""Refuses a catalog that has been copied or moved.

Tables name their files by absolute paths, so a copy of the catalog would write and delete the original's files.
A copy that looks like the original in every way is left to `warehouse_mark`.
"""

import os
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from catalog_store.db import installation
from catalog_store.db.database import Database
from catalog_store.model.errors import SetupError, UnavailableError
from catalog_store.model.location import Location
from catalog_store.storage.local import path_if_local

DATABASE_NAME = "catalog.db"
_ADOPT = "`lakeward db adopt`"


def ensure_in_place(database: Database, warehouse: Location) -> None:
    """Raise `SetupError` unless the database and the warehouse are where the catalog has them."""
    try:
        with database.read() as connection:
            _ensure_in_place(connection, warehouse)
    except (UnavailableError, DBAPIError):
        # A running installation's processes must restart during an outage. Migrating reports the cause.
        return


def ensure_adoptable(connection: Connection, warehouse: Location) -> None:
    """Raise `SetupError` if the original catalog is still there, or if the tables' files are not."""
    file = installation.database_file(connection.engine)
    others = _other_warehouses(connection, warehouse)
    folders = [folder for other in others if (folder := path_if_local(other))]
    if file is not None:
        # A default warehouse shows where its database was, even if the database does not say.
        originals = [folder.with_name(DATABASE_NAME) for folder in folders if folder.name == "warehouse"]
        if recorded := installation.read(connection, installation.DATABASE_FILE):
            originals.insert(0, Path(recorded))
        for original in originals:
            if os.path.exists(original) and not _is_same_file(original, file):  # noqa: PTH110
                raise SetupError(
                    f"{file} is a copy of {original}, and would change and delete the files of the original's "
                    "tables: use the original, or, to restore this copy, put it in the original's place."
                )
    for folder in folders:
        if not os.path.isdir(folder):  # noqa: PTH112 - unlike Path's, it bears a folder that we may not enter
            raise SetupError(
                f"This catalog's tables name their files under {folder}, which is not there: move the data "
                "directory or the warehouse back, or leave a symbolic link to it at its old path."
            )


def adopt(connection: Connection, warehouse: Location) -> None:
    """Record the operator's word that this database, here and with this warehouse, is the only one in use."""
    installation.record_place(connection)
    installation.write(connection, installation.ADOPTED_WAREHOUSE, str(warehouse))


def _ensure_in_place(connection: Connection, warehouse: Location) -> None:
    file = installation.database_file(connection.engine)
    recorded = installation.read(connection, installation.DATABASE_FILE)
    if file is not None and recorded is not None and not _is_same_file(Path(recorded), file):
        ensure_adoptable(connection, warehouse)
        raise SetupError(
            f"{file} was made at {recorded}, and two copies of a catalog would delete each other's files: "
            f"move it back, or, if no other copy will run again, run {_ADOPT}."
        )
    oids = installation.read(connection, installation.DATABASE_OIDS) if file is None else None
    if oids is not None and oids != installation.database_oids(connection):
        raise SetupError(
            "This database has been restored or copied from another, and two copies of a catalog would delete "
            f"each other's files: use the original, or, if no other copy will run again, run {_ADOPT}."
        )
    others = _other_warehouses(connection, warehouse)
    if others and installation.read(connection, installation.ADOPTED_WAREHOUSE) != str(warehouse):
        ensure_adoptable(connection, warehouse)
        raise SetupError(
            f"The warehouse is set to {warehouse}, but this catalog would go on changing and deleting its "
            f"tenants' files in {others[0]}: set LAKEWARD_WAREHOUSE to that, or, if no other catalog uses "
            f"those files and only new tenants are to go elsewhere, run {_ADOPT}."
        )


def _other_warehouses(connection: Connection, warehouse: Location) -> list[Location]:
    return [used for used in installation.warehouses_in_use(connection) if not _is_same(used, warehouse)]


def _is_same(one: Location, other: Location) -> bool:
    if (path := path_if_local(one)) and (other_path := path_if_local(other)):
        return _is_same_folder(path, other_path)
    return one == other


def _is_same_file(one: Path, other: Path) -> bool:
    """Compare by folder and name, since a copy that is made of hard links shares the file itself."""
    one = Path(os.path.realpath(one))
    return one.name == other.name and _is_same_folder(one.parent, other.parent)


def _is_same_folder(one: Path, other: Path) -> bool:
    try:
        return one == other or one.samefile(other)
    except OSError:
        return False
