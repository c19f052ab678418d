"""Storage as one table sees it."""

import re
from collections.abc import Iterable, Sequence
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

_PLAIN_NAME = re.compile(r"[\w-][\w.-]*", re.ASCII)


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

    def ensure_owned(self, paths: Iterable[str]) -> None:
        """`locate` each, apart from those with a plain name in a folder that has passed with one as long."""
        longest: dict[str, int] = {}
        for path in paths:
            folder, _, name = path.rpartition("/")
            is_plain = _PLAIN_NAME.fullmatch(name)
            if not is_plain or len(name) > longest.get(folder, 0):
                location = self.locate(path)
                if is_plain and location.parts and self.owns(location.parent):
                    longest[folder] = len(name)

    def read(self, path: str) -> bytes:
        try:
            return self.store.read(self.locate(path), max_bytes=MAX_METADATA_BYTES)
        except (MissingFileError, TooLargeError, UnusableNameError) as error:
            raise DamagedTableError(f"The table names a file that cannot be read. {error.message}") from None
