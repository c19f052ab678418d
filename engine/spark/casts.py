"""Changes of type that lose nothing, for migrations."""

from catalog_store.model import types
from catalog_store.model.types import DataType
from catalog_store.rows.transport import is_binary
from engine.spark import sql

_UUID = "'^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$'"
# Spark would also take a bare year, and drop digits past the microsecond.
_ISO_MOMENT = "'^ *[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:]+([.][0-9]{1,6}0*)?[^0-9.]*([+-][0-9:]+)?)? *$'"
_ISO_FORMAT = "\"yyyy-MM-dd'T'HH:mm:ss.SSSSSS\""


def exactly(value: str, old: DataType, new: DataType) -> str:
    """The value as the new type, or null where that could not hold it unchanged."""
    if old == types.VARIANT:
        json = sql.to_transport(value, old)
        return (
            f"coalesce({sql.variant_as(value, 'STRING')}, {json})"
            if new == types.STRING
            else _parsed(json, new)
        )
    if new == types.VARIANT:
        finite = f"abs({value}) < CAST('Infinity' AS DOUBLE)" if old in types.FLOATS else "TRUE"
        return _only_if(finite, sql.cast(value, new))
    if new == types.STRING:
        return _spelled(value, old)
    if old == types.STRING:
        return _parsed(value, new)
    converted = _tried(value, new)
    same = f"{_tried(converted, old)} = {value}"
    if new in types.FLOATS:
        # 0.1 is the same number at either width, though its bits are not. And Spark rounds the largest integers down.
        same_digits = f"{_tried(sql.cast(converted, types.STRING), old)} = {value}"
        same = f"({same} AND {value} < {2**63 - 1}) OR {same_digits}"
    return _only_if(same, converted)


def parsed_json(value: str, old: DataType) -> str:
    """Text as the variant that it spells, or null where it is not JSON. Of a variant, text that is not stays."""
    if old == types.STRING:
        return f"try_parse_json({value})"
    return f"coalesce(try_parse_json({sql.variant_as(value, 'STRING')}), {value})"


def _tried(value: str, data_type: DataType) -> str:
    return f"try_cast({value} AS {sql.type_name(data_type)})"


def _only_if(test: str, value: str) -> str:
    return f"IF({test}, {value}, NULL)"


def _spelled(value: str, old: DataType) -> str:
    if old in types.TIMESTAMPS:
        return f"concat(date_format({value}, {_ISO_FORMAT}), '{'Z' if old == types.TIMESTAMPTZ else ''}')"
    spelled = sql.cast(value, types.STRING)
    return _only_if(f"is_valid_utf8({spelled})", spelled) if is_binary(old) else spelled


def _parsed(text: str, new: DataType) -> str:
    converted = _tried(text, new)
    if new == types.UUID:
        return _only_if(f"{text} RLIKE {_UUID}", f"lower({text})")
    if new == types.DATE or new in types.TIMESTAMPS:
        moment = _only_if(f"{text} RLIKE {_ISO_MOMENT}", _tried(text, types.TIMESTAMPTZ))
        return exactly(moment, types.TIMESTAMPTZ, new)
    if isinstance(new, types.DecimalType):
        # The cast would round, so digits past the scale must be zeros. An exponent could hide others.
        return _only_if(f"{text} RLIKE '^ *[+-]?[0-9]*([.][0-9]{{0,{new.scale}}}0*)? *$'", converted)
    if new in types.FLOATS:
        overflowed = f"abs({converted}) = CAST('Infinity' AS DOUBLE) AND {text} NOT ILIKE '%inf%'"
        return _only_if(f"NOT ({overflowed})", converted)
    return converted
