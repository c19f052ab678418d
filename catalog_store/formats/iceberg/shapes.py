"""Checks on the plain JSON that clients send, each failing with the name of the field."""

from typing import Any, TypeAlias, TypeVar

from catalog_store.model.errors import InvalidInputError

Json: TypeAlias = dict[str, Any]
T = TypeVar("T")

MAX_INT32 = 2**31 - 1
_KINDS = {int: "an integer", str: "a string", bool: "true or false", list: "a list", dict: "an object"}


def ensure(value: Any, kind: type[T], name: str) -> T:
    if type(value) is not kind or (isinstance(value, int) and value.bit_length() > 63):
        raise InvalidInputError(f"{name} must be {_KINDS[kind]}.", field=name)
    return value


def required(parent: Json, key: str, kind: type[T]) -> T:
    if parent.get(key) is None:
        raise InvalidInputError(f"{key} is required.", field=key)
    return ensure(parent[key], kind, key)


def optional(parent: Json, key: str, kind: type[T]) -> T | None:
    return None if parent.get(key) is None else ensure(parent[key], kind, key)


def required_list(parent: Json, key: str, kind: type[T]) -> list[T]:
    return [ensure(item, kind, f"each of {key}") for item in required(parent, key, list)]


def optional_list(parent: Json, key: str, kind: type[T]) -> list[T]:
    return [] if parent.get(key) is None else required_list(parent, key, kind)


def required_id(parent: Json, key: str) -> int:
    return ensure_id(required(parent, key, int), key)


def ensure_id(value: int, name: str) -> int:
    """Ids of fields, schemas and specs are 32 bits wide in every engine."""
    if not 0 <= value <= MAX_INT32:
        raise InvalidInputError(f"{name} must be between 0 and {MAX_INT32}.", field=name)
    return value


def without_nulls(parent: Json) -> Json:
    """Java takes many a member as missing, but not as null."""
    return {key: value for key, value in parent.items() if value is not None}


def one_of(parent: Json, key: str, choices: tuple[str, ...]) -> str:
    if (value := required(parent, key, str).lower()) not in choices:
        raise InvalidInputError(f"{key} must be one of {', '.join(choices)}.", field=key)
    return value


def text_map(parent: Json, key: str) -> dict[str, str]:
    values = optional(parent, key, dict) or {}
    return {name: ensure(value, str, f"{key}.{name}") for name, value in values.items()}
