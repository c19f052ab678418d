"""Applies a commit's updates to a table's metadata. Pure: the time is an argument."""

import secrets
import uuid
from collections.abc import Sequence
from itertools import dropwhile

from catalog_store.formats.iceberg import metadata_log, snapshot_list
from catalog_store.formats.iceberg.commit import checks
from catalog_store.formats.iceberg.commit.builder import MetadataBuilder
from catalog_store.formats.iceberg.commit.updates import FIRST_PARTITION_FIELD_ID, TABLE_UPDATES
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.schemas import chains_by_id
from catalog_store.formats.iceberg.shapes import Json, required
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.limits import MAX_COLUMNS
from catalog_store.model.tables import MAIN

DEFAULT_FORMAT_VERSION = 2
# Keys of our own in the document, which engines pass over.
# The schema, spec and sort order that were current up to each change of any, for rollbacks and restores.
LAYOUT_LOG = "lakeward-layout-log"
# The ids of columns that a migration retyped or made required: see `guards.ensure_migrations_hold`.
GUARDED_IDS = "lakeward-migrated-field-ids"
# Set once a table has had commits in format v1 and is in a later one, and kept when those expire: see `ordinal`.
UPGRADED = "lakeward-upgraded-from-v1"
_LAYOUT = ("current-schema-id", "default-spec-id", "default-sort-order-id", "partition-specs")


def blank_table(format_version: int) -> Json:
    return {
        "format-version": checks.ensure_format_version(format_version),
        "table-uuid": str(uuid.uuid4()),
        "location": None,
        "last-sequence-number": 0,
        "last-updated-ms": 0,
        "last-column-id": 0,
        "current-schema-id": None,
        "schemas": [],
        "default-spec-id": None,
        "partition-specs": [],
        "last-partition-id": FIRST_PARTITION_FIELD_ID - 1,
        "default-sort-order-id": None,
        "sort-orders": [],
        "properties": {},
        "refs": {},
        "snapshots": [],
        "statistics": [],
        "partition-statistics": [],
        "snapshot-log": [],
        "metadata-log": [],
    }


def build_table(
    updates: Sequence[Json], *, default_location: str, now_ms: int, max_columns: int = MAX_COLUMNS
) -> Json:
    """A new table, from nothing but its updates."""
    upgrades = (update for update in updates if update.get("action") == "upgrade-format-version")
    first = next(upgrades, {"format-version": DEFAULT_FORMAT_VERSION})
    base = {**blank_table(required(first, "format-version", int)), "location": default_location}
    builder = MetadataBuilder(dict(base), now_ms, creating=True, max_columns=max_columns)
    builder.apply(updates, TABLE_UPDATES)
    if builder.document["current-schema-id"] is None:
        raise InvalidInputError("A new table needs add-schema and set-current-schema.", field="updates")
    if builder.document["default-spec-id"] is None:
        builder.apply(_UNPARTITIONED, TABLE_UPDATES)
    if builder.document["default-sort-order-id"] is None:
        builder.apply(_UNSORTED, TABLE_UPDATES)
    return _finish(base, builder)


_UNPARTITIONED: list[Json] = [
    {"action": "add-spec", "spec": {"fields": []}},
    {"action": "set-default-spec", "spec-id": -1},
]
_UNSORTED: list[Json] = [
    {"action": "add-sort-order", "sort-order": {"fields": []}},
    {"action": "set-default-sort-order", "sort-order-id": -1},
]


def update_table(base: Json, updates: Sequence[Json], *, now_ms: int) -> Json:
    """Returns `base` itself when nothing changes."""
    builder = MetadataBuilder(dict(base), now_ms, creating=False)
    builder.apply(updates, TABLE_UPDATES)
    return base if builder.document == base else _finish(base, builder)


def snapshot_after(metadata: TableMetadata, parent: Json, *, now_ms: int) -> Json:
    """Return the ids and numbers of a new snapshot that adds no rows."""
    document = metadata.document
    snapshot = {
        "snapshot-id": secrets.randbelow(2**63 - 1) + 1,
        "parent-snapshot-id": parent["snapshot-id"],
        "timestamp-ms": now_ms,
    }
    if metadata.format_version > 1:
        snapshot["sequence-number"] = document["last-sequence-number"] + 1
    if metadata.format_version > 2:
        snapshot |= {"first-row-id": document["next-row-id"], "added-rows": 0}
    return snapshot


def metadata_folder(document: Json) -> str:
    return document["properties"].get("write.metadata.path", f"{document['location']}/metadata").rstrip("/")


def has_unnumbered_commits(document: Json) -> bool:
    """Return whether the table has, or is known to have had, snapshots from format v1."""
    return UPGRADED in document or not snapshot_list.all_have_sequence_numbers(document["snapshots"])


def added_snapshots(updates: Sequence[Json]) -> list[Json]:
    adding = (update for update in updates if update.get("action") == "add-snapshot")
    return [checks.checked_snapshot(required(update, "snapshot", dict)) for update in adding]


def holds_any(table: TableMetadata, snapshots: Sequence[Json]) -> bool:
    """A snapshot's id is random, so only the commit that added it can bring the very same one again."""
    return any(table.snapshots.get(snapshot["snapshot-id"]) == snapshot for snapshot in snapshots)


def shows_whole(table: TableMetadata, updates: Sequence[Json]) -> bool:
    """Whether every snapshot that the updates add is stored, and on the branches that they put it on."""
    added = {snapshot["snapshot-id"]: snapshot for snapshot in added_snapshots(updates)}
    refs = {}
    for update in updates:
        if update.get("action") == "set-snapshot-ref":
            refs[required(update, "ref-name", str)] = required(update, "snapshot-id", int)
    return all(holds_any(table, [snapshot]) for snapshot in added.values()) and all(
        snapshot_id in table.ancestors(table.refs.get(name, {}).get("snapshot-id"))
        for name, snapshot_id in refs.items()
        if snapshot_id in added
    )


def publish_draft(base: Json, draft: Json, *, now_ms: int) -> Json:
    """The draft's state, as if `base` had reached it in one commit made now."""
    builder = MetadataBuilder({**draft, "metadata-log": base["metadata-log"]}, now_ms, creating=False)
    return _finish(base, builder)


def ensure_layout_fits(document: Json) -> None:
    metadata = TableMetadata(document)
    columns = metadata.schema().columns
    checks.ensure_sources_fit(
        metadata.specs[document["default-spec-id"]], columns, "partition", metadata.format_version
    )
    checks.ensure_sources_fit(
        metadata.sort_orders[document["default-sort-order-id"]], columns, "sort", metadata.format_version
    )
    checks.ensure_no_name_clash([field for fields in metadata.specs.values() for field in fields], columns)


def set_derived_fields(document: Json) -> None:
    """The fields that repeat others, as each format version spells them."""
    metadata = TableMetadata(document)
    version = metadata.format_version
    current = metadata.current_snapshot_id
    document["current-snapshot-id"] = checks.NO_SNAPSHOT if current is None and version < 3 else current
    if version == 1:
        document["schema"] = metadata.schemas[document["current-schema-id"]]
        document["partition-spec"] = metadata.specs[document["default-spec-id"]]
    else:
        document.pop("schema", None)
        document.pop("partition-spec", None)
    if version >= 3:
        document.setdefault("next-row-id", 0)


def layout_of(document: Json) -> Json:
    """Return the current schema, spec and sort order, as an entry of the layout log has them."""
    return {
        "schema-id": document["current-schema-id"],
        "spec-id": document["default-spec-id"],
        "sort-order-id": document["default-sort-order-id"],
    }


def _finish(base: Json, builder: MetadataBuilder) -> Json:
    document = builder.document
    if any(document[key] != base[key] for key in _LAYOUT):
        ensure_layout_fits(document)
    _ensure_additions_fit(builder)
    document["last-updated-ms"] = max(builder.now_ms, base["last-updated-ms"])
    if base["snapshots"] and (ended := layout_of(base)) != layout_of(document):
        times = {"until-ms": base["last-updated-ms"], "replaced-ms": document["last-updated-ms"]}
        document[LAYOUT_LOG] = [*base.get(LAYOUT_LOG, ()), times | ended]
    if document["format-version"] > 1 and has_unnumbered_commits(base):
        document[UPGRADED] = True
    # It refuses a property that is no number.
    metadata_log.files_kept(document)
    document["snapshot-log"] = _snapshot_log(base, builder)
    set_derived_fields(document)
    return document


def _ensure_additions_fit(builder: MetadataBuilder) -> None:
    """Java binds every spec and order to the current schema as it loads a table, not only the defaults."""
    metadata = TableMetadata(builder.document)
    for collection, members, kind in (
        ("partition-specs", metadata.specs, "partition"),
        ("sort-orders", metadata.sort_orders, "sort"),
    ):
        for member_id in members.keys() & set(builder.added.get(collection, ())):
            columns = metadata.schema().columns
            known = chains_by_id(columns)
            checks.ensure_sources_fit(
                [f for f in members[member_id] if f["source-id"] in known],
                columns,
                kind,
                metadata.format_version,
            )


def _snapshot_log(base: Json, builder: MetadataBuilder) -> list[Json]:
    document = builder.document
    log = base["snapshot-log"]
    added = builder.added.get("snapshots", ())
    before, after = (version["refs"].get(MAIN, {}).get("snapshot-id") for version in (base, document))
    if after is not None and after != before:
        moment = document["last-updated-ms"]
        if after in added:
            written = TableMetadata(document).snapshots[after]["timestamp-ms"]
            # Java cannot load a log that runs backwards or ahead, so a writer's clock is held within bounds.
            moment = max(min(written, moment), log[-1]["timestamp-ms"] if log else 0)
        log = [*log, {"timestamp-ms": moment, "snapshot-id": after}]
    if len(document["snapshots"]) < len(base["snapshots"]) + len(added):
        # With a gap in the log, a time inside the gap would resolve to the wrong snapshot.
        kept = TableMetadata(document).snapshots
        removed = {*TableMetadata(base).snapshots, *added}.difference(kept)
        gaps = [index for index, entry in enumerate(log) if entry["snapshot-id"] in removed]
        log = log[gaps[-1] + 1 :] if gaps else log
        # An erasure leaves the entries of its snapshots, which serve only after one that can be read.
        log = list(dropwhile(lambda entry: entry["snapshot-id"] not in kept, log))
    return log
