"""Storage as one table sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

from catalog_store.model.errors import (
    DamagedTableError,
    InvalidInputError,
    MissingFileError,
    TooLargeError,
    UnusableNameError,
)
from catalog_store.model.limits import MAX_METADATA_BYTES
from catalog_store.model.location import Location
from catalog_store.storage.base import Store


@dataclass(frozen=True, slots=True)
class TableFiles:
    """Paths inside a table's metadata are the tenant's input, so each is checked before it is used."""

    # Caches of what was read through this object are keyed by it.
    table_id: str
    store: Store
    locations: Sequence[Location]

    def owns(self, location: Location) -> bool:
        return any(folder.contains(location) for folder in self.locations)

    def locate(self, path: str) -> Location:
        try:
            location = Location.parse(path)
        except InvalidInputError as error:
            raise DamagedTableError(f"The table names a file that cannot be used. {error.message}") from None
        if not self.owns(location):
            raise DamagedTableError(f"The table names a file outside its location: {path}")
        return location

    def read(self, path: str) -> bytes:
        try:
            return self.store.read(self.locate(path), max_bytes=MAX_METADATA_BYTES)
        except (MissingFileError, TooLargeError, UnusableNameError) as error:
            raise DamagedTableError(f"The table names a file that cannot be read. {error.message}") from None
