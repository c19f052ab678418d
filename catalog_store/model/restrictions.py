"""Row filters, column lists and masks: what a restricted reader sees of a table.

A restriction holds its columns by field id, so it follows a rename, and means the same in an old snapshot.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NotRequired, TypedDict

from catalog_store.model import types
from catalog_store.model.errors import ForbiddenError, InvalidInputError
from catalog_store.model.filter_parser import parse_filter, with_paths
from catalog_store.model.filters import Filter, conditions
from catalog_store.model.paths import ColumnPath, resolve_path
from catalog_store.model.types import Column, StructType

TERMS = ("filter", "columns", "masks")
# A mirror's copy of its key, which may be the very value that is masked.
_COPY_OF_KEY = "_source_row_id"


class Mask(StrEnum):
    NULL = "null"
    HASH = "hash"
    LAST4 = "last4"


class Terms(TypedDict, total=False):
    """A restriction as a request spells it."""

    filter: Mapping[str, Any]
    columns: Sequence[str]
    masks: Mapping[str, str]


class Field(TypedDict):
    id: int
    # Those of a path that goes on into a variant.
    keys: NotRequired[Sequence[str]]


class Restriction(TypedDict):
    """The stored form. `fields` says what each name in `terms` meant when it was made."""

    terms: Terms
    fields: Mapping[str, Field]


@dataclass(frozen=True, slots=True)
class BoundRestriction:
    """One restriction on one schema. `filter` is on the columns that go in, and `shown` are those that come out."""

    filter: Filter
    shown: tuple[Column, ...]
    masks: Mapping[int, Mask]


# It hides no value, but like any other allows only queries.
ONLY_QUERIES = Restriction(terms={}, fields={})


def terms_of(request: Mapping[str, Any]) -> Terms:
    return Terms(**{term: request[term] for term in TERMS if request.get(term) is not None})  # type: ignore[typeddict-item]


def define_restriction(terms: Terms, columns: Sequence[Column]) -> Restriction:
    fields: dict[str, Field] = {}

    def note(text: str, term: str) -> ColumnPath:
        path = resolve_path(columns, text, field=term)
        fields[text] = Field(id=path.leaf.id, keys=path.keys) if path.keys else Field(id=path.leaf.id)
        return path

    parse_filter(terms.get("filter"), columns)
    with_paths(terms.get("filter", {}), lambda text: str(note(text, "filter")))
    for text in terms.get("columns", ()):
        path = note(text, "columns")
        if len(path.chain) > 1 or path.keys:
            raise InvalidInputError(f"columns takes whole columns: mask {text} instead.", field="columns")
    for text, mask in terms.get("masks", {}).items():
        path = note(text, "masks")
        if path.keys:
            raise InvalidInputError(
                f"A variant can be masked only whole, and {text} is in one.", field="masks"
            )
        if mask != Mask.NULL and not types.is_scalar(path.type):
            raise InvalidInputError(f"{text} is {path.type}, which takes only the mask null.", field="masks")
    return Restriction(terms=terms, fields=fields)


def current_terms(restriction: Restriction, columns: Sequence[Column]) -> Terms:
    """Return the terms in today's names. One whose column is gone keeps the name that it had."""
    paths = _paths(restriction, columns)

    def renamed(text: str) -> str:
        return str(paths.get(text, text))

    terms = restriction["terms"].copy()
    if "filter" in terms:
        terms["filter"] = with_paths(terms["filter"], renamed)
    if "columns" in terms:
        terms["columns"] = [renamed(text) for text in terms["columns"]]
    if "masks" in terms:
        terms["masks"] = {renamed(text): mask for text, mask in terms["masks"].items()}
    return terms


def bind_restrictions(
    restrictions: Sequence[Restriction], columns: Sequence[Column], today: Sequence[Column], table: object
) -> list[BoundRestriction]:
    """Bind to a snapshot's `columns`. Each restriction sees only what those before it show."""
    bound = []
    for restriction in restrictions:
        try:
            bound.append(_bind(restriction, columns, today))
            today = _bind(restriction, today, today).shown
        except (KeyError, InvalidInputError):
            # The cause would name a column that the reader may not know of.
            raise ForbiddenError(
                f"Your restriction on {table} cannot be applied to this version of it: a column that it needs is "
                "missing, or has another type. Read a later snapshot, or ask for a new grant or token."
            ) from None
        columns = bound[-1].shown
    return bound


def shown_columns(
    restrictions: Sequence[Restriction], columns: Sequence[Column], today: Sequence[Column], table: object
) -> Sequence[Column]:
    bound = bind_restrictions(restrictions, columns, today, table)
    return bound[-1].shown if bound else columns


def has_filter(restrictions: Sequence[Restriction]) -> bool:
    return any(restriction["terms"].get("filter") for restriction in restrictions)


def reads_masked(row_filter: Filter, masked_ids: Set[int]) -> bool:
    return any(column.id in masked_ids for node in conditions(row_filter) for column in node.path.chain)


def _paths(restriction: Restriction, columns: Sequence[Column]) -> dict[str, ColumnPath]:
    chains = {chain[-1].id: chain for chain in types.walk(columns)}
    return {
        text: ColumnPath(chains[field["id"]], tuple(field.get("keys", ())))
        for text, field in restriction["fields"].items()
        if field["id"] in chains
    }


def _bind(restriction: Restriction, columns: Sequence[Column], today: Sequence[Column]) -> BoundRestriction:
    """Raise `KeyError` for a column that is needed and missing."""
    terms = restriction["terms"]
    paths = _paths(restriction, columns)
    row_filter = parse_filter(
        with_paths(terms.get("filter", {}), lambda text: _spelled(paths[text], columns)), columns
    )
    # A migration gives a column a new id, so one that is gone may live on under another, with no mask.
    paths_today = _paths(restriction, today)
    masks = {paths_today[text].leaf.id: Mask(mask) for text, mask in terms.get("masks", {}).items()}
    if "columns" in terms:
        listed = {restriction["fields"][text]["id"] for text in terms["columns"]}
        columns = [column for column in columns if column.id in listed]
    elif masks:
        columns = [column for column in columns if column.name != _COPY_OF_KEY]
    if masks:
        # For the same reason, an old snapshot does not show the columns that have been dropped since.
        living = {chain[-1].id for chain in types.walk(today)}
        columns = list(_masked(columns, masks, living.__contains__))
    if not columns:
        raise KeyError
    return BoundRestriction(row_filter, tuple(columns), masks)


def _spelled(path: ColumnPath, columns: Sequence[Column]) -> str:
    """A name may have dots in it, or be an operator's, so a path's text may mean something else."""
    if (
        str(path) in ("$and", "$or", "$nor", "$not")
        or resolve_path(columns, str(path), field="filter") != path
    ):
        raise KeyError
    return str(path)


def _masked(
    columns: Sequence[Column], masks: Mapping[int, Mask], keeps: Callable[[int], bool]
) -> Iterator[Column]:
    for column in columns:
        if not keeps(column.id):
            continue
        if masks.get(column.id) == Mask.NULL:
            yield replace(column, nullable=True, default=None)
        elif column.id in masks:
            if not types.is_scalar(column.type):
                raise KeyError
            yield replace(column, type=types.STRING, default=None)
        elif not isinstance(column.type, StructType):
            yield column
        elif fields := tuple(_masked(column.type.fields, masks, keeps)):
            yield replace(column, type=StructType(fields), default=None)
