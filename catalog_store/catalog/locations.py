"""Which folders a table or view may have. No two ever overlap."""

from collections.abc import Sequence

from sqlalchemy import Connection

from catalog_store.catalog.store import tabulars
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import ForbiddenError, InvalidInputError
from catalog_store.model.limits import MAX_LOCATIONS_PER_TABLE
from catalog_store.model.location import Location
from catalog_store.model.records import JOBS_FOLDER, Tabular, TabularState, Tenant


def ensure_permitted(tenant: Tenant, location: Location, *, field: str = "location") -> None:
    if tenant.root.overlaps(location):
        # The root holds the jobs' folder, so neither it nor a folder around it can be taken.
        permitted = not (tenant.root / JOBS_FOLDER).overlaps(location)
    else:
        permitted = any(folder.contains(location) for folder in tenant.allowed_locations)
    # A whole bucket has no prefix for a policy to name.
    if not permitted or not location.parts:
        raise ForbiddenError(
            f"{location} is not a place for this tenant's tables. "
            f"Use a folder below {tenant.root}, or one of the tenant's allowed_locations.",
            field=field,
        )


def extended(held: Sequence[Location], wanted: Sequence[Location]) -> tuple[Location, ...]:
    """The fewest folders that cover both."""
    folders = list(held)
    for location in wanted:
        if not any(folder.contains(location) for folder in folders):
            folders = [folder for folder in folders if not location.contains(folder)] + [location]
    if len({folder.root for folder in folders}) > 1:
        raise InvalidInputError("All of a table's files must be in one bucket.", field="location")
    if len(folders) > MAX_LOCATIONS_PER_TABLE:
        raise InvalidInputError(
            f"A table has files in at most {MAX_LOCATIONS_PER_TABLE} places.", field="location"
        )
    return tuple(folders)


def ensure_claimable(
    connection: Connection, scope: Scope, tabular: Tabular, held: Sequence[Location]
) -> list[Tabular]:
    """Check the tabular's folders that are not among those `held`. Hold the tenant's lock for the answer to last.

    Returns the tabulars there that give way: dropped ones, and earlier stagings of the same name.
    """
    default = scope.tenant.root / tabular.id
    chosen = [location for location in tabular.locations if location not in held and location != default]
    if not chosen:
        return []
    # Choosing a folder gives access to whatever is already in it.
    scope.require(Permission.WRITE)
    for location in chosen:
        ensure_permitted(scope.tenant, location)
    others = [
        other for other in tabulars.find_overlapping(connection, scope, chosen) if other.id != tabular.id
    ]
    for other in others:
        if other.state != TabularState.DROPPED and (other.state, other.name) != (
            TabularState.STAGED,
            tabular.name,
        ):
            raise ForbiddenError(
                f"That location overlaps the location of the {other.kind} {other.name}.", field="location"
            )
    return others
