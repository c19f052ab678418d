"""A typed view over an Iceberg table's metadata document."""

from functools import cached_property

from catalog_store.formats.iceberg.schemas import chains_by_id, read_columns
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.snapshot_list import SnapshotsById
from catalog_store.model import types
from catalog_store.model.tables import MAIN, SchemaVersion


class TableMetadata:
    """The document has passed our checks, so its lists and ids are all there. It is shared: never change it."""

    def __init__(self, document: Json) -> None:
        self.document = document
        self._schemas: dict[int, SchemaVersion] = {}

    @property
    def format_version(self) -> int:
        return self.document["format-version"]

    @property
    def properties(self) -> dict[str, str]:
        return self.document["properties"]

    @property
    def refs(self) -> dict[str, Json]:
        return self.document["refs"]

    @property
    def current_snapshot_id(self) -> int | None:
        return self.refs[MAIN]["snapshot-id"] if MAIN in self.refs else None

    @cached_property
    def snapshots(self) -> SnapshotsById:
        return SnapshotsById(self.document["snapshots"])

    @cached_property
    def schemas(self) -> dict[int, Json]:
        return {schema["schema-id"]: schema for schema in self.document["schemas"]}

    @cached_property
    def specs(self) -> dict[int, list[Json]]:
        """The fields of each partition spec."""
        return {spec["spec-id"]: spec["fields"] for spec in self.document["partition-specs"]}

    @cached_property
    def sort_orders(self) -> dict[int, list[Json]]:
        return {order["order-id"]: order["fields"] for order in self.document["sort-orders"]}

    def schema(self, schema_id: int | None = None) -> SchemaVersion:
        """The current schema when no id is given, or when that schema has been removed."""
        if schema_id is None or schema_id not in self.schemas:
            schema_id = int(self.document["current-schema-id"])
        if schema_id not in self._schemas:
            source = self.schemas[schema_id]
            columns = read_columns(source)
            chains = chains_by_id(columns)
            key = tuple(types.dotted(chains[key_id]) for key_id in source.get("identifier-field-ids") or ())
            self._schemas[schema_id] = SchemaVersion(schema_id, columns, key)
        return self._schemas[schema_id]

    def ancestors(self, snapshot_id: int | None) -> list[int]:
        """The snapshot and those of its ancestors that have not expired, newest first."""
        found: dict[int, None] = {}
        while snapshot_id is not None and snapshot_id in self.snapshots and snapshot_id not in found:
            found[snapshot_id] = None
            snapshot_id = self.snapshots[snapshot_id].get("parent-snapshot-id")
        return list(found)
