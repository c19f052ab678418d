"""Makes a breaking change to a table's schema: checks every value, rewrites if it must, and commits once."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import DataFrame

from catalog_store.data.job_kinds import MigrationParameters
from catalog_store.data.schema_changes import plan_migration
from catalog_store.formats.base import Table
from catalog_store.jobs.kinds import CommitResult
from catalog_store.model import types
from catalog_store.model.errors import ConflictError, InvalidInputError
from catalog_store.model.evolution import Evolution
from catalog_store.model.types import Column, MapType, StructType
from engine.context import JobContext
from engine.formats import in_spark
from engine.spark import casts, sql


def run(context: JobContext, parameters: MigrationParameters) -> CommitResult:
    def change(table: Table) -> None:
        if table.schema().schema_id != parameters["schema_id"]:
            raise ConflictError("The schema changed while this migration waited: look at it again.")
        migrate(context, table, parameters["change"])

    return context.write(change)


def migrate(context: JobContext, table: Table, change: Mapping[str, Any]) -> None:
    evolution = plan_migration(table, change)
    whole = in_spark(context, table)
    head = whole.head()
    context.note_result(
        compatible=False,
        breaking=[{"column": item.column, "reason": item.reason} for item in evolution.breaking],
        columns=[
            {"name": c.name, "type": str(c.type), "nullable": c.nullable, "doc": c.doc}
            for c in evolution.columns
        ],
    )
    reads = head.snapshot_id is not None and (
        evolution.retyped or evolution.required or evolution.added_required
    )
    rows = whole.read(head) if reads else None
    if rows is not None:
        _ensure_values_fit(rows, head.schema.columns, evolution)
    with whole.as_one_commit(evolution, "table.migrate") as target:
        if rows is not None and evolution.retyped:
            old = {column.id: column for column in head.schema.columns}
            values = (_converted(old.get(new.id), new, None, evolution, 0) for new in evolution.columns)
            target.overwrite(rows.selectExpr(*values).toDF(*(column.name for column in evolution.columns)))


def _ensure_values_fit(rows: DataFrame, columns: Sequence[Column], evolution: Evolution) -> None:
    if evolution.added_required and not rows.isEmpty():
        name = evolution.added_required[0]
        raise InvalidInputError(
            f"The table has rows with no value for {name}: add it as nullable, fill it, then make it required.",
            field=name,
        )
    chains = [
        chain
        for chain in types.walk(columns)
        if chain[-1].id in evolution.retyped or chain[-1].id in evolution.required
    ]
    if not chains:
        return
    found = rows.selectExpr(
        *(f"{_misfit(sql.name(chain[0].name), chain, evolution)} AS m{i}" for i, chain in enumerate(chains))
    )
    first: Any = found.where(f"coalesce({', '.join(found.columns)}) IS NOT NULL").first()
    for chain, value in zip(chains, first or (), strict=False):
        if value is not None:
            name = types.dotted(chain)
            new_type = evolution.retyped.get(chain[-1].id)
            problem = (
                f"the value {value[1:]!r}, which does not fit {new_type}"
                if value
                else "a null, so it cannot be required"
            )
            raise InvalidInputError(f"Column {name!r} holds {problem}. Nothing was changed.", field=name)


def _misfit(value: str, chain: Sequence[Column], evolution: Evolution) -> str:
    """Null if all is well, empty text for a null that may not stay, and otherwise a mark and the value."""
    column = chain[0]
    below = chain[1:]
    if not below:
        present = sql.variant_or_null(value) if column.type == types.VARIANT else value
        null_allowed = column.nullable and column.id not in evolution.required
        cases = f"WHEN {present} IS NULL THEN {'NULL' if null_allowed else repr('')}"
        if column.id in evolution.retyped:
            shown = f"concat(':', left(make_valid_utf8(CAST({value} AS STRING)), 100))"
            cases += f" WHEN {_retyped(value, column, evolution)} IS NULL THEN {shown}"
        return f"CASE {cases} END"
    if isinstance(column.type, StructType):
        return f"IF({value} IS NULL, NULL, {_misfit(f'{value}.{sql.name(below[0].name)}', below, evolution)})"
    members = f"map_values({value})" if isinstance(column.type, MapType) else value
    variable = f"member{len(chain)}"
    return f"array_max(transform({members}, {variable} -> {_misfit(variable, below, evolution)}))"


def _retyped(value: str, old: Column, evolution: Evolution) -> str:
    """The value as its column's new type, or null where it does not fit."""
    if old.id in evolution.parsed:
        return casts.parsed_json(value, old.type)
    return casts.exactly(value, old.type, evolution.retyped[old.id])


def _converted(old: Column | None, new: Column, value: str | None, evolution: Evolution, depth: int) -> str:
    """`value` is the old column's, and None at the top, where it is the column itself."""
    if old is None:
        return sql.literal(None, new.type)
    value = value or sql.name(old.name)
    if old.id in evolution.retyped:
        return sql.cast(_retyped(value, old, evolution), new.type)
    if old.type == new.type or not types.is_nested(new.type):
        return value if old.type == new.type else sql.cast(value, new.type)
    before = {member.id: member for member in types.children(old.type)}

    def member(inner: str, wanted: Column) -> str:
        source = before.get(wanted.id)
        # A struct's field may have been renamed, and is read by the name that it has now.
        if source and isinstance(new.type, StructType):
            inner = f"{value}.{sql.name(source.name)}"
        return _converted(source, wanted, inner, evolution, depth + 1)

    return sql.rebuild(value, new.type, depth, member)
