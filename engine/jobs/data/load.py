"""Appends, overwrites or upserts the rows of an upload or an import."""

from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import DataFrame

from catalog_store.data.job_kinds import LoadParameters, UploadParameters
from catalog_store.formats.base import NeedsSparkError, Table
from catalog_store.jobs.kinds import CommitResult
from catalog_store.jobs.private_tables import INPUT
from catalog_store.model.errors import ConflictError, InvalidInputError
from catalog_store.model.evolution import is_promotion, with_columns
from catalog_store.model.filters import Not
from catalog_store.model.records import new_id
from catalog_store.model.types import Column
from catalog_store.rows.omissions import staged_columns
from engine.context import JobContext
from engine.formats import in_arrow, in_spark
from engine.jobs.data.small_load import SmallLoad
from engine.jobs.data.upsert import Upsert, key_chains, omitted_fields
from engine.spark import sql
from engine.spark.conditions import condition
from engine.staging import stage


@dataclass(frozen=True, slots=True)
class StagedRows:
    """Rows that were checked against the schema `schema_id`."""

    # The name of a scratch table, or the rows themselves if they are few.
    source: str | pa.Table
    count: int
    schema_id: int
    # The columns that any row carried.
    given: Collection[str]
    # For an upsert, the mask's positions of the fields that any row left out.
    omitted: Collection[int]


def run(context: JobContext, parameters: UploadParameters) -> CommitResult:
    count = (context.claim.job.result or {}).get("rows_written", 0)
    omitted = parameters.get("omitted", ())
    source = (
        context.catalog.private_tables.small_input(context.claim.job.id) if parameters.get("small") else INPUT
    )
    staged = StagedRows(source, count, parameters["schema_id"], set(parameters["given"]), omitted)
    return load(context, parameters, staged)


def load(context: JobContext, parameters: LoadParameters, staged: StagedRows) -> CommitResult:
    """Write the rows to the job's table, in the job's mode."""
    mode = parameters["mode"]
    additions = parameters.get("add", [])
    # No column of the table has this name.
    mask = f"omitted_{new_id()}"

    def change(table: Table) -> None:
        carried = with_columns(table.schema(staged.schema_id), additions).columns
        present = {column.name.casefold() for column in table.schema().columns}
        missing = [column for column in additions if column["name"].casefold() not in present]
        evolution = with_columns(table.schema(), missing) if missing else None
        if not staged.count and mode != "overwrite" and evolution is None:
            return
        columns = evolution.columns if evolution else table.schema().columns
        sources = _sources(carried, columns, staged.given)
        given = {name for name, index in sources.items() if carried[index].name in staged.given}
        omitted = omitted_fields(carried, sources, staged.omitted)
        if isinstance(staged.source, str):
            scratch = context.session.table(context.identifier(staged.source))
        else:
            with suppress(NeedsSparkError):
                small = SmallLoad(staged.source, columns, sources)
                if mode == "upsert":
                    small.upsert_into(in_arrow(context, table), key_chains(table.schema()), given, omitted)
                else:
                    small.append_to(in_arrow(context, table))
                return
            key = table.schema(staged.schema_id).primary_key if mode == "upsert" else ()
            scratch = stage(context, staged.source, staged_columns(carried, key))
        selected = [
            f"{_conformed(sources.get(column.name), column)} AS {sql.name(column.name)}" for column in columns
        ]
        if staged.omitted:
            selected.append(f"c{len(carried)} AS {sql.name(mask)}")
        rows = scratch.selectExpr(*selected)
        bound = (
            None if parameters.get("filter") is None else context.bind_filter(parameters["filter"], columns)
        )
        if bound is not None:
            _ensure_inside(rows, condition(Not(bound)))

        whole = in_spark(context, table)
        upsert = None
        if mode == "upsert":
            upsert = Upsert(rows, columns, key_chains(table.schema()), given, mask, omitted)
            upsert.check(whole)
        several_steps = evolution is not None or bound is not None
        with (
            whole.as_one_commit(evolution, "table.commit") if several_steps else nullcontext(whole) as target
        ):
            if bound is not None:
                target.overwrite_where(target.condition(bound), rows if staged.count else None)
            elif mode == "overwrite":
                target.overwrite(rows)
            elif upsert is not None and staged.count:
                upsert.merge_into(target)
            elif staged.count:
                target.append(rows)

    return context.write(change)


def _sources(carried: Sequence[Column], columns: Sequence[Column], given: Collection[str]) -> dict[str, int]:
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
