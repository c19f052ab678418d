"""A column's default, which the log holds as SQL. Only a constant is understood, since no tenant's SQL is run."""

import re
from collections.abc import Mapping
from decimal import Decimal

from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.types import Column
from catalog_store.rows.values import convert_value

CURRENT_DEFAULT = "CURRENT_DEFAULT"
_NULL = re.compile(r"NULL|CAST\(NULL AS [\w(), ]+\)", re.IGNORECASE)
_NUMBER = re.compile(r"([-+]?[0-9]+(?:\.[0-9]+)?(?:E[-+]?[0-9]{1,3})?)(?:L|S|Y|D|BD)?", re.IGNORECASE)
_FLOAT32 = re.compile(r"([-+]?[0-9]+(?:\.[0-9]+)?(?:E[-+]?[0-9]{1,3})?)F", re.IGNORECASE)
# Engines agree on these escapes only, and not on a doubled quote.
_TEXT = re.compile(r"""'((?:[^'\\]|\\['"\\])*)'|"((?:[^"\\]|\\['"\\])*)\"""")
_TIME = re.compile(r"(?:DATE|TIMESTAMP(?:_NTZ|_LTZ)?)?\s*'([0-9]{4}-[-0-9 T:.+Z]+)'", re.IGNORECASE)


def read_default(column: Column, metadata: Mapping[str, object]) -> object:
    """Return the default as a JSON row would spell it, or None unless it is a constant of the column's type."""
    value = _constant(str(metadata.get(CURRENT_DEFAULT, "")).strip(), column.type)
    if value is None:
        return None
    try:
        convert_value(column, value)
    except InvalidInputError:
        return None
    return value


def needs_evaluation(column: Column, metadata: Mapping[str, object]) -> bool:
    """Whether the column has a default that only running its SQL would give."""
    if CURRENT_DEFAULT not in metadata or column.default is not None:
        return False
    return not _NULL.fullmatch(str(metadata[CURRENT_DEFAULT]).strip())


def _constant(sql: str, data_type: types.DataType) -> object:
    if data_type == types.BOOLEAN:
        return {"true": True, "false": False}.get(sql.lower())
    if data_type == types.FLOAT32 and (match := _FLOAT32.fullmatch(sql)):
        return float(match[1])
    if types.is_numeric(data_type) and (match := _NUMBER.fullmatch(sql)):
        return _number(Decimal(match[1]), data_type)
    if data_type == types.STRING and (match := _TEXT.fullmatch(sql)):
        return re.sub(r"\\(.)", r"\1", match[1] or match[2] or "")
    if data_type in (types.DATE, *types.TIMESTAMPS) and (match := _TIME.fullmatch(sql)):
        return match[1]
    return None


def _number(number: Decimal, data_type: types.DataType) -> object:
    if data_type in types.FLOATS:
        return float(number)
    return int(number) if data_type in types.INTEGERS and number == int(number) else number
