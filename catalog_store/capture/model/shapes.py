"""What a source that knows its tables says about them, beside their events."""

from msgspec import Struct

from catalog_store.capture.model.events import JSON_TEXT
from catalog_store.model import types
from catalog_store.model.type_parser import parse_type
from catalog_store.model.types import Column


class ShapeColumn(Struct, frozen=True, array_like=True):
    # The source's own number for it, which a rename keeps.
    id: int
    name: str
    # A column's type, or `json` for JSON text.
    type: str

    @property
    def is_json(self) -> bool:
        return self.type == str(JSON_TEXT)

    def as_column(self) -> Column:
        return Column(self.name, types.STRING if self.is_json else parse_type(self.type, field=self.name))


class Shape(Struct, frozen=True):
    """A source table's columns and key at one time."""

    source: str
    # Columns' ids and versions compare only within one lineage. A table that is made again starts another.
    lineage: str
    version: int
    columns: tuple[ShapeColumn, ...]
    # The ids of the primary key's columns.
    key: tuple[int, ...]
    # The column that has one value in all of a tenant's rows, if any.
    tenant_column: int | None = None

    def key_names(self) -> tuple[str, ...]:
        names = {column.id: column.name for column in self.columns}
        return tuple(names[column_id] for column_id in self.key)

    def declared_types(self) -> dict[str, str]:
        return {column.name: column.type for column in self.columns}


class StagedFile(Struct, frozen=True, array_like=True):
    name: str
    rows: int
    size: int
    decoded_bytes: int


class Reload(Struct, frozen=True, tag="reload"):
    """Replace all of the table's rows with those of a copy. With no files, it has none."""

    sequence: int = 0
    # The files are in this job folder of the tenant's. They hold `columns`, and then each row's id.
    folder: str = ""
    files: tuple[StagedFile, ...] = ()
    columns: tuple[ShapeColumn, ...] = ()


class Reshape(Struct, frozen=True, tag="reshape"):
    """Give the table the shape's columns, though no row has changed."""


class Checksum(Struct, frozen=True, tag="checksum"):
    """Record the table's checksums, for comparing them with those that a scan of the source gives."""

    scan_id: str
    route: str
    # Whether both sides know a row by the same id.
    is_keyed: bool


# A marker waits in a table's backlog as a part with no events, and is carried out when its turn comes.
Marker = Reload | Reshape | Checksum
