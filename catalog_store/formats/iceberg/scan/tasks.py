"""File scan tasks in the JSON of Iceberg's REST protocol."""

from collections.abc import Set

import pyarrow as pa

from catalog_store.formats.iceberg.scan import partition_encoding
from catalog_store.formats.iceberg.scan.deletes import ContentFile, DeleteIndex
from catalog_store.formats.iceberg.scan.expressions import Expression
from catalog_store.formats.iceberg.shapes import Json

_CONTENTS = ("data", "position-deletes", "equality-deletes")
_STATISTICS = {
    name: name.replace("_", "-")
    for name in (
        "column_sizes",
        "value_counts",
        "null_value_counts",
        "nan_value_counts",
        "lower_bounds",
        "upper_bounds",
    )
}
_COPIED = {
    name: name.replace("_", "-")
    for name in (
        "file_path",
        "file_size_in_bytes",
        "record_count",
        "split_offsets",
        "sort_order_id",
        "first_row_id",
        "equality_ids",
        "referenced_data_file",
        "content_offset",
        "content_size_in_bytes",
    )
}


class TaskWriter:
    def __init__(self, residual: Expression, stats_ids: Set[int], *, null_partitions: bool) -> None:
        self._residual = residual
        self._stats_ids = stats_ids
        self._null_partitions = null_partitions

    def needed(self, entries: pa.Table) -> pa.Table:
        """Statistics are most of an entry, and are seldom asked for."""
        return entries if self._stats_ids else entries.drop_columns(list(_STATISTICS))

    def write(self, data_files: list[ContentFile], deletes: DeleteIndex) -> Json:
        places: dict[ContentFile, int] = {}
        tasks = []
        for data in data_files:
            # Without a residual Java fails, and PyIceberg counts every row of the file as a match.
            task: Json = {"data-file": self._write_file(data), "residual-filter": self._residual}
            if applying := deletes.applying_to(data):
                task["delete-file-references"] = [places.setdefault(one, len(places)) for one in applying]
            tasks.append(task)
        return {"file-scan-tasks": tasks, "delete-files": [self._write_file(delete) for delete in places]}

    def _write_file(self, file: ContentFile) -> Json:
        entry = file.entry
        written = {key: entry[name] for name, key in _COPIED.items() if entry[name] is not None}
        written["spec-id"] = file.spec_id
        written["content"] = _CONTENTS[entry["content"]]
        written["file-format"] = entry["file_format"].lower()
        if self._null_partitions or None not in file.partition:
            written["partition"] = list(map(partition_encoding.for_iceberg, file.spec, file.partition))
        if entry["key_metadata"] is not None:
            written["key-metadata"] = entry["key_metadata"].hex().upper()
        for name, key in _STATISTICS.items():
            if wanted := {column: v for column, v in entry.get(name) or () if column in self._stats_ids}:
                values = [
                    value.hex().upper() if isinstance(value, bytes) else value for value in wanted.values()
                ]
                written[key] = {"keys": list(wanted), "values": values}
        return written
