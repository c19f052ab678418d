"""The changes of type that Delta's readers make as they read an older file."""

from catalog_store.formats.delta.schemas import TYPE_CHANGES, Schema, read_decimal
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.types import DecimalType

_WIDER = {
    "byte": ("short", "integer", "long", "double"),
    "short": ("integer", "long", "double"),
    "integer": ("long", "double"),
    "float": ("double",),
    "date": ("timestamp_ntz",),
}
_AS_DECIMAL = dict.fromkeys(("byte", "short", "integer"), DecimalType(10, 0)) | {"long": DecimalType(20, 0)}


def ensure_changes_readable(schema: Schema) -> None:
    """Refuse a schema that records any other change, as the protocol requires of a reader."""
    for field in schema.fields.values():
        changes = field.metadata.get(TYPE_CHANGES) or []
        for change in changes if isinstance(changes, list) else [changes]:
            recorded = change if isinstance(change, dict) else {}
            old = str(recorded.get("fromType"))
            new = str(recorded.get("toType"))
            if not _is_widening(old, new):
                raise InvalidInputError(
                    f"This Delta table changed {field.column.name} from {old[:50]} to {new[:50]} "
                    "without rewriting its files, which Lakeward cannot read."
                )


def _is_widening(old: str, new: str) -> bool:
    narrow = _AS_DECIMAL.get(old) or read_decimal(old)
    wide = read_decimal(new)
    if narrow and wide:
        return wide.precision - narrow.precision >= wide.scale - narrow.scale >= 0
    return new in _WIDER.get(old, ())
