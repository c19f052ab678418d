"""Takes the truncates out of a mirror's events, with all that they overrule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from catalog_store.capture.model.events import Check, Event
from catalog_store.capture.model.ordering import SourceProgress, rank
from catalog_store.capture.model.records import TRUNCATED, KeyMemory, Part


@dataclass(frozen=True, slots=True)
class Truncation:
    # What is left to apply. An event that must not be overruled is among them, to be refused.
    parts: list[Part]
    # By source, the rank below which its rows are gone: by any truncate so far, and by one of these events.
    floors: dict[str, int]
    new_floors: dict[str, int]

    def memories(self) -> list[KeyMemory]:
        return [
            SourceProgress({"": floor}).as_memory(source + TRUNCATED)
            for source, floor in self.new_floors.items()
        ]


def find_truncation(parts: Sequence[Part], furthest: Callable[[str], int | None]) -> Truncation:
    """`furthest` gives the highest rank that the table remembers under a name."""
    floors = {source: furthest(source + TRUNCATED) or 0 for source in {part.source for part in parts}}
    new_floors = {}
    for part in parts:
        for event in [event for event in part.events if event.operation == "TRUNCATE"]:
            ranked = rank(part.epoch, event.sequence)
            if ranked >= floors[part.source] and not event.checks & Check.NOT_OVERRULED:
                floors[part.source] = new_floors[part.source] = ranked
    if not new_floors and not any(floors.values()):
        return Truncation(list(parts), floors, {})
    left = []
    for part in parts:
        if events := [event for event in part.events if _is_left(event, part.epoch, floors[part.source])]:
            left.append(replace(part, events=events))
    return Truncation(left, floors, new_floors)


def _is_left(event: Event, epoch: int, floor: int) -> bool:
    if event.checks & Check.NOT_OVERRULED:
        return True
    return event.operation != "TRUNCATE" and rank(epoch, event.sequence) >= floor
