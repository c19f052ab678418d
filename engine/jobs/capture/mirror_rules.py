"""What a flush's changes do to a mirror's rows. Spark's MERGE and an Arrow task both follow these rules."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from catalog_store.capture.model.ordering import split_rank
from catalog_store.capture.model.tables import ROW_ID, SEQUENCE, SOURCE
from catalog_store.capture.rows.mirror import CONTROL_COLUMNS, Action
from catalog_store.formats.merging import (
    New,
    Old,
    RowMerge,
    Term,
    all_of,
    any_of,
    compare,
    contains,
    is_not_true,
)
from catalog_store.model.paths import resolve_path
from catalog_store.model.tables import SchemaVersion
from catalog_store.model.types import Column


@dataclass(frozen=True, slots=True)
class Truncated:
    """A source's rows below the rank `floor` go. `reached` is the highest rank that it has flushed."""

    floor: int
    reached: int


class MirrorRules:
    def __init__(self, schema: SchemaVersion, truncated: Mapping[str, Truncated]) -> None:
        self._schema = schema
        self._truncated = truncated
        self.places = {column.name: place for place, column in enumerate(schema.columns)}

    def key(self) -> list[tuple[Column, ...]]:
        names = self._schema.primary_key or (SOURCE.name, ROW_ID.name)
        return [resolve_path(self._schema.columns, name, field="primary_key").chain for name in names]

    def merge(self, kept_places: Collection[int]) -> RowMerge:
        """Return the merge of `Changes.rows`, given the positions of the columns that any of them keeps."""
        width = len(self._schema.columns)
        action, kept, ceiling = (New(width + place) for place in range(len(CONTROL_COLUMNS)))
        source = self.places[SOURCE.name]
        sequence = self.places[SEQUENCE.name]
        is_superseded = all_of(
            compare(Old(source), "=", New(source)),
            compare(Old(sequence), ">", New(sequence)),
            compare(Old(sequence), "<=", ceiling),
        )
        is_newer = is_not_true(is_superseded)
        is_upsert = compare(action, "=", Action.UPSERT.value)
        return RowMerge(
            self.key(),
            delete_if=all_of(compare(action, "=", Action.DELETE.value), is_newer),
            update_if=any_of(compare(action, "=", Action.PATCH.value), all_of(is_upsert, is_newer)),
            insert_if=is_upsert,
            delete_unmatched_if=self.is_truncated(),
            keep_if={place: contains(kept, place) for place in kept_places},
        )

    def is_truncated(self) -> Term:
        """Whether the flush's truncates delete a row of the table."""
        sources = [self._is_truncated_by(source, cut) for source, cut in self._truncated.items()]
        return any_of(*sources) if sources else False

    def stays(self) -> Term:
        return is_not_true(self.is_truncated())

    def _is_truncated_by(self, source: str, truncated: Truncated) -> Term:
        sequence = Old(self.places[SEQUENCE.name])
        epoch, lowest = split_rank(truncated.floor)
        is_older = compare(sequence, "<", lowest)
        reached_epoch, reached = split_rank(truncated.reached)
        if epoch and reached_epoch <= epoch:
            # After a reset, a sequence above all that has come since must be from the old numbering.
            is_older = any_of(is_older, compare(sequence, ">", reached if reached_epoch == epoch else -1))
        return all_of(compare(Old(self.places[SOURCE.name]), "=", source), is_older)
