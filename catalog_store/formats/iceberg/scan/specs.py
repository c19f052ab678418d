"""Partition specs, with the types that their stored values have."""

from contextlib import suppress
from typing import NamedTuple, TypeAlias

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.schemas import chains_by_id, read_transform
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.pruning.transforms import result_type
from catalog_store.model import types
from catalog_store.model.errors import DamagedTableError, InvalidInputError
from catalog_store.model.partitioning import Transform
from catalog_store.model.types import DataType

VOID = Transform("void")
_UNKNOWN = Transform("unknown")


class SpecField(NamedTuple):
    name: str
    source_id: int | None
    transform: Transform
    # Binary where the type cannot be known, which keeps the values apart and unchanged.
    type: DataType

    def tells_about(self, column_id: int, column_type: DataType) -> bool:
        return self.source_id == column_id and self.transform != VOID and self.transform.accepts(column_type)


Spec: TypeAlias = tuple[SpecField, ...]


def read_spec(metadata: TableMetadata, spec_id: int, *, named_in: str) -> Spec:
    if spec_id not in metadata.specs:
        raise DamagedTableError(f"{named_in} names partition spec {spec_id}, which the table does not have.")
    return tuple(_read_field(metadata, field) for field in metadata.specs[spec_id])


def _read_field(metadata: TableMetadata, field: Json) -> SpecField:
    source_id = field.get("source-id")
    with suppress(InvalidInputError):
        transform = read_transform(field["transform"])
        return SpecField(
            field["name"], source_id, transform, result_type(transform, _type(metadata, source_id))
        )
    return SpecField(field["name"], source_id, _UNKNOWN, types.BINARY)


def _type(metadata: TableMetadata, column_id: int | None) -> DataType:
    """An old spec may be made from a column that has since been dropped."""
    for schema_id in (None, *reversed(metadata.schemas)):
        chains = chains_by_id(metadata.schema(schema_id).columns)
        if column_id in chains:
            return chains[column_id][-1].type
    return types.BINARY
