"""Reads a pinned table as its reader may see it."""

from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame

from catalog_store.data.pinning import PinnedRead, pin_version
from catalog_store.formats.base import Table
from catalog_store.model import types
from catalog_store.model.errors import NoSuchSnapshotError
from catalog_store.model.filters import EVERYTHING, And, Filter, Matches, conditions, conjuncts
from catalog_store.model.restrictions import Mask, Restriction, bind_restrictions, reads_masked
from catalog_store.model.tables import TableVersion
from catalog_store.model.types import Column, StructType
from catalog_store.rows.transport import is_binary
from engine.context import JobContext
from engine.formats.base import SparkTable
from engine.spark import sql, ticks
from engine.spark.conditions import condition

_SHA256_BLOCK_BYTES = 64


def pinned_again(
    context: JobContext,
    table: Table,
    snapshot_id: int | None,
    schema_id: int,
    restrictions: Sequence[Restriction],
) -> PinnedRead:
    """Return the read that the API pinned."""
    context.is_restricted |= bool(restrictions)
    version = TableVersion(snapshot_id, table.schema(schema_id))
    if version.schema.schema_id != schema_id:
        raise NoSuchSnapshotError("The schema that the query was checked against has expired.")
    return pin_version(table, version, restrictions)


def restricted_rows(context: JobContext, source: SparkTable, read: PinnedRead, wanted: Filter) -> DataFrame:
    """No expression that is put on the result ever meets a hidden row, so no error can tell of one.

    The caller will keep only rows that match `wanted`, so others may be left out.
    """
    table = read.table
    stored = read.version.schema.columns
    bound = bind_restrictions(read.restrictions, stored, table.schema().columns, table.tabular.name)
    masked = {column_id for one in bound for column_id in one.masks}
    later = And((*(one.filter for one in bound[1:]), wanted))
    # These cannot fail on any value, so they may run first, and prune.
    harmless = [
        part for part in conjuncts(later) if not reads_masked(part, masked) and not _has_pattern(part)
    ]
    first = And((bound[0].filter, *harmless))
    unprunable = table.unprunable_columns(read.version.snapshot_id, And((first, later)))
    # It would cast the values of a variant in the scan.
    context.session.conf.set("spark.sql.variant.pushVariantIntoScan", False)
    frame = source.read(read.version, matching=first)
    for one, row_filter in zip(bound, (first, *(one.filter for one in bound[1:])), strict=True):
        frame = frame.where(condition(context.checked(row_filter), joins=False, unprunable=unprunable))
        if one.filter != EVERYTHING:
            # It keeps every row, and Spark moves no condition below a sample.
            frame = frame.sample(fraction=1.0, seed=0)
        inputs = {column.id: column for column in stored}
        values = (_shown(context, sql.name(c.name), inputs[c.id], c, one.masks) for c in one.shown)
        frame = frame.selectExpr(
            *(f"{value} AS {sql.name(c.name)}" for value, c in zip(values, one.shown, strict=True))
        )
        stored = one.shown
    return frame


def _has_pattern(row_filter: Filter) -> bool:
    return any(isinstance(node, Matches) for node in conditions(row_filter))


def _shown(context: JobContext, value: str, stored: Column, shown: Column, masks: Mapping[int, Mask]) -> str:
    if stored.id in masks:
        return _masked(context, value, stored, masks[stored.id])
    has_masks = any(chain[-1].id in masks for chain in types.walk([stored]))
    if not isinstance(shown.type, StructType) or not (has_masks or shown.type != stored.type):
        return value
    inputs = {field.id: field for field in types.children(stored.type)}
    return sql.rebuild(
        value, shown.type, 0, lambda inner, field: _shown(context, inner, inputs[field.id], field, masks)
    )


def _masked(context: JobContext, value: str, stored: Column, mask: Mask) -> str:
    if mask == Mask.NULL:
        return sql.cast("NULL", stored.type)
    value = sql.on_leaves(value, stored.type, ticks.AS_TEXT)
    text = f"hex({value})" if is_binary(stored.type) else sql.cast(value, types.STRING)
    if mask == Mask.LAST4:
        return f"concat('****', right({text}, IF(length({text}) > 4, 4, 0)))"
    return _hmac(context.catalog.mask_keys.of(context.claim.scope.tenant), f"CAST({text} AS BINARY)")


def _hmac(key: bytes, message: str) -> str:
    """HMAC-SHA-256, as RFC 2104 defines it. Spark has no function for it."""
    block = key.ljust(_SHA256_BLOCK_BYTES, b"\0")
    inner, outer = (sql.literal(bytes(byte ^ pad for byte in block), types.BINARY) for pad in (0x36, 0x5C))
    return f"sha2(concat({outer}, unhex(sha2(concat({inner}, {message}), 256))), 256)"
