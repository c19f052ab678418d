"""Which earlier metadata files a table keeps."""

from catalog_store.formats.iceberg import properties
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.model.limits import MIB

_VERSIONS_MAX = "write.metadata.previous-versions-max"
_DELETE_AFTER_COMMIT = "write.metadata.delete-after-commit.enabled"
_DEFAULT_FILES = 100
# Each file repeats the table's whole history, so a hundred of a table with 10,000 snapshots would take 800 MB.
_BUDGET_BYTES = 16 * MIB
_FEWEST_FILES = 5


def files_kept(document: Json) -> int:
    """Return how many earlier files the table's properties keep in its log."""
    return max(1, properties.integer(document["properties"], _VERSIONS_MAX, _DEFAULT_FILES))


def deletes_after_commit(document: Json) -> bool:
    return properties.is_true(document["properties"], _DELETE_AFTER_COMMIT, default=False)


def with_previous_file(document: Json, base: Json, base_file: str) -> tuple[Json, list[str]]:
    """Log the file that is being replaced. Also returns the files that are now to be deleted."""
    log = [*document["metadata-log"], {"timestamp-ms": base["last-updated-ms"], "metadata-file": base_file}]
    shortened, dropped = keeping({**document, "metadata-log": log}, files_kept(document))
    return shortened, dropped if deletes_after_commit(document) else []


def keeping(document: Json, count: int) -> tuple[Json, list[str]]:
    """Return the document with only its last `count` files in the log, and the files that have left it."""
    log = document["metadata-log"]
    return {**document, "metadata-log": log[-count:]}, [entry["metadata-file"] for entry in log[:-count]]


def files_within_budget(document: Json, file_bytes: int) -> int | None:
    """Return how many files to keep, if the log holds too many of this size and the properties leave that open."""
    table_properties = document["properties"]
    if _VERSIONS_MAX in table_properties or _DELETE_AFTER_COMMIT in table_properties:
        return None
    if not properties.is_true(table_properties, "gc.enabled", default=True):
        return None
    count = max(_FEWEST_FILES, _BUDGET_BYTES // file_bytes)
    return count if len(document["metadata-log"]) > count else None
