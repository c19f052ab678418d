"""Rewrites events for a mirror whose columns no longer have the names that the events give them."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
from msgspec import Raw, structs

from catalog_store.capture.model.events import Event
from catalog_store.capture.model.records import Part

_ROW = msgspec.json.Decoder(dict[str, Raw] | None)


def with_names(part: Part, names: Mapping[int, str]) -> Part:
    """`names` are the mirror's, by the columns' ids at the source. A column that has none is left out."""
    shape = part.shape
    if shape is None or all(names.get(column.id) == column.name for column in shape.columns):
        return part
    kept = [column for column in shape.columns if column.id in names]
    new_names = {column.name: names[column.id] for column in kept}
    shape = structs.replace(shape, columns=tuple(structs.replace(c, name=names[c.id]) for c in kept))
    events = [_renamed(event, new_names) for event in part.events]
    return replace(part, shape=shape, types=shape.declared_types(), events=events)


def _renamed(event: Event, names: Mapping[str, str]) -> Event:
    def image(text: Raw) -> Raw:
        if (row := _ROW.decode(text)) is None:
            return text
        return Raw(msgspec.json.encode({names[name]: value for name, value in row.items() if name in names}))

    unchanged = tuple(names[name] for name in event.unchanged if name in names)
    return structs.replace(event, before=image(event.before), after=image(event.after), unchanged=unchanged)
