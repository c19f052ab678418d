"""What Spark is shown in place of the types and transforms that Iceberg's Spark runtime refuses.

A `time` or nanosecond timestamp is a long, and a geometry is bytes, since files hold the same values for both. A
property names the true types for `engine/spark/StandIns.java`, which keeps them in the files that Spark writes.
A transform that Spark cannot work out is `void`, which allows reading alone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.schemas import defaults_by_id, is_known_transform, write_schema
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.model import ticks, types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.types import Column, DataType

_TRUE_TYPES = "lakeward.stand-ins"
# The plug-in serves only Parquet's row reader and writer.
_PROPERTIES = {"read.parquet.vectorization.enabled": "false", "write.format.default": "parquet"}
# Added to a partition field's id, so that Java finds no value for it in a manifest.
_UNUSED_IDS = 1_000_000_000


class StandIns:
    def __init__(self, metadata: TableMetadata) -> None:
        self._metadata = metadata
        every_column = [column for one in metadata.schemas for column in metadata.schema(one).columns]
        self._true_types = _replaced_fields(every_column)
        specs = metadata.specs.values()
        self._voided = [field["transform"] for spec in specs for field in spec if self._is_voided(field)]

    def applied_to(self, document: Json) -> Json:
        """Return a document with this table's schemas and specs as Spark can open it."""
        properties = dict(document["properties"])
        if self._true_types:
            listed = "\n".join(f"{field_id}={kind}" for field_id, kind in self._true_types.items())
            properties |= {**_PROPERTIES, _TRUE_TYPES: listed}
        orders = [
            order
            | {"fields": [f | {"transform": "void"} if self._is_voided(f) else f for f in order["fields"]]}
            for order in document["sort-orders"]
        ]
        document = document | {"properties": properties, "sort-orders": orders}
        if self._true_types or self._voided:
            document["schemas"] = list(map(self._schema, document["schemas"]))
            document["partition-specs"] = list(map(self.spec, self._metadata.specs))
            # Format v1 repeats both, and Java reads the lists.
            document = {
                key: value for key, value in document.items() if key not in ("schema", "partition-spec")
            }
        return document

    def spec(self, spec_id: int) -> Json:
        fields = [
            field | {"transform": "void", "field-id": _UNUSED_IDS + field["field-id"]}
            if self._is_voided(field)
            else field
            for field in self._metadata.specs[spec_id]
        ]
        return {"spec-id": spec_id, "fields": fields}

    def partition_value(self, field: Json, value: object) -> object:
        """From the JSON that a scan task has for the true field."""
        if self._is_voided(field):
            return None
        true_type = self._true_types.get(field["source-id"])
        return ticks.from_iso(value, true_type) if true_type and isinstance(value, str) else value

    def ensure_writable(self) -> None:
        """Even a manifest that Java only copies would lose its partitions' values."""
        fields = (field for spec in self._metadata.specs.values() for field in spec)
        # A manifest would have such a partition as a long, on which DuckDB aborts.
        has_raw_ticks = any(
            f["transform"] == "identity" and f["source-id"] in self._true_types for f in fields
        )
        if self._voided or has_raw_ticks:
            raise self._refusal("It can be read here, and changed only by an engine that can.")

    def ensure_readable(self, snapshot_id: int | None) -> None:
        """An equality delete would reach the rows of other partitions too."""
        if self._voided and snapshot_id is not None:
            summary = self._metadata.snapshots[snapshot_id].get("summary", {})
            if summary.get("total-equality-deletes", "0") != "0":
                raise self._refusal("Its equality deletes need an engine that can.")

    def _refusal(self, consequence: str) -> InvalidInputError:
        by = self._voided[0] if self._voided else "a time of day or by nanoseconds"
        return InvalidInputError(f"Spark cannot work out the table's partitions by {by}. {consequence}")

    def _is_voided(self, field: Json) -> bool:
        if self._true_types.get(field["source-id"]) in types.NANO_TIMESTAMPS:
            return field["transform"] not in ("identity", "void")
        return not is_known_transform(field["transform"])

    def _schema(self, schema: Json) -> Json:
        columns = self._metadata.schema(schema["schema-id"]).columns
        defaults = defaults_by_id({**schema, "type": "struct"})
        for field_id, kind in _replaced_fields(columns).items():
            given = defaults.get(field_id, {})
            defaults[field_id] = {key: ticks.from_iso(text, kind) for key, text in given.items()}
        return schema | write_schema(list(map(_stood_in, columns)), (), defaults=defaults)


def _replaced_fields(columns: Sequence[Column]) -> Mapping[int, DataType]:
    return {chain[-1].id: chain[-1].type for chain in types.walk(columns) if _stand_in(chain[-1].type)}


def _stand_in(data_type: DataType) -> DataType | None:
    if data_type in types.TICKS:
        return types.INT64
    return (
        types.BINARY if isinstance(data_type, types.Primitive) and data_type.name.startswith("geo") else None
    )


def _stood_in(column: Column) -> Column:
    members = list(map(_stood_in, types.children(column.type)))
    return replace(column, type=_stand_in(column.type) or types.with_children(column.type, members))
