"""Checks, by its footer, that a Parquet file which a user wrote can join a table as it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import conversions
from pyiceberg.transforms import parse_transform
from pyiceberg.types import DateType, IcebergType

from catalog_store.formats.added_files import ensure_values_hold
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.schemas import chains_by_id, write_schema
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.row_groups import FIELD_ID, is_complete
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.evolution import is_promotion
from catalog_store.model.location import Location
from catalog_store.model.types import Column
from catalog_store.rows.arrow.files import checked_footer
from catalog_store.rows.transport import PUBLISHED, column_type
from catalog_store.storage.base import Store

# A Parquet file's first row group follows the four bytes `PAR1`.
_FIRST_OFFSET = 4


@dataclass(frozen=True, slots=True)
class DescribedFile:
    # As the REST protocol spells a data file, less its column statistics.
    data_file: Json
    # The ids of the columns whose bounds, and of those whose null counts, must not be taken from the footer.
    unbounded: set[int]
    uncounted: set[int]


def describe_file(store: Store, location: Location, metadata: TableMetadata) -> DescribedFile:
    try:
        with store.open(location) as stream:
            footer = checked_footer(pq.ParquetFile(stream, pre_buffer=False, buffer_size=4096))
            size = stream.seek(0, 2)
        columns = metadata.schema().columns
        leaves = match_columns(list(footer.schema.to_arrow_schema()), columns, ())
        by_chain = {chain: column_chunks(footer, index) for index, chain in enumerate(leaves)}
        ensure_values_hold(footer, by_chain, columns)
        statistics = {chain[-1].id: chunks for chain, chunks in by_chain.items()}
        spec_id = metadata.document["default-spec-id"]
        partition = [_partition_value(field, columns, statistics) for field in metadata.specs[spec_id]]
    except (pa.ArrowException, OSError, ValueError):
        raise InvalidInputError(
            f"{location} is not a Parquet file, or is cut short.", field="paths"
        ) from None
    except InvalidInputError as error:
        raise InvalidInputError(
            f"{location} cannot be added: {error.message} `import` can load it.", field="paths"
        ) from None
    data_file = {
        "spec-id": spec_id,
        "content": "data",
        "file-path": str(location),
        "file-format": "parquet",
        "partition": partition,
        "file-size-in-bytes": size,
        "record-count": footer.num_rows,
        # With both of these, `may_be_partial` has no doubt about the file's bounds.
        "split-offsets": _split_offsets(footer),
        "sort-order-id": 0,
    }
    # A footer's bounds leave out NaN without counting it, and an engine would delete it with the numbers.
    floats = {chain[-1].id for chain in leaves if chain[-1].type in types.FLOATS}
    incomplete = {i for i, chunks in statistics.items() if not all(map(is_complete, chunks))}
    uncounted = {i for i, chunks in statistics.items() if not all(c and c.has_null_count for c in chunks)}
    return DescribedFile(data_file, floats | incomplete, uncounted)


def _split_offsets(footer: pq.FileMetaData) -> list[int]:
    """Where each row group starts. Readers take the ranges between these, so they must rise and leave no gap."""
    groups = (footer.row_group(index) for index in range(footer.num_row_groups))
    chunks = [group.column(0) for group in groups if group.num_rows]
    starts = (chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks[1:])
    return [_FIRST_OFFSET, *sorted({start for start in starts if start > _FIRST_OFFSET})]


def name_mapping(columns: Sequence[Column], existing: Sequence[Json]) -> list[Json]:
    """How readers find the columns of files that carry no field ids. Names that earlier files used are kept."""
    known = {entry.get("field-id"): entry for entry in existing}
    for entry in existing:
        for column in columns:
            if column.name in entry["names"] and entry.get("field-id") != column.id:
                raise InvalidInputError(
                    f"Files added earlier use the name {column.name!r} for another column. Use `import`."
                )
    mapping = [entry for entry in existing if entry.get("field-id") not in {column.id for column in columns}]
    for column in columns:
        earlier = known.get(column.id, {})
        entry = {"field-id": column.id, "names": sorted({column.name, *earlier.get("names", ())})}
        if members := types.children(column.type):
            entry["fields"] = name_mapping(members, earlier.get("fields", ()))
        mapping.append(entry)
    return mapping


def match_columns(
    fields: Sequence[pa.Field], columns: Sequence[Column], parents: tuple[Column, ...]
) -> list[tuple[Column, ...]]:
    """The table's column for each of the file's leaves, in the file's order."""
    in_struct = not parents or isinstance(parents[-1].type, types.StructType)
    unmatched = {column.name: column for column in columns}
    leaves = []
    for index, field in enumerate(fields):
        if (column := unmatched.pop(field.name if in_struct else columns[index].name, None)) is None:
            raise InvalidInputError(f"the table has no column {field.name!r}.")
        chain = (*parents, column)
        if int((field.metadata or {}).get(FIELD_ID, column.id)) not in (column.id, -1):
            raise InvalidInputError(f"its field id for {types.dotted(chain)} is not the table's.")
        found = column_type(field.type, field.name)
        if types.is_nested(found) and type(found) is type(column.type):
            leaves += match_columns(_members(field.type), types.children(column.type), chain)
        elif _is_stored_as(field.type, found, column.type):
            leaves.append(chain)
        else:
            raise InvalidInputError(
                f"{types.dotted(chain)} is {field.type} in the file, and {column.type} in the table."
            )
    for column in unmatched.values():
        if not column.nullable:
            raise InvalidInputError(f"it lacks the required column {types.dotted((*parents, column))}.")
    return leaves


def _members(nested: pa.DataType) -> list[pa.Field]:
    if isinstance(nested, pa.MapType):
        return [nested.key_field, nested.item_field]
    return list(nested) if isinstance(nested, pa.StructType) else [nested.value_field]


def _is_stored_as(stored: pa.DataType, found: types.DataType, wanted: types.DataType) -> bool:
    if pa.types.is_unsigned_integer(stored) or pa.types.is_null(stored) or pa.types.is_float16(stored):
        return False
    if wanted in types.TICKS:
        return bool(stored == PUBLISHED[wanted])
    if pa.types.is_timestamp(stored) and stored.unit != "us":
        return False
    return wanted != types.VARIANT and is_promotion(found, wanted)


def column_chunks(footer: pq.FileMetaData, index: int) -> list[Any]:
    """The column's statistics in each row group that has rows."""
    groups = [footer.row_group(group) for group in range(footer.num_row_groups)]
    return [group.column(index).statistics for group in groups if group.num_rows]


def _partition_value(field: Json, columns: Sequence[Column], statistics: dict[int, list[Any]]) -> object:
    if field["transform"] == "void" or not (chunks := statistics.get(field["source-id"])):
        return None
    column = chains_by_id(columns)[field["source-id"]][-1]
    source = IcebergType.model_validate(write_schema([column], (), defaults={})["fields"][0]["type"])
    transform = parse_transform(field["transform"])
    values: set[object] = set()
    for chunk in chunks:
        if chunk is None or not chunk.has_null_count or (chunk.num_values and not chunk.has_min_max):
            raise InvalidInputError(f"it has no statistics for {column.name}, so its partition is unknown.")
        if chunk.null_count:
            values.add(None)
        if chunk.num_values:
            temporal = column.type in (types.DATE, *types.TIMESTAMPS, *types.TICKS)
            ends = (chunk.min_raw, chunk.max_raw) if temporal else (chunk.min, chunk.max)
            # Bounds say nothing of the buckets between them, nor of NaN.
            if column.type in types.FLOATS or (ends[0] != ends[1] and not transform.preserves_order):
                raise InvalidInputError(
                    f"its statistics cannot show that it holds one partition of {field['name']}."
                )
            values.update(map(transform.transform(source), ends))
    if len(values) > 1:
        raise InvalidInputError(f"it holds more than one partition of {field['name']}.")
    result_type: Any = DateType() if field["transform"] == "day" else transform.result_type(source)
    return None if (value := values.pop()) is None else conversions.to_json(result_type, value)
