"""Counts a body's lists before marshmallow does, which first reads every member."""

from collections.abc import Iterator
from typing import Any

from marshmallow import Schema, fields, validate

from catalog_store.model.errors import InvalidInputError
from catalog_store.model.limits import MAX_LISTED_MEMBERS


def ensure_counts(schema: Schema, body: object) -> None:
    total = 0
    for path, field, count in _in_object(schema, body, ""):
        stated = (check.max for check in field.validators if isinstance(check, validate.Length) and check.max)
        if count > (most := min(stated, default=MAX_LISTED_MEMBERS)):
            raise InvalidInputError(f"{path} has at most {most:,} members.", field=path)
        if (total := total + count) > MAX_LISTED_MEMBERS:
            raise InvalidInputError(
                f"A request lists at most {MAX_LISTED_MEMBERS:,} members in all.", field=path
            )


def _in_object(schema: Schema, value: object, prefix: str) -> Iterator[tuple[str, fields.Field[Any], int]]:
    for name, field in schema.load_fields.items():
        if isinstance(value, dict) and (key := field.data_key or name) in value:
            yield from _in_field(field, value[key], prefix + key)


def _in_field(
    field: fields.Field[Any], value: object, path: str
) -> Iterator[tuple[str, fields.Field[Any], int]]:
    if isinstance(field, fields.Nested):
        yield from _in_object(field.schema, value, f"{path}.")
    elif isinstance(field, fields.List) and isinstance(value, list):
        yield path, field, len(value)
        for index, member in enumerate(value):
            yield from _in_field(field.inner, member, f"{path}[{index}]")
    elif isinstance(field, fields.Dict) and field.value_field and isinstance(value, dict):
        yield path, field, len(value)
        for member in value.values():
            yield from _in_field(field.value_field, member, path)
