"""Replaces a mirror's rows with those of a copy, in one commit."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame

from catalog_store.capture.model import binding as bindings
from catalog_store.capture.model.binding import Binding
from catalog_store.capture.model.events import Mode
from catalog_store.capture.model.shapes import Reload, Shape, ShapeColumn
from catalog_store.capture.model.tables import ROW_ID, SEQUENCE, SOURCE
from catalog_store.capture.settings import FlushSettings
from catalog_store.capture.sources.postgres.copied_rows import staged_columns
from catalog_store.formats.base import NeedsSparkError, Table
from catalog_store.jobs.private_tables import ScratchFile
from catalog_store.model import types
from catalog_store.model.errors import ConflictError, MissingFileError
from catalog_store.model.evolution import is_convertible, is_promotion
from catalog_store.model.limits import MIB
from catalog_store.model.types import Column
from catalog_store.rows.packed import PackedRows
from catalog_store.rows.transport import arrow_type
from catalog_store.rows.values import convert_value
from engine.context import JobContext
from engine.formats import in_arrow, in_spark
from engine.jobs.capture import file_settings, following
from engine.jobs.capture.schema_evolution import adopt
from engine.spark import casts, sql

# One Arrow task writes about so many of a copy's ranges.
_RANGES_PER_PART = 2
_MAX_PARTS = 64


def reload_table(
    context: JobContext, table: Table, shape: Shape, marker: Reload, settings: FlushSettings
) -> None:
    binding = _binding(context, table, shape)
    table, mode = adopt(context, table, Mode.MIRROR, settings)
    if mode != Mode.MIRROR:
        raise ConflictError(f"{table.tabular.name} is a log, and cannot mirror a source: drop it.")
    table, binding = following.follow(context, table, binding, shape, reloading=True)
    if bindings.has_unsound_key(binding, table.schema(), shape):
        raise ConflictError(
            f"The primary key of {table.tabular.name} is not its source's, so rows could overwrite each other. "
            "Define the table with the source's key, or with none."
        )
    evolution = bindings.follow_types(binding, table.schema(), shape)
    columns = evolution.columns if evolution else table.schema().columns
    rows = _CopiedRows(context, shape, marker, following.column_names(table, binding))
    if evolution is None:
        with suppress(NeedsSparkError):
            target = in_arrow(context, table)
            target.overwrite(rows.in_arrow(columns))
            return
    whole = in_spark(context, table)
    file_settings.configure_session(context, table, settings)
    frame = rows.in_spark(columns)
    with whole.as_one_commit(evolution, "table.migrate") if evolution else nullcontext(whole) as replaced:
        if table.branch_head(None) is not None:
            replaced.overwrite(frame)
        elif marker.files:
            replaced.append(frame)


def _binding(context: JobContext, table: Table, shape: Shape) -> Binding:
    """A source takes over a table only while that has nothing to lose."""
    binding = bindings.read_binding(table.definition().properties)
    if binding is not None and binding.source == shape.source:
        return bindings.in_lineage(binding, shape)
    if (count := table.row_count(table.branch_head(None))) is None:
        whole = in_spark(context, table)
        count = whole.read(whole.head()).limit(1).count()
    if count:
        raise ConflictError(
            f"{table.tabular.name} has rows that are not from the source {shape.source}, whose copy would replace "
            "them. Delete them or drop the table, or give the source another namespace."
        )
    return bindings.first_binding(shape, table.schema().primary_key)


class _CopiedRows:
    def __init__(self, context: JobContext, shape: Shape, marker: Reload, names: Mapping[int, str]) -> None:
        """`names` are the mirror's for its columns, by their ids at the source."""
        self._context = context
        self._marker = marker
        self._constants = {SOURCE.name: shape.source, SEQUENCE.name: marker.sequence}
        row_id = ShapeColumn(0, ROW_ID.name, str(ROW_ID.type))
        # By a column's name in the mirror, its position in the files and its type there.
        self._staged = {names[c.id]: (place, c) for place, c in enumerate(marker.columns) if c.id in names}
        self._staged[ROW_ID.name] = (len(marker.columns), row_id)
        tenant = context.claim.scope.tenant
        self._store = context.catalog.resources.warehouse.store(tenant, tenant.root)
        self._files = [
            ScratchFile(tenant.job_folder(marker.folder) / file.name, file.rows, file.size)
            for file in marker.files
        ]

    def in_arrow(self, columns: Sequence[Column]) -> list[Callable[[], PackedRows]]:
        part_bytes = _RANGES_PER_PART * self._context.catalog.settings.source_range_mb * MIB
        parts: list[list[ScratchFile]] = [[]]
        size = 0
        for file, staged in zip(self._files, self._marker.files, strict=True):
            if size and size + staged.decoded_bytes > part_bytes:
                parts.append([])
                size = 0
            parts[-1].append(file)
            size += staged.decoded_bytes
        if len(parts) > _MAX_PARTS:
            raise NeedsSparkError("The copy would make too many small files.")
        empty = PackedRows((), list(map(arrow_type, columns)), list(map(self._source_of, columns)))
        return [partial(self._fetch, empty, part) for part in parts]

    def in_spark(self, columns: Sequence[Column]) -> DataFrame:
        context = self._context
        if missing := next((file for file in self._files if self._store.size(file.location) is None), None):
            raise MissingFileError.at(missing.location)
        carried = staged_columns(self._marker.columns)
        name = context.catalog.private_tables.create(
            context.claim.scope, context.claim.job.id, carried, self._files
        )
        staged = context.session.table(context.identifier(name))
        values = []
        for column in columns:
            if column.name in self._staged:
                value = _converted(staged, *self._staged[column.name], column)
            else:
                value = sql.literal(self._constant(column), column.type)
            values.append(f"{sql.cast(value, column.type)} AS {sql.name(column.name)}")
        return staged.selectExpr(*values)

    def _fetch(self, empty: PackedRows, files: Sequence[ScratchFile]) -> PackedRows:
        return replace(empty, files=[self._store.read(file.location, max_bytes=file.size) for file in files])

    def _source_of(self, column: Column) -> int | pa.Scalar:
        if column.name not in self._staged or not self._files:
            return pa.scalar(self._constant(column), arrow_type(column))
        place, declared = self._staged[column.name]
        if not _is_read_as(declared.as_column(), column):
            raise NeedsSparkError("A column has another type than its source's.")
        return place

    def _constant(self, column: Column) -> object:
        if column.name in self._constants:
            return self._constants[column.name]
        return None if column.default is None else convert_value(column, column.default)


def _is_read_as(declared: Column, column: Column) -> bool:
    return str(declared.type) == str(column.type) or is_promotion(declared.type, column.type)


def _converted(staged: DataFrame, place: int, declared: ShapeColumn, column: Column) -> str:
    """Return a staged column as a type that a user has chosen for it, which every value must fit."""
    value = f"c{place}"
    old = declared.as_column()
    if _is_read_as(old, column) or (types.is_nested(old.type) and types.is_nested(column.type)):
        return value
    if declared.is_json and column.type == types.VARIANT:
        parsed = casts.parsed_json(value, old.type)
        fits, converted = f"{parsed} IS NOT NULL", sql.variant_or_null(parsed)
    elif declared.is_json and types.is_nested(column.type):
        return f"from_json({value}, {sql.text(sql.type_name(column.type))}, map('mode', 'FAILFAST'))"
    elif is_convertible(old.type, column.type):
        converted = casts.exactly(value, old.type, column.type)
        fits = f"{converted} IS NOT NULL"
    else:
        fits, converted = "FALSE", "NULL"
    if not staged.where(f"{value} IS NOT NULL AND NOT ({fits})").isEmpty():
        raise ConflictError(
            f"The source's column {declared.name} is {declared.type}, and has values that {column.type} cannot hold.",
            field=column.name,
        )
    return converted
