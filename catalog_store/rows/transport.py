"""The transport form: the Arrow types in which rows travel between the API and Spark."""

from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa

from catalog_store.model import limits, types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.type_parser import MAX_DECIMAL_PRECISION, parse_type
from catalog_store.model.types import Column, DataType, DecimalType, FixedType, ListType, MapType, StructType

_ArrowTypes = dict[DataType, pa.DataType]
_TYPE_KEY = b"lakeward.type"
_PRIMITIVES: _ArrowTypes = {
    types.BOOLEAN: pa.bool_(),
    types.INT32: pa.int32(),
    types.INT64: pa.int64(),
    types.FLOAT32: pa.float32(),
    types.FLOAT64: pa.float64(),
    types.STRING: pa.string(),
    types.BINARY: pa.binary(),
    types.UUID: pa.string(),
    types.DATE: pa.date32(),
    types.TIMESTAMP: pa.timestamp("us"),
    types.TIMESTAMPTZ: pa.timestamp("us", "UTC"),
    types.VARIANT: pa.string(),
    **dict.fromkeys(types.TICKS, pa.int64()),
}
# In the files and streams that others read, ticks have Arrow's own types.
PUBLISHED: _ArrowTypes = {
    **_PRIMITIVES,
    types.TIME: pa.time64("us"),
    types.TIMESTAMP_NS: pa.timestamp("ns"),
    types.TIMESTAMPTZ_NS: pa.timestamp("ns", "UTC"),
}

_COUNTERPARTS: dict[DataType, tuple[pa.DataType, ...]] = {
    types.BOOLEAN: (pa.bool_(), pa.bool8()),
    types.INT32: (pa.int8(), pa.int16(), pa.int32(), pa.uint8(), pa.uint16()),
    types.INT64: (pa.int64(), pa.uint32()),
    DecimalType(20, 0): (pa.uint64(),),
    types.FLOAT32: (pa.float16(), pa.float32()),
    types.FLOAT64: (pa.float64(),),
    types.STRING: (pa.string(), pa.large_string(), pa.string_view(), pa.null()),
    types.BINARY: (pa.binary(), pa.large_binary(), pa.binary_view()),
    types.UUID: (pa.uuid(),),
    types.DATE: (pa.date32(), pa.date64()),
    types.TIME: (pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")),
}


def arrow_schema(columns: Sequence[Column]) -> pa.Schema:
    return pa.schema(_field((column,), _PRIMITIVES) for column in columns)


def published_schema(columns: Sequence[Column]) -> pa.Schema:
    """Written as Parquet, it makes a valid Iceberg data file, since every field carries its id."""
    return pa.schema(_field((column,), PUBLISHED) for column in columns)


def arrow_type(column: Column) -> pa.DataType:
    return _type((column,), _PRIMITIVES)


def is_binary(data_type: DataType) -> bool:
    return data_type == types.BINARY or isinstance(data_type, FixedType)


def is_list(source: pa.DataType) -> bool:
    return isinstance(source, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def column_type(source: pa.DataType, name: str, depth: int = 1) -> DataType:
    """The type that holds every value of an uploaded Arrow type."""
    if depth > limits.MAX_TYPE_DEPTH:
        raise InvalidInputError(
            f"Column {name!r} is nested deeper than {limits.MAX_TYPE_DEPTH} levels.", field=name
        )

    def nested(child: pa.DataType) -> DataType:
        return column_type(child, name, depth + 1)

    for data_type, counterparts in _COUNTERPARTS.items():
        if source in counterparts:
            return data_type
    match source:
        case pa.JsonType():
            return types.VARIANT
        case pa.StructType() if _is_encoded_variant(source):
            raise InvalidInputError(
                f"Column {name!r} has a variant in binary form, which an upload cannot read. Cast it to JSON.",
                field=name,
            )
        case pa.BaseExtensionType() if not _is_encoding(source.extension_name, source.storage_type):
            return nested(source.storage_type)
        case pa.DictionaryType() if not pa.types.is_nested(source.value_type):
            return nested(source.value_type)
        case pa.TimestampType():
            return types.TIMESTAMPTZ if source.tz else types.TIMESTAMP
        case pa.MapType():
            return types.map_of(nested(source.key_type), nested(source.item_type))
        case pa.StructType() if source.num_fields:
            return StructType(tuple(Column(field.name, nested(field.type)) for field in source))
    if is_list(source):
        return types.list_of(nested(source.value_type))
    if pa.types.is_fixed_size_binary(source):
        return types.BINARY
    if pa.types.is_decimal(source) and 0 <= source.scale <= source.precision:
        precision = min(source.precision, MAX_DECIMAL_PRECISION)
        return DecimalType(precision, min(source.scale, precision))
    raise InvalidInputError(
        f"Column {name!r} has the Arrow type {source}, which no column can hold. Cast it to text.",
        field=name,
    )


def with_type_noted(field: pa.Field, data_type: DataType) -> pa.Field:
    """Note in a field's metadata a type that its Arrow type does not tell, as for a UUID's text."""
    leaves = (chain[-1].type for chain in types.walk([Column(field.name, data_type)]))
    is_hidden = any(
        leaf in (types.UUID, types.VARIANT, *types.NANO_TIMESTAMPS) or isinstance(leaf, FixedType)
        for leaf in leaves
    )
    return field.with_metadata({_TYPE_KEY: str(data_type)}) if is_hidden else field


def noted_type(field: pa.Field, name: str) -> DataType:
    """Return the type that an uploaded field's metadata notes, if its values still have that type's form."""
    found = column_type(field.type, name)
    with suppress(InvalidInputError):
        noted = parse_type((field.metadata or {}).get(_TYPE_KEY, b"").decode(errors="replace"), field=name)
        if column_type(_type((Column(name, noted),), PUBLISHED), name) == found:
            return noted
    return found


def ensure_not_encoded(field: pa.Field, name: str) -> None:
    """Refuse an extension type that Arrow does not know, if its storage would be taken for its values."""
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    if _is_encoding(extension, field.type):
        raise InvalidInputError(
            f"Column {name!r} has the type {extension}, which no column can hold. Cast it to text.",
            field=name,
        )


def _is_encoding(extension: str, storage: pa.DataType) -> bool:
    if extension == "arrow.opaque":
        return storage not in _COUNTERPARTS[types.STRING]
    return extension in ("arrow.parquet.variant", "pandas.period")


def _is_encoded_variant(source: pa.StructType) -> bool:
    """Arrow reads Parquet's VARIANT as a plain struct, and Spark 4.0 writes it as one."""
    fields = {field.name: field for field in source}
    if not {"metadata"} < fields.keys() <= {"metadata", "value", "typed_value"}:
        return False
    return not fields["metadata"].nullable and fields["metadata"].type in _COUNTERPARTS[types.BINARY]


def _field(chain: tuple[Column, ...], primitives: _ArrowTypes, *, nullable: bool = True) -> pa.Field:
    column = chain[-1]
    return pa.field(column.name, _type(chain, primitives), nullable, {"PARQUET:field_id": str(column.id)})


def _type(chain: tuple[Column, ...], primitives: _ArrowTypes) -> pa.DataType:
    match chain[-1].type:
        case DecimalType(precision, scale):
            return pa.decimal128(precision, scale)
        case FixedType():
            return pa.binary()
        case StructType(fields):
            return pa.struct(_field((*chain, field), primitives) for field in fields)
        case ListType(element):
            return pa.list_(_field((*chain, element), primitives))
        case MapType(key, value):
            # Arrow has no nullable map keys.
            return pa.map_(
                _field((*chain, key), primitives, nullable=False), _field((*chain, value), primitives)
            )
        case primitive if primitive in primitives:
            return primitives[primitive]
    raise InvalidInputError(
        f"Column {types.dotted(chain)!r} is {chain[-1].type}, which this API cannot carry. "
        "Use an engine attached to /v1.",
        field=chain[0].name,
    )
