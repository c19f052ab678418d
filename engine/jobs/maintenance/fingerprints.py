"""Tells whether rows are equal without comparing them."""

from collections.abc import Iterable

from engine.spark import sql

# JSON would otherwise stop at milliseconds.
_EXACT_TIMES = (
    "map('timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS', 'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
)


def row_hash(columns: Iterable[str]) -> str:
    """Return an expression that hashes a row as JSON.

    Spark itself hashes no map or variant, and takes (null, 1) for (1, null).
    """
    return f"xxhash64(to_json(struct({', '.join(map(sql.name, columns))}), {_EXACT_TIMES}))"
