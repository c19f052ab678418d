"""A table's protocol: the features that its readers and writers must know."""

from collections.abc import Set

from catalog_store.formats.delta.schemas import Json
from catalog_store.model.errors import InvalidInputError

# Before protocols listed their features, each version added some.
_BY_WRITER_VERSION = {
    "appendOnly": 2,
    "invariants": 2,
    "checkConstraints": 3,
    "changeDataFeed": 4,
    "generatedColumns": 4,
    "columnMapping": 5,
    "identityColumns": 6,
}
_READABLE = frozenset(
    {
        "columnMapping",
        "deletionVectors",
        "timestampNtz",
        "typeWidening",
        "typeWidening-preview",
        "v2Checkpoint",
        "vacuumProtocolCheck",
        "variantType",
        "variantType-preview",
        "variantShredding",
        "variantShredding-preview",
    }
)
_WRITABLE = _READABLE.union(
    _BY_WRITER_VERSION, ("allowColumnDefaults", "clustering", "domainMetadata", "inCommitTimestamp")
)
_LISTING_READER = 3
_LISTING_WRITER = 7
OLDEST: Json = {"minReaderVersion": 1, "minWriterVersion": 2}


def for_readers(protocol: Json) -> set[str]:
    version = protocol["minReaderVersion"]
    if version > _LISTING_READER:
        return {f"reader version {version}"}
    return {"columnMapping"} if version == 2 else set(protocol.get("readerFeatures") or ())


def for_writers(protocol: Json) -> set[str]:
    version = protocol["minWriterVersion"]
    if version > _LISTING_WRITER:
        return {f"writer version {version}"}
    if version == _LISTING_WRITER:
        return set(protocol.get("writerFeatures") or ())
    return {feature for feature, since in _BY_WRITER_VERSION.items() if since <= version}


def ensure_readable(protocol: Json) -> None:
    if unknown := for_readers(protocol) - _READABLE:
        raise InvalidInputError(
            f"This Delta table needs {', '.join(sorted(unknown))}, which Lakeward cannot read."
        )


def ensure_writable(protocol: Json) -> None:
    ensure_readable(protocol)
    if unknown := for_writers(protocol) - _WRITABLE:
        raise InvalidInputError(
            f"This Delta table uses {', '.join(sorted(unknown))}, so Lakeward reads it but cannot change it."
        )


def supported(protocol: Json) -> set[str]:
    """Return the features that a writer may use. Writer version 5 alone does not allow column mapping."""
    return for_writers(protocol) - (_READABLE - for_readers(protocol))


def with_features(protocol: Json, wanted: Set[str]) -> Json:
    """Return the oldest protocol that has them too, so that the most clients can still use the table.

    Neither version ever falls, and no feature goes.
    """
    if wanted <= supported(protocol):
        return protocol
    reader = protocol["minReaderVersion"]
    writing = for_writers(protocol) | wanted
    if protocol["minWriterVersion"] < _LISTING_WRITER and writing <= _BY_WRITER_VERSION.keys():
        return {
            "minReaderVersion": max(reader, 2 if "columnMapping" in wanted else 1),
            "minWriterVersion": max(_BY_WRITER_VERSION[feature] for feature in writing),
        }
    every = writing | for_readers(protocol)
    listed = {"minWriterVersion": _LISTING_WRITER, "writerFeatures": sorted(every)}
    if reader < _LISTING_READER and every & _READABLE == for_readers(protocol):
        return {"minReaderVersion": reader, **listed}
    return {"minReaderVersion": _LISTING_READER, "readerFeatures": sorted(every & _READABLE), **listed}
