"""A metadata document part-way through a commit, and the updates that tables and views share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from catalog_store.formats.iceberg import properties, shapes
from catalog_store.formats.iceberg.shapes import Json, required
from catalog_store.model.errors import IllegalArgumentError, InvalidInputError
from catalog_store.model.limits import MAX_COLUMNS
from catalog_store.model.location import Location

LAST_ADDED = -1


@dataclass
class MetadataBuilder:
    """`document` is a shallow copy: an update replaces its members, and never changes one in place."""

    document: Json
    now_ms: int
    creating: bool
    max_columns: int = MAX_COLUMNS
    # The ids that this request added to each of the document's lists, in order.
    added: dict[str, list[int]] = field(default_factory=dict)

    def add(self, collection: str, id_key: str, content: Json, *, first_id: int = 0) -> int:
        """Add a schema, spec, order or version, or reuse the id of an equal one."""
        members = self.document[collection]
        for member in members:
            if {**content, id_key: member[id_key]} == member:
                return self.note_added(collection, member[id_key])
        new_id = shapes.ensure_id(max([first_id - 1, *(member[id_key] for member in members)]) + 1, id_key)
        self.document[collection] = [*members, {id_key: new_id, **content}]
        return self.note_added(collection, new_id)

    def note_added(self, collection: str, member_id: int) -> int:
        self.added.setdefault(collection, []).append(member_id)
        return member_id

    def find(self, collection: str, id_key: str, member_id: int, noun: str) -> Json:
        if member_id == LAST_ADDED:
            if collection not in self.added:
                raise InvalidInputError(f"Cannot set last added {noun}: no {noun} has been added")
            member_id = self.added[collection][-1]
        for member in self.document[collection]:
            if member[id_key] == member_id:
                return member
        raise IllegalArgumentError(f"Cannot set current {noun} to unknown {noun}: {member_id}")

    def remove(self, collection: str, id_key: str, ids: Sequence[object] | set[int]) -> None:
        if collection in self.document:
            self.document[collection] = [m for m in self.document[collection] if m[id_key] not in ids]

    def apply(self, updates: Sequence[Json], handlers: Mapping[str, "Update"]) -> None:
        for update in updates:
            action = required(update, "action", str)
            if action not in handlers:
                raise InvalidInputError(f"Unknown update action: {action[:100]}", field="updates")
            handlers[action](self, update)


Update: TypeAlias = Callable[[MetadataBuilder, Json], None]


def set_location(builder: MetadataBuilder, update: Json) -> None:
    text = required(update, "location", str)
    location = Location.parse_prefix(text)
    # Clients expect their own spelling back, except that no engine reads `r2://`.
    builder.document["location"] = str(location) if text.startswith("r2:") else text.rstrip("/")


def set_properties(builder: MetadataBuilder, update: Json) -> None:
    required(update, "updates", dict)
    given = {k: v for k, v in shapes.text_map(update, "updates").items() if k not in properties.RESERVED}
    builder.document["properties"] = {**builder.document["properties"], **given}
    properties.ensure_safe(builder.document["properties"])


def remove_properties(builder: MetadataBuilder, update: Json) -> None:
    removals = set(shapes.required_list(update, "removals", str))
    builder.document["properties"] = {
        k: v for k, v in builder.document["properties"].items() if k not in removals
    }


SHARED_UPDATES: dict[str, Update] = {
    "set-location": set_location,
    "set-properties": set_properties,
    "remove-properties": remove_properties,
}
