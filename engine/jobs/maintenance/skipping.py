"""Estimates the share of a table's files that a narrow range on a column skips."""

import math
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from catalog_store.formats.base import Table
from catalog_store.model import types
from catalog_store.model.filters import Compare
from catalog_store.model.paths import ColumnPath
from engine.context import JobContext
from engine.formats import in_spark
from engine.jobs.maintenance import curves
from engine.spark import sql

_PROBES = 40


def probes(context: JobContext, table: Table, paths: Sequence[ColumnPath], rows: int) -> list[list[Compare]]:
    """For each column, conditions on values that are spread evenly over its rows."""
    whole = in_spark(context, table)
    sample = curves.sample(whole.read(whole.head()), [sql.column(path.chain) for path in paths], rows, 2000)
    picks = (
        f"transform(sequence(0, {_PROBES - 1}), n -> get({name}, CAST((n + 0.5) * size({name}) / {_PROBES} AS INT)))"
        for name in sample.columns
    )
    found = sample.selectExpr(*picks).toDF(*sample.columns).toArrow()
    return [
        [Compare(path, "eq", value) for scalar in column[0] if (value := _literal(scalar, path)) is not None]
        for path, column in zip(paths, found.columns, strict=True)
    ]


def skip_rate(table: Table, conditions: Sequence[Compare]) -> float:
    """By the planner itself."""
    plans = [table.plan_json(table.branch_head(None), condition)[:2] for condition in conditions]
    total = sum(plan[0] for plan in plans)
    matched = sum(plan[1] for plan in plans)
    return round(1 - matched / total, 3) if total else 0.0


def _literal(scalar: Any, path: ColumnPath) -> Any:
    """None for what no filter can name: a null, NaN, or a time beyond Python's years."""
    try:
        value = scalar.as_py()
    except (OverflowError, ValueError):
        return None
    if isinstance(value, float) and math.isnan(value):
        return None
    return UUID(value) if value is not None and path.type == types.UUID else value
