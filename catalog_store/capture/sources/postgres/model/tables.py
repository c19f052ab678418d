"""A source's table as it is mirrored, and what a change of its definition means for the mirrors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from msgspec import Struct

from catalog_store.capture.model.events import JSON_TEXT
from catalog_store.capture.model.shapes import Shape, ShapeColumn
from catalog_store.capture.sources.postgres.model import values
from catalog_store.capture.sources.postgres.model.definition import Definition
from catalog_store.capture.sources.postgres.model.relations import Attribute, Leaf, Relation
from catalog_store.model import types
from catalog_store.model.types import DataType

# Types whose text does not change when a column is altered from one to another without a rewrite.
_TEXTS = ("text", "varchar")
# By the names of all of a table's columns: those that are excluded, each with its entry.
Exclusions = Mapping[frozenset[str], Mapping[str, str]]


class TableState(StrEnum):
    MIRRORED = "mirrored"
    # It is wanted, and cannot be mirrored until its problems are mended.
    FAILED = "failed"
    # It only matches a pattern, and is not what that can have meant.
    SKIPPED = "skipped"


class Problem(Struct, frozen=True):
    check: str
    message: str
    # SQL that mends it, where any does.
    fix: str | None = None
    table: str | None = None

    def __str__(self) -> str:
        return f"{self.message} To mend it, run: {self.fix}" if self.fix else self.message


class Layout(Struct, frozen=True, array_like=True):
    """The columns that changes had before a poll at `until` found others: each one's number, type and typmod."""

    until: int
    columns: tuple[tuple[int, int, int], ...]


class Mirroring(Struct, frozen=True):
    """What is taken from a relation."""

    relation: Relation
    # By their numbers: the columns that are mirrored, the key's if there is one, and the tenant's.
    columns: tuple[int, ...]
    key: tuple[int, ...]
    tenant_column: int | None
    # Where all of its rows go, or None if each has its own route.
    route: str | None
    # With the entry of `exclude_columns` that named each, so that a rename lets none out.
    excluded: dict[int, str]

    def attributes(self) -> list[Attribute]:
        return [attribute for attribute in self.relation.attributes if attribute.number in self.columns]

    def key_id(self) -> int | None:
        """Changes when the key is dropped and made again, between which rows may have shared a value."""
        ids = zip(self.relation.unique_keys, self.relation.unique_key_ids, strict=True)
        return next((key_id for key, key_id in ids if key == self.key), None)

    def layout(self, until: int) -> Layout:
        return Layout(until, tuple((one.number, one.type_oid, one.typmod) for one in self.attributes()))


class TableRecord(Struct, frozen=True):
    mirroring: Mirroring
    version: int = 1
    # The scales that were chosen for open `numeric` columns, by number. None is text.
    scales: dict[int, int | None] = {}
    # Oldest first, for as long as the slot may send such changes.
    layouts: tuple[Layout, ...] = ()
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True, slots=True)
class SourceTable:
    # Also the lineage of its shapes.
    id: str
    state: TableState
    record: TableRecord

    @property
    def route(self) -> str | None:
        return self.record.mirroring.route

    @property
    def mirroring(self) -> Mirroring:
        return self.record.mirroring

    @property
    def relation(self) -> Relation:
        return self.record.mirroring.relation

    @property
    def name(self) -> str:
        """The name of its mirrors."""
        return self.relation.name

    def scale_of(self, attribute: Attribute) -> int | None:
        return self.record.scales.get(attribute.number, values.DEFAULT_SCALE)

    def shape(self, source_name: str, definition: Definition) -> Shape:
        # Delta has no such type.
        has_uuids = definition.format == "iceberg"
        kinds = {
            one.number: values.column_type(one.base, self.scale_of(one), has_uuids=has_uuids)
            for one in self.mirroring.attributes()
        }
        columns = tuple(
            ShapeColumn(a.number, a.name, str(kinds[a.number])) for a in self.mirroring.attributes()
        )
        key = self.mirroring.key
        # Otherwise the mirror has no primary key, and its rows are known by their ids.
        key = key if all(_can_be_key(kinds[number]) for number in key) else ()
        return Shape(source_name, self.id, self.record.version, columns, key, self.mirroring.tenant_column)


def _can_be_key(kind: DataType) -> bool:
    return types.is_scalar(kind) and kind not in (*types.FLOATS, JSON_TEXT)


def plan_mirroring(
    relation: Relation, definition: Definition, earlier: SourceTable | None, exclusions: Exclusions
) -> Mirroring:
    """`earlier` is of the same relation, whose columns may have been renamed since."""
    kept = earlier.mirroring.excluded if earlier else _inherited(relation, exclusions)
    excluded = {}
    for attribute in relation.attributes:
        entry = kept.get(attribute.number)
        if entry not in definition.exclude_columns:
            entry = definition.exclusion_of(relation.schema, relation.name, attribute.name)
        if entry:
            excluded[attribute.number] = entry
    # The column list of a publication of ours follows from this, and that of another's decides it.
    listed = relation.membership.columns if relation.membership and definition.publication else None
    columns = tuple(
        attribute.number
        for attribute in relation.attributes
        if not attribute.is_generated and attribute.number not in excluded
        if listed is None or attribute.number in listed
    )
    tenant_column = _tenant_column(relation, definition, earlier)
    was_divided = earlier is not None and earlier.route is None and earlier.state != TableState.SKIPPED
    route = definition.fixed_route(
        relation.schema, relation.name, has_tenants_rows=was_divided or tenant_column is not None
    )
    key = _choose_key(relation, columns)
    return Mirroring(relation, columns, key, None if route else tenant_column, route, excluded)


def exclusions_of(tables: Iterable[SourceTable]) -> Exclusions:
    found = {}
    for table in (table for table in tables if table.mirroring.excluded):
        names = {attribute.number: attribute.name for attribute in table.relation.attributes}
        excluded = {names[number]: entry for number, entry in table.mirroring.excluded.items()}
        found[frozenset(names.values())] = excluded
    return found


def _inherited(relation: Relation, exclusions: Exclusions) -> dict[int, str]:
    """A new table with all of another's columns is likely its detached partition, or a copy of it."""
    numbers = {attribute.name: attribute.number for attribute in relation.attributes}
    alike = (excluded for names, excluded in exclusions.items() if names <= numbers.keys())
    return {numbers[name]: entry for excluded in alike for name, entry in excluded.items()}


def _tenant_column(relation: Relation, definition: Definition, earlier: SourceTable | None) -> int | None:
    if earlier and relation.attribute(earlier.mirroring.tenant_column or 0):
        return earlier.mirroring.tenant_column
    return next((one.number for one in relation.attributes if one.name == definition.tenant_column), None)


def _choose_key(relation: Relation, columns: Sequence[int]) -> tuple[int, ...]:
    """Return the first unique key that each change's old row has, or else any, for the checks to ask for."""
    keys = [key for key in relation.unique_keys if set(key) <= set(columns)]
    sent = (key for key in keys if all(sends(leaf, names_of(relation, key)) for leaf in relation.leaves))
    return next(sent, keys[0] if keys else ())


def names_of(relation: Relation, numbers: Sequence[int]) -> list[str]:
    names = {attribute.number: attribute.name for attribute in relation.attributes}
    return [names[number] for number in numbers]


def sends(leaf: Leaf, names: Sequence[str]) -> bool:
    """Whether the old row of an update or a delete has these columns."""
    return leaf.identity is None or set(names) <= set(leaf.identity)


def needs_copy(old: Mirroring, new: Mirroring) -> bool:
    """Whether rows may have changed with no change in the stream, or the stream may no longer be understood.

    A partition that is new is left to the caller, who can see whether it has rows.
    """
    before, after = old.relation, new.relation
    if (old.key, old.key_id(), old.tenant_column) != (new.key, new.key_id(), new.tenant_column):
        return True
    attachments = {leaf.oid: leaf.attached_in for leaf in after.leaves}
    if before.membership != after.membership or any(
        attachments.get(leaf.oid) != leaf.attached_in for leaf in before.leaves
    ):
        return True
    filenodes = {leaf.oid: leaf.filenode for leaf in after.leaves}
    is_rewritten = any(filenodes.get(leaf.oid) != leaf.filenode for leaf in before.leaves)
    is_altered = _alterations(before) != _alterations(after)
    may_have_been_unlogged = not (after.membership and after.membership.is_by_name)
    # A plain table's truncate comes in the stream, and a partition's does not.
    if is_rewritten and (is_altered or after.is_partitioned or may_have_been_unlogged):
        return True
    kept = ((before.attribute(one.number), one) for one in new.attributes() if one.number in old.columns)
    return not _only_adds_or_drops(old, new) or any(not was or _changes_values(was, one) for was, one in kept)


def _alterations(relation: Relation) -> list[tuple[int, int]]:
    return [(attribute.number, attribute.altered_in) for attribute in relation.attributes]


def _only_adds_or_drops(old: Mirroring, new: Mirroring) -> bool:
    """Whether the number of a change's columns tells which they are, and the old rows have none of the new."""
    added = [one for one in new.attributes() if one.number not in old.columns]
    dropped = set(old.columns) - set(new.columns)
    fresh = range(old.relation.highest_number + 1, new.relation.highest_number + 1)
    if dropped:
        return not fresh and not added and not any(map(new.relation.attribute, dropped))
    is_plain = all(one.number in fresh and not one.has_missing_value for one in added)
    return is_plain and all(map(new.relation.attribute, fresh))


def _changes_values(old: Attribute, new: Attribute) -> bool:
    if not old.base.labels.items() <= new.base.labels.items():
        return True
    if old.base.name in _TEXTS and new.base.name in _TEXTS:
        return old.base.dimensions != new.base.dimensions
    return (old.type_oid, old.typmod, old.base.dimensions) != (new.type_oid, new.typmod, new.base.dimensions)


def identify_columns(
    record: TableRecord, sent: Sequence[tuple[int, int]], lsn: int
) -> tuple[int, ...] | None:
    """Return the numbers of a change's columns, given their types, or None if no known layout explains them.

    The change committed at `lsn`, before the last poll. Its message has names, but a name may since have moved.
    """
    layouts = [*(layout for layout in record.layouts if layout.until > lsn), record.mirroring.layout(0)]
    # It had the first layout, or the next, or one on the way between them.
    older, newer = layouts[0].columns, layouts[:2][-1].columns
    if len(sent) == len(older):
        numbers = tuple(column[0] for column in older)
    elif len(sent) == len(newer) or len(older) < len(sent) < len(newer):
        numbers = tuple(column[0] for column in newer[: len(sent)])
    else:
        return None
    known = {*older, *newer}
    return numbers if all((n, *kind) in known for n, kind in zip(numbers, sent, strict=True)) else None
