"""Which tables the Arrow writer takes, and what their properties ask of it."""

import re
from dataclasses import dataclass

from catalog_store.formats.iceberg import properties
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.scan.specs import read_spec
from catalog_store.formats.iceberg.schemas import (
    chains_by_id,
    defaults_by_id,
    is_known_transform,
)
from catalog_store.model import types
from catalog_store.model.limits import MIB

_MAX_FIELDS = 1_100
_ANYTHING = r"(?s:.*)"
_SIZE = r"[1-9][0-9]{0,17}"
# The `write.*` properties that the writer honours, or that do not bear on it. Any other takes Spark's own writer.
_KNOWN = {
    r"write\.(merge|update|delete)\.(mode|isolation-level|distribution-mode)": _ANYTHING,
    r"write\.(distribution-mode|spark\..*|wap\.enabled|upsert\.enabled|summary\.partition-limit)": _ANYTHING,
    r"write\.metadata\.(delete-after-commit\.enabled|previous-versions-max|compression-codec)": _ANYTHING,
    r"write\.(data|metadata)\.path": _ANYTHING,
    r"write\.(delete\.)?format\.default": r"(?i:parquet)",
    r"write\.parquet\.compression-codec": r"(?i:zstd|snappy|gzip|uncompressed)",
    r"write\.(parquet\.row-group|target-file)-size-bytes": _SIZE,
}
_KNOWN_PATTERNS = [(re.compile(key), re.compile(value)) for key, value in _KNOWN.items()]


@dataclass(frozen=True, slots=True)
class WriteSettings:
    data_folder: str
    metadata_folder: str
    compression: str
    row_group_bytes: int
    file_bytes: int
    merges_manifests: bool
    merges_on_read: bool

    @classmethod
    def of(cls, metadata: TableMetadata) -> "WriteSettings":
        given = metadata.properties
        location = metadata.document["location"].rstrip("/")
        codec = given.get("write.parquet.compression-codec", "zstd").lower()
        return cls(
            data_folder=given.get("write.data.path", f"{location}/data").rstrip("/"),
            metadata_folder=given.get("write.metadata.path", f"{location}/metadata").rstrip("/"),
            compression="none" if codec == "uncompressed" else codec,
            row_group_bytes=int(given.get("write.parquet.row-group-size-bytes", 128 * MIB)),
            file_bytes=int(given.get("write.target-file-size-bytes", 512 * MIB)),
            merges_manifests=properties.is_true(given, "commit.manifest-merge.enabled", default=True),
            merges_on_read=given.get(properties.MERGE_MODE, "").lower() == properties.MERGE_ON_READ,
        )


def takes_arrow_writes(metadata: TableMetadata) -> bool:
    """Format v1 has no delete files, and v3 asks for deletion vectors and row lineage."""
    if metadata.format_version != 2 or metadata.document.get("encryption-keys"):
        return False
    chains = chains_by_id(metadata.schema().columns)
    if len(chains) > _MAX_FIELDS or not all(_is_writable(chain[-1].type) for chain in chains.values()):
        return False
    defaults = defaults_by_id(metadata.schemas[metadata.document["current-schema-id"]])
    if any("initial-default" in default for default in defaults.values()):
        return False
    written = (item for item in metadata.properties.items() if item[0].startswith("write."))
    return all(_is_known(*item) for item in written) and _has_known_layout(metadata)


def _is_writable(data_type: types.DataType) -> bool:
    if isinstance(data_type, types.Primitive):
        return data_type in types.PRIMITIVES and data_type not in (types.VARIANT, *types.TICKS)
    return data_type != types.StructType(())


def _is_known(key: str, value: str) -> bool:
    return any(name.fullmatch(key) and values.fullmatch(value) for name, values in _KNOWN_PATTERNS)


def _has_known_layout(metadata: TableMetadata) -> bool:
    order = metadata.sort_orders[metadata.document["default-sort-order-id"]]
    if not all(is_known_transform(field["transform"]) for field in order):
        return False
    # Delete files are written in the older specs too.
    fields = (field for spec_id in metadata.specs for field in read_spec(metadata, spec_id, named_in=""))
    return all(field.transform.name != "unknown" for field in fields)
