"""A table's next configuration: for a new table, new columns, new properties or a rollback."""

import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

from catalog_store.formats.delta import features, properties
from catalog_store.formats.delta.configuration import (
    DESCENDING,
    GENERATED,
    GENERATION,
    KEY_POSITION,
    SORT_POSITION,
    SOURCE,
    TRANSFORM,
    TableConfiguration,
    generation,
)
from catalog_store.formats.delta.defaults import CURRENT_DEFAULT
from catalog_store.formats.delta.schemas import MAPPING_ID, Json, Schema, SchemaWriter
from catalog_store.formats.delta.statistics import indexing
from catalog_store.formats.iceberg.properties import ensure_safe
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.evolution import Evolution, is_promotion
from catalog_store.model.partitioning import IDENTITY, PartitionField
from catalog_store.model.tables import TableDefinition
from catalog_store.model.types import Column

# Any other name needs column mapping, without which it would be a name in Parquet too.
_PLAIN_NAME = re.compile(r"\w+")
FEED_COLUMNS = ("_change_type", "_commit_version", "_commit_timestamp")
_IDENTITY_STEP = "delta.identity.step"
_HIGH_WATER_MARK = "delta.identity.highWaterMark"
_TYPE_FEATURES = {types.TIMESTAMP: "timestampNtz", types.VARIANT: "variantType"}


def for_new_table(definition: TableDefinition, *, now_ms: int) -> TableConfiguration:
    properties.ensure_settable(definition.properties)
    _ensure_partitionable(definition)
    marks: dict[str, Json] = {name: {KEY_POSITION: n} for n, name in enumerate(definition.primary_key)}
    for position, order in enumerate(definition.sort_by):
        if order.source.transform != IDENTITY:
            raise InvalidInputError(
                f"Delta sorts by columns only, not by {order.source}.", field=f"sort_by[{position}]"
            )
        marks.setdefault(order.source.column, {}).update(
            {SORT_POSITION: position, DESCENDING: order.descending}
        )
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "partitionColumns": [],
        "configuration": {properties.CHANGE_FEED: "true", **definition.properties},
        "createdTime": now_ms,
    }
    plain = _written(TableConfiguration(metadata, features.OLDEST), Schema(), definition.columns, marks)

    columns = list(plain.columns)
    names = []
    marks = {}
    physical = {column.name: plain.schema.fields[column.id].physical[0] for column in columns}
    for field in definition.partition_by:
        name = field.column
        if field.transform != IDENTITY:
            name += f"_{field.transform.name}"
            while any(column.name.casefold() == name.casefold() for column in columns):
                name += "_"
            columns.append(Column(name, GENERATED[field.transform.name][0]))
            marks[name] = {
                TRANSFORM: field.transform.name,
                SOURCE: physical[field.column],
                GENERATION: generation(field),
            }
        names.append(name)
    return _written(_changed(plain, partitionColumns=names), plain.schema, columns, marks)


def with_columns(
    old: TableConfiguration, evolution: Evolution, *, rewritten: bool = False
) -> TableConfiguration:
    """Columns are known by their ids. `rewritten` says that no file of the old types will remain."""
    columns = evolution.columns
    after = {chain[-1].id: chain[-1] for chain in types.walk(columns)}
    before = [chain[-1] for chain in types.walk(old.columns)]
    renames_or_drops = any(c.id not in after or after[c.id].name != c.name for c in before)
    if renames_or_drops or any(retyped(old, columns)):
        old.ensure_no_rules("rename, retype or drop its columns")
    _ensure_defaults_still_fit(old, columns)
    marks: dict[str, Json] = {}
    if (key := evolution.primary_key) is not None:
        marks = {c.name: {KEY_POSITION: key.index(c.name) if c.name in key else None} for c in columns}
    names = []
    hidden = []
    for partition in old.partitions:
        column = partition.field.column
        if partition.hidden:
            source = next(c for c in old.columns if c.name == partition.source.column)
            renamed = replace(partition.source, column=after[source.id].name)
            marks[column.name] = {GENERATION: generation(renamed)}
            hidden.append(column)
            if any(other.name.casefold() == column.name.casefold() for other in columns):
                raise InvalidInputError(
                    f"{column.name} is the column in which Delta keeps {partition.source}.", field=column.name
                )
        names.append(after.get(column.id, column).name)
    if len(names) - len(hidden) >= len(columns):
        raise InvalidInputError("A Delta table needs a column that it is not partitioned by.", field="drop")
    mapping = {properties.MAPPING_MODE: "name"} if renames_or_drops and not old.mapped else {}
    configuration = {**old.properties, **mapping, **indexing.renamed_statistics_columns(old, columns)}
    base = _changed(old, partitionColumns=names, configuration=configuration)
    # Each column stays in its place, since Delta's readers take a move for a change of schema.
    places = {column.id: place for place, column in enumerate(old.schema.columns)}
    ordered = sorted([*columns, *hidden], key=lambda column: places.get(column.id, len(places)))
    return _written(base, old.schema, ordered, marks, records_widening=not rewritten)


def retyped(old: TableConfiguration, columns: Sequence[Column]) -> list[tuple[Column, ...]]:
    """Those of the columns whose type is not the one that they had."""
    return [
        chain
        for chain in types.walk(columns)
        if (field := old.schema.fields.get(chain[-1].id))
        and not types.is_nested(chain[-1].type)
        and field.column.type != chain[-1].type
    ]


def needs_rewrite(old: TableConfiguration, columns: Sequence[Column]) -> bool:
    """Few readers know Delta's type widening, so it is used only where the table asks for it."""
    widens = properties.is_on(old.properties, properties.TYPE_WIDENING)
    return any(
        not (widens and is_promotion(old.schema.fields[chain[-1].id].column.type, chain[-1].type))
        for chain in retyped(old, columns)
    )


def with_properties(old: TableConfiguration, changes: Mapping[str, str | None]) -> TableConfiguration:
    properties.ensure_settable(changes)
    if old.mapped and properties.MAPPING_MODE in changes:
        changes = {key: value for key, value in changes.items() if key != properties.MAPPING_MODE}
    merged = {key: value for key, value in {**old.properties, **changes}.items() if value is not None}
    ensure_safe({key: "" for key in merged if key in changes or not key.startswith("delta.")})
    if merged == old.properties:
        return old
    return _written(_changed(old, configuration=merged), old.schema, old.schema.columns, {})


def rolled_back(current: TableConfiguration, target: TableConfiguration) -> TableConfiguration:
    """Return the target's columns, partitions and constraints, with today's other properties.

    Today's constraints were never checked against the target's rows. The protocol regains any feature that was
    dropped since, which the target's files may need.
    """
    target.ensure_writable()
    protocol = features.with_features(current.protocol, features.supported(target.protocol))
    same_columns = all(
        current.metadata[key] == target.metadata[key] for key in ("schemaString", "partitionColumns")
    )
    restored = (properties.CONSTRAINTS, *([] if same_columns else [properties.STATISTICS_COLUMNS]))
    configuration = {key: value for key, value in current.properties.items() if not key.startswith(restored)}
    configuration |= {key: value for key, value in target.properties.items() if key.startswith(restored)}
    if target.mapped and not current.mapped:
        configuration |= {k: v for k, v in target.properties.items() if k.startswith("delta.columnMapping.")}
    changes = {"partitionColumns": target.metadata["partitionColumns"], "configuration": configuration}
    base = TableConfiguration(current.metadata | changes, protocol)
    if same_columns:
        return base
    return _written(base, target.schema, target.schema.columns, _high_water_marks(current, target))


def _high_water_marks(current: TableConfiguration, target: TableConfiguration) -> dict[str, Json]:
    """Marks that keep each identity column from handing out a value for the second time."""
    marks = {}
    for column in target.columns:
        fields = (source.schema.fields.get(column.id) for source in (current, target))
        reached = [field.metadata.get(_HIGH_WATER_MARK) for field in fields if field]
        numbers = [mark for mark in reached if isinstance(mark, int)]
        step = target.schema.fields[column.id].metadata.get(_IDENTITY_STEP)
        if numbers and isinstance(step, int):
            marks[column.name] = {_HIGH_WATER_MARK: max(numbers) if step > 0 else min(numbers)}
    return marks


def _ensure_defaults_still_fit(old: TableConfiguration, columns: Sequence[Column]) -> None:
    for chain in retyped(old, columns):
        field = old.schema.fields[chain[-1].id]
        has_default = any(CURRENT_DEFAULT in old.schema.fields[column.id].metadata for column in chain)
        if has_default and not is_promotion(field.column.type, chain[-1].type):
            name = types.dotted(chain)
            raise InvalidInputError(
                f"{name} has a default, which may not fit {chain[-1].type}: "
                "first drop the default with your own Delta engine.",
                field=name,
            )


def _changed(old: TableConfiguration, **metadata: object) -> TableConfiguration:
    return TableConfiguration({**old.metadata, **metadata}, old.protocol)


def _written(
    base: TableConfiguration,
    old: Schema,
    columns: Sequence[Column],
    marks: Mapping[str, Json],
    *,
    records_widening: bool = False,
) -> TableConfiguration:
    """`base` with these columns, and with the column mapping and protocol that they need."""
    chains = list(types.walk(columns))
    configuration = dict(base.properties)
    if not base.mapped and any(
        chain[-1].id not in old.fields and not _PLAIN_NAME.fullmatch(chain[-1].name) for chain in chains
    ):
        configuration[properties.MAPPING_MODE] = "name"
    mapped = base.mapped or configuration.get(properties.MAPPING_MODE) == "name"
    taken = [field.metadata.get(MAPPING_ID) for field in old.fields.values()]
    highest = max((number for number in taken if isinstance(number, int)), default=0)
    numbers = count(max(highest, properties.number(configuration, properties.MAX_COLUMN_ID, 0)) + 1)
    text = SchemaWriter(old, numbers if mapped else None, marks, records_widening).write(columns)
    wanted = {feature for key, feature in properties.SWITCHES.items() if properties.is_on(configuration, key)}
    wanted |= {name for kind, name in _TYPE_FEATURES.items() if any(c[-1].type == kind for c in chains)}
    if any(not chain[-1].nullable and types.is_outside_collections(chain) for chain in chains):
        # To Spark a required column is an invariant, and it opens no table that uses a feature unlisted.
        wanted.add("invariants")
    if mapped:
        configuration[properties.MAX_COLUMN_ID] = str(next(numbers) - 1)
        wanted.add("columnMapping")
    if any(GENERATION in mark for mark in marks.values()):
        wanted.add("generatedColumns")
    for column in columns if "changeDataFeed" in wanted else ():
        if column.name.casefold() in FEED_COLUMNS:
            raise InvalidInputError(
                f"Delta's change data feed reserves the name {column.name!r}.", field=column.name
            )
    metadata = {**base.metadata, "schemaString": text, "configuration": configuration}
    return TableConfiguration(metadata, features.with_features(base.protocol, wanted))


def _ensure_partitionable(definition: TableDefinition) -> None:
    top = {column.name: column for column in definition.columns}
    for index, field in enumerate(definition.partition_by):
        if field.transform != IDENTITY and field.transform.name not in GENERATED:
            problem = f"has no {field.transform.name} transform"
        elif field.column not in top:
            problem = "cannot partition by a struct's field"
        elif top[field.column].type == types.BINARY:
            problem = "cannot keep binary partition values unchanged"
        else:
            continue
        raise InvalidInputError(
            f"Delta {problem}: partition by a column, or its year, month, day or hour, or use an Iceberg table.",
            field=f"partition_by[{index}]",
        )
    if all(PartitionField(name) in definition.partition_by for name in top):
        raise InvalidInputError(
            "A Delta table needs a column that it is not partitioned by.", field="partition_by"
        )
