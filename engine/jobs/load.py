"""Appends, overwrites or upserts the rows of a scratch table."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from pyspark.sql import DataFrame

from catalog_store.formats.base import Table
from catalog_store.model.errors import ConflictError, InvalidInputError
from catalog_store.model.evolution import is_promotion, with_columns
from catalog_store.model.filters import Not
from catalog_store.model.paths import resolve_path
from catalog_store.model.types import Column
from catalog_store.services.private_tables import INPUT
from engine import sql
from engine.conditions import condition
from engine.context import JobContext, Result
from engine.formats import in_spark


def run(context: JobContext) -> Result:
    rows = (context.claim.job.result or {}).get("rows_written", 0)
    return load(context, INPUT, rows, context.parameters["schema_id"], context.parameters["given"])


def load(context: JobContext, scratch: str, row_count: int, schema_id: int, given: Sequence[str]) -> Result:
    """The rows were checked against the schema `schema_id`, and carried the columns `given`."""
    parameters = context.parameters
    mode, additions = parameters["mode"], parameters.get("add", [])

    def change(table: Table) -> None:
        carried = with_columns(table.schema(schema_id), additions).columns
        present = {column.name.casefold() for column in table.schema().columns}
        missing = [column for column in additions if column["name"].casefold() not in present]
        evolution = with_columns(table.schema(), missing) if missing else None
        if not row_count and mode != "overwrite" and evolution is None:
            return
        columns = evolution.columns if evolution else table.schema().columns
        sources = _sources(carried, columns, given)
        rows = context.session.table(context.identifier(scratch)).selectExpr(
            *(
                f"{_conformed(sources.get(column.name), column)} AS {sql.name(column.name)}"
                for column in columns
            )
        )
        bound = (
            None if parameters.get("filter") is None else context.bind_filter(parameters["filter"], columns)
        )
        key = [
            sql.column(resolve_path(columns, name, field="primary_key").chain)
            for name in table.schema().primary_key
        ]
        if bound is not None:
            _ensure_inside(rows, condition(Not(bound)))
        if mode == "upsert":
            _ensure_unique(rows, key, table.schema().primary_key)

        whole = in_spark(context, table)
        several_steps = evolution is not None or bound is not None
        with (
            whole.as_one_commit(evolution, "table.commit") if several_steps else nullcontext(whole) as target
        ):
            if bound is not None:
                target.overwrite_where(target.condition(bound), rows if row_count else None)
            elif mode == "overwrite":
                target.overwrite(rows)
            elif mode == "upsert":
                updated = [sql.name(name) for name, index in sources.items() if carried[index].name in given]
                target.upsert(rows, key, updated)
            elif row_count:
                target.append(rows)

    return context.write(change)


def _sources(carried: Sequence[Column], columns: Sequence[Column], given: Sequence[str]) -> dict[str, int]:
    """Where each of the table's columns is in the rows. The schema may have changed while the job waited."""
    by_id = {column.id: column for column in columns if column.id}
    by_name = {column.name.casefold(): column for column in columns}
    sources = {}
    for index, source in enumerate(carried):
        target = by_id.get(source.id) if source.id else by_name.get(source.name.casefold())
        # Types that were only inferred have no ids yet, so those are compared as they are spelled.
        if target and (
            is_promotion(source.type, target.type) or (not source.id and str(source.type) == str(target.type))
        ):
            sources[target.name] = index
        elif source.name in given:
            raise ConflictError(
                f"The column {source.name!r} changed after these rows were checked: send them again.",
                field=source.name,
            )
    return sources


def _conformed(index: int | None, column: Column) -> str:
    return sql.cast("NULL" if index is None else sql.from_transport(f"c{index}", column.type), column.type)


def _ensure_inside(rows: DataFrame, outside: str) -> None:
    if strays := rows.where(outside).count():
        raise InvalidInputError(
            f"{strays:,} of the rows do not match the filter that bounds this overwrite.", field="filter"
        )


def _ensure_unique(rows: DataFrame, key: Sequence[str], names: Sequence[str]) -> None:
    keys = rows.selectExpr(*(f"{path} AS k{index}" for index, path in enumerate(key)))
    repeated: Any = keys.groupBy(*keys.columns).count().where("count > 1").first()
    if repeated is not None:
        shown = ", ".join(
            f"{name} = {str(value)[:100]}" for name, value in zip(names, repeated, strict=False)
        )
        raise InvalidInputError(
            f"{repeated[-1]} rows have the key {shown}, so which one to keep is unclear.", field=names[0]
        )
