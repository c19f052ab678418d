"""The columns that a table wants statistics for: those that its properties choose, and its clustering columns."""

import re
from collections.abc import Collection, Sequence
from itertools import islice

import orjson

from catalog_store.formats.delta import features, properties
from catalog_store.formats.delta.actions import MALFORMED
from catalog_store.formats.delta.configuration import TableConfiguration, quoted
from catalog_store.formats.delta.state import LogState
from catalog_store.model import types
from catalog_store.model.errors import DamagedTableError, InvalidInputError
from catalog_store.model.evolution import Chain
from catalog_store.model.types import Column

DEFAULT_INDEXED_COLUMNS = 32
_CLUSTERING_DOMAIN = "delta.clustering"
_NAME = r"`(?:[^`]|``)+`|[^\s.,`]+"
_PATH = re.compile(rf"(?:{_NAME})(?:\s*\.\s*(?:{_NAME}))*")


def is_clustered(table_config: TableConfiguration) -> bool:
    return "clustering" in features.for_writers(table_config.protocol)


def clustering_columns(state: LogState) -> list[Chain]:
    """Return the clustering columns that the schema has. The log knows them by their physical names."""
    table_config = state.table_config
    domain = state.domains.get(_CLUSTERING_DOMAIN)
    if not is_clustered(table_config) or domain is None or domain.get("removed"):
        return []
    try:
        # The protocol's example has names, and Spark writes each as a list of its parts.
        listed = orjson.loads(domain["configuration"])["clusteringColumns"]
        paths = {(path,) if isinstance(path, str) else tuple(path) for path in listed}
    except MALFORMED:
        raise DamagedTableError(f"The table's {_CLUSTERING_DOMAIN} metadata cannot be read.") from None
    fields = table_config.schema.fields
    return [chain for chain in types.walk(table_config.columns) if fields[chain[-1].id].physical in paths]


def ensure_clustering_holds(before: LogState, after: TableConfiguration) -> None:
    """Refuse a configuration that would take from a clustered table what the protocol requires of one."""
    if not is_clustered(before.table_config):
        return
    if after.partitions and not before.table_config.partitions:
        raise InvalidInputError("The table is clustered now, and Delta cannot partition a clustered table.")
    unindexed = _indexed_ids(before.table_config) - _indexed_ids(after)
    for chain in clustering_columns(before):
        name = types.dotted(chain)
        if chain[-1].id not in after.schema.fields:
            raise InvalidInputError(
                f"{name} is a clustering column, and this would remove it: "
                "first change the clustering with your own Delta engine.",
                field=name,
            )
        if chain[-1].id in unindexed:
            raise InvalidInputError(
                f"{name} is a clustering column, and this would leave it without statistics: "
                f"{properties.INDEXED_COLUMNS} must reach it.",
                field=name,
            )


def indexed_column_count(table_config: TableConfiguration, required: Collection[int]) -> int:
    """Return how many leading columns get statistics in new files, or -1 for all.

    By default they reach every column that the table is partitioned, sorted or keyed by. They always reach
    the `required` ids, and the columns that the table names for statistics.
    """
    default = max(_reach(table_config, table_config.column_roles()), DEFAULT_INDEXED_COLUMNS)
    count = properties.number(table_config.properties, properties.INDEXED_COLUMNS, default)
    named = {inner[-1].id for chain in _named_columns(table_config) for inner in types.walk(chain[-1:])}
    return -1 if count < 0 else max(count, _reach(table_config, {*required, *named}))


def renamed_statistics_columns(old: TableConfiguration, columns: Sequence[Column]) -> dict[str, str]:
    """Return the property that names columns for statistics, as it must read once the table has `columns`.

    Spark refuses to alter a table whose property names a column that it lacks.
    """
    after = {chain[-1].id: chain for chain in types.walk(columns)}
    named = _named_columns(old)
    kept = [after[chain[-1].id] for chain in named if chain[-1].id in after]
    if list(map(_spelled, kept)) == list(map(_spelled, named)):
        return {}
    return {properties.STATISTICS_COLUMNS: ",".join(map(_spelled, kept))}


def _named_columns(table_config: TableConfiguration) -> list[Chain]:
    listed = _PATH.findall(table_config.properties.get(properties.STATISTICS_COLUMNS, ""))
    if not listed:
        return []
    chains = {_spelled(chain).lower(): chain for chain in types.walk(table_config.columns)}
    paths = (
        ".".join(name if name.startswith("`") else quoted(name) for name in re.findall(_NAME, path.lower()))
        for path in listed
    )
    return [chains[path] for path in paths if path in chains]


def _indexed_ids(table_config: TableConfiguration) -> set[int]:
    """The columns for which any writer that follows the table's properties records statistics."""
    if properties.STATISTICS_COLUMNS in table_config.properties:
        return {inner[-1].id for chain in _named_columns(table_config) for inner in types.walk(chain[-1:])}
    count = properties.number(table_config.properties, properties.INDEXED_COLUMNS, DEFAULT_INDEXED_COLUMNS)
    leaves = (
        chain[-1].id
        for chain in types.walk(table_config.columns)
        if types.is_outside_collections(chain) and not isinstance(chain[-1].type, types.StructType)
    )
    return set(islice(leaves, None if count < 0 else count))


def _reach(table_config: TableConfiguration, ids: Collection[int]) -> int:
    chains = enumerate(types.walk(table_config.schema.columns), 1)
    return max((position for position, chain in chains if chain[-1].id in ids), default=0)


def _spelled(chain: Chain) -> str:
    return ".".join(quoted(column.name) for column in chain)
