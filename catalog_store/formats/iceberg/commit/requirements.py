"""What a commit asserts about the table or view that it was prepared against."""

from collections.abc import Sequence

from catalog_store.formats.iceberg.shapes import Json, optional, required
from catalog_store.model.errors import CommitFailedError, InvalidInputError

ASSERT_CREATE = "assert-create"
# The requirement's type (less `assert-`, also the name of its field), the metadata's key, the message.
_ID_REQUIREMENTS = {
    "last-assigned-field-id": ("last-column-id", "last assigned field id changed"),
    "current-schema-id": ("current-schema-id", "current schema changed"),
    "last-assigned-partition-id": ("last-partition-id", "last assigned partition id changed"),
    "default-spec-id": ("default-spec-id", "default partition spec changed"),
    "default-sort-order-id": ("default-sort-order-id", "default sort order changed"),
}


def asserts_create(requirements: Sequence[Json]) -> bool:
    kinds = {required(requirement, "type", str) for requirement in requirements}
    if ASSERT_CREATE in kinds and len(kinds) > 1:
        raise InvalidInputError(
            "assert-create cannot be combined with other requirements.", field="requirements"
        )
    return ASSERT_CREATE in kinds


def ensure_requirements(document: Json, requirements: Sequence[Json]) -> None:
    find_failure = _view_failure if "view-uuid" in document else _table_failure
    # All are read before any fails, so that a malformed request is never answered with "try again".
    for failure in [find_failure(document, requirement) for requirement in requirements]:
        if failure:
            raise CommitFailedError(f"Requirement failed: {failure}")


def _table_failure(document: Json, requirement: Json) -> str | None:
    kind = required(requirement, "type", str)
    if kind == "assert-table-uuid":
        return _uuid_failure(document["table-uuid"], requirement, "UUID")
    if kind == "assert-ref-snapshot-id":
        return _ref_failure(document, requirement)
    field = kind.removeprefix("assert-")
    if field == kind or field not in _ID_REQUIREMENTS:
        raise InvalidInputError(f"Unknown table requirement: {kind[:100]}", field="requirements")
    key, message = _ID_REQUIREMENTS[field]
    expected = required(requirement, field, int)
    return None if expected == document[key] else f"{message}: expected id {expected} != {document[key]}"


def _view_failure(document: Json, requirement: Json) -> str | None:
    if (kind := required(requirement, "type", str)) != "assert-view-uuid":
        raise InvalidInputError(f"Unknown view requirement: {kind[:100]}", field="requirements")
    return _uuid_failure(document["view-uuid"], requirement, "view UUID")


def _uuid_failure(actual: str, requirement: Json, label: str) -> str | None:
    expected = required(requirement, "uuid", str)
    return None if expected.lower() == actual else f"{label} does not match: expected {actual} != {expected}"


def _ref_failure(document: Json, requirement: Json) -> str | None:
    name = required(requirement, "ref", str)
    expected = optional(requirement, "snapshot-id", int)
    ref = document["refs"].get(name)
    if ref is None:
        return None if expected is None else f"branch or tag {name} is missing, expected {expected}"
    if expected is None:
        return f"{ref['type']} {name} was created concurrently"
    if expected != ref["snapshot-id"]:
        return f"{ref['type']} {name} has changed: expected id {expected} != {ref['snapshot-id']}"
    return None
