"""A row's place on a Z-order or Hilbert curve.

The curve runs over each value's rank in a sample, and not over its bits. Otherwise the column with the widest
range would decide the order alone, as a time does beside a small number, and any text beside either.
"""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

_SAMPLE_ROWS = 20_000


def sample(rows: DataFrame, values: Sequence[str], total_rows: int, wanted: int = _SAMPLE_ROWS) -> DataFrame:
    """One row, in which `c0`, `c1`, ... have the sorted values of about so many rows, less the nulls."""
    chosen = rows.selectExpr(*(f"{value} AS c{index}" for index, value in enumerate(values)))
    chosen = chosen.sample(min(1.0, wanted / max(1, total_rows)), seed=0).limit(4 * wanted)
    return chosen.selectExpr(*(f"sort_array(collect_list({name})) AS {name}" for name in chosen.columns))


def with_place(
    rows: DataFrame, values: Sequence[str], name: str, *, hilbert: bool, total_rows: int, files: int
) -> DataFrame:
    """Adds the column `name`, and working columns whose names start with it."""
    # A few cells across each file are enough, and every bit is a step for Spark to plan.
    bits = min(-(-files.bit_length() // len(values)) + 4, 62 // len(values))
    axes = [f"{name}_{index}" for index in range(len(values))]
    bounds = sample(rows, values, total_rows).toDF(*(f"{axis}_sample" for axis in axes))
    rows = _set(rows.crossJoin(F.broadcast(bounds)), dict.fromkeys(axes, "0L"))
    for bit in reversed(range(bits)):
        rows = _set(rows, {a: _narrowed(a, value, bit, bits) for a, value in zip(axes, values, strict=True)})
    rows = rows.drop(*bounds.columns)
    if hilbert:
        rows = _untwisted(rows, axes, bits)
    interleaved = (
        f"shiftleft(shiftright({axis}, {bit}) & 1, {bit * len(axes) + place})"
        for bit in range(bits)
        for place, axis in enumerate(reversed(axes))
    )
    rows = _set(rows, {name: " | ".join(interleaved)})
    # Hilbert's bits are a Gray code, in which a bit counts by the parity of all those above it.
    for shift in (1, 2, 4, 8, 16, 32) if hilbert else ():
        if shift < bits * len(axes):
            rows = _set(rows, {name: f"{name} ^ shiftright({name}, {shift})"})
    return rows


def _set(rows: DataFrame, columns: dict[str, str]) -> DataFrame:
    return rows.withColumns({name: F.expr(expression) for name, expression in columns.items()})


def _narrowed(rank: str, value: str, bit: int, bits: int) -> str:
    """One step of a binary search. A null stays at rank 0."""
    higher = f"({rank} + {1 << bit})"
    known = f"{rank}_sample"
    bound = f"get({known}, CAST(shiftright({higher} * size({known}), {bits}) AS INT))"
    return f"IF({value} >= {bound}, {higher}, {rank})"


def _untwisted(rows: DataFrame, axes: Sequence[str], bits: int) -> DataFrame:
    """Skilling's method: from the top bit down, each axis mirrors the first one's lower bits or swaps with them."""
    first = axes[0]
    for bit in range(bits - 1, 0, -1):
        lower = (1 << bit) - 1
        for axis in axes:
            is_high = f"({axis} & {1 << bit}) != 0"
            differing = f"(({first} ^ {axis}) & {lower})"
            swapped = {axis: f"{axis} ^ IF({is_high}, 0, {differing})"}
            rows = _set(rows, swapped | {first: f"{first} ^ IF({is_high}, {lower}, {differing})"})
    return rows
