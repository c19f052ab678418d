"""Turns the stream's changes into events, each on its route."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Raw

from catalog_store.capture.model.events import NULL, Event, Operation
from catalog_store.capture.routing.model import TenantNaming
from catalog_store.capture.sources.postgres.model import values
from catalog_store.capture.sources.postgres.model.pgoutput import UNCHANGED, Tuple
from catalog_store.capture.sources.postgres.model.progress import Position
from catalog_store.capture.sources.postgres.model.relations import Attribute
from catalog_store.capture.sources.postgres.model.tables import SourceTable
from catalog_store.model.limits import MIB

_MAX_EVENTS = 20_000
_MAX_BYTES = 8 * MIB
# Each is a part of its own, and all are stored in one transaction.
_MAX_PARTS = 2_000
_REMEMBERED_VALUES = 100_000
_encode = msgspec.json.Encoder().encode
# Returns these columns of the row that has these values, by their numbers, or None if the source cannot say.
FetchRow = Callable[[SourceTable, Sequence[Attribute], Mapping[int, str | None]], Sequence[str | None] | None]


class Batch:
    """What has been read, and is yet to be stored."""

    def __init__(self, next_sequence: int) -> None:
        self.next_sequence = self._first_sequence = next_sequence
        # By table id and route.
        self.events: defaultdict[tuple[str, str], list[Event]] = defaultdict(list)
        # The same, with None for all routes: where only a copy can go on, and from which change.
        self.copies: dict[tuple[str, str | None], Position] = {}
        self.size_bytes = 0

    def is_full(self) -> bool:
        count = self.next_sequence - self._first_sequence
        return count >= _MAX_EVENTS or self.size_bytes >= _MAX_BYTES or len(self.events) >= _MAX_PARTS

    def add(
        self,
        table: SourceTable,
        route: str,
        operation: Operation,
        row_id: str | None = None,
        before: Raw = NULL,
        after: Raw = NULL,
        unchanged: tuple[str, ...] = (),
    ) -> None:
        event = Event(self.next_sequence, operation, table.name, row_id, None, before, after, unchanged)
        self.events[table.id, route].append(event)
        self.next_sequence += 1

    def want_copy(self, table: SourceTable, route: str | None, change: tuple[int, int]) -> None:
        self.copies.setdefault((table.id, route), Position(change[0], change[1] - 1))


def row_id_of(key: Sequence[str]) -> str:
    """Two keys never have one id. `copied_rows` spells them likewise."""
    return (
        key[0]
        if len(key) == 1
        else ",".join([part.replace("\\", "\\\\").replace(",", "\\,") for part in key])
    )


class NeedsWiderDecimalError(Exception):
    """Only a copy can give the mirrors a type that holds the value."""


class UnknownLabelError(Exception):
    """An enum has, or once had, a label that the last poll of the catalog did not find."""


class TableDecoder:
    """For the changes of one table that have the columns with these numbers. Events get today's names."""

    def __init__(
        self, table: SourceTable, numbers: Sequence[int], naming: TenantNaming, fetch: FetchRow
    ) -> None:
        mirroring = table.mirroring
        present = {attribute.number: attribute for attribute in mirroring.attributes()}
        self.table = table
        self._numbers = numbers
        self._fetch = fetch
        self._naming = naming
        self._attributes = [present.get(number) for number in numbers]
        # A column that has since been dropped has none.
        self._names = [attribute and attribute.name for attribute in self._attributes]
        kept = [attribute for attribute in self._attributes if attribute]
        self._spellers = [(one.name, spell) for one in kept if (spell := values.speller(one.base))]
        self._scales = [
            (one.name, scale)
            for one in kept
            if values.is_open_numeric(one.base) and (scale := table.scale_of(one)) is not None
        ]
        self._enums = [
            (one.name, {None, *one.base.labels.values()}) for one in kept if one.base.name == "enum"
        ]
        self._key = [numbers.index(number) for number in mirroring.key]
        tenant = mirroring.tenant_column
        self._tenant = None if tenant is None else numbers.index(tenant)
        self._identity = self._key if self._tenant is None else [*self._key, self._tenant]
        self._is_padded = tenant is not None and present[tenant].base.name == "bpchar"
        self._routes: dict[str | None, str] = {}

    def decode(
        self,
        batch: Batch,
        old: Tuple | None,
        new: Tuple | None,
        change: tuple[int, int],
        is_insert: bool,
        is_new_for: Callable[[str], bool] | None,
    ) -> None:
        """Add the events of one change. `is_new_for` says which routes lack it, where not all do."""
        table = self.table
        if new is None:
            if old is not None:
                self._remove(batch, old, change, is_new_for)
            return
        is_partial = not is_insert and UNCHANGED in new
        if old is not None:
            if is_partial:
                # A large value is never null, so a null in the old row only means that it was not sent.
                new = [was or now if now is UNCHANGED else now for was, now in zip(old, new, strict=True)]
                is_partial = UNCHANGED in new
            if not self._key or any(old[place] != new[place] for place in self._identity):
                self._remove(batch, old, change, is_new_for)
                is_insert = True
        route = self._route_of(new)
        if is_new_for is not None and not is_new_for(route):
            return
        if old is not None and not self._key:
            batch.want_copy(table, route, change)
            return
        if is_partial and is_insert:
            if not self._fetch_unchanged(new):
                batch.want_copy(table, route, change)
                return
            is_partial = False
        row = dict(zip(self._names, new, strict=True))
        row.pop(None, None)
        unchanged = _take_unchanged(row) if is_partial else ()
        after = self._spelled(row)
        batch.add(
            table,
            route,
            "INSERT" if is_insert else "UPDATE",
            self._row_id(batch, new),
            NULL,
            after,
            unchanged,
        )

    def _remove(
        self, batch: Batch, old: Tuple, change: tuple[int, int], is_new_for: Callable[[str], bool] | None
    ) -> None:
        route = self._route_of(old)
        if is_new_for is not None and not is_new_for(route):
            return
        if self._key:
            before = self._spelled({self._names[place]: old[place] for place in self._identity})
            batch.add(self.table, route, "DELETE", self._row_id(batch, old), before)
        else:
            # Nothing tells which of a mirror's rows it means.
            batch.want_copy(self.table, route, change)

    def _route_of(self, row: Tuple) -> str:
        if self._tenant is None:
            return str(self.table.route)
        value = row[self._tenant]
        if (route := self._routes.get(value)) is None:
            if len(self._routes) >= _REMEMBERED_VALUES:
                self._routes.clear()
            unpadded = value.rstrip(" ") if value and self._is_padded else value
            route = self._routes[value] = self._naming.route_of(unpadded)
        return route

    def _row_id(self, batch: Batch, row: Tuple) -> str:
        key = self._key
        if len(key) == 1:
            return row[key[0]]
        return row_id_of([row[place] for place in key]) if key else str(batch.next_sequence)

    def _spelled(self, row: dict[Any, Any]) -> Raw:
        for name, spell in self._spellers:
            if (text := row.get(name)) is not None:
                row[name] = spell(text)
        for name, scale in self._scales:
            if not values.fits_scale(scale, row.get(name)):
                raise NeedsWiderDecimalError
        for name, labels in self._enums:
            if not _is_among(labels, row.get(name)):
                raise UnknownLabelError
        return Raw(_encode(row))

    def _fetch_unchanged(self, row: Tuple) -> bool:
        """Fill in the large values of a row that has moved, which its new place has none of to keep.

        The source has them as they are now. If that is no longer as they were, a later change says so too.
        """
        places = [place for place, value in enumerate(row) if value is UNCHANGED]
        wanted = {place: attribute for place in places if (attribute := self._attributes[place])}
        where = {self._numbers[place]: row[place] for place in self._identity}
        found = self._fetch(self.table, list(wanted.values()), where) if wanted else ()
        if found is None:
            return False
        for place, value in zip(wanted, found, strict=True):
            row[place] = value
        return True


def _is_among(labels: set[str | None], value: Any) -> bool:
    return all(_is_among(labels, member) for member in value) if isinstance(value, list) else value in labels


def _take_unchanged(row: dict[Any, Any]) -> tuple[str, ...]:
    names = tuple(name for name, value in row.items() if value is UNCHANGED)
    for name in names:
        del row[name]
    return names
