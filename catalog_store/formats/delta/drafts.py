"""The private log that Spark works on, in place of the table's own.

A table's log can name any path, class or SQL expression, and a writer can change it at any moment. A draft has
only what has been checked: the columns, a few switches, and files inside the table. And since Spark commits to the
draft alone, it is the catalog that decides whether the work shows.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any
from urllib.parse import unquote

import orjson

from catalog_store.formats.delta import features, properties, schemas
from catalog_store.formats.delta.actions import (
    Actions,
    FileKey,
    LoggedFile,
    file_key,
    locate,
    locate_vector,
    relative_path,
)
from catalog_store.formats.delta.configuration import GENERATION, TableConfiguration, generation, quoted
from catalog_store.formats.delta.log import entry_name
from catalog_store.formats.delta.schemas import Json
from catalog_store.formats.delta.statistics import draft_statistics, indexing
from catalog_store.model import types
from catalog_store.model.types import Column
from catalog_store.storage.confined import TableFiles

EMPTY_PARTITION_RULE = "partition_text_is_not_empty"
# In a partition column, Delta would store these as null, without a word.
NULL_PARTITION_TEXTS = ("", "__HIVE_DEFAULT_PARTITION__")
_FEATURES = {
    "changeDataFeed",
    "checkConstraints",
    "generatedColumns",
    "timestampNtz",
    "typeWidening",
    "variantType",
}
_TABLE_FEATURES = {"deletionVectors", "variantShredding", "variantShredding-preview"}


class Draft:
    def __init__(
        self,
        table: TableFiles,
        source: TableConfiguration,
        files: Iterable[LoggedFile],
        url: str,
        *,
        skip_by: Sequence[Column],
        clustering: Collection[int],
    ) -> None:
        """`url` is where Spark sees the table's folder, with the draft as its log.

        Spark gets the files' statistics for the columns `skip_by` alone, since each must be converted.
        `clustering` has the ids of the table's clustering columns, for which new files must have statistics.
        """
        self._table = table
        self._source = source
        self._url = url
        self._skip_by = skip_by
        self._clustering = clustering
        self._adds: list[Json] = []
        self._originals: dict[FileKey, LoggedFile] = {}
        for file in files:
            self._adds.append(add := self._checked(file))
            self._originals[file_key(add)] = file

    def log_files(self) -> dict[str, bytes]:
        """Version 0, and its checksum file, which saves Spark from replaying it."""
        metadata = self._metadata()
        protocol = self._protocol()
        checksum = {
            "tableSizeBytes": sum(add["size"] for add in self._adds),
            "numFiles": len(self._adds),
            "numMetadata": 1,
            "numProtocol": 1,
            "metadata": metadata,
            "protocol": protocol,
            "setTransactions": [],
            "domainMetadata": [],
            "allFiles": self._adds,
        }
        lines = [{"protocol": protocol}, {"metaData": metadata}, *({"add": add} for add in self._adds)]
        return {entry_name(0): b"\n".join(map(orjson.dumps, lines)), f"{0:020}.crc": orjson.dumps(checksum)}

    def translated(self, actions: Actions) -> Actions:
        """What Spark committed to the draft, with the files that were there described as the table's log has them."""
        gone = (file_key(action) for action in actions.removed)
        by_path = {key[0]: self._originals[key] for key in gone if key in self._originals}
        actions.added = [
            _with_new_vector(by_path[file.key[0]], file) if file.key[0] in by_path else file
            for file in actions.added
        ]
        actions.removed = [
            file.removal(now_ms=action["deletionTimestamp"], data_change=action["dataChange"])
            if (file := self._originals.get(file_key(action)))
            else action
            for action in actions.removed
        ]
        return actions

    def files_at(self, urls: Iterable[str]) -> list[LoggedFile]:
        """Return the files that Spark read from these URLs, as the table's log has them."""
        by_url: dict[str, list[LoggedFile]] = {}
        for (path, _), file in self._originals.items():
            by_url.setdefault(f"{self._url}/{path}", []).append(file)
        return [file for url in urls for file in by_url[unquote(url)]]

    def _checked(self, file: LoggedFile) -> Json:
        action = file.action
        add = {
            "path": relative_path(self._table, locate(self._table, action["path"])),
            "partitionValues": action["partitionValues"],
            "size": file.size,
            "modificationTime": written if isinstance(written := action.get("modificationTime"), int) else 0,
            "dataChange": True,
            "stats": draft_statistics.safe_to_skip_by(file, self._source.schema, self._skip_by),
        }
        if vector := action.get("deletionVector"):
            add["deletionVector"] = dict(vector)
            if (location := locate_vector(self._table, action)) is not None:
                add["deletionVector"] |= {
                    "storageType": "p",
                    "pathOrInlineDv": f"{self._url}/{relative_path(self._table, location)}",
                }
        return add

    def _protocol(self) -> Json:
        protocol = self._source.protocol
        kept = (features.for_readers(protocol) | features.for_writers(protocol)) & _TABLE_FEATURES
        if self._source.mapped:
            kept.add("columnMapping")
        return features.with_features(features.OLDEST, _FEATURES | kept)

    def _metadata(self) -> Json:
        source = self._source
        switches = (properties.CHANGE_FEED, properties.DELETION_VECTORS)
        configuration = {key: str(source.is_active(key)).lower() for key in switches}
        # Keeps partition values, which are users' text, out of paths.
        configuration["delta.randomizeFilePrefixes"] = "true"
        configuration[properties.INDEXED_COLUMNS] = str(
            indexing.indexed_column_count(source, self._clustering)
        )
        if source.mapped:
            by_id = source.properties[properties.MAPPING_MODE].lower() == "id"
            configuration[properties.MAPPING_MODE] = "id" if by_id else "name"
            configuration[properties.MAX_COLUMN_ID] = str(
                properties.number(source.properties, properties.MAX_COLUMN_ID, 0)
            )
        texts = [
            quoted(partition.field.column.name)
            for partition in source.partitions
            if partition.field.column.type == types.STRING and not partition.hidden
        ]
        if texts:
            listed = ", ".join(map(repr, NULL_PARTITION_TEXTS))
            configuration[properties.CONSTRAINTS + EMPTY_PARTITION_RULE] = " AND ".join(
                f"({name} IS NULL OR {name} NOT IN ({listed}))" for name in texts
            )
        return {
            "id": self._table.table_id,
            "format": {"provider": "parquet", "options": {}},
            "schemaString": orjson.dumps(spark_schema(source)).decode(),
            "partitionColumns": source.metadata["partitionColumns"],
            "configuration": configuration,
        }


def _with_new_vector(original: LoggedFile, rewritten: LoggedFile) -> LoggedFile:
    """The file keeps its path's spelling, its tags and its `clusteringProvider`, which the draft did not have."""
    changed = {key: rewritten.action[key] for key in ("deletionVector", "dataChange", "modificationTime")}
    statistics = draft_statistics.after_deleting_rows(original, rewritten)
    return LoggedFile.of({**original.action, **changed, "stats": statistics})


def spark_schema(source: TableConfiguration) -> Json:
    """Without the table's SQL. Nested fields take nulls, since Delta would refuse a null struct around them."""
    schema = _plain(orjson.loads(source.metadata["schemaString"]), top=True)
    generated = {p.field.column.name: generation(p.source) for p in source.partitions if p.hidden}
    for column in schema["fields"]:
        if column["name"] in generated:
            column["metadata"][GENERATION] = generated[column["name"]]
    return schema


def _plain(spelled: Any, *, top: bool = False) -> Any:
    if isinstance(spelled, str):
        return spelled
    if spelled["type"] == "array":
        return {"type": "array", "elementType": _plain(spelled["elementType"]), "containsNull": True}
    if spelled["type"] == "map":
        members = {key: _plain(spelled[key]) for key in ("keyType", "valueType")}
        return {"type": "map", **members, "valueContainsNull": True}
    fields = []
    for member in spelled["fields"]:
        marks = member.get("metadata") or {}
        kept = {key: marks[key] for key in (schemas.MAPPING_ID, schemas.PHYSICAL_NAME) if key in marks}
        if re.fullmatch(r"(var)?char\([0-9]{1,9}\)", str(marks.get(schemas.TEXT_LIMIT))):
            kept[schemas.TEXT_LIMIT] = marks[schemas.TEXT_LIMIT]
        nullable = bool(member["nullable"]) or not top
        fields.append(
            {"name": member["name"], "type": _plain(member["type"]), "nullable": nullable, "metadata": kept}
        )
    return {"type": "struct", "fields": fields}
