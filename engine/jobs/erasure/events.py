"""Finds the waiting change events that hold the person, and edits them out."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa
from msgspec import structs

from catalog_store.capture.model import tables
from catalog_store.capture.model.events import NULL, Event
from catalog_store.capture.model.ordering import rank
from catalog_store.capture.model.records import Part
from catalog_store.capture.rows.fields import ABSENT, field_array, field_of
from catalog_store.capture.rows.flush_events import FlushEvents, Row
from catalog_store.capture.rows.renaming import with_names
from catalog_store.capture.scheduler import CAPTURE
from catalog_store.erasure.captured import CapturedTable
from catalog_store.erasure.versions import ErasedLives, RowVersion, is_among
from catalog_store.formats.base import Table
from catalog_store.model import types
from catalog_store.model.access import Scope
from catalog_store.model.types import Column
from catalog_store.rows.names import folded
from catalog_store.rows.options import MACHINE_WRITTEN, ReadOptions
from engine.context import JobContext
from engine.jobs.capture import following
from engine.jobs.erasure.matched_rows import MatchedRows, key_text
from engine.jobs.erasure.matching import RowMatcher
from engine.spark import sql
from engine.staging import stage, staged_value

_EVENTS_AT_A_TIME = 50_000
_INDEX = Column("index", types.INT64)
Key = tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class _Verdict:
    key: str | None
    # Whether the row that it gives, or deletes, is the person's. None if it does not have the filter's columns.
    matches: bool | None
    # Whether the row was the person's before it.
    quotes: bool


class EventSearch:
    def __init__(
        self, context: JobContext, table: Table, matcher: RowMatcher, captured: CapturedTable
    ) -> None:
        self._context = context
        self._table = table
        self._matcher = matcher
        self._places = captured.places
        settings, _ = context.catalog.capture.settings(Scope(CAPTURE, context.claim.scope.tenant))
        self._options = ReadOptions(decimal=settings.decimal, date_format=settings.date_format)
        self._verdicts: dict[bytes, _Verdict] = {}
        # Equal events may be those of different rows of a log. These are their ranks, by their sequences.
        self._ranks = defaultdict[bytes, dict[int, int]](dict)
        # What the events that are yet to be applied make of their rows, in order.
        self.versions: list[RowVersion] = []
        self.matched = MatchedRows(matcher)
        for place in self._places:
            for parts in _in_batches(place.read()):
                self._judge(parts, will_be_applied=place.will_be_applied)

    def count(self, lives: ErasedLives) -> int:
        return sum(
            verdict.quotes
            or any(_goes(verdict, lives, ranked) for ranked in self._ranks[fingerprint].values())
            for fingerprint, verdict in self._verdicts.items()
        )

    def erase(self, lives: ErasedLives) -> None:
        """Events that have come since the search stay as they are."""

        def edit(source: str, event: Event) -> Event | None:
            fingerprint = _fingerprint(source, event)
            if (verdict := self._verdicts.get(fingerprint)) is None:
                return event
            ranks = self._ranks[fingerprint]
            if _goes(verdict, lives, ranks.get(event.sequence, max(ranks.values()))):
                return None
            return structs.replace(event, before=NULL) if verdict.quotes else event

        for place in self._places:
            place.edit(edit)

    def _judge(self, parts: Sequence[Part], *, will_be_applied: bool) -> None:
        fingerprints = [_fingerprint(part.source, event) for part in parts for event in part.events]
        found = FlushEvents(list(map(self._with_table_names, parts)))
        afters = self._rows(found, [event.after for event in found.events])
        befores = self._rows(found, [event.before for event in found.events])
        rows = [*afters, *befores]
        options = MACHINE_WRITTEN if any(part.types for part in parts) else self._options
        matching = self._matching(rows, options)
        keys = self._keys(rows)
        epochs = found.of_parts(lambda part: part.epoch)
        if self._matcher.is_log:
            epochs = [tables.logged_epoch(epoch, self._table.tabular.created_at) for epoch in epochs]
        given = [rows[at] for at in matching if self._has_fields(rows[at])]
        for values in zip(
            *(field_array(given, chain).to_pylist() for chain in self._matcher.fields), strict=True
        ):
            self.matched.add_values(values)
        for at, (event, source) in enumerate(zip(found.events, found.sources, strict=True)):
            before = at + len(afters)
            quotes = before in matching and self._has_fields(befores[at])
            if event.operation == "TRUNCATE":
                continue
            if event.operation == "DELETE":
                own = [keys[before] or keys[at]]
                matches: bool | None = quotes or None
            else:
                own = [keys[at], keys[before]]
                matches = at in matching if self._gives_fields(event) else None
            texts = [key_text(key) if key else None for key in own]
            self._verdicts[fingerprints[at]] = _Verdict(texts[0], matches, quotes)
            ranked = rank(epochs[at], event.sequence)
            self._ranks[fingerprints[at]][event.sequence] = ranked
            starts = self._matcher.is_log and event.operation == "INSERT"
            origin = (source, found.row_ids()[at], ranked)
            # An update that changes the key also says that the row under the old one has gone.
            moved = own[1:] if texts[1:] != texts[:1] and (matches or quotes) else []
            for key, is_theirs in ((own[0], matches), *((key, True) for key in moved)):
                if is_theirs:
                    self.matched.add(key, *origin)
                if key and is_theirs is not None and will_be_applied:
                    self.versions.append(RowVersion(key_text(key), source, ranked, is_theirs, starts))

    def _with_table_names(self, part: Part) -> Part:
        binding = part.shape and following.binding_for(self._table, part.shape)
        return with_names(part, following.column_names(self._table, binding)) if binding else part

    def _rows(self, found: FlushEvents, images: list[msgspec.Raw]) -> list[Row]:
        """Return each event's row as the table would have it."""
        rows = found.decode(images)
        found.parse_json_text(rows, self._matcher.schema.columns)
        names = [column.name for column in (tables.SOURCE, tables.ROW_ID, tables.SEQUENCE, tables.OPERATION)]
        own = zip(found.sources, found.row_ids(), found.sequences, found.operations, strict=True)
        return [row | dict(zip(names, values, strict=True)) for row, values in zip(rows, own, strict=True)]

    def _has_fields(self, row: Row) -> bool:
        return all(field_of(row, chain) is not ABSENT for chain in self._matcher.fields)

    def _gives_fields(self, event: Event) -> bool:
        return {folded(chain[0].name) for chain in self._matcher.fields}.isdisjoint(
            map(folded, event.unchanged)
        )

    def _matching(self, rows: Sequence[Row], options: ReadOptions) -> set[int]:
        matcher = self._matcher
        arrays = [
            *(field_array(rows, chain, options) for chain in matcher.fields),
            pa.array(range(len(rows)), pa.int64()),
        ]
        columns = (*matcher.field_columns, _INDEX)
        staged = stage(self._context, pa.table(arrays, [column.name for column in columns]), columns)
        named = staged.selectExpr(
            *(f"{staged_value(at, one)} AS {sql.name(one.name)}" for at, one in enumerate(columns))
        )
        return set(named.where(matcher.condition).select(_INDEX.name).toArrow()[0].to_pylist())

    def _keys(self, rows: Sequence[Row]) -> list[Key | None]:
        fields = [field_array(rows, chain).to_pylist() for chain in self._matcher.key]
        return [None if None in key else key for key in zip(*fields, strict=True)] or [None] * len(rows)


def _goes(verdict: _Verdict, lives: ErasedLives, ranked: int) -> bool:
    return bool(verdict.matches) or is_among(lives, verdict.key, ranked)


def _fingerprint(source: str, event: Event) -> bytes:
    """Without the sequence, which an event gets only when it leaves its router's queue."""
    content = (source, event.table, event.operation, event.row_id, event.before, event.after)
    return hashlib.blake2b(msgspec.json.encode(content), digest_size=16).digest()


def _in_batches(parts: Iterable[Part]) -> Iterator[list[Part]]:
    batch: list[Part] = []
    events = 0
    for part in parts:
        batch.append(part)
        events += len(part.events)
        if events >= _EVENTS_AT_A_TIME:
            yield batch
            batch = []
            events = 0
    if batch:
        yield batch
