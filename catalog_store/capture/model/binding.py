"""Ties a mirror's columns to its source table's, and works out how they must change to follow."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
from msgspec import Struct, structs

from catalog_store.capture.model.events import Mode
from catalog_store.capture.model.shapes import Shape, ShapeColumn
from catalog_store.capture.model.tables import OWN_COLUMNS
from catalog_store.model import types
from catalog_store.model.evolution import Breakage, Evolution, is_promotion
from catalog_store.model.tables import SchemaVersion
from catalog_store.model.types import Column

BINDING_PROPERTY = "lakeward.capture.binding"


class BoundColumn(Struct, frozen=True, array_like=True):
    # Its id and name at the source. In the mirror it may have been given another name.
    id: int
    name: str
    # While the mirror's column has one of these types, it follows the source's. Any other is a user's choice.
    types: tuple[str, ...]
    # 0 until it has been looked up by name.
    field_id: int = 0


class Binding(Struct, frozen=True):
    source: str
    lineage: str
    version: int
    columns: tuple[BoundColumn, ...]
    follows_key: bool

    def as_property(self) -> dict[str, str]:
        return {BINDING_PROPERTY: msgspec.json.encode(self).decode()}


def read_binding(properties: Mapping[str, str]) -> Binding | None:
    try:
        return msgspec.json.decode(properties[BINDING_PROPERTY], type=Binding)
    except (KeyError, msgspec.DecodeError):
        return None


def new_columns(shape: Shape) -> list[Column]:
    """Return the columns of a new mirror."""
    columns = [replace(one.as_column(), nullable=one.id not in shape.key) for one in shape.columns]
    return [*columns, *OWN_COLUMNS[Mode.MIRROR]]


def first_binding(shape: Shape, primary_key: tuple[str, ...]) -> Binding:
    """Return the binding of a table that has none, whose columns are matched by name."""
    columns = tuple(BoundColumn(one.id, one.name, (_type_of(one),)) for one in shape.columns)
    follows_key = set(primary_key) == set(shape.key_names())
    return Binding(shape.source, shape.lineage, shape.version, columns, follows_key)


def binding_of_new(shape: Shape) -> Binding:
    """Iceberg numbers a new table's columns in order. In another format they are looked up by name."""
    binding = first_binding(shape, shape.key_names())
    columns = (structs.replace(bound, field_id=place) for place, bound in enumerate(binding.columns, start=1))
    return structs.replace(binding, columns=tuple(columns))


def in_lineage(binding: Binding, shape: Shape) -> Binding:
    """Carry a binding over to a source table that has been made again, whose columns match by name."""
    if binding.lineage == shape.lineage:
        return binding
    ids = {column.name: column.id for column in shape.columns}
    # Those that are gone get ids which no column has, and so are dropped.
    columns = (
        structs.replace(bound, id=ids.get(bound.name, -place))
        for place, bound in enumerate(binding.columns, start=1)
    )
    return structs.replace(binding, lineage=shape.lineage, version=shape.version, columns=tuple(columns))


def bound_columns(binding: Binding, schema: SchemaVersion) -> dict[int, Column]:
    """Return the mirror's columns by their ids at the source. One that the mirror has lost is left out."""
    by_field = {column.id: column for column in schema.columns}
    found = {bound.id: by_field[bound.field_id] for bound in binding.columns if bound.field_id in by_field}
    taken = {column.id for column in found.values()}
    # A migration gives a column a new field id under its old name.
    free = {column.name.casefold(): column for column in schema.columns if column.id not in taken}
    for bound in binding.columns:
        if bound.id not in found and bound.name.casefold() in free:
            found[bound.id] = free[bound.name.casefold()]
    return found


def with_field_ids(binding: Binding, schema: SchemaVersion) -> Binding:
    found = bound_columns(binding, schema)
    columns = (
        structs.replace(bound, field_id=found[bound.id].id if bound.id in found else 0)
        for bound in binding.columns
    )
    return structs.replace(binding, columns=tuple(columns))


def has_lost_columns(binding: Binding, schema: SchemaVersion, shape: Shape) -> bool:
    """Whether a column of the source's has been dropped from the mirror, so that only a copy can fill it."""
    wanted = {column.id for column in shape.columns} & {bound.id for bound in binding.columns}
    return not wanted <= bound_columns(binding, schema).keys()


def follow_columns(binding: Binding, schema: SchemaVersion, shape: Shape) -> Evolution | None:
    """Return the renames, drops and additions that the shape asks for, none of which rewrites a file."""
    found = bound_columns(binding, schema)
    wanted = {column.id: column for column in shape.columns}
    dropped = {column.id for source_id, column in found.items() if source_id not in wanted}
    renamed = {
        found[bound.id].id: wanted[bound.id].name
        for bound in binding.columns
        if bound.id in found and bound.id in wanted and wanted[bound.id].name != bound.name
    }
    columns = [replace(c, name=renamed.get(c.id, c.name)) for c in schema.columns if c.id not in dropped]
    taken = {column.id for column in found.values()}
    free = {column.name.casefold() for column in columns if column.id not in taken}
    columns += [c.as_column() for c in shape.columns if c.id not in found and c.name.casefold() not in free]
    if tuple(columns) == schema.columns:
        return None
    loses_key = any(column.id in dropped and column.name in schema.primary_key for column in schema.columns)
    return Evolution(tuple(columns), dropped=dropped, primary_key=() if loses_key else None)


def rebound(binding: Binding, schema: SchemaVersion, shape: Shape, *, retyping: bool) -> Binding:
    """Return the binding once `follow_columns` has been carried out. With `retyping`, `follow_types` is next."""
    found = bound_columns(binding, schema)
    earlier = {bound.id: bound for bound in binding.columns}
    columns = []
    for one in shape.columns:
        if one.id not in found or one.id not in earlier:
            columns.append(BoundColumn(one.id, one.name, (_type_of(one),)))
            continue
        present = found[one.id]
        followed = earlier[one.id].types
        if retyping:
            kept = [str(present.type)] if str(present.type) in followed else []
            followed = tuple(dict.fromkeys([*kept, _type_of(one)]))
        columns.append(BoundColumn(one.id, one.name, followed, present.id))
    return structs.replace(binding, version=shape.version, columns=tuple(columns))


def has_unsound_key(binding: Binding, schema: SchemaVersion, shape: Shape) -> bool:
    """Whether a user has given the mirror a primary key under which it could not tell the source's rows apart."""
    if binding.follows_key or not schema.primary_key:
        return False
    names = {source_id: column.name for source_id, column in bound_columns(binding, schema).items()}
    differing = {names[column_id] for column_id in shape.key} ^ set(schema.primary_key)
    return not shape.key or not differing <= {names.get(shape.tenant_column or 0)}


def follow_types(binding: Binding, schema: SchemaVersion, shape: Shape) -> Evolution | None:
    """Return the changes of type and key that the shape asks for. All rows are replaced along with them."""
    found = bound_columns(binding, schema)
    followed = {bound.id: bound.types for bound in binding.columns}
    key = tuple(found[column_id].name for column_id in shape.key)
    changes_key = binding.follows_key and set(key) != set(schema.primary_key)
    evolution = Evolution(primary_key=key if changes_key else None)
    changed = {}
    for one in shape.columns:
        column = present = found[one.id]
        declared = one.as_column().type
        if str(present.type) in followed[one.id] and str(present.type) != str(declared):
            column = _retyped(present, declared, evolution)
        if changes_key and (one.id in shape.key or present.name in schema.primary_key):
            column = replace(column, nullable=one.id not in shape.key)
            if present.nullable and not column.nullable:
                evolution.required.add(present.id)
        changed[present.id] = column
    evolution.columns = tuple(changed.get(column.id, column) for column in schema.columns)
    if evolution.columns == schema.columns and not changes_key:
        return None
    if evolution.primary_key is None:
        # A key column that is retyped may get a new field id.
        evolution.primary_key = schema.primary_key
    evolution.breaking.append(Breakage(shape.source, "its table has changed"))
    return evolution


def _retyped(column: Column, declared: types.DataType, evolution: Evolution) -> Column:
    if types.is_nested(column.type) or types.is_nested(declared):
        evolution.dropped.add(column.id)
        return replace(column, type=declared, id=0)
    if not is_promotion(column.type, declared):
        evolution.retyped[column.id] = declared
    return replace(column, type=declared)


def _type_of(column: ShapeColumn) -> str:
    return str(column.as_column().type)
