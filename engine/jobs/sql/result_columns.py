"""The columns of a query's result, as our types."""

from itertools import count

from pyspark.sql import types as spark

from catalog_store.model import types
from catalog_store.model.types import Column, DataType
from catalog_store.sql.model.guard import refusal

_PLAIN: dict[type[spark.DataType], DataType] = {
    spark.BooleanType: types.BOOLEAN,
    **dict.fromkeys((spark.ByteType, spark.ShortType, spark.IntegerType), types.INT32),
    spark.LongType: types.INT64,
    spark.FloatType: types.FLOAT32,
    spark.DoubleType: types.FLOAT64,
    spark.BinaryType: types.BINARY,
    spark.DateType: types.DATE,
    spark.TimestampNTZType: types.TIMESTAMP,
    spark.TimestampType: types.TIMESTAMPTZ,
    spark.VariantType: types.VARIANT,
}


def columns_of(schema: spark.StructType) -> tuple[Column, ...]:
    """A name that comes again gets a number, since a row is keyed by name."""
    if not schema.fields:
        raise refusal("A result, and each struct in it, needs a column.")
    taken = set()
    columns = []
    for field in schema.fields:
        numbered = (field.name if number == 1 else f"{field.name}_{number}" for number in count(1))
        name = next(name for name in numbered if name.casefold() not in taken)
        taken.add(name.casefold())
        columns.append(Column(name, _type_of(field.dataType)))
    return tuple(columns)


def _type_of(data_type: spark.DataType) -> DataType:
    """Any that we lack, such as an interval, is text."""
    if isinstance(data_type, spark.DecimalType):
        return types.DecimalType(data_type.precision, data_type.scale)
    if isinstance(data_type, spark.ArrayType):
        return types.list_of(_type_of(data_type.elementType))
    if isinstance(data_type, spark.MapType):
        return types.map_of(_type_of(data_type.keyType), _type_of(data_type.valueType))
    if isinstance(data_type, spark.StructType):
        return types.StructType(columns_of(data_type))
    return _PLAIN.get(type(data_type), types.STRING)
