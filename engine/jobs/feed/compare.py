"""Turns the rows that commits took out and put in into changes, in an order that is always the same."""

from collections.abc import Mapping, Sequence
from functools import reduce

from pyspark.sql import DataFrame

from catalog_store.capture.model.tables import SEQUENCE, SOURCE
from catalog_store.feed.model.changes import Operation, key_of
from catalog_store.model import types
from catalog_store.model.paths import resolve_path
from catalog_store.model.tables import SchemaVersion
from catalog_store.model.types import Column, DataType, MapType
from engine.formats.commit_rows import CommitRows
from engine.spark import sql

# A table with no key is ordered by its first columns, which is how people expect to see it.
_LEADING_COLUMNS = 2


def changes_of(
    commits: Mapping[int, CommitRows], before: SchemaVersion, after: SchemaVersion, *, initial: bool
) -> DataFrame:
    """The frame has `feed.model.changes.stored_columns`, as `c0`, `c1` and so on. Some side must have a frame."""
    key = key_of(after)
    leading = _leading(before, after)
    frames = [
        _tagged(frame, step, sign, schema, key_of(schema) if key else (), leading)
        for step, commit_rows in commits.items()
        for sign, schema, side in ((-1, before, commit_rows.removed), (1, after, commit_rows.added))
        for frame in side
    ]
    empty = (f"{sql.literal(None, types.StructType(_numbered(s)))} AS {n}" for n, s in _images(before, after))
    blank = frames[0].sparkSession.range(0).selectExpr(*empty)
    rows = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames, blank)
    if any(commit_rows.removed and commit_rows.added for commit_rows in commits.values()):
        # One shuffle serves every window and grouping below.
        rows = rows.repartition("step", "identity")
        # A migration changes the type of a value in every row.
        rows = rows if before.schema_id != after.schema_id else _without_moved(rows)
        rows = _paired(rows) if key else rows
    created = Operation.READ if initial else Operation.CREATE
    operation = f"IF(after IS NULL, {Operation.DELETE}, IF(before IS NULL, {created}, {Operation.UPDATE}))"
    ordered = rows.selectExpr("*", f"{operation} AS operation").orderBy("step", "operation", "lead", "digest")
    values = [f"{n}.{column.name}" for n, schema in _images(before, after) for column in _numbered(schema)]
    return ordered.selectExpr(*(f"{value} AS c{i}" for i, value in enumerate(["step", "operation", *values])))


def _images(before: SchemaVersion, after: SchemaVersion) -> list[tuple[str, SchemaVersion]]:
    return [("before", before), ("after", after)]


def _numbered(schema: SchemaVersion) -> tuple[Column, ...]:
    return tuple(Column(f"v{index}", column.type) for index, column in enumerate(schema.columns))


def _leading(before: SchemaVersion, after: SchemaVersion) -> list[str]:
    """The columns that order a commit's changes. Both schemas have them, with the same types."""
    earlier = {column.name: column.type for column in before.columns}
    names = [c.name for c in after.columns if types.is_scalar(c.type) and earlier.get(c.name) == c.type]
    if {SOURCE.name, SEQUENCE.name} <= set(names):
        return [SOURCE.name, SEQUENCE.name]
    return [name for name in key_of(after) if name in names] or names[:_LEADING_COLUMNS]


def _tagged(
    rows: DataFrame, step: int, sign: int, schema: SchemaVersion, key: Sequence[str], leading: Sequence[str]
) -> DataFrame:
    """`digest` is equal for equal rows, and `identity` for those that may be one row before and after."""
    values = [(sql.name(column.name), column.type) for column in schema.columns]
    keys = [(sql.path(path), path.type) for path in (resolve_path(schema.columns, k, field="") for k in key)]
    has_key = " AND ".join(f"{value} IS NOT NULL" for value, _ in keys)
    digest = f"unhex(sha2({_spelled(values)}, 256))"
    row = sql.struct([(f"v{index}", value) for index, (value, _) in enumerate(values)])
    return rows.selectExpr(
        f"{step} AS step",
        f"{sign} AS sign",
        f"{sql.cast(row, types.StructType(_numbered(schema)))} AS {'before' if sign < 0 else 'after'}",
        f"{digest} AS digest",
        f"{f'IF({has_key}, CAST({_spelled(keys)} AS BINARY), {digest})' if keys else digest} AS identity",
        f"{sql.struct([(f'v{i}', value) for i, value in enumerate(map(sql.name, leading))] or [('v', '0')])} AS lead",
    )


def _spelled(values: Sequence[tuple[str, DataType]]) -> str:
    members = [(f"v{index}", _exact(value, data_type, 0)) for index, (value, data_type) in enumerate(values)]
    return f"to_json({sql.struct(members)})"


def _exact(value: str, data_type: DataType, depth: int) -> str:
    """A form whose JSON is equal just when the values are. Spark's own drops microseconds, and keeps a map's order."""
    if data_type in types.TIMESTAMPS:
        return f"unix_micros(CAST({value} AS TIMESTAMP))"
    if data_type == types.DATE:
        return f"unix_date({value})"
    if data_type == types.VARIANT:
        return sql.to_transport(value, data_type)
    if isinstance(data_type, MapType):
        entry = f"entry{depth}"
        pair = [(c.name, _exact(f"{entry}.{c.name}", c.type, depth + 1)) for c in types.children(data_type)]
        return f"sort_array(transform(map_entries({value}), {entry} -> {sql.struct(pair)}))"
    if types.is_nested(data_type):
        return sql.rebuild(value, data_type, depth, lambda inner, c: _exact(inner, c.type, depth + 1))
    return value


def _without_moved(rows: DataFrame) -> DataFrame:
    """Of equal rows, as many as one side has more than the other."""
    equal = "PARTITION BY step, identity, digest"
    counted = rows.selectExpr(
        "*",
        f"sum(sign) OVER ({equal}) AS surplus",
        f"row_number() OVER ({equal}, sign ORDER BY sign) AS copy",
    )
    return counted.where("copy <= surplus * sign").drop("surplus", "copy")


def _paired(rows: DataFrame) -> DataFrame:
    """Nothing enforces a key, so rows that share one are paired off in order."""
    turn = "row_number() OVER (PARTITION BY step, identity, sign ORDER BY digest) AS turn"
    pair = "OVER (PARTITION BY step, identity, turn ORDER BY sign)"
    joined = rows.selectExpr("*", turn).selectExpr(
        "step",
        "sign",
        "lead",
        "after",
        f"coalesce(before, lag(before) {pair}) AS before",
        f"concat(digest, coalesce(lag(digest) {pair}, X'')) AS digest",
        f"lead(sign) {pair} IS NOT NULL AS replaced",
    )
    return joined.where("NOT replaced")
