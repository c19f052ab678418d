"""Merges uploaded rows into a table by its primary key. A field that a row leaves out keeps its value."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.paths import resolve_path
from catalog_store.model.tables import SchemaVersion
from catalog_store.model.types import Column, StructType
from catalog_store.rows.omissions import FieldPath, field_path, mask_fields
from engine.formats.base import Merge, SparkTable
from engine.spark import sql

Chain = tuple[Column, ...]


@dataclass(frozen=True, slots=True)
class Upsert:
    """`rows` has the table's `columns` and, if any field is `omitted`, the column `mask`."""

    rows: DataFrame
    columns: Sequence[Column]
    key: Sequence[Chain]
    # The names of the columns that any row carried.
    given: Collection[str]
    mask: str
    # The place in the mask of each field that some row leaves out.
    omitted: Mapping[FieldPath, int]

    def check(self, table: SparkTable) -> None:
        """Refuse a repeated key, and a required field that neither a row nor the table has a value for."""
        self._ensure_unique()
        required = [
            chain
            for chain in mask_fields(self.columns)
            if not chain[-1].nullable and field_path(chain) in self.omitted
        ]
        if required:
            self._ensure_complete(table, required)

    def merge_into(self, table: SparkTable) -> None:
        target = table.qualifier()
        updates = {
            sql.name(column.name): self._updated((column,), target)
            for column in self.columns
            if column.name in self.given
        }
        inserts = {sql.name(column.name): f"s.{sql.name(column.name)}" for column in self.columns}
        table.merge(self.rows, Merge(self._same_key(target), updates, inserts))

    def _same_key(self, target: str) -> str:
        return " AND ".join(f"{target}.{path} = s.{path}" for path in map(sql.column, self.key))

    def _updated(self, chain: Chain, target: str) -> str:
        """Return the expression for a field's value in a row that exists."""
        old = f"{target}.{sql.column(chain)}"
        new = f"s.{sql.column(chain)}"
        value = new
        data_type = chain[-1].type
        if isinstance(data_type, StructType) and self._any_omitted(data_type.fields, chain):
            members = [(field.name, self._updated((*chain, field), target)) for field in data_type.fields]
            value = f"IF({new} IS NULL OR {old} IS NULL, {new}, {sql.struct(members)})"
        if (position := self.omitted.get(field_path(chain))) is None:
            return value
        return f"IF(substring(s.{sql.name(self.mask)}, {position + 1}, 1) = X'01', {old}, {value})"

    def _any_omitted(self, fields: Sequence[Column], parent: Chain) -> bool:
        return any(field_path(chain) in self.omitted for chain in types.walk(fields, parent))

    def _ensure_unique(self) -> None:
        keys = self.rows.selectExpr(*self._key_columns(""))
        repeated: Any = keys.groupBy(*keys.columns).count().where("count > 1").first()
        if repeated is not None:
            raise InvalidInputError(
                f"{repeated[-1]} rows have the key {self._shown(repeated)}, so which one to keep is unclear.",
                field=types.dotted(self.key[0]),
            )

    def _ensure_complete(self, table: SparkTable, required: Sequence[Chain]) -> None:
        existing = table.read(table.head()).alias("t")
        joined = self.rows.alias("s").join(existing, F.expr(self._same_key("t")), "left")
        cases = " ".join(f"WHEN {_has_no_value(chain)} THEN {index}" for index, chain in enumerate(required))
        missing = joined.selectExpr(*self._key_columns("s."), f"CASE {cases} END AS missing")
        row: Any = missing.where("missing IS NOT NULL").first()
        if row is not None:
            chain = required[row[-1]]
            raise InvalidInputError(
                f"The row with the key {self._shown(row)} leaves out {types.dotted(chain)!r}, which is "
                "required, and the table has no value to keep. Give one.",
                field=chain[0].name,
            )

    def _key_columns(self, prefix: str) -> list[str]:
        return [f"{prefix}{sql.column(chain)} AS k{index}" for index, chain in enumerate(self.key)]

    def _shown(self, values: Sequence[object]) -> str:
        pairs = zip(self.key, values, strict=False)
        return ", ".join(f"{types.dotted(chain)} = {str(value)[:100]}" for chain, value in pairs)


def key_chains(schema: SchemaVersion) -> list[Chain]:
    return [resolve_path(schema.columns, name, field="primary_key").chain for name in schema.primary_key]


def omitted_fields(
    carried: Sequence[Column], sources: Mapping[str, int], positions: Collection[int]
) -> dict[FieldPath, int]:
    """Map the fields at these positions in the mask to those positions, by the names that they have now."""
    renamed = {carried[index].name: name for name, index in sources.items()}
    paths = [field_path(chain) for chain in mask_fields(carried)]
    return {(renamed[paths[at][0]], *paths[at][1:]): at for at in positions if paths[at][0] in renamed}


def _has_no_value(chain: Chain) -> str:
    in_neither = f"s.{sql.column(chain)} IS NULL AND t.{sql.column(chain)} IS NULL"
    return f"{in_neither} AND s.{sql.column(chain[:-1])} IS NOT NULL" if chain[:-1] else in_neither
