"""Finds the column that pandas stores as metadata alone: a named index of evenly spaced integers."""

from contextlib import suppress
from dataclasses import dataclass

import orjson
import pyarrow as pa

from catalog_store.rows.names import folded


@dataclass(frozen=True, slots=True)
class RangeIndex:
    name: str
    values: range

    def array(self, start: int, length: int) -> pa.Array:
        return pa.array(self.values[start : start + length], pa.int64())


def named_range_index(schema: pa.Schema) -> RangeIndex | None:
    with suppress(ValueError, LookupError, TypeError):
        (index,) = orjson.loads((schema.metadata or {})[b"pandas"])["index_columns"]
        name = index["name"]
        if (
            index["kind"] == "range"
            and isinstance(name, str)
            and folded(name) not in map(folded, schema.names)
        ):
            return RangeIndex(name, range(index["start"], index["stop"], index["step"]))
    return None
