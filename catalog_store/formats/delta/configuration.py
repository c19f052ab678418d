"""A table's `metaData` and `protocol` actions: all that is true of it besides its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from catalog_store.formats.delta import defaults, features, properties, widening
from catalog_store.formats.delta.schemas import Field, Json, Schema, read_schema
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.partitioning import PartitionField, SortField, Transform
from catalog_store.model.types import Column

# Delta has no keys, sort order or transforms, so columns carry them in their metadata, which follows a rename.
KEY_POSITION = "lakeward.key"
SORT_POSITION = "lakeward.sort"
DESCENDING = "lakeward.descending"
TRANSFORM = "lakeward.transform"
SOURCE = "lakeward.source"
GENERATION = "delta.generationExpression"
# The generated column behind each transform, in the forms that Delta's readers prune by.
GENERATED: dict[str, tuple[types.DataType, str]] = {
    "year": (types.INT32, "YEAR({})"),
    "month": (types.STRING, "DATE_FORMAT({}, 'yyyy-MM')"),
    "day": (types.DATE, "CAST({} AS DATE)"),
    "hour": (types.STRING, "DATE_FORMAT({}, 'yyyy-MM-dd-HH')"),
}
_RULES = {
    GENERATION: "generated column",
    "delta.invariants": "invariant on",
    "delta.identity.start": "identity column",
}


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def generation(source: PartitionField) -> str:
    return GENERATED[source.transform.name][1].format(quoted(source.column))


@dataclass(frozen=True, slots=True)
class Partition:
    """A partition column. One that holds a transform of another column is hidden."""

    field: Field
    source: PartitionField

    @property
    def hidden(self) -> bool:
        return self.source.column != self.field.column.name


@dataclass(frozen=True)
class TableConfiguration:
    metadata: Json
    protocol: Json

    @property
    def properties(self) -> Mapping[str, str]:
        return self.metadata.get("configuration") or {}

    @property
    def mapped(self) -> bool:
        """Whether column mapping is on. Its property counts only where the protocol has the feature."""
        return self._asks_for_mapping and "columnMapping" in (
            features.for_readers(self.protocol) | features.for_writers(self.protocol)
        )

    def is_active(self, switch: str) -> bool:
        """Whether the property is true, and the protocol has the feature that it needs."""
        feature = properties.SWITCHES[switch]
        return properties.is_on(self.properties, switch) and feature in features.supported(self.protocol)

    @cached_property
    def schema(self) -> Schema:
        """With the hidden columns."""
        return read_schema(self.metadata["schemaString"], self.mapped)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        hidden = {partition.field.column.id for partition in self.partitions if partition.hidden}
        return tuple(column for column in self.schema.columns if column.id not in hidden)

    @cached_property
    def partitions(self) -> tuple[Partition, ...]:
        top = {column.name: self.schema.fields[column.id] for column in self.schema.columns}
        found = []
        for name in self.metadata["partitionColumns"]:
            marks = top[name].metadata
            transform = Transform(str(marks.get(TRANSFORM)))
            source = next((f.column for f in top.values() if f.physical == (marks.get(SOURCE),)), None)
            if source and transform.name in GENERATED and transform.accepts(source.type):
                found.append(Partition(top[name], PartitionField(source.name, transform)))
            else:
                found.append(Partition(top[name], PartitionField(name)))
        return tuple(found)

    @cached_property
    def key(self) -> list[tuple[Column, ...]]:
        return self._marked(KEY_POSITION)

    @cached_property
    def sort_columns(self) -> list[tuple[tuple[Column, ...], bool]]:
        """Each with whether it sorts downwards."""
        return [
            (chain, bool(self.schema.fields[chain[-1].id].metadata.get(DESCENDING)))
            for chain in self._marked(SORT_POSITION)
        ]

    @property
    def sort_by(self) -> tuple[SortField, ...]:
        return tuple(
            SortField(PartitionField(types.dotted(chain)), down) for chain, down in self.sort_columns
        )

    def column_roles(self) -> dict[int, str]:
        """The columns that the sort order, the partitions or the key depend on, by id."""
        sources = {partition.source.column for partition in self.partitions}
        return (
            {chain[-1].id: "a sort column" for chain, _ in self.sort_columns}
            | {column.id: "a partition column" for column in self.columns if column.name in sources}
            | {chain[-1].id: "part of the primary key" for chain in self.key}
        )

    def ensure_readable(self) -> None:
        features.ensure_readable(self.protocol)
        widening.ensure_changes_readable(self.schema)

    def ensure_writable(self) -> None:
        features.ensure_writable(self.protocol)
        if self._asks_for_mapping and not self.mapped:
            # Writers disagree on such a table, and a later protocol would turn the mapping on.
            raise InvalidInputError(
                f"This Delta table sets {properties.MAPPING_MODE}, but its protocol has no column mapping, "
                "so Lakeward reads it but cannot change it."
            )

    def ensure_takes_values(self) -> None:
        """Refuse to write values that could not be checked, or that would not be stored as they are."""
        self.ensure_no_rules("write its rows")
        for partition in self.partitions:
            if partition.field.column.type == types.BINARY:
                raise InvalidInputError(
                    f"Delta cannot keep the binary partition values of {partition.field.column.name} unchanged: "
                    "write its rows with your own Delta engine."
                )

    def ensure_takes_new_rows(self) -> None:
        """Like `ensure_takes_values`, for rows that may leave a column to its default."""
        self.ensure_takes_values()
        for column in self.columns:
            if defaults.needs_evaluation(column, self.schema.fields[column.id].metadata):
                raise InvalidInputError(
                    f"Lakeward runs none of a table's own SQL, and the default of {column.name} is not a constant "
                    "that it can read: add rows with your own Delta engine."
                )

    def ensure_no_rules(self, refused: str) -> None:
        """Constraints and generated columns are a tenant's SQL, which the shared Spark does not run."""
        rules = [
            f"constraint {key.removeprefix(properties.CONSTRAINTS)}"
            for key in self.properties
            if key.startswith(properties.CONSTRAINTS)
        ]
        for chain in types.walk(self.columns):
            marks = self.schema.fields[chain[-1].id].metadata
            rules += [f"{words} {types.dotted(chain)}" for key, words in _RULES.items() if key in marks]
        if rules:
            raise InvalidInputError(
                f"Lakeward runs none of a table's own SQL, and this one has the {rules[0]}: "
                f"{refused} with your own Delta engine."
            )

    @property
    def _asks_for_mapping(self) -> bool:
        return self.properties.get(properties.MAPPING_MODE, "none").lower() != "none"

    def _marked(self, mark: str) -> list[tuple[Column, ...]]:
        places = [
            (position, chain)
            for chain in types.walk(self.columns)
            if isinstance(position := self.schema.fields[chain[-1].id].metadata.get(mark), int)
            and types.is_outside_collections(chain)
            and types.is_scalar(chain[-1].type)
        ]
        return [chain for _, chain in sorted(places, key=lambda place: place[0])]
