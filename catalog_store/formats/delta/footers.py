"""The `add` action for a Parquet file that a user wrote, from its footer."""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from catalog_store.formats.delta import file_checks
from catalog_store.formats.delta.actions import LoggedFile, relative_path
from catalog_store.formats.delta.configuration import Partition
from catalog_store.formats.delta.schemas import Json
from catalog_store.formats.delta.statistics.bounds import LAST_CHARACTER
from catalog_store.formats.delta.table import DeltaTable
from catalog_store.formats.iceberg.footers import column_chunks, match_columns
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.location import Location
from catalog_store.model.types import Column
from catalog_store.rows.arrow.files import checked_footer

_LONGEST_BOUND = 64
# How much of an ISO time each unit keeps.
_UNIT_LENGTHS = {"year": 4, "month": 7, "day": 10, "hour": 13}


def describe_file(table: DeltaTable, location: Location, *, now_ms: int) -> LoggedFile:
    table_config = table.table_config
    try:
        if table_config.mapped:
            raise InvalidInputError(
                "the table has column mapping, so its files have names of their own for columns."
            )
        path = relative_path(table.files, location, InvalidInputError)
        file_checks.ensure_visible(path)
        with table.files.store.open(location) as stream:
            parquet = pq.ParquetFile(stream, pre_buffer=False, buffer_size=4096)
            footer = checked_footer(parquet)
            leaves = match_columns(list(footer.schema.to_arrow_schema()), table_config.columns, ())
            file_checks.ensure_texts_fit(parquet, leaves, table_config)
            size = stream.seek(0, 2)
        chunks = {chain: column_chunks(footer, index) for index, chain in enumerate(leaves)}
        file_checks.ensure_conforms(footer, chunks, table_config)
        by_name = {chain[0].name: found for chain, found in chunks.items() if len(chain) == 1}
        partition = {
            p.field.column.name: _partition_value(p, by_name.get(p.source.column, ()))
            for p in table_config.partitions
        }
        statistics: Json = {"numRecords": footer.num_rows, "minValues": {}, "maxValues": {}, "nullCount": {}}
        for chain, found in chunks.items():
            if types.is_outside_collections(chain) and chain[0].name not in partition:
                _add_statistics(statistics, chain, found)
        file = LoggedFile.of(
            {
                "path": path,
                "partitionValues": partition,
                "size": size,
                "modificationTime": now_ms,
                "dataChange": True,
                "stats": orjson.dumps(statistics).decode(),
            }
        )
        file_checks.ensure_indexed(file, table.clustering_columns())
    except (pa.ArrowException, OSError, ValueError, OverflowError):
        raise InvalidInputError(
            f"{location} is not a Parquet file, or is cut short.", field="paths"
        ) from None
    except InvalidInputError as error:
        raise InvalidInputError(
            f"{location} cannot be added: {error.message} `import` can load it.", field="paths"
        ) from None
    return file


def _add_statistics(statistics: Json, chain: Sequence[Column], chunks: Sequence[Any]) -> None:
    if any(chunk is None or not chunk.has_null_count for chunk in chunks):
        return
    found = {"nullCount": sum(chunk.null_count for chunk in chunks)}
    filled = [chunk for chunk in chunks if chunk.num_values]
    # A footer's bounds leave out NaN, which Delta's readers expect to be a float's maximum.
    if filled and all(chunk.has_min_max for chunk in filled) and chain[-1].type not in types.FLOATS:
        lowest = min(chunk.min for chunk in filled)
        highest = max(chunk.max for chunk in filled)
        bounds = _bound(lowest), _cut_maximum(highest) if isinstance(highest, str) else _bound(highest)
        if None not in bounds:
            found |= dict(zip(("minValues", "maxValues"), bounds, strict=True))
    for kind, value in found.items():
        holder = statistics[kind]
        for column in chain[:-1]:
            holder = holder.setdefault(column.name, {})
        holder[chain[-1].name] = value


def _bound(value: object) -> Any:
    match value:
        case bool() | bytes():
            return None
        case Decimal():
            return orjson.Fragment(format(value, "f"))
        case datetime():
            return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        case str():
            return value[:_LONGEST_BOUND]
    return value


def _cut_maximum(text: str) -> str | None:
    """Short text that sorts no lower, as Spark writes it."""
    if len(text) <= _LONGEST_BOUND:
        return text
    return None if text[_LONGEST_BOUND] == LAST_CHARACTER else text[:_LONGEST_BOUND] + LAST_CHARACTER


def _partition_value(partition: Partition, chunks: Sequence[Any]) -> str | None:
    name = partition.field.column.name
    values = set[str | None]()
    for chunk in chunks:
        if chunk is None or not chunk.has_null_count or (chunk.num_values and not chunk.has_min_max):
            raise InvalidInputError(
                f"it has no statistics for {partition.source.column}, so its partition is unknown."
            )
        if chunk.null_count:
            values.add(None)
        if chunk.num_values:
            values.update(_partition_text(partition, end) for end in (chunk.min, chunk.max))
    if len(values) > 1:
        raise InvalidInputError(f"it holds more than one partition of {name}.")
    return next(iter(values), None)


def _partition_text(partition: Partition, value: object) -> str:
    if isinstance(value, date):
        text = value.isoformat().replace("+00:00", "Z")
        if partition.hidden:
            return text[: _UNIT_LENGTHS[partition.source.transform.name]].replace("T", "-")
        return text if text.endswith("Z") else text.replace("T", " ")
    if isinstance(value, float | bytes) or value == "":
        raise InvalidInputError(f"its statistics cannot give its partition of {partition.field.column.name}.")
    return (
        format(value, "f")
        if isinstance(value, Decimal)
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )
