"""Which rows count as the same, and which of them stays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from catalog_store.maintenance.model.compaction import bind_scalars
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.paths import ColumnPath
from catalog_store.model.tables import SchemaVersion

KEEPS = FIRST, LAST, LATEST, ANY = "first", "last", "latest", "any"


@dataclass(frozen=True, slots=True)
class Deduplication:
    key: Sequence[ColumnPath]
    keep: str
    order_by: ColumnPath | None


def bind_deduplication(request: Mapping[str, Any], schema: SchemaVersion) -> Deduplication:
    if not (names := request.get("primary_key") or schema.primary_key):
        raise InvalidInputError(
            "The table has no primary key, so name the key's columns.", field="primary_key"
        )
    order_by = request.get("order_by")
    keep = request.get("keep") or (LAST if order_by is None else LATEST)
    if keep != ANY and (keep == LATEST) != (order_by is not None):
        raise InvalidInputError('order_by and "keep": "latest" go together.', field="order_by")
    return Deduplication(
        bind_scalars(names, schema.columns, field="primary_key"),
        keep,
        None if order_by is None else bind_scalars([order_by], schema.columns, field="order_by")[0],
    )
